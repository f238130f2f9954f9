// The C ABI as a contender. harness.py describes what a contender does.

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <verbatim.h>

static void must(int32_t status) {
    if (status != VERBATIM_OK) {
        fprintf(stderr, "%s\n", verbatim_last_error());
        exit(1);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// How many bytes a record has seen. It is freed.
static size_t seen(verbatim_record *record) {
    size_t count = 0;
    for (uint32_t name = VERBATIM_STDOUT; name <= VERBATIM_STDERR; name++) {
        verbatim_stream kept;
        must(verbatim_record_stream(record, name, &kept));
        count += kept.truncated ? kept.tail_offset + kept.tail.length : kept.data.length;
    }
    verbatim_free(record);
    return count;
}

static size_t type_a_key(verbatim_call *terminal) {
    const uint8_t key = 'x';
    size_t written;
    verbatim_buffer echo;
    must(verbatim_call_write(terminal, &key, 1, -1, &written));
    must(verbatim_call_wait_for(terminal, &key, 1, -1, &echo));
    verbatim_free(echo.owner);
    return echo.bytes.length;
}

int main(void) {
    const char *work = getenv("WORK"), *line = getenv("LINE");
    size_t count = atol(getenv("COUNT")), input = atol(getenv("INPUT")), output = atol(getenv("OUTPUT"));
    verbatim_setting request[] = {
        VERBATIM_TEXT("destination", getenv("HOST")),
        VERBATIM_TEXT("command", "true"),
        {"input", calloc(input, 1), input},
        // The last byte of each stream tells how many came before it.
        VERBATIM_TEXT("stdout_head", "0"), VERBATIM_TEXT("stdout_tail", "1"),
        VERBATIM_TEXT("stderr_head", "0"), VERBATIM_TEXT("stderr_tail", "1"),
    };
    size_t settings = output > 1 << 20 ? 7 : 3;
    verbatim_client *client;
    verbatim_record *record;
    verbatim_call *terminal;
    verbatim_setting options[] = {VERBATIM_TEXT("ssh_config", "config"), VERBATIM_TEXT("link", getenv("LINK"))};
    must(verbatim_client_new(options, 2, NULL, 0, &client));
    for (int round = 0; round < 3; round++) {
        must(verbatim_run(client, request, 2, &record));
        verbatim_free(record);
    }

    request[1].value = line;
    bool types = !strcmp(work, "keys");
    if (types) {
        must(verbatim_start_terminal(client, request, settings, &terminal));
        type_a_key(terminal);
    }
    double began = now();
    for (size_t round = 0; round < count; round++) {
        if (!strcmp(work, "run")) {
            must(verbatim_run(client, request, settings, &record));
        } else if (!strcmp(work, "load")) {
            must(verbatim_record_load(line, NULL, &record));
        } else if (!types) {
            must(verbatim_start_terminal(client, request, settings, &terminal));
            must(verbatim_call_wait(terminal, -1, &record));
            verbatim_free(terminal);
        }
        assert((types ? type_a_key(terminal) : seen(record)) == output);
    }
    printf("{\"wall\": %g}\n", (now() - began) / count);
}

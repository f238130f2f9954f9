// Runs a command, shows its output as it comes, and prints how it ended.
//
//     cc run.c $(pkg-config --cflags --libs verbatim) && ./a.out SSH_CONFIG HOST COMMAND

#include <stdio.h>
#include <stdlib.h>
#include <verbatim.h>

static int32_t check(int32_t status) {
    if (status < 0) {
        fprintf(stderr, "%s\n", verbatim_last_error());
        exit(2);
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: %s SSH_CONFIG HOST COMMAND\n", argv[0]);
        return 2;
    }
    verbatim_client *client;
    verbatim_setting config[] = {VERBATIM_TEXT("ssh_config", argv[1])};
    check(verbatim_client_new(config, 1, NULL, 0, &client));

    verbatim_call *call;
    verbatim_setting request[] = {
        VERBATIM_TEXT("destination", argv[2]),
        VERBATIM_TEXT("command", argv[3]),
        VERBATIM_TEXT("timeout", "30"),
    };
    check(verbatim_start(client, request, 3, &call));

    verbatim_live event;
    while (check(verbatim_call_next_event(call, -1, &event)) == VERBATIM_OK) {
        FILE *stream = event.stream == VERBATIM_STDERR ? stderr : stdout;
        fwrite(event.output.bytes.data, 1, event.output.bytes.length, stream);
        verbatim_free(event.output.owner);
    }

    verbatim_record *record;
    verbatim_ending ending;
    check(verbatim_call_wait(call, -1, &record));
    check(verbatim_record_ending(record, &ending));
    fprintf(stderr, "the command %s\n", ending.summary);

    verbatim_free(record);
    verbatim_free(call);
    verbatim_client_close(client, -1);
    verbatim_free(client);
    return ending.success ? 0 : 1;
}

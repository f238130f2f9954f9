// The ABI from C, under verbatim-lab and valgrind. SIGPIPE is left at its default.

#undef NDEBUG
#include <assert.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <verbatim.h>

#define TEXT VERBATIM_TEXT
#define SETTINGS(...) (verbatim_setting[]){__VA_ARGS__}, sizeof((verbatim_setting[]){__VA_ARGS__}) / sizeof(verbatim_setting)
#define OK(call) assert((call) == VERBATIM_OK)
#define FAILS(call, status, words) assert((call) == (status) && strstr(verbatim_last_error(), (words)))

static bool is(verbatim_bytes bytes, const char *text) {
    return bytes.length == strlen(text) && memcmp(bytes.data, text, bytes.length) == 0;
}

static void a_record_lends_its_spool_and_its_views(verbatim_client *client) {
    verbatim_record *record, *loaded;
    OK(verbatim_run(client, SETTINGS(TEXT("destination", "openssh"), TEXT("command", "seq 300000; echo oh >&2; exit 3")), &record));
    verbatim_ending ending;
    OK(verbatim_record_ending(record, &ending));
    assert(!strcmp(ending.kind, "exit") && ending.has_exit_status && ending.exit_status == 3 && !ending.error_code);
    FAILS(verbatim_record_check(record), VERBATIM_ERROR_OUTCOME, "status 3");

    verbatim_bytes whole;
    verbatim_stream kept;
    OK(verbatim_record_bytes(record, VERBATIM_STDOUT, &whole));
    OK(verbatim_record_stream(record, VERBATIM_STDOUT, &kept));
    assert(whole.length == 1988895 && kept.data.data == whole.data && whole.data[whole.length - 2] == '0');

    uint8_t *copy = malloc(whole.length);
    FAILS(verbatim_record_copy(record, VERBATIM_STDOUT, copy, whole.length - 1), VERBATIM_ERROR_INVALID, "length");
    OK(verbatim_record_copy(record, VERBATIM_STDOUT, copy, whole.length));
    assert(memcmp(copy, whole.data, whole.length) == 0);
    free(copy);

    verbatim_buffer json;
    verbatim_list hits;
    OK(verbatim_record_view(record, "json", NULL, 0, &json));
    OK(verbatim_record_from_json(json.bytes.data, json.bytes.length, NULL, &loaded));
    OK(verbatim_record_search(loaded, "^oh|^299999", 9, &hits));
    OK(verbatim_free(loaded));
    assert(hits.count == 2 && is(hits.items[0].bytes, "299999") && hits.items[1].stream == VERBATIM_STDERR);
    OK(verbatim_free(hits.owner));
    OK(verbatim_free(json.owner));
    OK(verbatim_free(record));
}

static void count_banners(size_t context, int32_t level, const char *line) {
    *(int *)context += level == VERBATIM_LOG_INFO && strstr(line, "suspended");
}

static void the_openssh_link_logs_a_banner(const char *config) {
    static int banners;
    verbatim_client *client;
    verbatim_record *record;
    verbatim_set_logger(VERBATIM_LOG_INFO, count_banners, (size_t)&banners);
    FAILS(verbatim_client_new(SETTINGS(TEXT("link", "telnet")), NULL, 0, &client), VERBATIM_ERROR_INVALID, "openssh");
    OK(verbatim_client_new(SETTINGS(TEXT("ssh_config", config), TEXT("link", "openssh")), NULL, 0, &client));
    OK(verbatim_run(client, SETTINGS(TEXT("destination", "suspended@rogue"), TEXT("command", "close")), &record));
    FAILS(verbatim_record_check(record), VERBATIM_ERROR_OUTCOME, "suspended");
    assert(banners == 1);
    OK(verbatim_free(record));
    OK(verbatim_client_close(client, -1));
    OK(verbatim_free(client));
    verbatim_set_logger(VERBATIM_LOG_OFF, NULL, 0);
}

static void an_event_loop_needs_only_a_descriptor(verbatim_client *client) {
    verbatim_call *call;
    verbatim_record *record;
    struct pollfd ready = {.events = POLLIN};
    OK(verbatim_start(client, SETTINGS(TEXT("arg", "head"), TEXT("arg", "-c2"), TEXT("pipe_stdin", "1")), &call));
    OK(verbatim_call_descriptor(call, VERBATIM_FOR_RECORD, &ready.fd));
    assert(verbatim_call_wait(call, 0, &record) == VERBATIM_PENDING && poll(&ready, 1, 100) == 0);

    // Far more than the helper reads, which must not raise SIGPIPE.
    static const uint8_t input[1 << 16] = "hi";
    size_t written;
    while (verbatim_call_write(call, input, sizeof input, -1, &written) == VERBATIM_OK) {}
    assert(poll(&ready, 1, -1) == 1);
    OK(verbatim_call_wait(call, 0, &record));
    verbatim_bytes whole;
    OK(verbatim_record_bytes(record, VERBATIM_STDOUT, &whole));
    assert(is(whole, "hi"));
    OK(verbatim_free(record));
    OK(verbatim_free(call));
}

static void a_reader_that_stops_to_write_misses_nothing(verbatim_client *client) {
    verbatim_call *call;
    verbatim_reader *reader;
    verbatim_live event;
    OK(verbatim_start(client, SETTINGS(TEXT("arg", "cat"), TEXT("pipe_stdin", "1")), &call));
    OK(verbatim_call_next_event(call, -1, &event));
    OK(verbatim_free(event.output.owner));
    static const uint8_t input[1 << 16];
    size_t sent = 0, written;
    for (; sent < 8 << 20; sent += written) OK(verbatim_call_write(call, input, sizeof input, -1, &written));
    OK(verbatim_call_close_stdin(call, false));
    OK(verbatim_call_reader(call, &reader));
    while (verbatim_reader_next(reader, -1, &event) == VERBATIM_OK) {
        sent -= event.output.bytes.length;
        OK(verbatim_free(event.output.owner));
    }
    assert(sent == 0);
    OK(verbatim_free(reader));
    OK(verbatim_free(call));
}

static void a_fleet_gives_lines_and_then_records(verbatim_client *client) {
    verbatim_buffer hosts;
    OK(verbatim_hosts(SETTINGS(TEXT("hosts", "web[09-11]"), TEXT("exclude", "web10")), &hosts));
    assert(is(hosts.bytes, "web09\nweb11\n"));
    OK(verbatim_free(hosts.owner));

    verbatim_call *call;
    OK(verbatim_start_many(client, SETTINGS(TEXT("live", "1"), TEXT("parallel", "1"), TEXT("max_failures", "1"),
                                            TEXT("host", "openssh"), TEXT("command", "echo no; false"),
                                            TEXT("host", "dropbear"), TEXT("command", "true")), &call));
    verbatim_fleet_event event;
    for (size_t count = 0; count < 3; count++) {
        OK(verbatim_call_next_fleet_event(call, -1, &event));
        assert(event.index == (count == 2) && !event.record == (count == 0));
        assert(is(event.line.bytes, event.record ? "" : "no"));
        OK(verbatim_free(event.line.owner));
        if (event.record) OK(verbatim_free(event.record));
    }
    assert(verbatim_call_next_fleet_event(call, -1, &event) == VERBATIM_END);
    OK(verbatim_free(call));
}

static void the_bare_core_decides(void) {
    verbatim_recorder *recorder;
    verbatim_record *record;
    verbatim_actions todo;
    OK(verbatim_recorder_new(SETTINGS(TEXT("destination", "db1"), TEXT("command", "work"), TEXT("timeout", "1")), &recorder));
    OK(verbatim_recorder_feed(recorder, 0, &(verbatim_message){.kind = "data", .bytes = {(const uint8_t *)"so", 2}}, &todo));
    assert(todo.seq == 1 && todo.wake_at_us == 1000000 && !todo.send_term);
    OK(verbatim_recorder_feed(recorder, 1000000, &(verbatim_message){.kind = "tick"}, &todo));
    assert(todo.send_term && !todo.terminate);
    FAILS(verbatim_recorder_feed(recorder, 0, &(verbatim_message){.kind = "dance"}, &todo), VERBATIM_ERROR_INVALID, "dance");
    OK(verbatim_recorder_feed(recorder, 1000001, &(verbatim_message){.kind = "closed"}, &todo));
    assert(todo.terminate && todo.wake_at_us == -1);
    OK(verbatim_recorder_finish(recorder, &record));
    verbatim_ending ending;
    OK(verbatim_record_ending(record, &ending));
    assert(!strcmp(ending.kind, "timeout") && !ending.has_exit_status && ending.exit_status && ending.may_be_running);
    FAILS(verbatim_recorder_finish(recorder, &record), VERBATIM_ERROR_INVALID, "already");
    OK(verbatim_free(record));
    OK(verbatim_free(recorder));
}

static void misuse_is_an_error(verbatim_client *client) {
    verbatim_record *record = NULL;
    FAILS(verbatim_run(NULL, NULL, 0, &record), VERBATIM_ERROR_NULL, "verbatim_client");
    FAILS(verbatim_run(client, SETTINGS(TEXT("arg", "true")), NULL), VERBATIM_ERROR_NULL, "null");
    FAILS(verbatim_run(client, NULL, 1, &record), VERBATIM_ERROR_NULL, "null");
    FAILS(verbatim_run(client, SETTINGS(TEXT("arg", NULL)), &record), VERBATIM_ERROR_NULL, "null");
    FAILS(verbatim_run(client, SETTINGS(TEXT("arg", "true"), TEXT("timeuot", "1")), &record), VERBATIM_ERROR_INVALID, "timeuot");
    FAILS(verbatim_run(client, SETTINGS(TEXT("arg", "cat"), TEXT("pipe_stdin", "1")), &record), VERBATIM_ERROR_INVALID, "pipe_stdin");
    FAILS(verbatim_run(client, SETTINGS(TEXT("arg", "cat"), TEXT("input", "a"), TEXT("input", "b")), &record),
          VERBATIM_ERROR_INVALID, "more than once");
    FAILS(verbatim_record_check((verbatim_record *)client), VERBATIM_ERROR_HANDLE, "verbatim_record");
    FAILS(verbatim_record_load("/no/such/file", NULL, &record), VERBATIM_ERROR_IO, "No such file");
    assert(record == NULL);
    OK(verbatim_run(client, SETTINGS(TEXT("arg", "cat"), {"input", "stale", 0}), &record));
    verbatim_bytes echoed;
    OK(verbatim_record_bytes(record, VERBATIM_STDOUT, &echoed));
    assert(echoed.length == 0);
    OK(verbatim_free(record));
    FAILS(verbatim_record_check(record), VERBATIM_ERROR_HANDLE, "freed");
    FAILS(verbatim_free(record), VERBATIM_ERROR_HANDLE, "freed");
    OK(verbatim_free(NULL));
}

int main(void) {
    char config[4096];
    snprintf(config, sizeof config, "%s/config", getenv("VERBATIM_LAB"));
    verbatim_client *client;
    assert(verbatim_abi() == VERBATIM_ABI);
    OK(verbatim_client_new(SETTINGS(TEXT("ssh_config", config)), NULL, 0, &client));

    a_record_lends_its_spool_and_its_views(client);
    the_openssh_link_logs_a_banner(config);
    an_event_loop_needs_only_a_descriptor(client);
    a_reader_that_stops_to_write_misses_nothing(client);
    a_fleet_gives_lines_and_then_records(client);
    the_bare_core_decides();
    misuse_is_an_error(client);

    OK(verbatim_client_close(client, -1));
    OK(verbatim_free(client));
    puts("C: 7 passed, 0 failed");
}

// Verbatim's C ABI. Generated from the Rust source: change that, then run `make header`.
//
// A function returns VERBATIM_OK, another status that it names, or a negative error that
// verbatim_last_error() explains. Outputs are written only on VERBATIM_OK.
//
// Handles are checked: one that is null, freed or of the wrong kind gives an error. Any other
// pointer must be null or valid, and is not kept after the function returns.
//
// A timeout_ms of 0 never blocks, and a negative one waits for as long as it takes.

#ifndef VERBATIM_H
#define VERBATIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Initialises a verbatim_setting whose value is a terminated string.
#define VERBATIM_TEXT(name, value) {(name), (value), SIZE_MAX}

// Changes only when a program built against an older header would no longer work.
#define VERBATIM_ABI 1

// The descriptor for live events, `verbatim_call_wait_for` and `verbatim_call_next_record`.
#define VERBATIM_FOR_OUTPUT 0

// The descriptor for `verbatim_call_write`.
#define VERBATIM_FOR_INPUT 1

// The descriptor for `verbatim_call_wait`.
#define VERBATIM_FOR_RECORD 2

// The command has started.
#define VERBATIM_EVENT_STARTED 0

// Output arrived.
#define VERBATIM_EVENT_OUTPUT 1

// Output was not passed on, because there was no reader or it had asked to skip. The record is unaffected.
#define VERBATIM_EVENT_MISSED 2

// A level: nothing is logged.
#define VERBATIM_LOG_OFF 0

// A level: what servers say while logging in, such as a banner with a sign-in link.
#define VERBATIM_LOG_INFO 1

// A level: also the link and why, the address, each key offered, and each method's answer.
#define VERBATIM_LOG_DEBUG 2

// Standard output, or a terminal's one stream.
#define VERBATIM_STDOUT 0

// Standard error.
#define VERBATIM_STDERR 1

// It worked.
#define VERBATIM_OK 0

// The timeout passed first. Nothing was lost; try again.
#define VERBATIM_PENDING 1

// There are no more events, records or output.
#define VERBATIM_END 2

// A pointer that is needed is null.
#define VERBATIM_ERROR_NULL -1

// A handle has been freed, is of the wrong kind, or is a call from before a `fork`.
#define VERBATIM_ERROR_HANDLE -2

// A setting or an argument is wrong. Nothing was sent.
#define VERBATIM_ERROR_INVALID -3

// The client has been closed, or the call takes no more input.
#define VERBATIM_ERROR_CLOSED -4

// A file could not be read or written.
#define VERBATIM_ERROR_IO -5

// The JSON is not a valid record.
#define VERBATIM_ERROR_RECORD -6

// The record does not show what was asked for: a success, a whole stream or parsable output.
#define VERBATIM_ERROR_OUTCOME -7

// A bug in Verbatim.
#define VERBATIM_ERROR_PANIC -8

// A command, a terminal or a command on many hosts, in progress.
typedef struct verbatim_call verbatim_call;

// Runs commands, and keeps connections open for the next ones. After a `fork`, the child's copy
// makes connections of its own.
typedef struct verbatim_client verbatim_client;

// Cuts a live stdout into messages, which are provisional until `verbatim_framer_finish`.
typedef struct verbatim_framer verbatim_framer;

// A reader of a command's live events. While one lives, the call waits for it rather than skip an
// event. Once the last has been freed, output past the first MiB that is unread is skipped.
typedef struct verbatim_reader verbatim_reader;

// What happened when a command ran. It never changes, and outlives its call and its client.
typedef struct verbatim_record verbatim_record;

// Decides what becomes of one command that someone else carries out, and keeps its output.
typedef struct verbatim_recorder verbatim_recorder;

// One setting. Numbers are decimal, times are in seconds and may have a fraction, and flags are
// `0` or `1`. A function refuses a name that it does not know, and a second command or source of
// input. Of any other setting that takes one value, the last counts.
typedef struct {
  // Its name.
  const char *name;
  // Its value.
  const char *value;
  // The value's length, or `SIZE_MAX` if it is a terminated string, as `VERBATIM_TEXT` sets it.
  size_t length;
} verbatim_setting;

// Borrowed bytes, with no terminator.
typedef struct {
  // May be null if `length` is 0.
  const uint8_t *data;
  // How many.
  size_t length;
} verbatim_bytes;

// A hit, a line or a message.
typedef struct {
  // Its bytes.
  verbatim_bytes bytes;
  // Where they start in their stream.
  uint64_t offset;
  // The event in which a hit starts, or 0 if that is not known.
  uint64_t seq;
  // `VERBATIM_STDOUT` or `VERBATIM_STDERR`.
  uint32_t stream;
  // False for a line that has no end.
  bool finished;
} verbatim_item;

// Items that are the caller's, to be freed with `verbatim_free(owner)`.
typedef struct {
  // The items.
  const verbatim_item *items;
  // How many.
  size_t count;
  // The handle that keeps them and their bytes alive.
  void *owner;
} verbatim_list;

// Bytes that are the caller's, to be freed with `verbatim_free(owner)`. A NUL follows them.
typedef struct {
  // The bytes.
  verbatim_bytes bytes;
  // The handle that keeps them alive.
  void *owner;
} verbatim_buffer;

// A question that comes up while logging in. The strings last until the callback returns.
typedef struct {
  // `host_key` (answer `yes` to trust it), `passphrase`, `password` or `challenge`.
  const char *kind;
  // The host, which may be a jump host.
  const char *host;
  // The login name.
  const char *user;
  // The question.
  const char *text;
  // Whether the answer may be shown as it is typed.
  bool echo;
} verbatim_prompt;

// Writes an answer of up to `capacity` bytes of UTF-8 and returns its length, or returns -1 to
// decline. To end the login, it writes the cause as a terminated string and returns -2. It runs on a thread of the library's, one question at a time, and may block. It and its
// context must stay usable for as long as a login may be in progress.
typedef int64_t (*verbatim_answer)(size_t context,
                                   const verbatim_prompt *prompt,
                                   char *answer,
                                   size_t capacity);

// Something that a running call has just observed.
typedef struct {
  // One of `VERBATIM_EVENT_…`.
  uint32_t kind;
  // The stream of the output.
  uint32_t stream;
  // The `seq` of the record's event that output belongs to.
  uint64_t seq;
  // How many bytes of the stream came before.
  uint64_t offset;
  // How many bytes arrived, or were missed.
  uint64_t length;
  // The output. Whatever the kind, it is the caller's to free.
  verbatim_buffer output;
} verbatim_live;

// News of one host of many: its record, or else a line of its output.
typedef struct {
  // The position of its destination.
  size_t index;
  // Null for a line. It is the caller's to free.
  verbatim_record *record;
  // The line's stream.
  uint32_t stream;
  // Whether a newline followed it. One of over 64 KiB comes in pieces.
  bool finished;
  // Where it starts in its stream.
  uint64_t offset;
  // The line, without its newline. It is the caller's to free, even beside a record.
  verbatim_buffer line;
} verbatim_fleet_event;

// Takes one line, which starts with the host's name, holds no secret, and lasts until it returns. It
// runs on threads of the library's, several at once, and should not block.
typedef void (*verbatim_logger)(size_t context, int32_t level, const char *line);

// How a command ended. The view `outline` has every other fact.
typedef struct {
  // `exit`, `signal`, `unknown`, `timeout`, `cancelled` or `transport_error`.
  const char *kind;
  // The signal's name, or null.
  const char *exit_signal;
  // The step in which SSH or the spawn failed, or null.
  const char *error_phase;
  // A stable name for that failure, or null.
  const char *error_code;
  // Its cause and cure, or null.
  const char *error_message;
  // The ending in words that follow "the command".
  const char *summary;
  // The status if `has_exit_status`. Otherwise it is meaningless, but never 0.
  uint32_t exit_status;
  // Whether a status arrived.
  bool has_exit_status;
  // Whether the command exited with status 0, the transport held, and both streams ended or were
  // left by the caller's choice.
  bool success;
  // Whether the command certainly did not start.
  bool retry_safe;
  // Whether it was sent, and nothing shows that all of it has ended.
  bool may_be_running;
  // Whether this is a terminal's record, whose one stream is `VERBATIM_STDOUT`.
  bool is_terminal;
} verbatim_ending;

// What was kept of a stream.
typedef struct {
  // The bytes from offset 0: all of them, or the head.
  verbatim_bytes data;
  // The last bytes, after a gap. Empty if there are none.
  verbatim_bytes tail;
  // Where the tail lay.
  uint64_t tail_offset;
  // `eof`, `abandoned`, `lost`, `not_opened`, or null if that is unknown.
  const char *end;
  // Whether any bytes were discarded.
  bool truncated;
} verbatim_stream;

// Something that the owner of a channel observed. Leave unused fields zero.
typedef struct {
  // Which, and the fields that it uses:
  //
  // - `phase` (`name`), `dispatched`, `started`, `closed`, `tick`
  // - `data` and `unordered_data` (`stream`, `bytes`), `end_of_stream` (`stream`)
  // - `exit_status` (`number`)
  // - `exit_signal` (`name`; `text`; `number`: 0 if unknown, 1 without a core dump, 2 with one)
  // - `refused` (`code`, `text`), `transport_failed` (`name`: the phase; `code`, `text`)
  // - `stdin_sent` (`number`), `stdin_closed`, `stdin_failed`
  // - `held` (`name`: `none`, `consumer` or `link`), `cancel` (`name`: the reason, or null)
  // - `reach` (`name`: `group` if the server signals a command's process group, or `shell`)
  const char *kind;
  // `VERBATIM_STDOUT` or `VERBATIM_STDERR`.
  uint32_t stream;
  // A status or a count.
  uint64_t number;
  // Output.
  verbatim_bytes bytes;
  // A signal, a phase or a reason.
  const char *name;
  // A stable name for a failure.
  const char *code;
  // Words about a signal or a failure.
  const char *text;
} verbatim_message;

// What the owner should do after a message, in the order of the fields.
typedef struct {
  // The `seq` of the event that the message's output began, or 0.
  uint64_t seq;
  // Where that output lies in its stream.
  uint64_t offset;
  // How many more bytes of that stream are now discarded.
  uint64_t truncated;
  // Send the signal TERM.
  bool send_term;
  // Send the signal KILL.
  bool send_kill;
  // Close the channel, and report `closed` when that is done.
  bool close;
  // The record is ready.
  bool terminate;
  // When to send `tick`, on the clock of `now_us`, or -1 if there is no need.
  int64_t wake_at_us;
} verbatim_actions;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The `VERBATIM_ABI` of this library, for a binding to check when it loads. Thread-safe.
uint32_t verbatim_abi(void);

// Checks that stdout is the command's whole answer and is in a format, and gives its pieces, as a
// list that is the caller's to free. Otherwise gives `VERBATIM_ERROR_OUTCOME`, and sets
// `error_offset`, unless that is null, to the byte at fault or to -1. Thread-safe.
//
// Settings: `format` (`bytes`, `json`, `lines`, `ndjson`, or `frames` behind 4-byte big-endian
// lengths), `status` (one to accept instead of 0; may be repeated), `allow_empty`, `start_after`.
int32_t verbatim_record_parse(const verbatim_record *record,
                              const verbatim_setting *settings,
                              size_t count,
                              verbatim_list *pieces,
                              int64_t *error_offset);

// Makes a framer, which is the caller's to free. The settings are those of
// `verbatim_record_parse`, with the format `ndjson` or `frames`. Thread-safe, as is the framer.
int32_t verbatim_framer_new(const verbatim_setting *settings,
                            size_t count,
                            verbatim_framer **framer);

// Takes the chunk of stdout at `offset`, and gives the messages that it completes. Ownership and
// errors are as for `verbatim_record_parse`. Thread-safe.
int32_t verbatim_framer_push(const verbatim_framer *framer,
                             uint64_t offset,
                             const uint8_t *data,
                             size_t length,
                             verbatim_list *messages,
                             int64_t *error_offset);

// Checks how the command ended and that no output was missed, and gives any last message.
// Ownership and errors are as for `verbatim_record_parse`. Thread-safe.
int32_t verbatim_framer_finish(const verbatim_framer *framer,
                               const verbatim_record *record,
                               verbatim_list *messages,
                               int64_t *error_offset);

// Queues some of `data` for a piped stdin or a terminal, and says how much. May return
// `VERBATIM_PENDING`, or `VERBATIM_ERROR_CLOSED` once the call has ended. Thread-safe.
int32_t verbatim_call_write(const verbatim_call *call,
                            const uint8_t *data,
                            size_t length,
                            int64_t timeout_ms,
                            size_t *written);

// Ends a piped stdin. If its source `failed`, that cancels the call instead, so that half of the
// input never looks like all of it. Thread-safe.
int32_t verbatim_call_close_stdin(const verbatim_call *call, bool failed);

// Has any kind of call stopped, and returns at once. `by` is the reason for the record: `caller`
// (also if null), `deadline`, `interrupt` or `client_gone`. Thread-safe, but not for signal handlers.
int32_t verbatim_call_cancel(const verbatim_call *call,
                             const char *by);

// Gives the record of a command or a terminal, or `VERBATIM_PENDING`. Each record that it gives is
// the caller's to free, and outlives the call. Thread-safe.
int32_t verbatim_call_wait(const verbatim_call *call, int64_t timeout_ms, verbatim_record **record);

// Gives the next record of a command on many hosts, with the position of its destination;
// `VERBATIM_PENDING`; or `VERBATIM_END`. The record is the caller's to free. Thread-safe.
int32_t verbatim_call_next_record(const verbatim_call *call,
                                  int64_t timeout_ms,
                                  size_t *index,
                                  verbatim_record **record);

// Has a command on many hosts start no more of them, and leaves the running ones to finish: freeing
// the call no longer cancels them, and closing the client waits for them. Every destination still
// gets a record. Thread-safe.
int32_t verbatim_call_stop_many(const verbatim_call *call);

// Gives a terminal's output up to the end of `text`, or any output if that is empty;
// `VERBATIM_PENDING`; or `VERBATIM_END`. Of a long wait, only the last MiB or two are given. The
// output is the caller's to free. Thread-safe.
int32_t verbatim_call_wait_for(const verbatim_call *call,
                               const uint8_t *text,
                               size_t length,
                               int64_t timeout_ms,
                               verbatim_buffer *output);

// Tells the server of a terminal's new size. Thread-safe.
int32_t verbatim_call_resize(const verbatim_call *call, uint16_t columns, uint16_t rows);

// Gives a descriptor for an event loop. It is readable whenever the functions that `purpose`
// (`VERBATIM_FOR_…`) names are worth trying with a timeout of 0. It is the call's: do not read or
// close it, and stop watching it before freeing the call. Thread-safe.
int32_t verbatim_call_descriptor(const verbatim_call *call, uint32_t purpose, int *descriptor);

// Makes a client, which is the caller's to free. Thread-safe, as is the client.
//
// Settings: `ssh_config` (as `ssh -F`), `option` (as `ssh -o`; may be repeated), `link` (`auto`,
// `libssh2` or `openssh`), `max_channels`, `max_connections`, `idle_timeout`. `answer` may be null;
// it is given `context`.
int32_t verbatim_client_new(const verbatim_setting *settings,
                            size_t count,
                            verbatim_answer answer,
                            size_t context,
                            verbatim_client **client);

// Refuses new calls, cancels the running ones, and waits until they have been stopped and every
// connection is closed. May return `VERBATIM_PENDING`. The handle must still be freed. Thread-safe.
int32_t verbatim_client_close(const verbatim_client *client, int64_t timeout_ms);

// Cancels every running call of the client, even those that `verbatim_call_stop_many` has left to
// finish, and returns at once. `by` is as for `verbatim_call_cancel`. Thread-safe.
int32_t verbatim_client_cancel(const verbatim_client *client, const char *by);

// Sets the memory and the spool space that all calls and records in the process share. Thread-safe.
void verbatim_set_budget(uint64_t memory, uint64_t spool);

// Runs a command and waits for its record, which is the caller's to free. A failed command, a
// timeout and a dead host are all `VERBATIM_OK` with a record. Thread-safe.
//
// Where: `destination`, with `user`, `port`, `identity`, `jump` and `option` as for ssh. Without a
// destination, the command is a local helper.
//
// What: `command` (a line for the remote shell), or an `arg` for each word; `cwd`; `env`
// (`NAME=VALUE`; may be repeated); `input`.
//
// Stopping: `timeout`, `grace`, `linger`, and the flags `cleanup`, `kill_group` and `stop_at_limit`.
//
// Keeping: `stdout_head`, `stdout_tail`, `stderr_head`, `stderr_tail`, `max_events`, `spool_dir`,
// and the flag `digest`.
int32_t verbatim_run(const verbatim_client *client,
                     const verbatim_setting *settings,
                     size_t count,
                     verbatim_record **record);

// Starts a command and returns at once. The call is the caller's to free. Thread-safe.
//
// Settings: those of `verbatim_run`, and the flags `pipe_stdin`, `events` (on by default) and
// `skip_when_lagging`.
int32_t verbatim_start(const verbatim_client *client,
                       const verbatim_setting *settings,
                       size_t count,
                       verbatim_call **call);

// Starts a command in a remote terminal, or the login shell if none is given. The call is the
// caller's to free. Thread-safe.
//
// Settings: those of `verbatim_run` but `cwd`, `env` and `kill_group`; also `term`, `columns`,
// `rows` and `max_input`.
int32_t verbatim_start_terminal(const verbatim_client *client,
                                const verbatim_setting *settings,
                                size_t count,
                                verbatim_call **call);

// Starts a command on many hosts, whose records `verbatim_call_next_record` gives. The call is the
// caller's to free. Thread-safe.
//
// Settings: those of `verbatim_run`, with a `destination` for each host; `parallel` (32);
// `max_failures`; `record`, a file for each record as it comes; `retry`, an earlier such file to add
// to; and the flag `live`. For a different command on each host, give a `host` in place of each
// `destination`, with its own settings after it. Those before the first `host` are for all.
int32_t verbatim_start_many(const verbatim_client *client,
                            const verbatim_setting *settings,
                            size_t count,
                            verbatim_call **call);

// Gives a reader of the events that have not been read yet, which is the caller's to free.
// Thread-safe.
int32_t verbatim_call_reader(const verbatim_call *call, verbatim_reader **reader);

// Gives the next live event, `VERBATIM_PENDING`, or `VERBATIM_END` after the last. Thread-safe;
// each event is given once.
int32_t verbatim_reader_next(const verbatim_reader *reader,
                             int64_t timeout_ms,
                             verbatim_live *event);

// As `verbatim_reader_next`, with a reader that the call makes for itself and that
// `verbatim_call_wait` frees. Thread-safe.
int32_t verbatim_call_next_event(const verbatim_call *call,
                                 int64_t timeout_ms,
                                 verbatim_live *event);

// Has the call hold a reader that `verbatim_call_wait` does not free, for another thread that uses
// `verbatim_call_next_event`; or frees the call's readers. Thread-safe.
int32_t verbatim_call_keep_events(const verbatim_call *call, bool keep);

// Gives a list of destinations, each followed by a newline. It is the caller's to free. Thread-safe.
//
// Settings, each of which may be repeated: `hosts` (such as `web[01-12],db1`), `file` (one to a line),
// `retry` (those that a fleet's file of records shows to be safe to retry), and `exclude`.
int32_t verbatim_hosts(const verbatim_setting *settings,
                       size_t count,
                       verbatim_buffer *list);

// As `verbatim_call_next_record`, but also gives each line of output if `live` was set. Thread-safe.
int32_t verbatim_call_next_fleet_event(const verbatim_call *call,
                                       int64_t timeout_ms,
                                       verbatim_fleet_event *event);

// Frees any handle, and with it whatever was borrowed from it. Null is ignored. Never blocks: a
// running call is cancelled, and a client's calls go on. Thread-safe.
int32_t verbatim_free(void *handle);

// Sends every client's lines up to `level` to `logger`, which is given `context`. Both must stay
// usable for as long as a login may be in progress. Thread-safe.
void verbatim_set_logger(int32_t level, verbatim_logger logger, size_t context);

// Describes the ending. The strings are borrowed from the record. Thread-safe.
int32_t verbatim_record_ending(const verbatim_record *record, verbatim_ending *ending);

// Gives `VERBATIM_ERROR_OUTCOME` unless the command succeeded and no limit that the caller did not
// set has cut its stdout. Thread-safe.
int32_t verbatim_record_check(const verbatim_record *record);

// Describes what was kept of a stream. Everything is borrowed from the record, spools included,
// and nothing is copied. Thread-safe.
int32_t verbatim_record_stream(const verbatim_record *record,
                               uint32_t stream,
                               verbatim_stream *kept);

// Gives a whole stream, borrowed from the record, or `VERBATIM_ERROR_OUTCOME` if it was cut or was
// not seen to end. Thread-safe.
int32_t verbatim_record_bytes(const verbatim_record *record,
                              uint32_t stream,
                              verbatim_bytes *bytes);

// Copies a whole stream, which fails as `verbatim_record_bytes` does, into `length` bytes of new
// memory; that must be the stream's length. Unlike `memcpy`, this leaves no spool resident
// beside the copy. Thread-safe.
int32_t verbatim_record_copy(const verbatim_record *record,
                             uint32_t stream,
                             uint8_t *destination,
                             size_t length);

// Loads the record in a file. Spool files are looked for in `spool_dir`, or beside it if that is
// null. The record is the caller's to free. Thread-safe.
int32_t verbatim_record_load(const char *file, const char *spool_dir, verbatim_record **record);

// Reads a record from JSON. `spool_dir` may be null. The record is the caller's to free. Thread-safe.
int32_t verbatim_record_from_json(const uint8_t *json,
                                  size_t length,
                                  const char *spool_dir,
                                  verbatim_record **record);

// Makes a recorder for a call that begins now, which is the caller's to free. The settings are
// those of `verbatim_run`; it keeps output in memory. Thread-safe, as is the recorder.
int32_t verbatim_recorder_new(const verbatim_setting *settings,
                              size_t count,
                              verbatim_recorder **recorder);

// Takes one message, `now_us` microseconds after the call began, and says what to do. Output is
// copied. Thread-safe.
int32_t verbatim_recorder_feed(const verbatim_recorder *recorder,
                               uint64_t now_us,
                               const verbatim_message *message,
                               verbatim_actions *actions);

// Gives the record, once, which is the caller's to free. Before `terminate`, its open streams
// count as abandoned. The recorder must still be freed. Thread-safe.
int32_t verbatim_recorder_finish(const verbatim_recorder *recorder, verbatim_record **record);

// Explains this thread's latest error, in UTF-8. The text is the library's, and lasts until this
// thread's next error.
const char *verbatim_last_error(void);

// Gives a view of a record as UTF-8, which is the caller's to free. Thread-safe.
//
// - `json`: the record. `inline_json`: the same with no reference to a spool file.
// - `outline`: the record's JSON with every `data` empty.
// - `transcript`: text for a person.
// - `excerpt`: text for an agent. Settings: `stdout` and `stderr`, the bytes to show of each.
// - `redacted`: the JSON of a copy in which each `pattern` is overwritten.
int32_t verbatim_record_view(const verbatim_record *record,
                             const char *view,
                             const verbatim_setting *settings,
                             size_t count,
                             verbatim_buffer *text);

// Writes a view, such as `json`, to a private file, without holding it in memory. The file
// replaces an older one only when it is whole. Thread-safe.
int32_t verbatim_record_save(const verbatim_record *record,
                             const char *view,
                             const verbatim_setting *settings,
                             size_t count,
                             const char *file);

// Finds the first `limit` matches of a regular expression, in stdout and then stderr. The list is
// the caller's to free. Thread-safe.
int32_t verbatim_record_search(const verbatim_record *record,
                               const char *pattern,
                               size_t limit,
                               verbatim_list *hits);

// Gives up to `limit` of the lines that were kept of a stream, from the offset `start` on. The
// list is the caller's to free. Thread-safe.
int32_t verbatim_record_lines(const verbatim_record *record,
                              uint32_t stream,
                              uint64_t start,
                              size_t limit,
                              verbatim_list *lines);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VERBATIM_H */

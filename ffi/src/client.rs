//! Clients, and starting calls.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, PoisonError};

use verbatim_engine::{Engine, Fleet};
use verbatim_sync::runtime::Threads;
use verbatim_sync::{Amounts, Budget, Options, Prompt, PromptKind};

use crate::call::{Command, Kind, reason, verbatim_call, wait};
use crate::fleet;
use crate::handles::{ThisProcess, get, issue};
use crate::memory::{put, required, string};
use crate::record::verbatim_record;
use crate::request::{CallSettings, Use};
use crate::settings::{self, verbatim_setting};
use crate::status::{Outcome, Stop, guard};

/// Runs commands, and keeps connections open for the next ones. After a `fork`, the child's copy
/// makes connections of its own.
pub struct verbatim_client {
    options: Options,
    engine: Mutex<ThisProcess<Arc<Engine>>>,
}

fn new_engine(options: &Options) -> ThisProcess<Arc<Engine>> {
    ThisProcess::new(Arc::new(Engine::new(Arc::new(Threads::default()), options.clone())))
}

impl verbatim_client {
    fn engine(&self) -> Outcome<Arc<Engine>> {
        let mut engine = self.engine.lock().unwrap_or_else(PoisonError::into_inner);
        if engine.get().is_err() {
            *engine = new_engine(&self.options);
        }
        engine.get().cloned()
    }
}

/// A question that comes up while logging in. The strings last until the callback returns.
#[repr(C)]
pub struct verbatim_prompt {
    /// `host_key` (answer `yes` to trust it), `passphrase`, `password` or `challenge`.
    pub kind: *const c_char,
    /// The host, which may be a jump host.
    pub host: *const c_char,
    /// The login name.
    pub user: *const c_char,
    /// The question.
    pub text: *const c_char,
    /// Whether the answer may be shown as it is typed.
    pub echo: bool,
}

/// Writes an answer of up to `capacity` bytes of UTF-8 and returns its length, or returns -1 to
/// decline. To end the login, it writes the cause as a terminated string and returns -2. It runs on a thread of the library's, one question at a time, and may block. It and its
/// context must stay usable for as long as a login may be in progress.
pub type verbatim_answer = Option<
    unsafe extern "C" fn(
        context: usize,
        prompt: *const verbatim_prompt,
        answer: *mut c_char,
        capacity: usize,
    ) -> i64,
>;

fn ask(
    callback: verbatim_answer,
    context: usize,
    prompt: &Prompt,
) -> Result<Option<String>, String> {
    let Some(callback) = callback else { return Ok(None) };
    let kind = match prompt.kind {
        PromptKind::HostKey => c"host_key",
        PromptKind::Passphrase => c"passphrase",
        PromptKind::Password => c"password",
        _ => c"challenge",
    };
    let [host, user, text] = [&prompt.host, &prompt.user, &prompt.text]
        .map(|it| CString::new(it.as_str()).unwrap_or_default());
    let (kind, host, user, text) = (kind.as_ptr(), host.as_ptr(), user.as_ptr(), text.as_ptr());
    let mut answer = vec![0; 4096];
    // SAFETY: The caller vouched for the callback, and everything passed outlives it.
    let length = unsafe {
        callback(
            context,
            &verbatim_prompt { kind, host, user, text, echo: prompt.echo },
            answer.as_mut_ptr().cast(),
            answer.len(),
        )
    };
    if length == -2 {
        return Err(CStr::from_bytes_until_nul(&answer)
            .unwrap_or_default()
            .to_string_lossy()
            .into());
    }
    let Ok(length) = length.try_into() else { return Ok(None) };
    answer.truncate(length);
    String::from_utf8(answer).map(Some).map_err(|_| "its answer is not UTF-8".into())
}

/// Makes a client, which is the caller's to free. Thread-safe, as is the client.
///
/// Settings: `ssh_config` (as `ssh -F`), `option` (as `ssh -o`; may be repeated), `link` (`auto`,
/// `libssh2` or `openssh`), `max_channels`, `max_connections`, `idle_timeout`. `answer` may be null;
/// it is given `context`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_client_new(
    settings: *const verbatim_setting,
    count: usize,
    answer: verbatim_answer,
    context: usize,
    client: Option<&mut MaybeUninit<*mut verbatim_client>>,
) -> i32 {
    guard(|| {
        let (out, mut options) = (required(client)?, Options::new());
        // SAFETY: The header's contract.
        for setting in unsafe { settings::read(settings, count) }? {
            options = match setting.name {
                "ssh_config" => options.ssh_config(setting.os()),
                "option" => options.option(setting.text()?),
                "link" => options.link(setting.text()?.parse().map_err(Stop::invalid)?),
                "max_channels" => options.max_channels(setting.number()?),
                "max_connections" => options.max_connections(setting.number()?),
                "idle_timeout" => options.idle_timeout(setting.seconds()?),
                _ => return Err(setting.unknown()),
            };
        }
        if answer.is_some() {
            options = options.try_prompt(move |prompt| ask(answer, context, prompt));
        }
        out.write(issue(verbatim_client { engine: Mutex::new(new_engine(&options)), options }));
        Ok(())
    })
}

/// Refuses new calls, cancels the running ones, and waits until they have been stopped and every
/// connection is closed. May return `VERBATIM_PENDING`. The handle must still be freed. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_client_close(client: *const verbatim_client, timeout_ms: i64) -> i32 {
    guard(|| get(client)?.engine().and_then(|engine| wait(timeout_ms, |cx| engine.poll_close(cx))))
}

/// Cancels every running call of the client, even those that `verbatim_call_stop_many` has left to
/// finish, and returns at once. `by` is as for `verbatim_call_cancel`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_client_cancel(
    client: *const verbatim_client,
    by: *const c_char,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        get(client)?.engine()?.cancel_all(&reason(unsafe { string(by) })?);
        Ok(())
    })
}

/// Sets the memory and the spool space that all calls and records in the process share. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_set_budget(memory: u64, spool: u64) {
    Budget::process().set_limits(Amounts { memory, spool });
}

/// # Safety
/// As for [`settings::read`].
unsafe fn start(
    client: *const verbatim_client,
    settings: *const verbatim_setting,
    count: usize,
    purpose: Use,
    live: bool,
) -> Outcome<verbatim_call> {
    let engine = get(client)?.engine()?;
    // SAFETY: As above.
    let settings = unsafe { settings::read(settings, count) }?;
    // Without a handle to write to, the command would wait for its input for ever.
    if let Some(pipe) = settings.iter().find(|it| !live && it.name == "pipe_stdin") {
        return Err(pipe.unknown());
    }
    if purpose == Use::Many {
        return Ok(verbatim_call::new(Kind::Many(Fleet::start(engine, fleet::plan(&settings)?)?)));
    }
    let CallSettings { mut destinations, command, pty, events } =
        CallSettings::new(&settings, purpose)?;
    Ok(verbatim_call::new(match (purpose, destinations.pop()) {
        (Use::Terminal, None) => return Err(Stop::invalid("a terminal needs a destination")),
        (Use::Terminal, Some(destination)) => {
            Kind::Terminal(engine.start_terminal(destination, command, pty)?)
        }
        (_, Some(destination)) => {
            Kind::Command(Command::new(engine.start(destination, command, live && events)?))
        }
        (_, None) => Kind::Command(Command::new(engine.start_local(command, live && events)?)),
    }))
}

/// Runs a command and waits for its record, which is the caller's to free. A failed command, a
/// timeout and a dead host are all `VERBATIM_OK` with a record. Thread-safe.
///
/// Where: `destination`, with `user`, `port`, `identity`, `jump` and `option` as for ssh. Without a
/// destination, the command is a local helper.
///
/// What: `command` (a line for the remote shell), or an `arg` for each word; `cwd`; `env`
/// (`NAME=VALUE`; may be repeated); `input`.
///
/// Stopping: `timeout`, `grace`, `linger`, and the flags `cleanup`, `kill_group` and `stop_at_limit`.
///
/// Keeping: `stdout_head`, `stdout_tail`, `stderr_head`, `stderr_tail`, `max_events`, `spool_dir`,
/// and the flag `digest`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_run(
    client: *const verbatim_client,
    settings: *const verbatim_setting,
    count: usize,
    record: Option<&mut MaybeUninit<*mut verbatim_record>>,
) -> i32 {
    guard(|| {
        let out = required(record)?;
        // SAFETY: The header's contract.
        out.write(unsafe { start(client, settings, count, Use::Call, false) }?.record(-1)?);
        Ok(())
    })
}

/// Starts a command and returns at once. The call is the caller's to free. Thread-safe.
///
/// Settings: those of `verbatim_run`, and the flags `pipe_stdin`, `events` (on by default) and
/// `skip_when_lagging`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_start(
    client: *const verbatim_client,
    settings: *const verbatim_setting,
    count: usize,
    call: Option<&mut MaybeUninit<*mut verbatim_call>>,
) -> i32 {
    // SAFETY: The header's contract.
    let start = || unsafe { start(client, settings, count, Use::Call, true) };
    guard(|| put(call, || start().map(issue)))
}

/// Starts a command in a remote terminal, or the login shell if none is given. The call is the
/// caller's to free. Thread-safe.
///
/// Settings: those of `verbatim_run` but `cwd`, `env` and `kill_group`; also `term`, `columns`,
/// `rows` and `max_input`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_start_terminal(
    client: *const verbatim_client,
    settings: *const verbatim_setting,
    count: usize,
    call: Option<&mut MaybeUninit<*mut verbatim_call>>,
) -> i32 {
    // SAFETY: The header's contract.
    let start = || unsafe { start(client, settings, count, Use::Terminal, true) };
    guard(|| put(call, || start().map(issue)))
}

/// Starts a command on many hosts, whose records `verbatim_call_next_record` gives. The call is the
/// caller's to free. Thread-safe.
///
/// Settings: those of `verbatim_run`, with a `destination` for each host; `parallel` (32);
/// `max_failures`; `record`, a file for each record as it comes; `retry`, an earlier such file to add
/// to; and the flag `live`. For a different command on each host, give a `host` in place of each
/// `destination`, with its own settings after it. Those before the first `host` are for all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_start_many(
    client: *const verbatim_client,
    settings: *const verbatim_setting,
    count: usize,
    call: Option<&mut MaybeUninit<*mut verbatim_call>>,
) -> i32 {
    // SAFETY: The header's contract.
    let start = || unsafe { start(client, settings, count, Use::Many, true) };
    guard(|| put(call, || start().map(issue)))
}

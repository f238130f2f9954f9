//! The bare core, for any SSH library.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use verbatim_core::{
    Action, AnyRecord, Hold, Message, Phase, Reach, Recorder, Signal, TransportError,
};

use crate::call::reason;
use crate::handles::{get, issue};
use crate::memory::{required, slice, stream_name, string, verbatim_bytes};
use crate::record::verbatim_record;
use crate::request::{CallSettings, Use};
use crate::settings::{self, verbatim_setting};
use crate::status::{Outcome, Stop, guard};

/// Decides what becomes of one command that someone else carries out, and keeps its output.
pub struct verbatim_recorder(Mutex<Option<(Recorder, verbatim_core::Request)>>);

/// Something that the owner of a channel observed. Leave unused fields zero.
#[repr(C)]
pub struct verbatim_message {
    /// Which, and the fields that it uses:
    ///
    /// - `phase` (`name`), `dispatched`, `started`, `closed`, `tick`
    /// - `data` and `unordered_data` (`stream`, `bytes`), `end_of_stream` (`stream`)
    /// - `exit_status` (`number`)
    /// - `exit_signal` (`name`; `text`; `number`: 0 if unknown, 1 without a core dump, 2 with one)
    /// - `refused` (`code`, `text`), `transport_failed` (`name`: the phase; `code`, `text`)
    /// - `stdin_sent` (`number`), `stdin_closed`, `stdin_failed`
    /// - `held` (`name`: `none`, `consumer` or `link`), `cancel` (`name`: the reason, or null)
    /// - `reach` (`name`: `group` if the server signals a command's process group, or `shell`)
    pub kind: *const c_char,
    /// `VERBATIM_STDOUT` or `VERBATIM_STDERR`.
    pub stream: u32,
    /// A status or a count.
    pub number: u64,
    /// Output.
    pub bytes: verbatim_bytes,
    /// A signal, a phase or a reason.
    pub name: *const c_char,
    /// A stable name for a failure.
    pub code: *const c_char,
    /// Words about a signal or a failure.
    pub text: *const c_char,
}

/// What the owner should do after a message, in the order of the fields.
#[repr(C)]
#[derive(Default)]
pub struct verbatim_actions {
    /// The `seq` of the event that the message's output began, or 0.
    pub seq: u64,
    /// Where that output lies in its stream.
    pub offset: u64,
    /// How many more bytes of that stream are now discarded.
    pub truncated: u64,
    /// Send the signal TERM.
    pub send_term: bool,
    /// Send the signal KILL.
    pub send_kill: bool,
    /// Close the channel, and report `closed` when that is done.
    pub close: bool,
    /// The record is ready.
    pub terminate: bool,
    /// When to send `tick`, on the clock of `now_us`, or -1 if there is no need.
    pub wake_at_us: i64,
}

/// # Safety
/// The pointers of `message` are null or valid.
unsafe fn translate(message: &verbatim_message) -> Outcome<Message<'_>> {
    // SAFETY: As above.
    let (bytes, strings) = unsafe {
        (
            slice(message.bytes.data, message.bytes.length)?,
            [message.kind, message.name, message.code, message.text].map(|it| string(it)),
        )
    };
    let [kind, name, code, text] =
        strings.map(|it| it.map(str::from_utf8).transpose().map_err(Stop::invalid));
    let (kind, name, code, text) = (required(kind?)?, name?, code?, text?);
    let failure =
        |phase: Phase| Outcome::Ok(TransportError::new(phase, required(code)?, required(text)?));
    let phase = || required(name).map(|name| Phase::from(name.to_owned()));
    Ok(match (kind, name) {
        ("phase", _) => Message::Phase(phase()?),
        ("dispatched", _) => Message::Dispatched,
        ("started", _) => Message::Started,
        ("closed", _) => Message::Closed,
        ("tick", _) => Message::Tick,
        ("data" | "unordered_data", _) => {
            Message::Data { stream: stream_name(message.stream)?, bytes, ordered: kind == "data" }
        }
        ("end_of_stream", _) => Message::EndOfStream(stream_name(message.stream)?),
        ("exit_status", _) => Message::ExitStatus(
            message.number.try_into().map_err(|_| Stop::invalid("a status has 32 bits"))?,
        ),
        ("exit_signal", _) => {
            let core_dumped = (message.number > 0).then_some(message.number > 1);
            Message::ExitSignal { name: required(name)?, core_dumped, message: text }
        }
        ("refused", _) => Message::Refused(failure(Phase::Exec)?),
        ("transport_failed", _) => Message::TransportFailed(failure(phase()?)?),
        ("stdin_sent", _) => Message::StdinSent(message.number),
        ("stdin_closed", _) => Message::StdinClosed,
        ("stdin_failed", _) => Message::StdinFailed,
        ("held", Some("none")) => Message::Held(Hold::None),
        ("held", Some("consumer")) => Message::Held(Hold::Consumer),
        ("held", Some("link")) => Message::Held(Hold::Link),
        ("reach", Some("group")) => Message::Reach(Reach::Group),
        ("reach", Some("shell")) => Message::Reach(Reach::Shell),
        ("cancel", _) => Message::Cancel(reason(name.map(str::as_bytes))?),
        _ => {
            return Err(Stop::invalid(format_args!(
                "{kind:?} is not a message, or lacks its name"
            )));
        }
    })
}

fn finished() -> Stop {
    Stop::invalid("the recorder has already given its record")
}

/// Makes a recorder for a call that begins now, which is the caller's to free. The settings are
/// those of `verbatim_run`; it keeps output in memory. Thread-safe, as is the recorder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_recorder_new(
    settings: *const verbatim_setting,
    count: usize,
    recorder: Option<&mut MaybeUninit<*mut verbatim_recorder>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, mut call) = (
            required(recorder)?,
            CallSettings::new(&unsafe { settings::read(settings, count) }?, Use::Call)?,
        );
        let (policy, request) = verbatim_engine::describe(&call.command, call.destinations.pop())?;
        out.write(issue(verbatim_recorder(Mutex::new(Some((Recorder::new(policy), request))))));
        Ok(())
    })
}

/// Takes one message, `now_us` microseconds after the call began, and says what to do. Output is
/// copied. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_recorder_feed(
    recorder: *const verbatim_recorder,
    now_us: u64,
    message: Option<&verbatim_message>,
    actions: Option<&mut MaybeUninit<verbatim_actions>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, message, handle) =
            (required(actions)?, unsafe { translate(required(message)?) }?, get(recorder)?);
        let mut state = handle.0.lock().unwrap_or_else(PoisonError::into_inner);
        let ((recorder, _), mut actions) =
            (state.as_mut().ok_or_else(finished)?, verbatim_actions::default());
        recorder.handle(Duration::from_micros(now_us), message, |action| match action {
            Action::Seq { seq, .. } => actions.seq = seq,
            Action::Append { offset, .. } => actions.offset = offset,
            Action::Truncate { range, .. } => actions.truncated = range.end - range.start,
            Action::Signal(Signal::Term) => actions.send_term = true,
            Action::Signal(Signal::Kill) => actions.send_kill = true,
            Action::Close => actions.close = true,
            Action::Terminate => actions.terminate = true,
        });
        let wake_at = recorder
            .capture()
            .wake_at()
            .and_then(|when| when.as_nanos().div_ceil(1000).try_into().ok());
        out.write(verbatim_actions { wake_at_us: wake_at.unwrap_or(-1), ..actions });
        Ok(())
    })
}

/// Gives the record, once, which is the caller's to free. Before `terminate`, its open streams
/// count as abandoned. The recorder must still be freed. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_recorder_finish(
    recorder: *const verbatim_recorder,
    record: Option<&mut MaybeUninit<*mut verbatim_record>>,
) -> i32 {
    guard(|| {
        let out = required(record)?;
        let (recorder, request) = get(recorder)?
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .ok_or_else(finished)?;
        out.write(verbatim_record::issue(AnyRecord::Structured(
            recorder.finish(request, Some(verbatim_engine::now())),
        )));
        Ok(())
    })
}

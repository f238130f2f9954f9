//! Calls in progress.

use std::ffi::{c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use verbatim_engine::{Fleet, Handle, Input, TerminalHandle};
use verbatim_sync::{AnyRecord, By, Dimensions};

use crate::events::Readers;
use crate::handles::{ThisProcess, get};
use crate::memory::{put, required, slice, string, verbatim_buffer};
use crate::notifier::Notifier;
use crate::record::verbatim_record;
use crate::status::{Outcome, Stop, VERBATIM_END, VERBATIM_ERROR_CLOSED, VERBATIM_PENDING, guard};

/// The descriptor for live events, `verbatim_call_wait_for` and `verbatim_call_next_record`.
pub const VERBATIM_FOR_OUTPUT: u32 = 0;
/// The descriptor for `verbatim_call_write`.
pub const VERBATIM_FOR_INPUT: u32 = 1;
/// The descriptor for `verbatim_call_wait`.
pub const VERBATIM_FOR_RECORD: u32 = 2;

pub struct Command {
    input: Option<Input>,
    pub handle: Handle,
    readers: Mutex<Readers>,
}

impl Command {
    pub fn new(handle: Handle) -> Self {
        Self { input: handle.take_input(), handle, readers: Mutex::default() }
    }

    pub fn readers(&self) -> MutexGuard<'_, Readers> {
        self.readers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub enum Kind {
    Command(Command),
    Terminal(TerminalHandle),
    Many(Fleet),
}

/// A command, a terminal or a command on many hosts, in progress.
pub struct verbatim_call {
    kind: ThisProcess<Kind>,
    notifiers: [OnceLock<Arc<Notifier>>; 3],
}

pub fn wait<T>(timeout_ms: i64, poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Outcome<T> {
    let timeout = timeout_ms.try_into().map_or(Duration::MAX, Duration::from_millis);
    verbatim_sync::runtime::block_on(timeout, poll).ok_or(Stop::quiet(VERBATIM_PENDING))
}

fn wrong_kind() -> Stop {
    Stop::invalid("this kind of call cannot do that")
}

impl verbatim_call {
    pub fn new(kind: Kind) -> Self {
        Self { kind: ThisProcess::new(kind), notifiers: Default::default() }
    }

    pub fn command(&self) -> Outcome<&Command> {
        let Kind::Command(command) = self.kind.get()? else { return Err(wrong_kind()) };
        Ok(command)
    }

    pub fn fleet(&self) -> Outcome<&Fleet> {
        let Kind::Many(fleet) = self.kind.get()? else { return Err(wrong_kind()) };
        Ok(fleet)
    }

    pub fn wait<T>(
        &self,
        purpose: u32,
        timeout_ms: i64,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Outcome<T> {
        wait(timeout_ms, &mut poll).or_else(|pending| {
            match self.notifiers[purpose as usize].get().map(|notifier| notifier.arm(poll)) {
                Some(Poll::Ready(value)) => Ok(value),
                _ => Err(pending),
            }
        })
    }

    pub fn record(&self, timeout_ms: i64) -> Outcome<*mut verbatim_record> {
        let record =
            match self.kind.get()? {
                Kind::Command(command) => {
                    command.readers().own = None;
                    AnyRecord::Structured(self.wait(VERBATIM_FOR_RECORD, timeout_ms, |cx| {
                        command.handle.poll_record(cx)
                    })?)
                }
                Kind::Terminal(it) => {
                    AnyRecord::Terminal(
                        self.wait(VERBATIM_FOR_RECORD, timeout_ms, |cx| it.poll_record(cx))?,
                    )
                }
                Kind::Many(_) => return Err(wrong_kind()),
            };
        Ok(verbatim_record::issue(record))
    }

    fn cancel(&self, by: By) -> Outcome {
        match self.kind.get()? {
            Kind::Command(command) => command.handle.cancel(by),
            Kind::Terminal(terminal) => terminal.call().cancel(by),
            Kind::Many(fleet) => fleet.cancel(by),
        }
        Ok(())
    }

    pub fn abandon(&self) {
        match self.kind.get() {
            Ok(Kind::Many(fleet)) => fleet.abandon(),
            _ => _ = self.cancel(By::Dropped),
        }
    }
}

/// Queues some of `data` for a piped stdin or a terminal, and says how much. May return
/// `VERBATIM_PENDING`, or `VERBATIM_ERROR_CLOSED` once the call has ended. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_call_write(
    call: *const verbatim_call,
    data: *const u8,
    length: usize,
    timeout_ms: i64,
    written: Option<&mut MaybeUninit<usize>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, call, bytes) = (required(written)?, get(call)?, unsafe { slice(data, length) }?);
        let count = match call.kind.get()? {
            Kind::Command(Command { input: Some(input), .. }) => {
                call.wait(VERBATIM_FOR_INPUT, timeout_ms, |cx| input.poll_write(cx, bytes))
            }
            Kind::Terminal(terminal) => {
                call.wait(VERBATIM_FOR_INPUT, timeout_ms, |cx| terminal.poll_send(cx, bytes))
            }
            _ => Err(Stop::invalid("the call's stdin is not piped")),
        }?;
        out.write(count.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => {
                Stop::new(VERBATIM_ERROR_CLOSED, "the call takes no more input")
            }
            _ => Stop::invalid(error),
        })?);
        Ok(())
    })
}

/// Ends a piped stdin. If its source `failed`, that cancels the call instead, so that half of the
/// input never looks like all of it. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_close_stdin(call: *const verbatim_call, failed: bool) -> i32 {
    guard(|| match get(call)?.kind.get()? {
        Kind::Command(Command { input: Some(input), .. }) => {
            if failed {
                input.fail()
            } else {
                input.close()
            }
            Ok(())
        }
        _ => Err(Stop::invalid("the call's stdin is not piped")),
    })
}

/// Has any kind of call stopped, and returns at once. `by` is the reason for the record: `caller`
/// (also if null), `deadline`, `interrupt` or `client_gone`. Thread-safe, but not for signal handlers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_call_cancel(
    call: *const verbatim_call,
    by: *const c_char,
) -> i32 {
    // SAFETY: The header's contract.
    guard(|| get(call)?.cancel(reason(unsafe { string(by) })?))
}

pub fn reason(name: Option<&[u8]>) -> Outcome<By> {
    match name.map_or(By::Caller, |name| String::from_utf8_lossy(name).into_owned().into()) {
        By::Other(name) => Err(Stop::invalid(format_args!("{name:?} is not a reason to cancel"))),
        by => Ok(by),
    }
}

/// Gives the record of a command or a terminal, or `VERBATIM_PENDING`. Each record that it gives is
/// the caller's to free, and outlives the call. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_wait(
    call: *const verbatim_call,
    timeout_ms: i64,
    record: Option<&mut MaybeUninit<*mut verbatim_record>>,
) -> i32 {
    guard(|| put(record, || get(call)?.record(timeout_ms)))
}

/// Gives the next record of a command on many hosts, with the position of its destination;
/// `VERBATIM_PENDING`; or `VERBATIM_END`. The record is the caller's to free. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_next_record(
    call: *const verbatim_call,
    timeout_ms: i64,
    index: Option<&mut MaybeUninit<usize>>,
    record: Option<&mut MaybeUninit<*mut verbatim_record>>,
) -> i32 {
    guard(|| {
        let (index_out, record_out, call) = (required(index)?, required(record)?, get(call)?);
        let fleet = call.fleet()?;
        let next = call.wait(VERBATIM_FOR_OUTPUT, timeout_ms, |cx| fleet.poll_next(cx))?;
        let (index, record) = next.ok_or(Stop::quiet(VERBATIM_END))?;
        index_out.write(index);
        record_out.write(verbatim_record::issue(AnyRecord::Structured(record)));
        Ok(())
    })
}

/// Has a command on many hosts start no more of them, and leaves the running ones to finish: freeing
/// the call no longer cancels them, and closing the client waits for them. Every destination still
/// gets a record. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_stop_many(call: *const verbatim_call) -> i32 {
    guard(|| get(call)?.fleet().map(Fleet::stop))
}

/// Gives a terminal's output up to the end of `text`, or any output if that is empty;
/// `VERBATIM_PENDING`; or `VERBATIM_END`. Of a long wait, only the last MiB or two are given. The
/// output is the caller's to free. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_call_wait_for(
    call: *const verbatim_call,
    text: *const u8,
    length: usize,
    timeout_ms: i64,
    output: Option<&mut MaybeUninit<verbatim_buffer>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, call, text) = (required(output)?, get(call)?, unsafe { slice(text, length) }?);
        let Kind::Terminal(terminal) = call.kind.get()? else { return Err(wrong_kind()) };
        let found =
            call.wait(VERBATIM_FOR_OUTPUT, timeout_ms, |cx| terminal.poll_text(cx, text))?;
        out.write(found.ok_or(Stop::quiet(VERBATIM_END))?.into());
        Ok(())
    })
}

/// Tells the server of a terminal's new size. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_resize(call: *const verbatim_call, columns: u16, rows: u16) -> i32 {
    guard(|| match get(call)?.kind.get()? {
        Kind::Terminal(terminal) => {
            terminal.resize(Dimensions { columns, rows });
            Ok(())
        }
        _ => Err(wrong_kind()),
    })
}

/// Gives a descriptor for an event loop. It is readable whenever the functions that `purpose`
/// (`VERBATIM_FOR_…`) names are worth trying with a timeout of 0. It is the call's: do not read or
/// close it, and stop watching it before freeing the call. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_descriptor(
    call: *const verbatim_call,
    purpose: u32,
    descriptor: Option<&mut MaybeUninit<c_int>>,
) -> i32 {
    guard(|| {
        let (out, call) = (required(descriptor)?, get(call)?);
        call.kind.get()?;
        let notifier = call
            .notifiers
            .get(purpose as usize)
            .ok_or_else(|| Stop::invalid("that is not one of VERBATIM_FOR_…"))?;
        if notifier.get().is_none() {
            let _ = notifier.set(Notifier::new()?);
        }
        out.write(notifier.wait().descriptor());
        Ok(())
    })
}

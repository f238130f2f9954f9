//! Reading a command's live events.

use std::mem::MaybeUninit;
use std::sync::Arc;

use verbatim_engine::Reader;
use verbatim_sync::Live;

use crate::call::{VERBATIM_FOR_OUTPUT, verbatim_call};
use crate::handles::{ThisProcess, get, issue};
use crate::memory::{put, required, verbatim_buffer};
use crate::status::{Outcome, Stop, VERBATIM_END, guard};

/// The command has started.
pub const VERBATIM_EVENT_STARTED: u32 = 0;
/// Output arrived.
pub const VERBATIM_EVENT_OUTPUT: u32 = 1;
/// Output was not passed on, because there was no reader or it had asked to skip. The record is unaffected.
pub const VERBATIM_EVENT_MISSED: u32 = 2;

/// Something that a running call has just observed.
#[repr(C)]
pub struct verbatim_live {
    /// One of `VERBATIM_EVENT_…`.
    pub kind: u32,
    /// The stream of the output.
    pub stream: u32,
    /// The `seq` of the record's event that output belongs to.
    pub seq: u64,
    /// How many bytes of the stream came before.
    pub offset: u64,
    /// How many bytes arrived, or were missed.
    pub length: u64,
    /// The output. Whatever the kind, it is the caller's to free.
    pub output: verbatim_buffer,
}

/// A reader of a command's live events. While one lives, the call waits for it rather than skip an
/// event. Once the last has been freed, output past the first MiB that is unread is skipped.
pub struct verbatim_reader {
    call: Arc<verbatim_call>,
    reader: ThisProcess<Reader>,
}

fn next(call: &verbatim_call, reader: &Reader, timeout_ms: i64) -> Outcome<verbatim_live> {
    let event = call.wait(VERBATIM_FOR_OUTPUT, timeout_ms, |cx| reader.poll_next(cx))?;
    let (kind, stream, seq, offset, length, bytes) = match event.ok_or(Stop::quiet(VERBATIM_END))? {
        Live::Output { seq, stream, offset, bytes } => {
            (VERBATIM_EVENT_OUTPUT, stream as u32, seq, offset, bytes.len() as u64, bytes)
        }
        Live::Missed { stream, range } => {
            (VERBATIM_EVENT_MISSED, stream as u32, 0, range.start, range.end - range.start, vec![])
        }
        _ => (VERBATIM_EVENT_STARTED, 0, 0, 0, 0, vec![]),
    };
    Ok(verbatim_live { kind, stream, seq, offset, length, output: bytes.into() })
}

/// Gives a reader of the events that have not been read yet, which is the caller's to free.
/// Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_reader(
    call: *const verbatim_call,
    reader: Option<&mut MaybeUninit<*mut verbatim_reader>>,
) -> i32 {
    let new = || {
        let call = get(call)?;
        let reader = ThisProcess::new(call.command()?.handle.reader());
        Ok(issue(verbatim_reader { call, reader }))
    };
    guard(|| put(reader, new))
}

/// Gives the next live event, `VERBATIM_PENDING`, or `VERBATIM_END` after the last. Thread-safe;
/// each event is given once.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_reader_next(
    reader: *const verbatim_reader,
    timeout_ms: i64,
    event: Option<&mut MaybeUninit<verbatim_live>>,
) -> i32 {
    guard(|| put(event, || get(reader).and_then(|it| next(&it.call, it.reader.get()?, timeout_ms))))
}

/// As `verbatim_reader_next`, with a reader that the call makes for itself and that
/// `verbatim_call_wait` frees. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_next_event(
    call: *const verbatim_call,
    timeout_ms: i64,
    event: Option<&mut MaybeUninit<verbatim_live>>,
) -> i32 {
    guard(|| {
        let (out, call) = (required(event)?, get(call)?);
        let command = call.command()?;
        let new = || Arc::new(command.handle.reader());
        let reader = command.readers().own.get_or_insert_with(new).clone();
        out.write(next(&call, &reader, timeout_ms)?);
        Ok(())
    })
}

/// Has the call hold a reader that `verbatim_call_wait` does not free, for another thread that uses
/// `verbatim_call_next_event`; or frees the call's readers. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_keep_events(call: *const verbatim_call, keep: bool) -> i32 {
    guard(|| {
        let call = get(call)?;
        let command = call.command()?;
        *command.readers() = Readers { own: None, _kept: keep.then(|| command.handle.reader()) };
        Ok(())
    })
}

/// The readers that a call holds for its caller.
#[derive(Default)]
pub struct Readers {
    pub own: Option<Arc<Reader>>,
    _kept: Option<Reader>,
}

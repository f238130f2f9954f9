//! How owners read and write without blocking.

use std::io;
use std::task::Context;

use super::{Interest, Watch};

/// How much an owner reads before it lets others run.
pub(crate) const TURN: usize = 256 << 10;

/// Lends a buffer of [`TURN`] bytes. Owners keep nothing in it between polls, so a thread needs
/// only as many as are nested, however many calls it serves.
pub(crate) fn with_buffer<T>(work: impl FnOnce(&mut [u8]) -> T) -> T {
    with_buffer_of(TURN, work)
}

/// As [`with_buffer`], for any size.
pub(crate) fn with_buffer_of<T>(size: usize, work: impl FnOnce(&mut [u8]) -> T) -> T {
    // One read can also complete a packet that the read before it began.
    const KEPT: usize = TURN + (64 << 10);
    thread_local!(static SPARE: std::cell::RefCell<Vec<Vec<u8>>> = const { std::cell::RefCell::new(Vec::new()) });
    if size > KEPT {
        return work(&mut vec![0; size]);
    }
    let mut buffer = SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(|| vec![0; KEPT]);
    let result = work(&mut buffer[..size]);
    SPARE.with_borrow_mut(|spare| spare.push(buffer));
    result
}

/// Runs a non-blocking read or write. `None` means that the owner will be polled when it can go on.
pub(crate) fn attempt(
    watch: &dyn Watch,
    cx: &mut Context<'_>,
    interest: Interest,
    operation: impl FnOnce() -> io::Result<usize>,
) -> io::Result<Option<usize>> {
    match operation() {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) =>
        {
            watch.wake_when(cx, interest);
            Ok(None)
        }
        result => result.map(Some),
    }
}

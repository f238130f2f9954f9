//! The caller's side of a session with a terminal.

use std::io;
use std::sync::OnceLock;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use verbatim_core::{Dimensions, TerminalRecord};

use super::{Handle, Input, Live, Reader};
use crate::request::Pty;

/// How much output that has not matched is kept to be returned with the match.
const MAX_UNMATCHED: usize = 1 << 20;

/// A session with a terminal. Dropping it cancels the session.
pub struct TerminalHandle {
    call: Handle,
    input: Input,
    /// For waits for a text, which may pass over output. A wait for the record drops it.
    searcher: Mutex<Option<Reader>>,
    /// From the first read of any output on, so that a reader beside a wait misses nothing.
    reader: OnceLock<Reader>,
    pty: Mutex<Pty>,
    /// Output that has been taken from the call, and not yet given to the caller.
    unread: Mutex<Vec<u8>>,
}

impl TerminalHandle {
    pub(crate) fn new(call: Handle, pty: Pty) -> Self {
        let input = call.take_input().expect("a terminal's input is piped");
        let (searcher, reader) = (Mutex::new(Some(call.reader())), OnceLock::new());
        Self { call, input, searcher, reader, pty: Mutex::new(pty), unread: Mutex::default() }
    }

    /// The call underneath, to cancel it or ask whether it has finished.
    pub fn call(&self) -> &Handle {
        &self.call
    }

    /// Types some of `bytes`. Fails, and types none, if all of them would pass the limit on input.
    pub fn poll_send(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let left = &mut self.pty.lock().max_input;
        if bytes.len() as u64 > *left {
            let message = format!("the terminal takes only {left} more bytes of input");
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::QuotaExceeded, message)));
        }
        self.input.poll_write(cx, bytes).map_ok(|count| {
            *left -= count as u64;
            count
        })
    }

    /// The unread output up to the end of `text`, or whatever is unread if `text` is empty. `None`
    /// if the session ends first. Of a long wait, only the last MiB or two are returned.
    pub fn poll_text(&self, cx: &mut Context<'_>, text: &[u8]) -> Poll<Option<Vec<u8>>> {
        let (mut searcher, new) = (self.searcher.lock(), || self.call.reader());
        let reader = match text {
            [] => self.reader.get_or_init(new),
            _ => searcher.get_or_insert_with(new),
        };
        let (mut unread, mut searched) = (self.unread.lock(), 0);
        loop {
            let found = match text {
                [] => Some(unread.len()).filter(|&length| length > 0),
                _ => memchr::memmem::find(&unread[searched..], text)
                    .map(|at| searched + at + text.len()),
            };
            if let Some(end) = found {
                return Poll::Ready(Some(unread.drain(..end).collect()));
            }
            if unread.len() > 2 * MAX_UNMATCHED.max(text.len()) {
                let excess = unread.len() - MAX_UNMATCHED.max(text.len());
                unread.drain(..excess);
            }
            searched = unread.len().saturating_sub(text.len());
            match ready!(reader.poll_next(cx)) {
                Some(Live::Output { bytes, .. }) => unread.extend(bytes),
                // No match may span what was missed.
                Some(Live::Missed { .. }) => (*unread, searched) = (Vec::new(), 0),
                Some(_) => {}
                None => return Poll::Ready(None),
            }
        }
    }

    /// Tells the server of a new size.
    pub fn resize(&self, dimensions: Dimensions) {
        self.pty.lock().dimensions = dimensions;
        self.call.resize(dimensions);
    }

    /// The record. Output that is still unread does not hold it up.
    pub fn poll_record(&self, cx: &mut Context<'_>) -> Poll<TerminalRecord> {
        self.searcher.lock().take();
        self.call
            .poll_record(cx)
            .map(|facts| TerminalRecord::new(facts, self.pty.lock().dimensions))
    }
}

impl Drop for TerminalHandle {
    fn drop(&mut self) {
        self.call.cancel(verbatim_core::By::Dropped);
    }
}

/// Leaves out the output, which may echo a secret.
impl std::fmt::Debug for TerminalHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Terminal").field("id", &self.call.id()).finish_non_exhaustive()
    }
}

//! A descriptor that an event loop can wait on.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

/// Readable unless the latest try at an operation was pending, and nothing has changed since.
pub struct Notifier {
    /// Whether the pipe holds its one byte.
    is_set: Mutex<bool>,
    pipe: (PipeReader, PipeWriter),
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        self.set(true);
    }
}

impl Notifier {
    pub fn new() -> io::Result<Arc<Self>> {
        let notifier = Self { is_set: false.into(), pipe: io::pipe()? };
        notifier.set(true);
        Ok(Arc::new(notifier))
    }

    pub fn descriptor(&self) -> RawFd {
        self.pipe.0.as_raw_fd()
    }

    /// Follows a try that was pending with one that makes the descriptor readable when it no longer would be.
    pub fn arm<T>(self: &Arc<Self>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        self.set(false);
        let outcome = poll(&mut Context::from_waker(&Waker::from(self.clone())));
        if outcome.is_ready() {
            self.set(true);
        }
        outcome
    }

    fn set(&self, readable: bool) {
        let mut is_set = self.is_set.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = match (std::mem::replace(&mut *is_set, readable), readable) {
            (false, true) => (&self.pipe.1).write_all(&[0]),
            (true, false) => (&self.pipe.0).read_exact(&mut [0]),
            _ => Ok(()),
        };
    }
}

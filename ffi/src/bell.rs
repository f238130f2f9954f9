//! A descriptor that an event loop can wait on.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

/// Readable unless the latest try at an operation was pending, and nothing has changed since.
pub struct Bell {
    /// Whether the pipe holds its one byte.
    rung: Mutex<bool>,
    pipe: (PipeReader, PipeWriter),
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.set(true);
    }
}

impl Bell {
    pub fn new() -> io::Result<Arc<Self>> {
        let bell = Self { rung: false.into(), pipe: io::pipe()? };
        bell.set(true);
        Ok(Arc::new(bell))
    }

    pub fn descriptor(&self) -> RawFd {
        self.pipe.0.as_raw_fd()
    }

    /// Follows a try that was pending with one that rings the bell when it no longer would be.
    pub fn arm<T>(self: &Arc<Self>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        self.set(false);
        let outcome = poll(&mut Context::from_waker(&Waker::from(self.clone())));
        if outcome.is_ready() {
            self.set(true);
        }
        outcome
    }

    fn set(&self, ring: bool) {
        let mut rung = self.rung.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = match (std::mem::replace(&mut *rung, ring), ring) {
            (false, true) => (&self.pipe.1).write_all(&[0]),
            (true, false) => (&self.pipe.0).read_exact(&mut [0]),
            _ => Ok(()),
        };
    }
}

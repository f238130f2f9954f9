//! Writing to a reader that may never read, without outliving a request to end.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use crate::interrupt;
use crate::stdio::Raw;

/// How long a write may take after an interrupt.
pub const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// The most that is handed over at once, so that a slow reader is seen to make progress.
const PIECE: usize = 64 << 10;

/// A stream that is written by a thread of its own, which is left behind if it is stuck after an
/// interrupt.
pub struct Outlet {
    /// `None` once the thread has been left behind.
    pieces: Option<Sender<Vec<u8>>>,
    results: Receiver<io::Result<()>>,
}

impl Outlet {
    pub fn new(stream: impl AsFd + Send + 'static) -> Self {
        let ((pieces, unwritten), (reporter, results)) =
            (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        let mut stream = Raw(stream);
        // Without a thread, the channels close and each write fails.
        let _ = thread::Builder::new().spawn(move || {
            unwritten.iter().try_for_each(|it| reporter.send(stream.write_all(&it)))
        });
        Self { pieces: Some(pieces), results }
    }
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE)];
        if self.pieces.as_ref().is_some_and(|pieces| pieces.send(piece.into()).is_ok()) {
            loop {
                let was_interrupted = interrupt::has_come();
                match self.results.recv_timeout(LAST_OUTPUT) {
                    Ok(result) => return result.map(|()| piece.len()),
                    Err(RecvTimeoutError::Timeout) if !was_interrupted => {}
                    Err(_) => break,
                }
            }
        }
        self.pieces = None;
        Err(io::Error::new(io::ErrorKind::TimedOut, "no one is reading it"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

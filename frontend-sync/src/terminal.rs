use std::io::{self, ErrorKind};
use std::time::Duration;

use verbatim_engine::TerminalHandle;

use crate::{Canceller, Dimensions, Progress, TerminalRecord, wait};

/// A session with a remote terminal, for a program that insists on one. Dropping it cancels the
/// session.
///
/// ```no_run
/// use std::time::Duration;
/// use verbatim_sync::{Client, Pty};
///
/// let terminal = Client::new().terminal("db1", "passwd", Pty::default())?;
/// terminal.wait_for("password:", Duration::from_secs(10))?;
/// terminal.send("correct horse\r")?;
/// println!("the command {}", terminal.wait());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Terminal(pub(crate) TerminalHandle);

impl Terminal {
    /// Waits until the command has started, or has failed to.
    pub fn wait_started(&self) -> bool {
        wait::until(|cx| self.0.call().poll_started(cx))
    }

    /// Types `input`. It enters the record only if the terminal echoes it.
    pub fn send(&self, input: impl AsRef<[u8]>) -> io::Result<()> {
        let mut rest = input.as_ref();
        while !rest.is_empty() {
            rest = &rest[wait::until(|cx| self.0.poll_send(cx, rest))?..];
        }
        Ok(())
    }

    /// Waits for `text`, and returns the output up to its end. Fails with `TimedOut`, which uses up
    /// no output, or with `UnexpectedEof` if the session ends first. Of a long wait, only the last
    /// MiB or two are returned.
    pub fn wait_for(&self, text: impl AsRef<[u8]>, timeout: Duration) -> io::Result<Vec<u8>> {
        let found = wait::within(timeout, |cx| self.0.poll_text(cx, text.as_ref()))
            .ok_or(ErrorKind::TimedOut)?;
        Ok(found.ok_or(ErrorKind::UnexpectedEof)?)
    }

    /// Waits for any output, or `None` after the last.
    pub fn read(&self) -> Option<Vec<u8>> {
        wait::until(|cx| self.0.poll_text(cx, b""))
    }

    /// Tells the server of a new size.
    pub fn resize(&self, dimensions: Dimensions) {
        self.0.resize(dimensions);
    }

    /// What has arrived so far, as stdout.
    pub fn progress(&self) -> Progress {
        self.0.call().progress()
    }

    /// A way to stop the session.
    pub fn canceller(&self) -> Canceller {
        self.0.call().canceller()
    }

    /// Waits for the record. Unread output does not hold it up.
    pub fn wait(&self) -> TerminalRecord {
        wait::until(|cx| self.0.poll_record(cx))
    }
}

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::time::Duration;

use verbatim_engine::TerminalHandle;

use crate::{Canceller, Dimensions, Progress, TerminalRecord};

/// A session with a remote terminal, for a program that insists on one. Dropping it cancels the
/// session.
#[derive(Debug)]
pub struct Terminal(pub(crate) TerminalHandle);

impl Terminal {
    /// Waits until the command has started, or has failed to.
    pub async fn wait_started(&self) -> bool {
        poll_fn(|cx| self.0.call().poll_started(cx)).await
    }

    /// Types `input`. It enters the record only if the terminal echoes it.
    pub async fn send(&self, input: impl AsRef<[u8]>) -> io::Result<()> {
        let mut rest = input.as_ref();
        while !rest.is_empty() {
            rest = &rest[poll_fn(|cx| self.0.poll_send(cx, rest)).await?..];
        }
        Ok(())
    }

    /// Waits for `text`, and returns the output up to its end. Fails with `TimedOut`, which uses up
    /// no output, or with `UnexpectedEof` if the session ends first. Of a long wait, only the last
    /// MiB or two are returned.
    pub async fn wait_for(&self, text: impl AsRef<[u8]>, timeout: Duration) -> io::Result<Vec<u8>> {
        let text = text.as_ref();
        let found = async {
            poll_fn(|cx| self.0.poll_text(cx, text)).await.ok_or(ErrorKind::UnexpectedEof)
        };
        let expired = async {
            smol::Timer::after(timeout).await;
            Err(ErrorKind::TimedOut)
        };
        Ok(smol::future::or(found, expired).await?)
    }

    /// Waits for any output, or `None` after the last.
    pub async fn read(&self) -> Option<Vec<u8>> {
        poll_fn(|cx| self.0.poll_text(cx, b"")).await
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
    pub async fn wait(&self) -> TerminalRecord {
        poll_fn(|cx| self.0.poll_record(cx)).await
    }
}

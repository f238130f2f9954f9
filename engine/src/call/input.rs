//! The caller's side of a piped stdin.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

/// How far the caller has got with a piped stdin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The writer has not been taken.
    Untaken,
    Open,
    Closed,
    Failed,
}

/// Where input goes: to one call, or to a fleet.
pub(crate) trait Sink: Debug + Send + Sync {
    fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>>;

    /// Moves the source on, if it is where `from` says. Returns whether it was.
    fn advance(&self, from: Source, to: Source) -> bool;
}

/// The writer of a piped stdin. Dropping it unclosed counts as a failure of the source, which
/// cancels the call: half of the input never looks like all of it.
#[derive(Debug)]
pub struct Input(Arc<dyn Sink>);

impl Input {
    /// The writer, the first time that it is asked for.
    pub(crate) fn take(sink: Arc<dyn Sink>) -> Option<Self> {
        sink.advance(Source::Untaken, Source::Open).then(|| Self(sink))
    }

    /// Queues some of `bytes`. Fails with `BrokenPipe` once the call has ended or stdin is closed.
    pub fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, bytes)
    }

    /// Sends the end of the input, after what is queued.
    pub fn close(&self) {
        self.0.advance(Source::Open, Source::Closed);
    }

    /// Reports that the source failed.
    pub fn fail(&self) {
        self.0.advance(Source::Open, Source::Failed);
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.fail();
    }
}

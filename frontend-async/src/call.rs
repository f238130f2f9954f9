use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use smol::io::AsyncWrite;
use smol::stream::{Stream, StreamExt};
use verbatim_engine::{Handle, Input};

use crate::{By, Canceller, Live, Progress, Record};

/// A call in progress. Dropping it cancels the call, which its owner then stops.
///
/// ```
/// use smol::prelude::*;
/// use verbatim_async::{Client, Command, Live};
///
/// # smol::block_on(async {
/// let call = Client::new().start_local(Command::new("cat").pipe_stdin())?;
/// let mut stdin = call.stdin().expect("it is piped");
/// stdin.write_all(b"hello").await?;
/// stdin.close().await?;
/// let mut events = call.events();
/// while let Some(event) = events.next().await {
///     if let Live::Output { stream, bytes, .. } = event {
///         println!("{stream}: {bytes:?}");
///     }
/// }
/// assert!(call.wait().await.success());
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Call(Handle);

impl Call {
    pub(crate) fn new(handle: Handle) -> Self {
        Self(handle)
    }

    /// The `id` that the record will have.
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// The live events that have not been read yet. What happens when they are read too slowly is
    /// up to [`Command::lag`](crate::Command::lag).
    pub fn events(&self) -> Events<'_> {
        self.0.subscribe(true);
        Events(&self.0)
    }

    /// The next live event, or `None` after the last.
    pub async fn next_event(&self) -> Option<Live> {
        self.events().next().await
    }

    /// The writer of a [piped](crate::Command::pipe_stdin) stdin, the first time that it is asked for.
    pub fn stdin(&self) -> Option<Stdin> {
        self.0.take_input().map(Stdin)
    }

    /// Waits until the command has started, or has failed to.
    pub async fn wait_started(&self) -> bool {
        poll_fn(|cx| self.0.poll_started(cx)).await
    }

    /// What has arrived so far.
    pub fn progress(&self) -> Progress {
        self.0.progress()
    }

    /// Has the command stopped: TERM, the grace period, then KILL. Returns at once.
    pub fn cancel(&self) {
        self.0.cancel(By::Caller);
    }

    /// A way to cancel the call from another task while this one waits.
    pub fn canceller(&self) -> Canceller {
        self.0.canceller()
    }

    /// Whether [`wait`](Self::wait) would be ready at once.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for the record. Unread events do not hold it up. A piped stdin whose writer was never
    /// taken is closed.
    pub async fn wait(self) -> Record {
        self.0.subscribe(false);
        self.record().await
    }

    /// Waits for the record while another task, which has already asked for events, reads them.
    /// Dropping this future leaves the call running.
    pub async fn record(&self) -> Record {
        poll_fn(|cx| self.0.poll_record(cx)).await
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.0.cancel(By::Dropped);
    }
}

/// The live events of a [`Call`].
#[derive(Debug)]
pub struct Events<'a>(&'a Handle);

impl Stream for Events<'_> {
    type Item = Live;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Live>> {
        self.0.poll_event(cx)
    }
}

/// Writes a call's stdin. A write fails with `BrokenPipe` once the call has ended.
///
/// End the input with `close`. Dropping the writer instead cancels the call, so that an early
/// return never makes half of the input look like all of it.
#[derive(Debug)]
pub struct Stdin(Input);

impl AsyncWrite for Stdin {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, bytes)
    }

    /// What is written is sent as soon as it can be.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.close();
        Poll::Ready(Ok(()))
    }
}

use std::future::poll_fn;
use std::io;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use smol::io::AsyncWrite;
use smol::stream::Stream;
use verbatim_engine::{Handle, Input, Reader};

use crate::{By, Canceller, Live, Progress, Record, Termination};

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
/// while let Some(event) = call.next_event().await {
///     if let Live::Output { stream, bytes, .. } = event {
///         println!("{stream}: {bytes:?}");
///     }
/// }
/// assert!(call.wait().await.success());
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Call {
    handle: Handle,
    reader: OnceLock<Reader>,
}

impl Call {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, reader: OnceLock::new() }
    }

    /// The `id` that the record will have.
    pub fn id(&self) -> &str {
        self.handle.id()
    }

    /// A reader of the live events that have not been read yet. What happens when it falls behind is
    /// up to [`Command::lag`](crate::Command::lag). Once it is dropped, events are skipped.
    pub fn events(&self) -> Events<'_> {
        Events(self.handle.reader(), PhantomData)
    }

    /// The next live event, or `None` after the last. The call keeps a [reader](Self::events) of its
    /// own for this.
    pub async fn next_event(&self) -> Option<Live> {
        let reader = self.reader.get_or_init(|| self.handle.reader());
        poll_fn(|cx| reader.poll_next(cx)).await
    }

    /// The writer of a [piped](crate::Command::pipe_stdin) stdin, the first time that it is asked for.
    pub fn stdin(&self) -> Option<Stdin> {
        self.handle.take_input().map(Stdin)
    }

    /// Waits until the command has started, or has failed to.
    pub async fn wait_started(&self) -> bool {
        poll_fn(|cx| self.handle.poll_started(cx)).await
    }

    /// Waits until the command has ended and a process that it left behind has held its streams open
    /// for a grace period, and says how it ended. `None` if the record is ready first.
    pub async fn wait_held_open(&self) -> Option<Termination> {
        poll_fn(|cx| self.handle.poll_held_open(cx)).await
    }

    /// What has arrived so far.
    pub fn progress(&self) -> Progress {
        self.handle.progress()
    }

    /// Has the command stopped: TERM, the grace period, then KILL. Returns at once.
    pub fn cancel(&self) {
        self.handle.cancel(By::Caller);
    }

    /// A way to cancel the call from another task while this one waits.
    pub fn canceller(&self) -> Canceller {
        self.handle.canceller()
    }

    /// Whether [`wait`](Self::wait) would be ready at once.
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// Drops the call's own reader of events, and waits for the record. A piped stdin whose writer
    /// was never taken is closed.
    pub async fn wait(mut self) -> Record {
        self.reader.take();
        self.record().await
    }

    /// Waits for the record while another task, which has already asked for events, reads them.
    /// Dropping this future leaves the call running.
    pub async fn record(&self) -> Record {
        poll_fn(|cx| self.handle.poll_record(cx)).await
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.handle.cancel(By::Dropped);
    }
}

/// The live events of a [`Call`].
#[derive(Debug)]
pub struct Events<'a>(Reader, PhantomData<&'a Call>);

impl Stream for Events<'_> {
    type Item = Live;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Live>> {
        self.0.poll_next(cx)
    }
}

/// Writes a call's stdin. A write fails with `BrokenPipe` once the call has ended.
///
/// End the input with `close`. Dropping the writer instead cancels the call, so that an early
/// return never makes half of the input look like all of it.
#[derive(Debug)]
pub struct Stdin(pub(crate) Input);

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

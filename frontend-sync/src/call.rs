use std::io::{self, Write};
use std::sync::OnceLock;
use std::thread;

use crossbeam_channel::Receiver;
use verbatim_engine::{Handle, Input, Reader};

use crate::{By, Canceller, Live, Progress, Record, Termination, wait};

/// A call in progress. Dropping it cancels the call and returns at once.
///
/// ```
/// use std::io::Write;
/// use verbatim_sync::{Client, Command, Live};
///
/// let call = Client::new().start_local(Command::new("cat").pipe_stdin())?;
/// let mut stdin = call.stdin().expect("it is piped");
/// stdin.write_all(b"hello")?;
/// stdin.close();
/// for event in call.reader() {
///     if let Live::Output { stream, bytes, .. } = event {
///         println!("{stream}: {bytes:?}");
///     }
/// }
/// assert!(call.wait().success());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Call {
    handle: Handle,
    reader: OnceLock<Reader>,
    events: OnceLock<Receiver<Live>>,
}

impl Call {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, reader: OnceLock::new(), events: OnceLock::new() }
    }

    /// The `id` that the record will have.
    pub fn id(&self) -> &str {
        self.handle.id()
    }

    /// A reader of the live events that have not been read yet. What happens when it falls behind is
    /// up to [`Command::lag`](crate::Command::lag). Once it is dropped, events are skipped.
    pub fn reader(&self) -> Events {
        Events(self.handle.reader())
    }

    /// A [`reader`](Self::reader) as a channel, to select on. It costs a thread, lives as long as the
    /// call or any clone of the receiver, and disconnects after the last event.
    pub fn events(&self) -> &Receiver<Live> {
        self.events.get_or_init(|| {
            let ((sender, receiver), mut events) = (crossbeam_channel::bounded(1), self.reader());
            // The owner cannot wait on a channel without holding up other calls, so a thread does.
            thread::spawn(move || events.try_for_each(|event| sender.send(event)));
            receiver
        })
    }

    /// Waits for the next live event, or `None` after the last. The call keeps a
    /// [`reader`](Self::reader) of its own for this.
    pub fn next_event(&self) -> Option<Live> {
        let reader = self.reader.get_or_init(|| self.handle.reader());
        wait::until(|cx| reader.poll_next(cx))
    }

    /// The writer of a [piped](crate::Command::pipe_stdin) stdin, the first time that it is asked for.
    pub fn stdin(&self) -> Option<Stdin> {
        self.handle.take_input().map(Stdin)
    }

    /// Waits until the command has started, or has failed to.
    pub fn wait_started(&self) -> bool {
        wait::until(|cx| self.handle.poll_started(cx))
    }

    /// Waits until the command has ended and a process that it left behind has held its streams open
    /// for a grace period, and says how it ended. `None` if the record is ready first.
    pub fn wait_held_open(&self) -> Option<Termination> {
        wait::until(|cx| self.handle.poll_held_open(cx))
    }

    /// What has arrived so far.
    pub fn progress(&self) -> Progress {
        self.handle.progress()
    }

    /// Has the command stopped: TERM, the grace period, then KILL. Returns at once.
    pub fn cancel(&self) {
        self.handle.cancel(By::Caller);
    }

    /// A way to cancel the call from another thread while this one waits.
    pub fn canceller(&self) -> Canceller {
        self.handle.canceller()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// Drops the call's own readers of events, and waits for the record. A piped stdin whose writer
    /// was never taken is closed.
    pub fn wait(mut self) -> Record {
        (self.reader, self.events) = Default::default();
        self.record()
    }

    /// Waits for the record while another thread, which has already asked for events, reads them.
    pub fn record(&self) -> Record {
        wait::until(|cx| self.handle.poll_record(cx))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.handle.cancel(By::Dropped);
    }
}

/// The live events of a [`Call`].
#[derive(Debug)]
pub struct Events(Reader);

impl Iterator for Events {
    type Item = Live;

    fn next(&mut self) -> Option<Live> {
        wait::until(|cx| self.0.poll_next(cx))
    }
}

/// Writes a call's stdin. A write fails with `BrokenPipe` once the call has ended.
///
/// End the input with [`close`](Self::close). Dropping the writer instead cancels the call, so that
/// an early return never makes half of the input look like all of it.
#[derive(Debug)]
pub struct Stdin(pub(crate) Input);

impl Stdin {
    /// Sends the end of the input, after everything written.
    pub fn close(self) {
        self.0.close();
    }
}

impl Write for Stdin {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        wait::until(|cx| self.0.poll_write(cx, bytes))
    }

    /// What is written is sent as soon as it can be.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

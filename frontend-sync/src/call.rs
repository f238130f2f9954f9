use std::io::{self, Write};
use std::sync::OnceLock;
use std::thread;

use crossbeam_channel::Receiver;
use verbatim_engine::{Handle, Input};

use crate::{By, Canceller, Live, Progress, Record, wait};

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
/// for event in call.events() {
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
    events: OnceLock<Receiver<Live>>,
}

impl Call {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, events: OnceLock::new() }
    }

    /// The `id` that the record will have.
    pub fn id(&self) -> &str {
        self.handle.id()
    }

    /// The live events, from the first. The channel disconnects after the last. What happens when
    /// they are read too slowly is up to [`Command::lag`](crate::Command::lag).
    pub fn events(&self) -> &Receiver<Live> {
        self.events.get_or_init(|| {
            let (sender, receiver) = crossbeam_channel::bounded(1);
            let handle = self.handle.clone();
            handle.subscribe(true);
            // The owner cannot wait on a channel without holding up other calls, so a thread does.
            thread::spawn(move || {
                while wait::until(|cx| handle.poll_event(cx))
                    .is_some_and(|event| sender.send(event).is_ok())
                {}
                handle.subscribe(false);
            });
            receiver
        })
    }

    /// Waits for the next live event, or `None` after the last. Use this or
    /// [`events`](Self::events), not both: it needs no thread, but cannot be selected on.
    pub fn next_event(&self) -> Option<Live> {
        self.handle.subscribe(true);
        wait::until(|cx| self.handle.poll_event(cx))
    }

    /// The writer of a [piped](crate::Command::pipe_stdin) stdin, the first time that it is asked for.
    pub fn stdin(&self) -> Option<Stdin> {
        self.handle.take_input().map(Stdin)
    }

    /// Waits until the command has started, or has failed to.
    pub fn wait_started(&self) -> bool {
        wait::until(|cx| self.handle.poll_started(cx))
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

    /// Waits for the record. Unread events do not hold it up, unless a clone of their receiver is
    /// kept. A piped stdin whose writer was never taken is closed.
    pub fn wait(mut self) -> Record {
        if self.events.take().is_none() {
            self.handle.subscribe(false);
        }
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

/// Writes a call's stdin. A write fails with `BrokenPipe` once the call has ended.
///
/// End the input with [`close`](Self::close). Dropping the writer instead cancels the call, so that
/// an early return never makes half of the input look like all of it.
#[derive(Debug)]
pub struct Stdin(Input);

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

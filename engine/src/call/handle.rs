//! The caller's side of a call, and the mailbox that it shares with the owner.

use std::io;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{By, Dimensions, Record, Ring};

use super::live::{Live, LiveQueue};
use crate::wakers::Wakers;

/// How much input may wait for the owner.
const INPUT_BACKLOG: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// Piped, and the writer has not been taken.
    Untaken,
    Open,
    Closed,
    Failed,
}

pub(super) struct Mailbox {
    pub cancel: Option<By>,
    pub hurry: bool,
    pub resize: Option<Dimensions>,
    pub started: bool,
    pub seen: [u64; 2],
    pub recent: [Ring; 2],
    pub input: Vec<u8>,
    pub source: Source,
    /// `None` for a call that only wants its record.
    pub live: Option<LiveQueue>,
    pub record: Option<Record>,
    pub owner: Wakers,
    pub readers: Wakers,
    pub writers: Wakers,
    pub waiters: Wakers,
    /// They wait for the start alone.
    pub starters: Wakers,
}

/// Leaves out the input, which may be secret.
impl std::fmt::Debug for Mailbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mailbox").field("finished", &self.record.is_some()).finish_non_exhaustive()
    }
}

impl Mailbox {
    pub fn new(piped: bool, live: Option<LiveQueue>) -> Self {
        Self {
            cancel: None,
            hurry: false,
            resize: None,
            started: false,
            seen: [0; 2],
            recent: Default::default(),
            input: Vec::new(),
            source: if piped { Source::Untaken } else { Source::Closed },
            live,
            record: None,
            owner: Wakers::default(),
            readers: Wakers::default(),
            writers: Wakers::default(),
            waiters: Wakers::default(),
            starters: Wakers::default(),
        }
    }

    fn cancel(&mut self, by: By) {
        self.cancel.get_or_insert(by);
        self.owner.wake();
    }

    /// Changes the live queue, and wakes the owner if that lets the call go on.
    fn with_live<T>(&mut self, change: impl FnOnce(&mut LiveQueue) -> T) -> Option<T> {
        let live = self.live.as_mut()?;
        let was_held_up = live.holds_up_the_call();
        let result = change(live);
        if was_held_up && !live.holds_up_the_call() {
            self.owner.wake();
        }
        Some(result)
    }

    fn end_input(&mut self, from: Source, to: Source) {
        if self.source == from {
            self.source = to;
            self.owner.wake();
        }
    }
}

/// A call in progress. Clones refer to the same call, and dropping them does nothing to it.
#[derive(Clone, Debug)]
pub struct Handle {
    pub(super) mailbox: Arc<Mutex<Mailbox>>,
    pub(super) id: Arc<str>,
}

impl Handle {
    /// The `id` that the record will have.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Asks the owner to stop the command. Returns at once.
    pub fn cancel(&self, by: By) {
        self.mailbox.lock().cancel(by);
    }

    pub(crate) fn resize(&self, dimensions: Dimensions) {
        let mut mailbox = self.mailbox.lock();
        mailbox.resize = Some(dimensions);
        mailbox.owner.wake();
    }

    /// Something that can cancel the call, and do nothing else.
    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::downgrade(&self.mailbox))
    }

    /// What has arrived so far.
    pub fn progress(&self) -> Progress {
        let mailbox = self.mailbox.lock();
        Progress { bytes_seen: mailbox.seen, recent: mailbox.recent.clone().map(Ring::into_vec) }
    }

    /// Whether the command starts, once that is known.
    pub fn poll_started(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut mailbox = self.mailbox.lock();
        if mailbox.started || mailbox.record.is_some() {
            Poll::Ready(mailbox.started)
        } else {
            mailbox.starters.park(cx)
        }
    }

    /// Whether the record is ready.
    pub fn is_finished(&self) -> bool {
        self.mailbox.lock().record.is_some()
    }

    /// Says whether anyone is reading events. Without a reader, a call whose caller is blocked on
    /// it skips events rather than wait for ever.
    pub fn subscribe(&self, subscribed: bool) {
        self.mailbox.lock().with_live(|live| live.subscribed = subscribed);
    }

    /// The next live event, or `None` after the last.
    pub fn poll_event(&self, cx: &mut Context<'_>) -> Poll<Option<Live>> {
        let mut mailbox = self.mailbox.lock();
        match mailbox.with_live(LiveQueue::pop).flatten() {
            None if mailbox.record.is_none() => mailbox.readers.park(cx),
            event => Poll::Ready(event),
        }
    }

    /// The writer of a piped stdin, the first time that it is asked for.
    pub fn take_input(&self) -> Option<Input> {
        let mut mailbox = self.mailbox.lock();
        let untaken = mailbox.source == Source::Untaken;
        untaken.then(|| {
            mailbox.source = Source::Open;
            Input(self.mailbox.clone())
        })
    }

    /// The record. A piped stdin whose writer was never taken is closed.
    pub fn poll_record(&self, cx: &mut Context<'_>) -> Poll<Record> {
        let mut mailbox = self.mailbox.lock();
        mailbox.end_input(Source::Untaken, Source::Closed);
        mailbox.with_live(|live| live.caller_waits = true);
        match &mailbox.record {
            Some(record) => Poll::Ready(record.clone()),
            None => mailbox.waiters.park(cx),
        }
    }
}

/// What a running call has seen of stdout and of stderr.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// How many bytes.
    pub bytes_seen: [u64; 2],
    /// The latest of them, as many as the command asked for.
    pub recent: [Vec<u8>; 2],
}

/// Cancels one call, from anywhere. It does not keep the call's record alive.
#[derive(Clone, Debug)]
pub struct Canceller(Weak<Mutex<Mailbox>>);

impl Canceller {
    /// Has the command stopped, with the reason that the record should give. Returns at once.
    pub fn cancel(&self, by: By) {
        if let Some(mailbox) = self.0.upgrade() {
            mailbox.lock().cancel(by);
        }
    }

    /// Ends the grace period of a call that is being stopped, or will be.
    pub fn hurry(&self) {
        if let Some(mailbox) = self.0.upgrade() {
            let mut mailbox = mailbox.lock();
            mailbox.hurry = true;
            mailbox.owner.wake();
        }
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.0.strong_count() == 0
    }
}

/// The writer of a call's stdin. Dropping it unclosed counts as a failure of the source, which
/// cancels the call: half of the input never looks like all of it.
#[derive(Debug)]
pub struct Input(Arc<Mutex<Mailbox>>);

impl Input {
    /// Queues some of `bytes`. Fails with `BrokenPipe` once the call has ended or stdin is closed.
    pub fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut mailbox = self.0.lock();
        if mailbox.record.is_some() || mailbox.source != Source::Open {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        let count = bytes.len().min(INPUT_BACKLOG - mailbox.input.len());
        let blocked = count == 0 && !bytes.is_empty();
        mailbox.with_live(|live| live.caller_waits |= blocked);
        if blocked {
            return mailbox.writers.park(cx);
        }
        mailbox.input.extend_from_slice(&bytes[..count]);
        mailbox.owner.wake();
        Poll::Ready(Ok(count))
    }

    /// Sends the end of the input, after what is queued.
    pub fn close(&self) {
        self.0.lock().end_input(Source::Open, Source::Closed);
    }

    /// Reports that the source failed.
    pub fn fail(&self) {
        self.0.lock().end_input(Source::Open, Source::Failed);
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.fail();
    }
}

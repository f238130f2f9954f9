//! The caller's side of a call.

use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{By, Dimensions, Record, Ring, Termination};

use super::input::{Input, Source};
use super::live::{Live, LiveQueue};
use super::mailbox::Mailbox;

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
        let (recent, held_open) = (mailbox.recent.clone(), mailbox.held_open.clone());
        Progress { bytes_seen: mailbox.seen, recent: recent.map(Ring::into_vec), held_open }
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

    /// Whether the record is ready, and is no success.
    pub(crate) fn has_failed(&self) -> bool {
        self.mailbox.lock().record.as_ref().is_some_and(|record| !record.success())
    }

    /// A reader of the live events that have not been read yet.
    pub fn reader(&self) -> Reader {
        self.mailbox.lock().with_live(LiveQueue::add_reader);
        Reader(self.mailbox.clone())
    }

    /// The writer of a piped stdin, the first time that it is asked for.
    pub fn take_input(&self) -> Option<Input> {
        Input::take(self.mailbox.clone())
    }

    /// How the command ended, once a process that it left behind has held its streams open for a
    /// grace period. `None` if the record comes first.
    pub fn poll_held_open(&self, cx: &mut Context<'_>) -> Poll<Option<Termination>> {
        self.poll_outcome(cx, |it| {
            (it.held_open.is_some() || it.record.is_some()).then(|| it.held_open.clone())
        })
    }

    /// The record. A piped stdin whose writer was never taken is closed.
    pub fn poll_record(&self, cx: &mut Context<'_>) -> Poll<Record> {
        self.poll_outcome(cx, |mailbox| mailbox.record.clone())
    }

    pub(crate) fn poll_finished(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_outcome(cx, |mailbox| mailbox.record.as_ref().map(drop))
    }

    fn poll_outcome<T>(&self, cx: &Context<'_>, of: impl FnOnce(&Mailbox) -> Option<T>) -> Poll<T> {
        let mut mailbox = self.mailbox.lock();
        if let Some(outcome) = of(&mailbox) {
            return Poll::Ready(outcome);
        }
        mailbox.advance_input(Source::Untaken, Source::Closed);
        mailbox.caller_blocks();
        mailbox.waiters.park(cx)
    }

    /// Has closing the client wait for the call, rather than cancel it.
    pub(crate) fn leave_to_finish(&self) {
        self.mailbox.lock().is_left_to_finish = true;
    }
}

/// Reads a call's live events. While any reader lives, the call waits for it rather than skip an
/// event. Once the last has been dropped, output past the first MiB that is unread is skipped.
#[derive(Debug)]
pub struct Reader(Arc<Mutex<Mailbox>>);

impl Reader {
    /// The next live event, or `None` after the last.
    pub fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<Live>> {
        let mut mailbox = self.0.lock();
        // Whoever is still blocked on the call will say so again, and those who gave up will not.
        if mailbox.live.as_ref().is_some_and(LiveQueue::may_overflow) {
            mailbox.waiters.wake();
            mailbox.writers.wake();
        }
        match mailbox.with_live(LiveQueue::pop).flatten() {
            None if mailbox.record.is_none() => mailbox.readers.park(cx),
            event => Poll::Ready(event),
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.lock().with_live(LiveQueue::remove_reader);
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
    /// How the command ended, if a process that it left behind has held its streams open for a grace
    /// period since.
    pub held_open: Option<Termination>,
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

    pub(crate) fn is_left_to_finish(&self) -> bool {
        self.0.upgrade().is_some_and(|mailbox| mailbox.lock().is_left_to_finish)
    }
}

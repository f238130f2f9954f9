//! What a call's owner and its caller share.

use std::io;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{By, Dimensions, Record, Ring, Termination};

use super::input::{Sink, Source};
use super::live::LiveQueue;
use crate::runtime::Wakers;

/// How much input may wait for the owner.
const INPUT_BACKLOG: usize = 256 << 10;

pub(super) struct Mailbox {
    pub cancel: Option<By>,
    pub hurry: bool,
    /// The caller has asked for it to finish, so closing the client waits for it.
    pub is_left_to_finish: bool,
    pub resize: Option<Dimensions>,
    pub started: bool,
    pub held_open: Option<Termination>,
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
            is_left_to_finish: false,
            resize: None,
            started: false,
            held_open: None,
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

    pub fn cancel(&mut self, by: By) {
        self.cancel.get_or_insert(by);
        self.owner.wake();
    }

    /// Changes the live queue, and wakes the owner if that lets the call go on.
    pub fn with_live<T>(&mut self, change: impl FnOnce(&mut LiveQueue) -> T) -> Option<T> {
        let live = self.live.as_mut()?;
        let was_held_up = live.holds_up_the_call();
        let result = change(live);
        if was_held_up && !live.holds_up_the_call() {
            self.owner.wake();
        }
        Some(result)
    }

    pub fn advance_input(&mut self, from: Source, to: Source) -> bool {
        let applies = self.source == from;
        if applies {
            self.source = to;
        }
        if applies && to != Source::Open {
            self.owner.wake();
        }
        applies
    }

    /// The caller is about to block on the call, which unread events must not turn into a deadlock.
    pub fn caller_blocks(&mut self) {
        self.with_live(LiveQueue::expect_no_reader);
        if self.live.as_ref().is_some_and(LiveQueue::may_overflow) {
            self.owner.wake();
        }
    }

    pub fn caller_is_blocked(&self) -> bool {
        !self.waiters.is_empty() || !self.writers.is_empty()
    }
}

impl Sink for Mutex<Mailbox> {
    fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut mailbox = self.lock();
        if mailbox.record.is_some() || mailbox.source != Source::Open {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        let count = bytes.len().min(INPUT_BACKLOG - mailbox.input.len());
        if count == 0 && !bytes.is_empty() {
            mailbox.caller_blocks();
            return mailbox.writers.park(cx);
        }
        mailbox.input.extend_from_slice(&bytes[..count]);
        mailbox.owner.wake();
        Poll::Ready(Ok(count))
    }

    fn advance(&self, from: Source, to: Source) -> bool {
        self.lock().advance_input(from, to)
    }
}

//! Output on its way to a live subscriber.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use verbatim_core::StreamName;

use super::overflow::Overflow;
use crate::request::Lag;
use crate::store::Lease;

/// How much may wait for a subscriber before it counts as lagging.
const BACKLOG: usize = 1 << 20;

/// Waiting output of one event is joined into pieces of up to this size.
const PIECE: usize = 256 << 10;

/// How long a reader may take nothing, while its call is waited for, before output is set aside.
const STALL: Duration = Duration::from_secs(1);

/// Something that a running call has just observed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Live {
    /// The command has started.
    Started,
    /// Output arrived. It is passed on whether or not the record keeps it.
    Output {
        /// The `seq` of the record's event that these bytes belong to.
        seq: u64,
        /// Their stream.
        stream: StreamName,
        /// How many bytes of that stream came before them.
        offset: u64,
        /// The bytes.
        bytes: Vec<u8>,
    },
    /// Output was not passed on, because there was no reader or it had asked to skip. The record is unaffected.
    Missed {
        /// Its stream.
        stream: StreamName,
        /// Its offsets.
        range: Range<u64>,
    },
}

#[derive(Debug)]
enum Entry {
    Event(Live),
    /// So many events are next in the overflow.
    SetAside(u64),
}

#[derive(Debug)]
pub(super) struct LiveQueue {
    entries: VecDeque<Entry>,
    missed: [Option<Range<u64>>; 2],
    size: usize,
    memory: Lease,
    lag: Lag,
    readers: usize,
    /// Events are kept for a first reader, until it comes or the caller blocks without one.
    expects_reader: bool,
    stalled_since: Option<Instant>,
    is_overflowing: bool,
    overflow: Overflow,
}

fn size_of_event(event: &Live) -> usize {
    size_of::<Entry>() + if let Live::Output { bytes, .. } = event { bytes.len() } else { 0 }
}

impl LiveQueue {
    pub fn new(lag: Lag, memory: Lease) -> Self {
        Self {
            entries: VecDeque::new(),
            missed: [None, None],
            size: 0,
            memory,
            lag,
            readers: 0,
            expects_reader: true,
            stalled_since: None,
            is_overflowing: false,
            overflow: Overflow::default(),
        }
    }

    pub fn add_reader(&mut self) {
        (self.readers, self.expects_reader) = (self.readers + 1, false);
    }

    pub fn remove_reader(&mut self) {
        self.readers -= 1;
    }

    pub fn expect_no_reader(&mut self) {
        self.expects_reader = false;
    }

    fn skips(&self) -> bool {
        self.lag == Lag::Skip || (self.readers == 0 && !self.expects_reader)
    }

    fn is_full(&self) -> bool {
        self.size as u64 + self.overflow.unread() >= BACKLOG as u64
    }

    pub fn holds_up_the_call(&self) -> bool {
        self.is_full() && !self.skips() && !self.is_overflowing
    }

    /// Whether it matters that the caller is blocked on the call.
    pub fn may_overflow(&self) -> bool {
        self.lag == Lag::Wait && self.holds_up_the_call() && self.has_room_aside()
    }

    /// If no file can be written, the memory budget stands in.
    fn has_room_aside(&self) -> bool {
        if self.overflow.has_failed() { !self.memory.is_short() } else { !self.overflow.is_full() }
    }

    /// Starts to set output aside if the reader has stalled, or returns when it will have.
    pub fn watch_reader(&mut self, now: Instant, caller_is_blocked: bool) -> Option<Instant> {
        if !(caller_is_blocked && self.may_overflow()) {
            self.stalled_since = None;
            return None;
        }
        let due = *self.stalled_since.get_or_insert(now) + STALL;
        self.is_overflowing = now >= due;
        (!self.is_overflowing).then_some(due)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn push(&mut self, event: Live) {
        self.resize(self.size + size_of_event(&event));
        self.entries.push_back(Entry::Event(event));
    }

    pub fn push_output(&mut self, seq: u64, stream: StreamName, offset: u64, bytes: &[u8]) {
        if self.is_full() && self.skips() {
            self.missed[stream].get_or_insert(offset..offset).end = offset + bytes.len() as u64;
            return;
        }
        self.own_up();
        self.is_overflowing &= self.has_room_aside();
        let is_aside = self.is_overflowing && self.overflow.push(seq, stream, offset, bytes);
        match self.entries.back_mut() {
            Some(Entry::SetAside(count)) if is_aside => *count += 1,
            _ if is_aside => self.entries.push_back(Entry::SetAside(1)),
            Some(Entry::Event(Live::Output { seq: newest, bytes: piece, .. }))
                if *newest == seq && piece.len() + bytes.len() <= PIECE =>
            {
                piece.extend_from_slice(bytes);
                self.resize(self.size + bytes.len());
            }
            _ => self.push(Live::Output { seq, stream, offset, bytes: bytes.to_vec() }),
        }
    }

    pub fn pop(&mut self) -> Option<Live> {
        (self.stalled_since, self.is_overflowing) = (None, false);
        if self.entries.is_empty() {
            self.own_up();
        }
        Some(match self.entries.pop_front()? {
            Entry::Event(event) => {
                self.resize(self.size - size_of_event(&event));
                event
            }
            Entry::SetAside(count) => {
                if count > 1 {
                    self.entries.push_front(Entry::SetAside(count - 1));
                }
                let (seq, stream, offset, bytes) = self.overflow.pop();
                Live::Output { seq, stream, offset, bytes }
            }
        })
    }

    /// Queues a notice of whatever has been skipped.
    fn own_up(&mut self) {
        for stream in StreamName::BOTH {
            if let Some(range) = self.missed[stream].take() {
                self.push(Live::Missed { stream, range });
            }
        }
    }

    fn resize(&mut self, size: usize) {
        self.size = size;
        self.memory.set(size as u64);
    }
}

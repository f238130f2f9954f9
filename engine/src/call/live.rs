//! Output on its way to a live subscriber.

use std::collections::VecDeque;
use std::ops::Range;

use verbatim_core::StreamName;

use crate::budget::Lease;

/// How much may wait for a subscriber before it counts as lagging.
const BACKLOG: usize = 1 << 20;

/// Waiting output of one event is joined into pieces of up to this size.
const PIECE: usize = 256 << 10;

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
    /// Output was not passed on, because the subscriber lagged. The record is unaffected.
    Missed {
        /// Its stream.
        stream: StreamName,
        /// Its offsets.
        range: Range<u64>,
    },
}

/// What happens when the reader of a call's live events is 1 MiB behind. Other calls go on either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lag {
    /// The call is slowed, and the reader gets every byte.
    Wait,
    /// The call goes on, and the reader is told what it [missed](Live::Missed).
    Skip,
}

#[derive(Debug)]
pub(super) struct LiveQueue {
    events: VecDeque<Live>,
    missed: [Option<Range<u64>>; 2],
    size: usize,
    memory: Lease,
    lag: Lag,
    /// Someone has asked for events, and is expected to keep reading them.
    pub subscribed: bool,
    /// The caller is blocked on the call. Waiting for it to read would never end.
    pub caller_waits: bool,
}

fn size_of_event(event: &Live) -> usize {
    size_of::<Live>() + if let Live::Output { bytes, .. } = event { bytes.len() } else { 0 }
}

impl LiveQueue {
    pub fn new(lag: Lag, memory: Lease) -> Self {
        let (events, missed) = Default::default();
        Self { events, missed, size: 0, memory, lag, subscribed: false, caller_waits: false }
    }

    fn skips(&self) -> bool {
        self.lag == Lag::Skip || (self.caller_waits && !self.subscribed)
    }

    pub fn holds_up_the_call(&self) -> bool {
        self.size >= BACKLOG && !self.skips()
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn push(&mut self, event: Live) {
        self.resize(self.size + size_of_event(&event));
        self.events.push_back(event);
    }

    pub fn push_output(&mut self, seq: u64, stream: StreamName, offset: u64, bytes: &[u8]) {
        if self.size >= BACKLOG && self.skips() {
            self.missed[stream].get_or_insert(offset..offset).end = offset + bytes.len() as u64;
            return;
        }
        self.own_up();
        match self.events.back_mut() {
            Some(Live::Output { seq: newest, bytes: piece, .. })
                if *newest == seq && piece.len() + bytes.len() <= PIECE =>
            {
                piece.extend_from_slice(bytes);
                self.resize(self.size + bytes.len());
            }
            _ => self.push(Live::Output { seq, stream, offset, bytes: bytes.to_vec() }),
        }
    }

    pub fn pop(&mut self) -> Option<Live> {
        if self.events.is_empty() {
            self.own_up();
        }
        let event = self.events.pop_front()?;
        self.resize(self.size - size_of_event(&event));
        Some(event)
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

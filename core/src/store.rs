//! Keeping the head and the tail of a stream in memory.

use std::collections::VecDeque;

use crate::{Bytes, CutBy, Limit, SpoolRef};

/// What a store kept of one stream. Either the head is everything, or a gap follows it.
#[derive(Debug, Default)]
pub struct Kept {
    /// The bytes from offset 0.
    pub head: Bytes,
    /// The last bytes seen.
    pub tail: Bytes,
    /// Why the store kept less than the call's limit allowed.
    pub shortage: Option<CutBy>,
    /// That cause in words, if the system gave any.
    pub shortage_reason: Option<String>,
    /// The named file that holds the head.
    pub spool: Option<SpoolRef>,
}

/// The last bytes of a stream. It takes memory only as it fills.
#[derive(Clone, Debug, Default)]
pub struct Ring(VecDeque<u8>);

impl Ring {
    /// Adds `bytes`, keeping at most the last `limit`.
    #[inline]
    pub fn push(&mut self, bytes: &[u8], limit: usize) {
        let bytes = &bytes[bytes.len().saturating_sub(limit)..];
        let total = self.0.len() + bytes.len();
        if total > limit {
            self.0.drain(..total - limit);
        }
        if total.min(limit) > self.0.capacity() {
            self.0.reserve_exact(total.next_power_of_two().min(limit) - self.0.len());
        }
        self.0.extend(bytes);
    }

    /// How many bytes it holds.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes, oldest first.
    pub fn into_vec(self) -> Vec<u8> {
        self.0.into()
    }
}

/// Keeps one stream's head and tail in memory.
#[derive(Debug)]
pub struct MemoryStore {
    head: Vec<u8>,
    head_limit: usize,
    tail: Ring,
    tail_limit: usize,
    has_gap: bool,
}

impl MemoryStore {
    /// An empty store.
    pub fn new(limit: Limit) -> Self {
        let clamp = |size: u64| usize::try_from(size).unwrap_or(usize::MAX);
        Self {
            head: Vec::new(),
            head_limit: clamp(limit.head),
            tail: Ring::default(),
            tail_limit: clamp(limit.tail),
            has_gap: false,
        }
    }

    /// Applies an [`Action::Append`](crate::Action::Append).
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        if !rest.is_empty() {
            self.has_gap |= self.tail.len() + rest.len() > self.tail_limit;
            self.tail.push(rest, self.tail_limit);
        }
    }

    /// What was kept.
    pub fn finish(self) -> Kept {
        let (mut head, mut tail) = (self.head, self.tail.into_vec());
        if !self.has_gap {
            head.append(&mut tail);
        }
        Kept { head: head.into(), tail: tail.into(), ..Kept::default() }
    }
}

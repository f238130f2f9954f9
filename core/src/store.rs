//! Keeping the head and the tail of a stream in memory.

use std::collections::VecDeque;
use std::ops::Range;

use crate::{Bytes, CutBy, SpoolRef};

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
            // A limit may rise as the ring fills, so only one that is full is sized exactly.
            self.0.reserve_exact(limit - self.0.len());
            self.0.shrink_to(limit);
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

/// The part of a stream that its [`Truncate`](crate::Action::Truncate) actions have ruled out. A
/// store keeps what lies before it as the head, and what lies after it as the tail.
#[derive(Clone, Debug, Default)]
pub struct Gap(Option<Range<u64>>);

impl Gap {
    /// Applies a `Truncate`.
    #[inline]
    pub fn extend(&mut self, range: Range<u64>) {
        let end = range.end;
        self.0.get_or_insert(range).end = end;
    }

    /// How many bytes have been ruled out.
    pub fn size(&self) -> u64 {
        self.0.as_ref().map_or(0, |gap| gap.end - gap.start)
    }

    /// Where the head ends, once the stream has passed that.
    pub fn start(&self) -> Option<u64> {
        self.0.as_ref().map(|gap| gap.start)
    }

    /// The part of an `Append` that belongs to the head.
    #[inline]
    pub fn head_of<'a>(&self, offset: u64, bytes: &'a [u8]) -> &'a [u8] {
        let room = self.start().map_or(u64::MAX, |end| end.saturating_sub(offset));
        &bytes[..room.min(bytes.len() as u64) as usize]
    }

    /// How long the tail of a stream of `seen` bytes is.
    #[inline]
    pub fn tail_length(&self, seen: u64) -> u64 {
        self.0.as_ref().map_or(0, |gap| seen - gap.end)
    }
}

/// Keeps one stream's head and tail in memory.
#[derive(Debug, Default)]
pub(crate) struct MemoryStore {
    head: Vec<u8>,
    pub gap: Gap,
    tail: Ring,
}

impl MemoryStore {
    #[inline]
    pub fn append(&mut self, offset: u64, bytes: &[u8]) {
        self.head.extend_from_slice(self.gap.head_of(offset, bytes));
        if let length @ 1.. = self.gap.tail_length(offset + bytes.len() as u64) {
            self.tail.push(bytes, length as usize);
        }
    }

    pub fn finish(self) -> Kept {
        let (mut head, mut tail) = (self.head, self.tail.into_vec());
        if self.gap.size() == 0 {
            head.append(&mut tail);
        }
        Kept { head: head.into(), tail: tail.into(), ..Kept::default() }
    }
}

//! Keeping what the core has not ruled out of one stream, as far as the budget and the disk allow.

use std::ops::Range;
use std::task::Context;

use verbatim_core::{Bytes, CutBy, Gap, Kept, Ring, Storage};

use super::spool::{IN_MEMORY, Spool, SpoolLocation, Written};
use super::{Budget, Lease};
use crate::runtime::Runtime;

/// The tail that a call may keep however little is left of the budget.
const TAIL_FLOOR: u64 = 1 << 10;

pub(crate) struct Store {
    gap: Gap,
    /// How many of the last bytes to keep in place of a head that cannot be stored whole.
    fallback_tail: u64,
    location: SpoolLocation,
    seen: u64,
    head: Vec<u8>,
    spool: Option<Spool>,
    /// The bytes given to the head. It takes no more once this falls behind `seen`.
    head_length: u64,
    /// Follows the stream from the moment the head leaves memory, since a write can still fail.
    tail: Ring,
    head_memory: Lease,
    tail_memory: Lease,
    disk: Lease,
    shortage: Option<CutBy>,
}

/// Bytes in memory that count against a budget for as long as a record holds them.
struct Charged(Vec<u8>, Lease);

impl Charged {
    fn bytes(mut bytes: Vec<u8>, lease: Lease) -> Bytes {
        bytes.shrink_to_fit();
        let mut charged = Self(bytes, lease);
        charged.1.set(charged.0.len() as u64);
        Bytes::new(charged)
    }
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Storage for Charged {}

impl Store {
    pub fn new(fallback_tail: u64, budget: &Budget, location: SpoolLocation) -> Self {
        Self {
            gap: Gap::default(),
            fallback_tail,
            location,
            seen: 0,
            head: Vec::new(),
            spool: None,
            head_length: 0,
            tail: Ring::default(),
            head_memory: budget.memory(),
            tail_memory: budget.memory(),
            disk: budget.spool(),
            shortage: None,
        }
    }

    pub fn truncate(&mut self, range: Range<u64>) {
        self.gap.extend(range);
    }

    pub fn append(&mut self, bytes: &[u8], runtime: &dyn Runtime) {
        let (head, mut in_memory) = (self.gap.head_of(self.seen, bytes), 0);
        if self.head_length == self.seen && !head.is_empty() {
            let length = self.head_length + head.len() as u64;
            if self.spool.is_none() && self.grow_head(length) {
                self.head.extend_from_slice(head);
                (self.head_length, in_memory) = (length, head.len());
            } else if self.spool_head(head, length, runtime) {
                self.head_length = length;
            }
        }
        let was_open = self.head_length >= self.seen;
        self.seen += bytes.len() as u64;
        if let Some(spool) =
            self.spool.as_ref().filter(|_| was_open && self.head_length < self.seen)
        {
            spool.close(runtime);
            self.head_memory.set(0);
        }
        if in_memory < bytes.len() {
            self.extend_tail(&bytes[in_memory..]);
        }
    }

    fn grow_head(&mut self, length: u64) -> bool {
        let capacity = length.next_power_of_two().min(self.gap.start().unwrap_or(u64::MAX));
        let fits = length <= IN_MEMORY && self.head_memory.try_grow(capacity);
        if fits {
            self.head.reserve_exact(capacity as usize - self.head.len());
        }
        fits
    }

    fn spool_head(&mut self, bytes: &[u8], length: u64, runtime: &dyn Runtime) -> bool {
        if !self.disk.insist(length) {
            self.shortage = Some(CutBy::Process);
            return false;
        }
        let start = || Spool::new(self.location.clone(), std::mem::take(&mut self.head));
        let queued = self.spool.get_or_insert_with(start).push(bytes, runtime);
        self.head_memory.set(self.head_memory.held().max(queued.unwrap_or(0) as u64));
        queued.is_some()
    }

    fn extend_tail(&mut self, bytes: &[u8]) {
        let limit = match self.gap.size() {
            1.. => self.gap.tail_length(self.seen),
            0 if self.head_length == self.seen => self.fallback_tail.min(IN_MEMORY),
            0 => self.fallback_tail.max(self.gap.tail_length(self.seen)),
        };
        if limit == 0 {
            return;
        }
        let wanted = ((self.tail.len() + bytes.len()) as u64).next_power_of_two().min(limit);
        if !self.tail_memory.insist(wanted) {
            self.tail_memory.set(self.tail_memory.held().max(wanted.min(TAIL_FLOOR)));
            self.shortage = Some(CutBy::Process);
        }
        self.tail.push(bytes, self.tail_memory.held() as usize);
    }

    /// Whether the disk has fallen behind. If so, the owner is woken when it has caught up.
    pub fn is_behind(&self, cx: &Context<'_>) -> bool {
        self.spool.as_ref().is_some_and(|spool| spool.is_behind(cx, self.head_memory.is_short()))
    }

    /// Whether [`finish`](Self::finish) will block.
    pub fn is_spooled(&self) -> bool {
        self.spool.is_some()
    }

    pub fn finish(mut self) -> Kept {
        let mut tail = self.tail.into_vec();
        let tail_start = self.seen - tail.len() as u64;
        // The part of the tail that follows a head of this length without a gap.
        let continuation = |length: u64| length.checked_sub(tail_start).map(|skip| skip as usize);

        let (mut spooled, mut reason) = (None, None);
        if let Some(spool) = self.spool {
            if let Some(skip) = continuation(spool.flush(&[])) {
                spool.flush(&tail[skip..]);
            }
            let written;
            (written, reason) = spool.finish(self.disk);
            match written {
                Written::File(head, named) => spooled = Some((head, named)),
                Written::Memory(head) => self.head = head,
            }
            if reason.is_some() || spooled.is_none() {
                self.shortage = Some(CutBy::Disk);
            }
        }
        let (head, spool) = spooled.unwrap_or_else(|| {
            if let Some(skip) = continuation(self.head.len() as u64) {
                self.head.extend_from_slice(&tail[skip..]);
            }
            (Charged::bytes(self.head, self.head_memory), None)
        });
        // A tail that touches the head has been added to it, unless the disk refused that. The format
        // has a tail only after a gap, so this one then loses its first byte, which becomes the gap.
        if let Some(skip) = continuation(head.len() as u64) {
            tail.drain(..tail.len().min(skip + 1));
        }
        let allowed = self.seen - self.gap.size();
        let shortage = self.shortage.filter(|_| ((head.len() + tail.len()) as u64) < allowed);
        let shortage_reason = reason.filter(|_| shortage.is_some());
        Kept {
            head,
            tail: Charged::bytes(tail, self.tail_memory),
            shortage,
            shortage_reason,
            spool,
        }
    }
}

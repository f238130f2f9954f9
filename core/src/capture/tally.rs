//! The running count of one stream.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::{CutBy, Kept, Limit, Stream, StreamEnd, Tail};

#[derive(Debug)]
pub(super) struct Tally {
    pub limit: Limit,
    pub seen: u64,
    /// Whether the other side has ended the stream.
    pub closed: bool,
    /// Fixed by whatever came first: an EOF that our own clean-up causes does not count.
    pub end: Option<StreamEnd>,
    /// The caller's `linger` is what ended it.
    pub end_chosen: bool,
    digest: Option<Box<Sha256>>,
}

impl Tally {
    pub fn new(limit: Limit, digest: bool) -> Self {
        let digest = digest.then(Box::default);
        Self { limit, seen: 0, closed: false, end: None, end_chosen: false, digest }
    }

    /// Output has followed the end, which therefore was none.
    #[cold]
    pub fn reopen(&mut self) {
        self.closed = false;
        self.end.take_if(|end| *end == StreamEnd::Eof);
    }

    /// Counts `bytes`, and returns the offsets that they push out of the tail.
    #[inline]
    pub fn count(&mut self, bytes: &[u8]) -> Range<u64> {
        let gap_end =
            |tally: &Self| tally.seen.saturating_sub(tally.limit.tail).max(tally.limit.head);
        let before = gap_end(self);
        self.seen += bytes.len() as u64;
        if let Some(digest) = &mut self.digest {
            digest.update(bytes);
        }
        before..gap_end(self)
    }

    pub fn finish(self, kept: Kept) -> Stream {
        let tail_length = kept.tail.len() as u64;
        let retained = kept.head.len() as u64 + tail_length;
        let truncated = retained < self.seen;
        Stream {
            data: kept.head,
            tail: (tail_length > 0)
                .then(|| Tail { offset: self.seen - tail_length, data: kept.tail }),
            truncated,
            bytes_seen: Some(self.seen),
            bytes_retained: retained,
            bytes_discarded: Some(self.seen - retained),
            end: self.end,
            end_chosen: self.end_chosen,
            policy: truncated.then(|| self.limit.keep()),
            cut_by: truncated.then(|| kept.shortage.unwrap_or(CutBy::Call)),
            cut_reason: kept.shortage_reason.filter(|_| truncated),
            limit_chosen: truncated.then_some(self.limit.chosen),
            sha256: self.digest.map(|digest| hex::encode(digest.finalize())),
            spool: kept.spool,
        }
    }
}

//! The bounded list of events.

use std::collections::VecDeque;
use std::ops::Range;

use crate::{Event, StreamName};

/// Keeps the first and the last events. Of those between, it keeps only which bytes they covered.
#[derive(Debug)]
pub(super) struct EventLog {
    first: Vec<Event>,
    middle: [Option<Range<u64>>; 2],
    /// The newest event is always at the back.
    last: VecDeque<Event>,
    limit: usize,
    count: u64,
}

impl EventLog {
    pub fn new(limit: usize) -> Self {
        let (first, last) = Default::default();
        Self { first, middle: [None, None], last, limit: limit.max(2), count: 0 }
    }

    /// Adds a chunk, and returns its `seq` if it begins an event.
    #[inline]
    pub fn push(&mut self, stream: StreamName, range: Range<u64>, ordered: bool) -> Option<u64> {
        let (offset, length) = (range.start, range.end - range.start);
        if let Some(newest) = self.last.back_mut()
            && (newest.stream, newest.ordered) == (stream, ordered)
        {
            newest.length += length;
            return None;
        }
        if self.last.len() == self.limit.div_ceil(2)
            && let Some(oldest) = self.last.pop_front()
        {
            if self.first.len() < self.limit / 2 {
                self.first.push(oldest);
            } else {
                self.middle[oldest.stream].get_or_insert(oldest.range()).end = oldest.range().end;
            }
        }
        self.count += 1;
        self.last.push_back(Event { seq: Some(self.count), stream, offset, length, ordered });
        Some(self.count)
    }

    /// The events, cut down to each stream's retained head and tail.
    pub fn finish(self, retained: &[[Range<u64>; 2]; 2]) -> Vec<Event> {
        let middle = StreamName::BOTH.into_iter().zip(self.middle).filter_map(|(stream, range)| {
            let Range { start, end } = range?;
            Some(Event { seq: None, stream, offset: start, length: end - start, ordered: false })
        });
        let clip = |event: Event| event.within(retained[event.stream].clone());
        self.first.into_iter().chain(middle).chain(self.last).flat_map(clip).collect()
    }
}

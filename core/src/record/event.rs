use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StreamName;
use crate::open_enum::open_enum;

open_enum! {
    /// Whose observation the order of events is. Neither is the order of the command's writes.
    Order {
        /// The order of the SSH messages.
        Wire = "wire",
        /// The order in which one collector read two pipes.
        Collector = "collector",
    }
}

/// A run of retained bytes in one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// Its place in the observed order, from 1. Null in the middle of a list that overflowed.
    pub seq: Option<u64>,
    /// The stream that it points into.
    pub stream: StreamName,
    /// Its first byte, counted from the start of everything that the stream carried.
    pub offset: u64,
    /// Its size in bytes.
    pub length: u64,
    /// False if its place relative to the other stream was not observed.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub ordered: bool,
}

fn yes() -> bool {
    true
}

fn is_true(value: &bool) -> bool {
    *value
}

impl Event {
    /// Its parts that lie in a head and in a tail.
    pub(crate) fn within(self, kept: [Range<u64>; 2]) -> impl Iterator<Item = Self> {
        kept.into_iter().filter_map(move |kept| {
            let (offset, end) = (self.offset.max(kept.start), self.range().end.min(kept.end));
            (offset < end).then(|| Self { offset, length: end - offset, ..self })
        })
    }

    /// The offsets that it covers.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.length)
    }
}

/// Events that a reader set aside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UnusedEvents {
    /// Why they do not fit the streams.
    pub reason: String,
    /// The events as they were written.
    pub events: Vec<Event>,
}

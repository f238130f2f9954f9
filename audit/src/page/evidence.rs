//! A record, as a page's script is given it.

use serde::Serialize;
use serde_json::json;
use verbatim_core::view::View;
use verbatim_core::{Bytes, Order, Stream};

use super::document::json;
use super::listed::Ending;
use super::screen;

/// How much of the start and of the end of a stream a page carries.
#[derive(Clone, Copy)]
pub(super) struct Room {
    head: usize,
    tail: usize,
}

impl Room {
    /// As much as a browser copes with.
    pub const ALONE: Self = Self { head: 12 << 20, tail: 4 << 20 };
    pub const AMONG_MANY: Self = Self { head: 768 << 10, tail: 256 << 10 };
}

/// From `facts` on, each is JSON.
pub(super) struct Evidence {
    pub key: [u8; 32],
    pub ending: Ending,
    pub started: Option<String>,
    pub took: Option<u64>,
    pub facts: String,
    pub events: String,
    pub streams: Vec<String>,
}

#[derive(Serialize)]
struct Output {
    label: &'static str,
    parts: Vec<Part>,
    screen: Option<Vec<screen::Run>>,
    is_masked: bool,
}

/// A stream is these, end to end.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Part {
    Bytes {
        offset: u64,
        data: Bytes,
    },
    /// Not in the record. Its length is `None` if the record does not say where it lay.
    Gap {
        offset: u64,
        length: Option<u64>,
    },
    /// In the record, but not on the page.
    Omitted {
        offset: u64,
        length: u64,
    },
}

impl Evidence {
    pub fn of(view: View<'_>, room: Room) -> Self {
        let (record, (warning, ending)) = (view.facts(), view.closing());
        let facts = json!({
            "status": view.status(),
            "closing": Vec::from_iter(warning.into_iter().chain([ending])),
            "is_lossy": view.lost_evidence(),
            "is_derived": record.derived.is_some(),
            "is_terminal": view.terminal().is_some(),
            "by_wire": record.order == Some(Order::Wire),
        });
        // Without their times, so that hosts can share them.
        let events = record
            .events
            .iter()
            .map(|it| (it.stream as u8, it.offset, it.length, it.seq, it.ordered));
        let streams = view.streams().map(|(name, stream)| {
            json(&Output {
                label: view.label(name),
                parts: parts(stream, room),
                screen: screen::render(stream, view.terminal()),
                is_masked: view.masks_in(name, &(0..u64::MAX)) > 0,
            })
        });
        Self {
            key: view.result_key(),
            ending: Ending::new(view.outcome(), view.headline(), view.retry_advice(), view.gist()),
            started: record.started_at.clone(),
            took: record.duration_ms,
            facts: json(&facts),
            events: json(&Vec::from_iter(events)),
            streams: streams.collect(),
        }
    }
}

fn parts(stream: &Stream, room: Room) -> Vec<Part> {
    let (mut parts, mut end) = (Vec::new(), 0);
    let tail = stream.tail.as_ref().map_or(0, |tail| tail.data.len().min(room.tail));
    for ((offset, bytes), (first, last)) in
        stream.segments().zip([(room.head, room.tail - tail), (0, room.tail)])
    {
        parts.extend((offset > end).then(|| Part::Gap { offset: end, length: Some(offset - end) }));
        end = offset + bytes.len() as u64;
        let omitted = bytes.len().saturating_sub(first + last);
        let (first, rest) = bytes.split_at(if omitted > 0 { first } else { bytes.len() });
        let show = |offset: u64, bytes: &[u8]| {
            (!bytes.is_empty()).then(|| Part::Bytes { offset, data: bytes.to_vec().into() })
        };
        parts.extend(show(offset, first));
        parts.extend((omitted > 0).then(|| Part::Omitted {
            offset: offset + first.len() as u64,
            length: omitted as u64,
        }));
        parts.extend(show(end - (rest.len() - omitted) as u64, &rest[omitted..]));
    }
    if stream.truncated && stream.tail.is_none() {
        parts.push(Part::Gap {
            offset: end,
            length: stream.bytes_discarded.filter(|_| stream.bytes_seen.is_some()),
        });
    }
    parts
}

//! What the page's script is given.

use serde::Serialize;
use verbatim_core::view::View;
use verbatim_core::{Bytes, Event, Stream};

/// A browser copes with this much of a stream, from its start and from its end.
const HEAD: usize = 12 << 20;
const TAIL: usize = 4 << 20;

#[derive(Serialize)]
struct Data<'a> {
    name: &'a str,
    streams: Vec<Parts>,
    events: &'a [Event],
}

#[derive(Serialize)]
struct Parts {
    label: &'static str,
    parts: Vec<Part>,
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

pub(super) fn json(view: View<'_>) -> String {
    let record = view.facts();
    let streams = view
        .streams()
        .map(|(name, stream)| Parts { label: view.label(name), parts: parts(stream) })
        .collect();
    let data =
        Data { name: record.id.as_deref().unwrap_or("record"), streams, events: &record.events };
    // Nothing in it can then end the script element.
    serde_json::to_string(&data).expect("it is JSON").replace('<', r"\u003c")
}

fn parts(stream: &Stream) -> Vec<Part> {
    let (mut parts, mut end) = (Vec::new(), 0);
    let tail = stream.tail.as_ref().map_or(0, |tail| tail.data.len().min(TAIL));
    for ((offset, bytes), (first, last)) in stream.segments().zip([(HEAD, TAIL - tail), (0, TAIL)])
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

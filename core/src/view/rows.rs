//! Both streams as one labelled list, in observed order.

use std::ops::Range;

use super::{View, character_start};
use crate::bytes::Trail;
use crate::{Bytes, Stream, StreamName};

/// A longer line goes on in the next row.
const MAX_ROW: usize = 4096;

/// A row of a timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row<'a> {
    /// A line of one stream, or as much of it as came before the other stream spoke.
    Output {
        /// The event's place in the observed order, if that was kept.
        seq: Option<u64>,
        /// False if its place relative to the other stream was not observed.
        ordered: bool,
        /// Its stream.
        stream: StreamName,
        /// Where it starts in that stream.
        offset: u64,
        /// Its bytes, without the `\n`.
        bytes: &'a [u8],
        /// Whether a `\n` follows them.
        finished: bool,
    },
    /// Bytes that were seen and not kept.
    Gap {
        /// Their stream.
        stream: StreamName,
        /// Their offsets, if the record says.
        range: Option<Range<u64>>,
    },
}

/// A range of one segment.
struct Run<'a> {
    seq: Option<u64>,
    ordered: bool,
    stream: StreamName,
    segment: (u64, &'a Bytes),
    range: Range<u64>,
}

impl<'a> View<'a> {
    /// The rows. Without usable events, each stream is given in turn, and no row is `ordered`.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> + use<'a> {
        let record = self.record;
        let mut runs: Vec<Run<'a>> = (record.events.iter())
            .filter_map(|event| {
                let segment = record
                    .stream(event.stream)
                    .segments()
                    .filter(|it| it.0 <= event.offset)
                    .last()?;
                Some(Run {
                    seq: event.seq,
                    ordered: event.ordered,
                    stream: event.stream,
                    segment,
                    range: event.range(),
                })
            })
            .collect();
        if runs.is_empty() {
            let ordered = self.terminal.is_some();
            runs.extend(self.streams().flat_map(|(stream, it)| {
                it.segments().map(move |segment| Run {
                    seq: None,
                    ordered,
                    stream,
                    segment,
                    range: segment.0..segment.0 + segment.1.len() as u64,
                })
            }));
        }
        // A gap comes before its stream's tail. With no tail it runs to the end, so it comes last.
        let last_gaps = self
            .streams()
            .filter(|(_, it)| it.truncated && it.tail.is_none())
            .map(|(name, it)| gap(name, it));
        let rows = runs.into_iter().flat_map(move |run| {
            let starts_a_tail = run.segment.0 > 0 && run.range.start == run.segment.0;
            starts_a_tail
                .then(|| gap(run.stream, record.stream(run.stream)))
                .into_iter()
                .chain(run.rows())
        });
        rows.chain(last_gaps)
    }
}

fn gap<'a>(stream: StreamName, of: &Stream) -> Row<'a> {
    let end = of.tail.as_ref().map(|tail| tail.offset).or(of.bytes_seen);
    Row::Gap { stream, range: end.map(|end| of.data.len() as u64..end) }
}

impl<'a> Run<'a> {
    fn rows(self) -> impl Iterator<Item = Row<'a>> {
        let Self { seq, ordered, stream, segment: (base, bytes), range } = self;
        // A character that was split between two events is shown whole, with the later one.
        let index =
            |offset: u64| character_start(bytes, ((offset - base) as usize).min(bytes.len()));
        let (mut at, end, mut trail) = (index(range.start), index(range.end), Trail::default());
        std::iter::from_fn(move || {
            let limit = if end - at > MAX_ROW { character_start(bytes, at + MAX_ROW) } else { end };
            let newline = memchr::memchr(b'\n', &bytes[at..(limit + 1).min(end)]);
            let (offset, row) =
                (base + at as u64, &bytes[at..newline.map_or(limit, |length| at + length)]);
            trail.pass(bytes, at);
            at += row.len() + usize::from(newline.is_some());
            let finished = newline.is_some();
            (finished || !row.is_empty()).then_some(Row::Output {
                seq,
                ordered,
                stream,
                offset,
                bytes: row,
                finished,
            })
        })
    }
}

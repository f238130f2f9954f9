//! A small copy of a record.

use super::{Budgets, View};
use crate::{AnyRecord, CutBy, Derived, Event, Stream, Tail};

/// With more events than this, the copy keeps no order.
const MAX_EVENTS: usize = 128;

impl View<'_> {
    /// A copy, marked as derived, with at most `size` bytes from each end of each stream. It shares
    /// nothing with the original, whose counts of bytes seen and digests it keeps.
    pub fn abridge(&self, size: usize) -> AnyRecord {
        self.abridge_each(Budgets { stdout: size, stderr: size })
    }

    pub(super) fn abridge_each(&self, sizes: Budgets) -> AnyRecord {
        let mut record = self.record.clone();
        abridge(&mut record.stdout, sizes.stdout);
        abridge(&mut record.stderr, sizes.stderr);
        let kept =
            |event: &Event| record.stream(event.stream).retained_ranges().unwrap_or_default();
        let events: Vec<_> =
            record.events.iter().flat_map(|event| event.within(kept(event))).collect();
        record.events = if events.len() <= MAX_EVENTS { events } else { Vec::new() };
        record.derived.get_or_insert(Derived {
            kind: "abridgement".into(),
            masked: Vec::new(),
            fields: Vec::new(),
        });
        self.with_facts(record)
    }
}

fn abridge(stream: &mut Stream, size: usize) {
    let is_small = !stream.truncated && stream.data.len() <= 2 * size;
    let ends_the_stream = stream.tail.is_some() || !(stream.truncated || is_small);
    let (offset, last) = stream.segments().last().expect("there is always a head");
    let skipped = last.len().saturating_sub(size);
    stream.tail = ends_the_stream
        .then(|| Tail { offset: offset + skipped as u64, data: last[skipped..].to_vec().into() });
    stream.data = stream.data[..stream.data.len().min(if is_small { 2 * size } else { size })]
        .to_vec()
        .into();
    stream.bytes_retained = stream.segments().map(|(_, bytes)| bytes.len() as u64).sum();
    stream.bytes_discarded = stream.bytes_seen.map(|seen| seen - stream.bytes_retained);
    if !stream.truncated && !is_small {
        stream.cut_by = Some(CutBy::Abridgement);
    }
    (stream.truncated, stream.spool) = (!is_small, None);
}

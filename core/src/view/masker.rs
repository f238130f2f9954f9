//! Views of output in which secrets are overwritten with `*`.

use std::ops::Range;

use super::quote::{fit, footnotes};
use super::{Budgets, Page, Pattern, View, quote_lines, redact, secrets};
use crate::{AnyRecord, Bytes, Derived, Masked, Stream, StreamEnd, StreamName};

/// How far to each side of what is shown a secret is looked for.
const MARGIN: usize = 32 << 10;

/// Where more may follow, a last word of such a length may be a secret that does not match yet.
const UNFINISHED_WORD: Range<usize> = 12..256;

/// Masks private keys, well-known forms of token, passwords, and patterns of the caller's. Offsets
/// stay true, and so do line ends.
#[derive(Clone, Debug)]
pub struct Masker(Option<Vec<Pattern>>);

impl Default for Masker {
    fn default() -> Self {
        Self::with([])
    }
}

/// Whether bytes may be missing before a stretch of output, and after it.
#[derive(Clone, Copy)]
struct Cuts {
    before: bool,
    after: bool,
}

impl Cuts {
    fn around(stream: &Stream, offset: u64) -> Self {
        let is_last =
            !stream.truncated || stream.tail.as_ref().is_some_and(|it| it.offset == offset);
        let has_ended = is_last && stream.end == Some(StreamEnd::Eof);
        Self { before: offset > 0, after: !has_ended }
    }
}

impl Masker {
    /// Masks nothing.
    pub const OFF: Self = Self(None);

    /// How many of a running stream's last bytes [`latest`](Self::latest) needs, beyond those shown.
    pub const CONTEXT: usize = 12 << 10;

    /// Masks all that `patterns` match, besides the usual.
    pub fn with(patterns: impl IntoIterator<Item = Pattern>) -> Self {
        let both = |pattern: Pattern| pattern.widened().into_iter().chain([pattern]);
        Self(Some(patterns.into_iter().flat_map(both).collect()))
    }

    /// A message with its secrets masked.
    pub fn text(&self, text: &str) -> String {
        let whole = Cuts { before: false, after: false };
        String::from_utf8_lossy(&self.apply(&text.as_bytes().to_vec().into(), whole).0).into()
    }

    /// As [`View::abridge`], with a size for each stream. A secret is masked even if only a part of
    /// it is in the copy.
    pub fn abridge(&self, view: View<'_>, sizes: Budgets) -> AnyRecord {
        let wider = Budgets { stdout: sizes.stdout + MARGIN, stderr: sizes.stderr + MARGIN };
        let masked = self.whole(view.abridge_each(wider).view());
        let mut record = masked.view().abridge_each(sizes).view().facts().clone();
        let kept =
            StreamName::BOTH.map(|it| record.stream(it).retained_ranges().unwrap_or_default());
        record.derived.as_mut().expect("it is an abridgement").masked.retain(|mask| {
            let end = mask.offset + mask.length;
            kept[mask.stream].iter().any(|kept| mask.offset.max(kept.start) < end.min(kept.end))
        });
        view.with_facts(record)
    }

    /// The whole record, masked. A part of a stream that has a secret is copied into memory.
    pub fn whole(&self, view: View<'_>) -> AnyRecord {
        let (mut record, mut masks, mut fields) = (view.record.clone(), Vec::new(), Vec::new());
        for (stream, copy) in
            StreamName::BOTH.into_iter().zip([&mut record.stdout, &mut record.stderr])
        {
            let tail = copy.tail.as_mut().map(|tail| (tail.offset, &mut tail.data));
            for (offset, bytes) in [(0, &mut copy.data)].into_iter().chain(tail) {
                let cuts = Cuts::around(view.record.stream(stream), offset);
                let (masked, ranges) = self.apply(bytes, cuts);
                *bytes = masked;
                masks.extend(ranges.iter().map(|it| Masked {
                    stream,
                    offset: offset + it.start as u64,
                    length: it.len() as u64,
                }));
            }
            copy.spool = None;
        }
        for (field, text) in redact::messages(&mut record.termination, &mut record.transport_error)
        {
            let masked = self.text(text);
            if masked != *text && !fields.iter().any(|known| known == field) {
                fields.push(field.to_owned());
            }
            *text = masked;
        }
        let plain = Derived { kind: "redaction".into(), masked: Vec::new(), fields: Vec::new() };
        let derived = record.derived.get_or_insert(plain);
        derived.masked.extend(masks);
        derived.fields.extend(fields);
        view.with_facts(record)
    }

    /// As [`View::page`]. Its cost does not depend on the size of the stream.
    pub fn page(&self, view: View<'_>, stream: StreamName, offset: u64, budget: usize) -> Page {
        let (page, stream) = (view.page(stream, offset, budget), view.record.stream(stream));
        let holder = stream.segments().filter(|(start, _)| *start <= page.range.start).last();
        let Some((base, bytes)) = holder.filter(|_| !page.range.is_empty()) else { return page };
        let shown = (page.range.start - base) as usize..(page.range.end - base) as usize;
        let window = shown.start.saturating_sub(MARGIN)..(shown.end + MARGIN).min(bytes.len());
        let cuts = Cuts::around(stream, base);
        let cuts = Cuts {
            before: cuts.before && window.start == 0,
            after: cuts.after && window.end == bytes.len(),
        };
        let shown = shown.start - window.start..shown.end - window.start;
        Page { text: self.quote(bytes[window].to_vec(), cuts, shown), ..page }
    }

    /// The end of a running stream that has had `seen` bytes, of which these are the most `recent`:
    /// how many of them fit `budget`, and those as by [`quote_lines`].
    pub fn latest(&self, recent: Vec<u8>, seen: u64, budget: usize) -> (usize, String) {
        let (length, end) = (fit(&recent, budget, true).0, recent.len());
        let cuts = Cuts { before: seen > end as u64, after: true };
        (length, self.quote(recent, cuts, end - length..end))
    }

    fn quote(&self, bytes: Vec<u8>, cuts: Cuts, shown: Range<usize>) -> String {
        let (masked, ranges) = self.apply(&bytes.into(), cuts);
        let masks = ranges.iter().filter(|it| it.start.max(shown.start) < it.end.min(shown.end));
        quote_lines(&masked[shown.clone()]) + &footnotes(&masked[shown.clone()], masks.count())
    }

    /// The masked bytes, and where the masks are.
    fn apply(&self, bytes: &Bytes, cuts: Cuts) -> (Bytes, Vec<Range<usize>>) {
        let Some(patterns) = self.0.as_ref().filter(|_| !bytes.is_empty()) else {
            return (bytes.clone(), Vec::new());
        };
        let mut found = secrets::find(bytes);
        found.extend(patterns.iter().flat_map(|pattern| pattern.find(bytes)));
        if cuts.before {
            found.push(secrets::after_a_cut(bytes));
        }
        if cuts.after {
            let last = bytes.iter().rev().take(UNFINISHED_WORD.end);
            let word = last.take_while(|byte| byte.is_ascii_graphic()).count();
            found.extend((word >= UNFINISHED_WORD.start).then(|| bytes.len() - word..bytes.len()));
        }
        found.sort_by_key(|range| range.start);
        let mut masks: Vec<Range<usize>> = Vec::new();
        for range in found.into_iter().filter(|range| !range.is_empty()) {
            match masks.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => masks.push(range),
            }
        }
        if masks.is_empty() {
            return (bytes.clone(), masks);
        }
        let mut copy = bytes.to_vec();
        for mask in &masks {
            let hidden = copy[mask.clone()].iter_mut().filter(|byte| !b"\r\n".contains(byte));
            hidden.for_each(|byte| *byte = b'*');
        }
        (copy.into(), masks)
    }
}

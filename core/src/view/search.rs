//! Finding bytes in what was kept.

use std::ops::Range;

use regex_automata::util::syntax;
use regex_automata::{Input, meta};
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Repetition};

use super::View;
use super::match_ends::MatchEnds;
use crate::bytes::{Trail, WINDOW};
use crate::{Bytes, Event, StreamName};

/// A regular expression over bytes, in the syntax of the `regex` crate. `^` and `$` match at lines.
/// Searching takes linear time.
#[derive(Clone, Debug)]
pub struct Pattern {
    regex: meta::Regex,
    hir: Hir,
    longest: Option<usize>,
    spans_lines: bool,
}

/// Why a pattern cannot be used. The pattern is left out, since it may be a secret to redact.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid pattern: {0}")]
pub struct PatternError(String);

/// A match. It may span events, and never spans a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Hit {
    /// Its stream.
    pub stream: StreamName,
    /// Its first byte. Counted from the start of `data`, if the record does not say where that lay.
    pub offset: u64,
    /// Its size in bytes.
    pub length: u64,
    /// The event in which it starts, if that was kept.
    pub seq: Option<u64>,
}

impl Pattern {
    /// A regular expression. `(?i)` ignores case, and `(?-u:\xff)` is a byte.
    pub fn regex(pattern: &str) -> Result<Self, PatternError> {
        let config = syntax::Config::new().utf8(false).multi_line(true).crlf(true);
        let hir = syntax::parse_with(pattern, &config).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => {
                PatternError(format!("{} at character {}", error.kind(), error.span().start.column))
            }
            regex_syntax::Error::Translate(error) => PatternError(error.kind().to_string()),
            _ => PatternError("it cannot be parsed".into()),
        })?;
        if hir.properties().maximum_len() == Some(0) {
            return Err(PatternError("it matches no bytes".into()));
        }
        Self::compile(hir, meta::Config::new())
    }

    fn compile(hir: Hir, config: meta::Config) -> Result<Self, PatternError> {
        let regex = meta::Builder::new().configure(config.utf8_empty(false)).build_from_hir(&hir);
        Ok(Self {
            regex: regex.map_err(|_| PatternError("it is too large".into()))?,
            longest: hir.properties().maximum_len(),
            spans_lines: takes_a_newline(&hir),
            hir,
        })
    }

    /// The pattern with classes such as `.` and `\S` taking bytes that are not UTF-8 too. They can
    /// then also take a part of a character, so its matches are no stand-in for the pattern's own.
    pub(super) fn widened(&self) -> Option<Self> {
        let wider = Some(widen(&self.hir)).filter(|wider| *wider != self.hir)?;
        let compiled = Self::compile(wider, meta::Config::new().nfa_size_limit(None));
        Some(compiled.expect("it is little larger than one that compiled"))
    }

    /// The expression that matches exactly `text`.
    pub fn escape(text: &str) -> String {
        regex_syntax::escape(text)
    }

    /// Whether it matches anywhere in `bytes`.
    pub fn is_match(&self, bytes: &[u8]) -> bool {
        self.regex.is_match(bytes)
    }

    /// The matches in `bytes`, a window at a time where the pattern allows it.
    pub(super) fn find<'a>(&'a self, bytes: &'a Bytes) -> impl Iterator<Item = Range<usize>> + 'a {
        // Matches that start before `window_end` are all found by searching up to `reach`.
        let (mut at, mut window_end, mut reach, mut trail) = (0, 0, 0, Trail::default());
        let mut ends = MatchEnds::new(&self.hir, self.spans_lines);
        std::iter::from_fn(move || {
            while at < bytes.len() {
                if at >= window_end {
                    trail.pass(bytes, at);
                    window_end = (at + 4 * WINDOW).min(bytes.len());
                    reach = match self.longest {
                        Some(longest) => window_end.saturating_add(longest).min(bytes.len()),
                        None => {
                            let newline = (!self.spans_lines)
                                .then(|| memchr::memchr(b'\n', &bytes[window_end..]));
                            window_end =
                                newline.flatten().map_or(bytes.len(), |length| window_end + length);
                            window_end
                        }
                    };
                }
                let end = self.longest.is_none().then(|| ends.find(bytes, at..reach));
                let input = Input::new(&**bytes).range(at..end.flatten().unwrap_or(reach));
                match self.regex.search(&input).filter(|it| it.start() < window_end) {
                    Some(found) if found.is_empty() => at = found.end() + 1,
                    Some(found) => {
                        at = found.end();
                        return Some(found.range());
                    }
                    None => at = window_end,
                }
            }
            None
        })
    }
}

fn widen(hir: &Hir) -> Hir {
    let parts = || hir.kind().subs().iter().map(widen).collect();
    match hir.kind() {
        HirKind::Class(Class::Unicode(class))
            if class.iter().any(|it| (it.start()..=it.end()).contains(&'\u{fffd}')) =>
        {
            let high = ClassBytes::new([ClassBytesRange::new(0x80, 0xff)]);
            Hir::alternation(vec![hir.clone(), Hir::class(Class::Bytes(high))])
        }
        HirKind::Repetition(it) => {
            Hir::repetition(Repetition { sub: widen(&it.sub).into(), ..*it })
        }
        HirKind::Capture(_) | HirKind::Concat(_) => Hir::concat(parts()),
        HirKind::Alternation(_) => Hir::alternation(parts()),
        _ => hir.clone(),
    }
}

fn takes_a_newline(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.contains(&b'\n'),
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().any(|it| (it.start()..=it.end()).contains(&'\n'))
        }
        HirKind::Class(Class::Bytes(class)) => {
            class.iter().any(|it| (it.start()..=it.end()).contains(&b'\n'))
        }
        kind => kind.subs().iter().any(takes_a_newline),
    }
}

impl<'a> View<'a> {
    /// The matches in stdout, then those in stderr.
    pub fn search(&self, pattern: &'a Pattern) -> impl Iterator<Item = Hit> + use<'a> {
        let view = *self;
        self.streams().flat_map(move |(stream, _)| view.search_in(stream, pattern))
    }

    /// The matches in one stream.
    pub fn search_in(
        &self,
        stream: StreamName,
        pattern: &'a Pattern,
    ) -> impl Iterator<Item = Hit> + use<'a> {
        let events: Vec<&Event> =
            self.record.events.iter().filter(|event| event.stream == stream).collect();
        let found = self.record.stream(stream).segments().flat_map(|(base, bytes)| {
            pattern.find(bytes).map(move |range| (base + range.start as u64, range.len() as u64))
        });
        found.map(move |(offset, length)| {
            let event = events.get(events.partition_point(|event| event.range().end <= offset));
            Hit { stream, offset, length, seq: event.and_then(|event| event.seq) }
        })
    }

    /// The segment that holds `hit`, and where in it.
    fn locate(&self, hit: &Hit) -> (&'a [u8], Range<usize>) {
        let segments = self.record.stream(hit.stream).segments();
        let (base, bytes) =
            segments.filter(|it| it.0 <= hit.offset).last().expect("the head is at 0");
        let index = |offset: u64| ((offset - base) as usize).min(bytes.len());
        (bytes, index(hit.offset)..index(hit.offset + hit.length))
    }

    /// The bytes of a hit.
    pub fn matched(&self, hit: &Hit) -> &'a [u8] {
        let (bytes, range) = self.locate(hit);
        &bytes[range]
    }

    /// A hit with up to `reach` bytes of its line on each side, and at most `reach` of itself.
    pub fn context(&self, hit: &Hit, reach: usize) -> &'a [u8] {
        let (bytes, Range { start, end }) = self.locate(hit);
        let end = end.min(start + reach);
        let (before, after) = (start.saturating_sub(reach), (end + reach).min(bytes.len()));
        let before =
            memchr::memrchr(b'\n', &bytes[before..start]).map_or(before, |at| before + at + 1);
        let after = memchr::memchr(b'\n', &bytes[end..after]).map_or(after, |at| end + at);
        &bytes[super::character_start(bytes, before)..super::character_start(bytes, after)]
    }
}

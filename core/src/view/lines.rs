//! Text and lines. Use one decoder or buffer for each stream, so that no stream finishes another's.

use std::borrow::Cow;

use crate::Stream;
use crate::bytes::Trail;

/// A line of one stream, without its `\n`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// Where it starts in its stream.
    pub offset: u64,
    /// Its exact bytes.
    pub bytes: Cow<'a, [u8]>,
    /// False if a gap, the end of the stream or the limit of a buffer came before its `\n`.
    pub finished: bool,
}

impl Line<'_> {
    /// The line as text, and whether bytes that are not UTF-8 had to be replaced.
    pub fn text(&self) -> (Cow<'_, str>, bool) {
        let text = String::from_utf8_lossy(&self.bytes);
        let is_lossy = matches!(text, Cow::Owned(_));
        (text, is_lossy)
    }
}

pub(super) fn split(mut offset: u64, mut rest: &[u8]) -> impl Iterator<Item = Line<'_>> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', rest);
        let taken =
            rest.split_off(..end.map_or(rest.len(), |end| end + 1)).filter(|it| !it.is_empty())?;
        let line = Line {
            offset,
            bytes: taken[..end.unwrap_or(taken.len())].into(),
            finished: end.is_some(),
        };
        offset += taken.len() as u64;
        Some(line)
    })
}

impl Stream {
    /// The lines that were kept, the last partial one included. None spans a gap, so the first
    /// after a gap may have lost its start.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines_from(0)
    }

    /// As [`lines`](Self::lines), from `offset` on.
    pub fn lines_from(&self, offset: u64) -> impl Iterator<Item = Line<'_>> {
        self.segments().flat_map(move |(start, bytes)| {
            let (skip, mut trail) =
                (offset.saturating_sub(start).min(bytes.len() as u64), Trail::default());
            split(start + skip, &bytes[skip as usize..])
                .inspect(move |line| trail.pass(bytes, (line.offset - start) as usize))
        })
    }
}

/// Cuts one live stream into lines, however its chunks fall.
#[derive(Clone, Debug)]
pub struct LineBuffer {
    offset: u64,
    partial: Vec<u8>,
    limit: usize,
}

impl Default for LineBuffer {
    /// Passes on a line of over 1 MiB in unfinished pieces.
    fn default() -> Self {
        Self::with_limit(1 << 20)
    }
}

impl LineBuffer {
    /// Passes on a line of over `limit` bytes in unfinished pieces.
    pub fn with_limit(limit: usize) -> Self {
        Self { offset: 0, partial: Vec::new(), limit: limit.max(1) }
    }

    /// Takes the chunk at `offset`, and returns the lines that it completes.
    pub fn push(&mut self, offset: u64, chunk: &[u8]) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        if offset != self.offset + self.partial.len() as u64 {
            lines.extend(self.finish());
            self.offset = offset;
        }
        for piece in split(offset, chunk) {
            let mut rest = &piece.bytes[..];
            while let Some(fits) = rest.split_off(..self.limit - self.partial.len()) {
                self.partial.extend_from_slice(fits);
                if rest.is_empty() {
                    break;
                }
                lines.push(self.take(false));
            }
            self.partial.extend_from_slice(rest);
            lines.extend(piece.finished.then(|| self.take(true)));
        }
        lines
    }

    /// The last line, if it has no `\n`.
    pub fn finish(&mut self) -> Option<Line<'static>> {
        (!self.partial.is_empty()).then(|| self.take(false))
    }

    fn take(&mut self, finished: bool) -> Line<'static> {
        let line =
            Line { offset: self.offset, bytes: std::mem::take(&mut self.partial).into(), finished };
        self.offset += line.bytes.len() as u64 + u64::from(finished);
        line
    }
}

/// Turns one live stream into text, however its chunks fall.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    /// The start of a character.
    partial: Vec<u8>,
    is_lossy: bool,
}

impl Decoder {
    /// The text that `chunk` completes. Bytes that are not UTF-8 become U+FFFD.
    pub fn push(&mut self, chunk: &[u8]) -> String {
        self.partial.extend_from_slice(chunk);
        let end = &self.partial[self.partial.len().saturating_sub(3)..];
        let last = end.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_go_on = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        let rest =
            self.partial.split_off(self.partial.len() - if may_go_on { last.len() } else { 0 });
        let text = self.finish();
        self.partial = rest;
        text
    }

    /// What is left at the end of the stream, or before a gap.
    pub fn finish(&mut self) -> String {
        String::from_utf8(std::mem::take(&mut self.partial)).unwrap_or_else(|error| {
            self.is_lossy = true;
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        })
    }

    /// Whether any bytes have been replaced.
    pub fn is_lossy(&self) -> bool {
        self.is_lossy
    }
}

//! Ways to read a record. None changes it, and none holds a spooled stream in memory.

mod abridge;
mod adapter;
mod excerpt;
mod frames;
mod lines;
mod masker;
mod match_ends;
mod outcome;
mod quote;
mod redact;
mod rows;
mod search;
mod secrets;
mod status;
mod transcript;
mod verdict;

use std::io::{self, Write};

pub use adapter::{Adapter, Cause, ParseError};
pub use excerpt::{Budgets, Page};
pub use frames::{Frame, FrameError, Framer, Framing};
pub use lines::{Decoder, Line, LineBuffer};
pub use masker::Masker;
pub use outcome::Outcome;
pub use quote::quote_lines;
pub use redact::{Redaction, TooManyMatches};
pub use rows::Row;
pub use search::{Hit, Pattern, PatternError};
pub use verdict::Verdict;

use crate::{AnyRecord, Dimensions, Record, Stream, StreamName, TerminalRecord};

/// A record of either mode, to be read by a person or an agent.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// A terminal's one stream stands in for stdout.
    pub(crate) record: &'a Record,
    pub(crate) terminal: Option<Dimensions>,
}

impl Record {
    /// The ways to read it.
    pub fn view(&self) -> View<'_> {
        View { record: self, terminal: None }
    }
}

impl<'a> View<'a> {
    /// The size of the terminal, if the record is of one.
    pub fn terminal(&self) -> Option<Dimensions> {
        self.terminal
    }

    /// The streams that the record has. A terminal's one goes by [`StreamName::Stdout`].
    pub fn streams(&self) -> impl Iterator<Item = (StreamName, &'a Stream)> + use<'a> {
        let (record, count) = (self.record, if self.terminal.is_some() { 1 } else { 2 });
        StreamName::BOTH.into_iter().take(count).map(|name| (name, record.stream(name)))
    }

    /// What to call a stream: `stdout`, `stderr` or `terminal`.
    pub fn label(&self, stream: StreamName) -> &'static str {
        if self.terminal.is_some() { "terminal" } else { stream.as_str() }
    }

    /// Writes the record as one line of JSON.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        self.record.write_spliced(out, |outline| self.shape(outline), |_, _, _| None)
    }

    /// As [`write_json`](Self::write_json), with spooled streams inline, so that it needs no files.
    pub fn write_inline_json(&self, out: impl Write) -> io::Result<()> {
        let mut record = self.record.clone();
        (record.stdout.spool, record.stderr.spool) = (None, None);
        View { record: &record, ..*self }.write_json(out)
    }

    /// The record's JSON with every `data` emptied: all of its facts, and none of its bytes.
    pub fn outline_json(&self) -> Vec<u8> {
        self.shape(&self.record.outline()).expect("a record is JSON")
    }

    /// The facts that records of both modes have. For a [`terminal`](Self::terminal), `stdout` is its
    /// one mixed stream and `stderr` is empty, so show them under their [`label`](Self::label).
    pub fn facts(&self) -> &'a Record {
        self.record
    }

    /// A record of the same mode, from a changed copy of the [`facts`](Self::facts).
    pub fn with_facts(&self, facts: Record) -> AnyRecord {
        match self.terminal {
            Some(dimensions) => AnyRecord::Terminal(TerminalRecord::new(facts, dimensions)),
            None => AnyRecord::Structured(facts),
        }
    }
}

/// The start of the character that `position` falls in, so that a cut there splits none.
fn character_start(bytes: &[u8], position: usize) -> usize {
    let starts_one = |at: &usize| bytes.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let start = (position.saturating_sub(3)..=position).rev().find(starts_one);
    start.filter(|&at| at == position || bytes[at] >= 0xc0).unwrap_or(position)
}

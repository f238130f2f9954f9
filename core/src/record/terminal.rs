//! The record of a session with a terminal, in which the streams are one.

use std::fmt;
use std::io::{self, Write};

use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Record, Stream, StreamEnd, Termination, TransportError, collect};
use crate::view::View;

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dimensions {
    /// Its width.
    pub columns: u16,
    /// Its height.
    pub rows: u16,
}

impl Default for Dimensions {
    fn default() -> Self {
        Self { columns: 80, rows: 24 }
    }
}

/// What happened in a terminal: one stream, in which output, errors and echoed input are mixed.
///
/// It has no stdout, so it cannot be given to an [`Adapter`](crate::view::Adapter):
///
/// ```compile_fail,E0308
/// fn parse(record: &verbatim_core::TerminalRecord) {
///     verbatim_core::view::Adapter::new().lines(record);
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminalRecord {
    /// Its stdout is the terminal, and its stderr is empty.
    facts: Record,
    dimensions: Dimensions,
}

/// A record of either mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AnyRecord {
    /// One with separate streams.
    Structured(Record),
    /// A terminal's.
    Terminal(TerminalRecord),
}

impl AnyRecord {
    /// The ways to read it.
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Structured(record) => record.view(),
            Self::Terminal(record) => record.view(),
        }
    }
}

impl TerminalRecord {
    /// From a capture that was given all of a terminal's output as stdout.
    pub fn new(mut facts: Record, dimensions: Dimensions) -> Self {
        (facts.events, facts.order) = (Vec::new(), None);
        facts.stderr = serde_json::from_value(no_stream()).expect("it is a stream");
        Self { facts, dimensions }
    }

    /// Everything that the terminal showed.
    pub fn terminal(&self) -> &Stream {
        &self.facts.stdout
    }

    /// Its last size.
    pub fn dimensions(&self) -> Dimensions {
        self.dimensions
    }

    /// How it ended.
    pub fn termination(&self) -> &Termination {
        &self.facts.termination
    }

    /// What went wrong with SSH.
    pub fn transport_error(&self) -> Option<&TransportError> {
        self.facts.transport_error.as_ref()
    }

    /// As [`Record::success`].
    pub fn success(&self) -> bool {
        self.facts.success()
    }

    /// As [`Record::may_be_running`].
    pub fn may_be_running(&self) -> bool {
        self.facts.may_be_running()
    }

    /// The ways to read it.
    pub fn view(&self) -> View<'_> {
        View { record: &self.facts, terminal: Some(self.dimensions) }
    }

    /// As [`Record::write_json`].
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        self.view().write_json(out)
    }

    /// The record as one line of JSON.
    pub fn to_json(&self) -> String {
        collect(|json| self.write_json(json))
    }
}

impl fmt::Display for TerminalRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.facts.fmt(f)
    }
}

fn no_stream() -> Value {
    json!({"encoding": "base64", "data": "", "truncated": false, "bytes_seen": 0, "end": StreamEnd::Eof})
}

impl View<'_> {
    /// The JSON of `outline`, which is this view's record without its payloads.
    pub(crate) fn shape(&self, outline: &Record) -> serde_json::Result<Vec<u8>> {
        let Some(dimensions) = self.terminal else { return serde_json::to_vec(outline) };
        let mut fields: Map<String, Value> =
            serde_json::from_value(serde_json::to_value(outline)?)?;
        let terminal = fields.remove("stdout").unwrap_or_default();
        fields.retain(|name, _| !["stderr", "order", "events"].contains(&name.as_str()));
        fields.insert("mode".into(), "terminal".into());
        fields.insert("terminal".into(), terminal);
        fields.insert("dimensions".into(), serde_json::to_value(dimensions)?);
        fields.insert("streams_separated".into(), false.into());
        serde_json::to_vec(&fields)
    }
}

pub(super) fn parse(json: &[u8]) -> serde_json::Result<(Record, Dimensions)> {
    let mut fields: Map<String, Value> = serde_json::from_slice(json)?;
    if fields.contains_key("stdout") || fields.contains_key("stderr") {
        return Err(Error::custom("its mode is terminal, but it has stdout or stderr"));
    }
    let mut take = |name: &'static str| fields.remove(name).ok_or(Error::missing_field(name));
    let (terminal, dimensions) = (take("terminal")?, serde_json::from_value(take("dimensions")?)?);
    fields.remove("mode");
    fields.extend([("stdout".into(), terminal), ("stderr".into(), no_stream())]);
    Ok((serde_json::from_value(fields.into())?, dimensions))
}

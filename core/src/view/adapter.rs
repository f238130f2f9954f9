//! From a record to the data that its command printed.

use serde::de::DeserializeOwned;

use super::frames::{Frame, FrameError, Framer, Framing, text};
use crate::{Escaped, Record, StreamEnd, StreamError};

/// Parses stdout, but only if the record shows that it is the command's whole answer.
///
/// ```
/// # fn example(record: &verbatim_core::Record) -> Result<(), verbatim_core::view::ParseError> {
/// use verbatim_core::view::Adapter;
///
/// // grep exits with 1 when it finds nothing, and that is an answer too.
/// let matches = Adapter::new().statuses([0, 1]).allow_empty().lines(record)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Adapter {
    statuses: Vec<u32>,
    allow_empty: bool,
    marker: Option<Vec<u8>>,
}

/// Why stdout was not parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The command did not simply exit, the transport failed, or reading was stopped.
    #[error("its output is not an answer")]
    Ending,
    /// It exited with a status that the adapter was not told to accept.
    #[error("that status is not accepted")]
    Status,
    /// Stdout was cut, or was not seen to end.
    #[error("{0}")]
    Incomplete(String),
    /// The marker to start after never came.
    #[error("the marker \"{}\" is not in stdout", Escaped(.0))]
    NoMarker(Vec<u8>),
    /// There is nothing to parse.
    #[error("stdout is empty")]
    Empty,
    /// It is not in the expected format.
    #[error(transparent)]
    Syntax(#[from] FrameError),
}

/// A stdout that was not parsed, with the whole record, stderr and status included.
#[derive(Debug, thiserror::Error)]
#[error("the command {record}, and {cause}")]
#[non_exhaustive]
pub struct ParseError {
    /// Why.
    pub cause: Cause,
    /// The record.
    pub record: Box<Record>,
}

impl ParseError {
    /// The byte of stdout at which parsing failed, if it got that far.
    pub fn offset(&self) -> Option<u64> {
        self.cause.offset()
    }
}

impl Cause {
    /// The byte of stdout at which parsing failed, if it got that far.
    pub fn offset(&self) -> Option<u64> {
        if let Self::Syntax(error) = self { Some(error.offset) } else { None }
    }
}

fn blame<T>(record: &Record, parse: impl FnOnce() -> Result<T, Cause>) -> Result<T, ParseError> {
    parse().map_err(|cause| ParseError { cause, record: Box::new(record.clone()) })
}

impl Default for Adapter {
    fn default() -> Self {
        Self::new()
    }
}

impl Adapter {
    /// Accepts status 0, and no empty output.
    pub fn new() -> Self {
        Self { statuses: vec![0], allow_empty: false, marker: None }
    }

    /// The statuses with which this command has answered.
    pub fn statuses(mut self, statuses: impl IntoIterator<Item = u32>) -> Self {
        self.statuses = statuses.into_iter().collect();
        self
    }

    /// Takes empty output as no lines, no messages, or JSON's `null`.
    pub fn allow_empty(mut self) -> Self {
        self.allow_empty = true;
        self
    }

    /// Passes over everything up to the end of the first `marker`, such as a login banner.
    pub fn start_after(mut self, marker: impl Into<Vec<u8>>) -> Self {
        self.marker = Some(marker.into());
        self
    }

    /// The bytes to parse, for a format of your own.
    pub fn payload<'a>(&self, record: &'a Record) -> Result<Frame<&'a [u8]>, ParseError> {
        blame(record, || {
            self.check_ending(record)?;
            let stdout =
                record.stdout.bytes().map_err(|error| Cause::Incomplete(error.to_string()))?;
            let start = self.marker.as_ref().map_or(Ok(0), |marker| {
                let found = memchr::memmem::find(stdout, marker);
                found.map(|at| at + marker.len()).ok_or_else(|| Cause::NoMarker(marker.clone()))
            })?;
            if start == stdout.len() && !self.allow_empty {
                return Err(Cause::Empty);
            }
            Ok(Frame { offset: start as u64, bytes: &stdout[start..] })
        })
    }

    /// Stdout as one JSON value.
    pub fn json<T: DeserializeOwned>(&self, record: &Record) -> Result<T, ParseError> {
        let payload = self.json_payload(record)?;
        blame(record, || Ok(payload.json()?))
    }

    /// The text that [`json`](Self::json) parses, for another parser.
    pub fn json_payload<'a>(&self, record: &'a Record) -> Result<Frame<&'a [u8]>, ParseError> {
        let mut payload = self.payload(record)?;
        if let Some(rest) = payload.bytes.strip_prefix("\u{feff}".as_bytes()) {
            payload = Frame { offset: payload.offset + 3, bytes: rest };
        }
        if self.allow_empty && payload.bytes.trim_ascii().is_empty() {
            payload.bytes = b"null";
        }
        Ok(payload)
    }

    /// Stdout as lines of UTF-8, each without its `\n` or `\r\n`.
    pub fn lines<'a>(&self, record: &'a Record) -> Result<Vec<&'a str>, ParseError> {
        let Frame { offset, bytes } = self.payload(record)?;
        blame(record, || Ok(text(offset, bytes)?.lines().collect()))
    }

    /// Stdout as messages.
    pub fn frames<'a>(
        &self,
        record: &'a Record,
        framing: Framing,
    ) -> Result<Vec<Frame<&'a [u8]>>, ParseError> {
        let Frame { mut offset, mut bytes } = self.payload(record)?;
        let frames =
            std::iter::from_fn(|| framing.take(&mut offset, &mut bytes, 0, true).transpose());
        blame(record, || Ok(frames.collect::<Result<_, _>>()?))
    }

    /// Stdout as a JSON value on each line.
    pub fn ndjson<T: DeserializeOwned>(&self, record: &Record) -> Result<Vec<T>, ParseError> {
        let frames = self.frames(record, Framing::Lines)?;
        blame(record, || Ok(frames.iter().map(Frame::json).collect::<Result<_, _>>()?))
    }

    /// A reader of messages from a call's live stdout.
    pub fn live(&self, framing: Framing) -> Framer {
        Framer::new(framing, self.marker.clone())
    }

    /// Checks the ending, and that `framer` was given all of stdout, which the record itself need
    /// not have kept. Returns a last message that had no end of line.
    pub fn finish(&self, framer: &mut Framer, record: &Record) -> Result<Vec<Frame>, ParseError> {
        blame(record, || {
            self.check_ending(record)?;
            let (stdout, last) = (&record.stdout, framer.take_all(0, true)?);
            if stdout.end != Some(StreamEnd::Eof) {
                Err(Cause::Incomplete(StreamError::Unfinished(stdout.end.clone()).to_string()))
            } else if stdout.bytes_seen != Some(framer.seen()) {
                Err(FrameError { offset: framer.seen(), problem: "output was missed".into() }
                    .into())
            } else if framer.awaits_marker() {
                Err(Cause::NoMarker(self.marker.clone().unwrap_or_default()))
            } else if framer.seen() == 0 && !self.allow_empty {
                Err(Cause::Empty)
            } else {
                Ok(last)
            }
        })
    }

    fn check_ending(&self, record: &Record) -> Result<(), Cause> {
        match record.conclusive_status() {
            Some(0) if !record.success() => Err(Cause::Ending),
            Some(status) if self.statuses.contains(&status) => Ok(()),
            Some(_) => Err(Cause::Status),
            None => Err(Cause::Ending),
        }
    }
}

mod json;

use std::fmt;
use std::ops::{Index, IndexMut, Range};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::open_enum::open_enum;
use crate::{Bytes, Escaped};

/// One of a command's two output streams. It indexes a `[T; 2]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StreamName {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

impl StreamName {
    /// Both names, in index order.
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];

    /// The name as it stands in JSON.
    pub fn as_str(self) -> &'static str {
        ["stdout", "stderr"][self]
    }
}

impl fmt::Display for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<T> Index<StreamName> for [T; 2] {
    type Output = T;

    fn index(&self, name: StreamName) -> &T {
        &self[name as usize]
    }
}

impl<T> IndexMut<StreamName> for [T; 2] {
    fn index_mut(&mut self, name: StreamName) -> &mut T {
        &mut self[name as usize]
    }
}

open_enum! {
    /// How reading a stream ended.
    StreamEnd {
        /// The other side ended it.
        Eof = "eof",
        /// It was still open when reading stopped.
        Abandoned = "abandoned",
        /// The transport failed first.
        Lost = "lost",
        /// The command did not start.
        NotOpened = "not_opened",
    }
}

open_enum! {
    /// Which part of a stream a limit keeps.
    Keep {
        /// The first bytes.
        Head = "head",
        /// The last bytes.
        Tail = "tail",
        /// The first and the last.
        HeadTail = "head_tail",
    }
}

open_enum! {
    /// What cut a stream.
    CutBy {
        /// The call's own limit.
        Call = "call",
        /// The budget that all calls in the process share.
        Process = "process",
        /// A spool file that could not be written, or mapped.
        Disk = "disk",
        /// The making of a small copy. The original was not cut.
        Abridgement = "abridgement",
    }
}

/// The last bytes of a truncated stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Tail {
    /// Where they lay in the stream.
    pub offset: u64,
    /// The bytes.
    pub data: Bytes,
}

/// A file that holds a stream's `data`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SpoolRef {
    /// A bare file name, looked for beside the record or in a directory that the reader gives.
    pub name: String,
    /// The file's size in bytes.
    pub length: u64,
    /// The SHA-256 of the file, in hex.
    pub sha256: String,
}

/// What one stream carried, and what was kept of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "json::StreamJson", try_from = "json::StreamJson")]
#[non_exhaustive]
pub struct Stream {
    /// The bytes from offset 0: all of them, or the head.
    pub data: Bytes,
    /// The last bytes, after a gap.
    pub tail: Option<Tail>,
    /// Whether any bytes were discarded.
    pub truncated: bool,
    /// How many bytes arrived.
    pub bytes_seen: Option<u64>,
    /// How many bytes were kept, in `data` and `tail`.
    pub bytes_retained: u64,
    /// How many bytes were seen and not kept.
    pub bytes_discarded: Option<u64>,
    /// How reading ended.
    pub end: Option<StreamEnd>,
    /// Whether it was abandoned because the caller asked to `linger` no longer.
    pub end_chosen: bool,
    /// Which part the limit kept, if truncated.
    pub policy: Option<Keep>,
    /// What cut it, if truncated.
    pub cut_by: Option<CutBy>,
    /// Why a spool file failed, if that is what cut it.
    pub cut_reason: Option<String>,
    /// Whether the caller set the limit, if truncated.
    pub limit_chosen: Option<bool>,
    /// The SHA-256 of every byte seen, in hex, if the caller asked for it.
    pub sha256: Option<String>,
    /// The file that holds `data`, if the call had a spool directory and needed it.
    pub spool: Option<SpoolRef>,
}

/// Why a whole stream cannot be handed over.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StreamError {
    /// Bytes were discarded.
    #[error("the stream was truncated; the {retained} bytes kept are in its `data` and `tail`")]
    Truncated {
        /// How many bytes were kept.
        retained: u64,
    },
    /// More might have followed.
    #[error(
        "the stream was not seen to end ({}); what arrived is in its `data`",
        .0.as_ref().map_or("unknown".into(), StreamEnd::to_string)
    )]
    Unfinished(Option<StreamEnd>),
    /// The record was deserialized without its spool file.
    #[error("the stream is in a spool file that was not loaded")]
    SpoolNotLoaded,
    /// It is not text.
    #[error("the stream is not UTF-8: {0}")]
    Utf8(#[from] std::str::Utf8Error),
    /// It is not the JSON that was asked for.
    #[error("the stream is not the expected JSON: {0}")]
    Json(#[from] serde_json::Error),
}

impl Stream {
    /// Whether nothing was cut and the stream was seen to end.
    pub fn is_complete(&self) -> bool {
        self.bytes().is_ok()
    }

    /// What cut the stream, in words, unless nothing did or the caller chose the limit.
    pub fn unchosen_cut(&self) -> Option<String> {
        let cause = match (&self.cut_by, self.limit_chosen) {
            _ if !self.truncated => return None,
            (Some(CutBy::Call), Some(true)) => return None,
            (Some(CutBy::Call), _) => "the default limit",
            (Some(CutBy::Process), _) => "the process's budget",
            (Some(CutBy::Disk), _) => "a spool file that failed",
            _ => "its producer",
        };
        let seen = self.bytes_seen.map_or(String::new(), |seen| format!(" of {seen}"));
        let mut words = format!("cut to {}{seen} bytes by {cause}", self.bytes_retained);
        words.extend(self.cut_reason.iter().map(|it| format!(" ({})", Escaped(it.as_bytes()))));
        Some(words)
    }

    /// Whether reading ended before the stream did, and not by the caller's choice. A producer of the
    /// minimal form reports that as a transport error instead.
    pub(crate) fn was_cut_short(&self) -> bool {
        match self.end {
            None | Some(StreamEnd::Eof) => false,
            Some(StreamEnd::Abandoned) => !self.end_chosen,
            Some(_) => true,
        }
    }

    /// The whole stream. Fails unless it is complete, so that a part never passes for all of it.
    pub fn bytes(&self) -> Result<&[u8], StreamError> {
        if self.truncated {
            Err(StreamError::Truncated { retained: self.bytes_retained })
        } else if self.end != Some(StreamEnd::Eof) {
            Err(StreamError::Unfinished(self.end.clone()))
        } else if self.head_length() != self.data.len() as u64 {
            Err(StreamError::SpoolNotLoaded)
        } else {
            Ok(&self.data)
        }
    }

    /// The whole stream as UTF-8.
    pub fn text(&self) -> Result<&str, StreamError> {
        Ok(str::from_utf8(self.bytes()?)?)
    }

    /// The whole stream as one JSON value.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, StreamError> {
        Ok(serde_json::from_slice(self.bytes()?)?)
    }

    /// The offsets of the head and of the tail; either may be empty. `None` for a truncated stream
    /// whose producer did not say where its data lay.
    pub fn retained_ranges(&self) -> Option<[Range<u64>; 2]> {
        let head = self.head_length();
        match &self.tail {
            Some(tail) => {
                Some([0..head, tail.offset..tail.offset.saturating_add(tail.data.len() as u64)])
            }
            None if self.truncated && self.bytes_seen.is_none() => None,
            None => Some([0..head, head..head]),
        }
    }

    /// The head and then any tail, each with its offset.
    pub fn segments(&self) -> impl Iterator<Item = (u64, &Bytes)> {
        [(0, &self.data)]
            .into_iter()
            .chain(self.tail.as_ref().map(|tail| (tail.offset, &tail.data)))
    }

    /// The bytes at `range`, such as an event's, if all of them were kept.
    pub fn get(&self, range: Range<u64>) -> Option<&[u8]> {
        let [_, tail] = self.retained_ranges()?;
        let (bytes, base) = match &self.tail {
            Some(Tail { data, .. }) if range.start >= tail.start => (data, tail.start),
            _ => (&self.data, 0),
        };
        let index = |offset: u64| usize::try_from(offset.checked_sub(base)?).ok();
        bytes.get(index(range.start)?..index(range.end)?)
    }

    fn head_length(&self) -> u64 {
        self.spool.as_ref().map_or(self.data.len() as u64, |spool| spool.length)
    }
}

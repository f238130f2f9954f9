//! Loading a record, and refusing one that contradicts itself.

use std::convert::Infallible;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    AnyRecord, Dispatch, Kind, Record, SpoolRef, StreamName, TerminalRecord, UnusedEvents, Version,
};
use crate::{Bytes, Escaped};

/// Why a record cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// It is in a format that this release does not know.
    #[error("the record has version {0}, and this release reads version 1; upgrade Verbatim")]
    Version(u64),
    /// It is not JSON, or not of a record's shape.
    #[error("not a valid record: {}", Escaped(.0.to_string().as_bytes()))]
    Malformed(serde_json::Error),
    /// It is a terminal's, where a record with separate streams is needed.
    #[error("this is a terminal's record, in which stdout and stderr are not separate")]
    Terminal,
    /// Its facts cannot all be true.
    #[error("the record contradicts itself: {0}")]
    Contradictory(&'static str),
    /// A spool file is missing, or is not the one that was recorded.
    #[error("spool file {name:?}: {problem}")]
    Spool {
        /// The name in the record.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl Record {
    /// Loads a record that carries its own bytes, in the full or the minimal form.
    ///
    /// Unlike plain deserialization, this also checks the fields against each other, and moves
    /// events that do not fit the streams to `unused_events`.
    pub fn from_json(json: &[u8]) -> Result<Self, ReadError> {
        Self::from_json_with_spools(json, |_| Err("no directory was given to look in".into()))
    }

    /// Loads a record, asking `open` for each spool file by its bare name. The contents are
    /// checked against the recorded length and digest.
    pub fn from_json_with_spools(
        json: &[u8],
        open: impl FnMut(&str) -> Result<Bytes, String>,
    ) -> Result<Self, ReadError> {
        AnyRecord::from_json_with_spools(json, open)?.try_into()
    }

    fn complete(
        mut self,
        mut open: impl FnMut(&str) -> Result<Bytes, String>,
    ) -> Result<Self, ReadError> {
        self.check_ending().map_err(ReadError::Contradictory)?;
        self.success = Some(self.success());
        for stream in [&mut self.stdout, &mut self.stderr] {
            if let Some(spool) = &stream.spool {
                stream.data = load_spool(spool, &mut open)
                    .map_err(|problem| ReadError::Spool { name: spool.name.clone(), problem })?;
            }
        }
        if let Err(reason) = self.check_events() {
            let events = std::mem::take(&mut self.events);
            self.unused_events = Some(UnusedEvents { reason, events });
        }
        Ok(self)
    }

    fn check_ending(&self) -> Result<(), &'static str> {
        let ending = &self.termination;
        let never_started = self.dispatch.as_ref().is_some_and(|state| state.retry_safe());
        let started = matches!(self.dispatch, Some(Dispatch::Sent | Dispatch::Confirmed));
        let has_failed = ending.exit_status > Some(0) || self.transport_error.is_some();
        if ending.kind == Kind::Exit && ending.exit_status.is_none() {
            Err("its kind is exit, but it has no exit_status")
        } else if ending.kind == Kind::Signal && ending.exit_signal.is_none() {
            Err("its kind is signal, but it has no exit_signal")
        } else if ending.kind == Kind::Unknown && ending.was_seen() {
            Err("its kind is unknown, but it has an exit_status or exit_signal")
        } else if never_started && ending.was_seen() {
            Err("its dispatch says that the command never started, but the command ended")
        } else if self.retry_safe == Some(true) && (started || ending.was_seen()) {
            Err("it is retry_safe, but the command was sent")
        } else if self.success == Some(true) && has_failed {
            Err("it claims success, but it has another status or a transport_error")
        } else {
            Ok(())
        }
    }

    /// A stream's ranges, in order, must cover exactly its retained bytes.
    fn check_events(&self) -> Result<(), String> {
        if self.events.is_empty() {
            return Ok(());
        }
        if !self.events.iter().filter_map(|event| event.seq).is_sorted() {
            return Err("seq goes backwards".into());
        }
        for name in StreamName::BOTH {
            let Some([head, tail]) = self.stream(name).retained_ranges() else {
                return Err(format!("{name} is truncated and does not say where its data lay"));
            };
            let mut rest = head;
            let mut next = Some(tail);
            for event in self.events.iter().filter(|event| event.stream == name) {
                let range = event.range();
                if rest.is_empty() && !range.is_empty() {
                    rest = next.take().unwrap_or(rest);
                }
                if range.start != rest.start || range.end > rest.end {
                    return Err(format!(
                        "the {name} event at {range:?} is not its next kept range"
                    ));
                }
                rest.start = range.end;
            }
            if let Some(missed) = [rest].into_iter().chain(next).find(|range| !range.is_empty()) {
                return Err(format!("no event covers {name} at {missed:?}"));
            }
        }
        Ok(())
    }
}

impl TryFrom<AnyRecord> for Record {
    type Error = ReadError;

    fn try_from(record: AnyRecord) -> Result<Self, ReadError> {
        match record {
            AnyRecord::Structured(record) => Ok(record),
            AnyRecord::Terminal(_) => Err(ReadError::Terminal),
        }
    }
}

impl AnyRecord {
    /// As [`Record::from_json_with_spools`], for a record of either mode.
    pub fn from_json_with_spools(
        json: &[u8],
        open: impl FnMut(&str) -> Result<Bytes, String>,
    ) -> Result<Self, ReadError> {
        #[derive(Default, Deserialize)]
        struct Heading {
            version: Option<u64>,
            mode: Option<String>,
        }

        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let error = match serde_json::from_slice::<Record>(json) {
            Ok(record) => return record.complete(open).map(Self::Structured),
            Err(error) => error,
        };
        // Another version or mode may have any shape, so it is the better explanation of a failure.
        let heading: Heading = serde_json::from_slice(json).unwrap_or_default();
        heading.version.map(Version::try_from).transpose()?;
        if heading.mode.as_deref() != Some("terminal") {
            return Err(ReadError::Malformed(error));
        }
        let (record, dimensions) = super::terminal::parse(json).map_err(ReadError::Malformed)?;
        Ok(Self::Terminal(TerminalRecord::new(record.complete(open)?, dimensions)))
    }
}

fn load_spool(
    spool: &SpoolRef,
    open: impl FnOnce(&str) -> Result<Bytes, String>,
) -> Result<Bytes, String> {
    if matches!(&*spool.name, "" | "." | "..") || spool.name.contains(['/', '\\', '\0']) {
        return Err("it is not a bare file name".into());
    }
    // Anyone can write a record, and knowing a file's digest must not be enough to have it shown.
    if !spool.name.starts_with("c_")
        || !StreamName::BOTH.iter().any(|it| spool.name.ends_with(&format!(".{it}")))
    {
        return Err("it is not named as a spool is, c_….stdout or c_….stderr".into());
    }
    let data = open(&spool.name)?;
    if data.len() as u64 != spool.length {
        return Err(format!("it has {} bytes, and the record says {}", data.len(), spool.length));
    }
    let mut digest = Sha256::new();
    let Ok(()) = data.scan(|window| {
        digest.update(window);
        Ok::<_, Infallible>(())
    });
    if !hex::encode(digest.finalize()).eq_ignore_ascii_case(&spool.sha256) {
        return Err("its SHA-256 is not the recorded one, so it has been altered".into());
    }
    Ok(data)
}

//! The ending in one line, and the error that carries it.

use std::fmt;

use super::{By, Kind, Record, Stream, StreamEnd};

/// A record that is not a success, or whose stdout was cut by a limit that the caller did not set.
#[derive(Debug, thiserror::Error)]
#[error("{}", describe_failure(.record))]
#[non_exhaustive]
pub struct CheckError {
    /// The whole record.
    pub record: Box<Record>,
}

impl Record {
    /// Who stopped the reading after the command had ended, while its output had not.
    pub fn cut_short_by(&self) -> Option<&By> {
        self.intervention.as_ref().map(|stop| &stop.by).filter(|_| self.was_abandoned_unasked())
    }

    /// Whether reading stopped after the command had ended, though the caller had not chosen that.
    pub(crate) fn was_abandoned_unasked(&self) -> bool {
        let is_abandoned = |it: &Stream| it.end == Some(StreamEnd::Abandoned) && !it.end_chosen;
        matches!(self.termination.kind, Kind::Exit | Kind::Signal)
            && (is_abandoned(&self.stdout) || is_abandoned(&self.stderr))
    }

    /// Turns anything but a [success](Self::success) into an error that carries the record. So does a
    /// stdout that was cut by a default limit, the process's budget or the disk.
    pub fn check(self) -> Result<Self, CheckError> {
        if self.success() && self.stdout.unchosen_cut().is_none() {
            Ok(self)
        } else {
            Err(CheckError { record: Box::new(self) })
        }
    }
}

fn describe_failure(record: &Record) -> String {
    match record.stdout.unchosen_cut() {
        Some(cut) if record.success() => format!("the command succeeded, but its stdout was {cut}"),
        _ => format!("the command {record}"),
    }
}

/// How the command ended, as words that follow "the command".
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = &self.termination;
        match &ending.kind {
            Kind::Exit | Kind::Signal => {}
            Kind::Unknown => f.write_str("was closed without a status")?,
            Kind::Timeout => f.write_str("timed out")?,
            Kind::Cancelled => f.write_str("was cancelled")?,
            Kind::TransportError if self.retry_safe() => f.write_str("did not start")?,
            Kind::TransportError => f.write_str("was cut off")?,
            other => write!(f, "ended as \"{other}\"")?,
        }
        let stopped = matches!(ending.kind, Kind::Timeout | Kind::Cancelled);
        if let Some(stop) = self.intervention.as_ref().filter(|_| stopped) {
            if !matches!(stop.by, By::Deadline | By::Caller) {
                write!(f, " ({})", stop.by)?;
            }
            if self.retry_safe() {
                write!(f, " before it started, in the {} phase", stop.phase)?;
            }
        }
        if ending.was_seen() {
            let came_first = matches!(ending.kind, Kind::Exit | Kind::Signal);
            write!(f, "{}{ending}", if came_first { "" } else { ", then " })?;
        }
        if self.was_abandoned_unasked() {
            let by = self.cut_short_by().map_or(String::new(), |by| format!(" ({by})"));
            write!(f, ", but reading was stopped{by} before its output ended")?;
        }
        if let Some(error) = &self.transport_error {
            write!(f, "; {error}")?;
        }
        match (self.may_be_running(), ending.was_seen()) {
            (true, false) => f.write_str("; its outcome is unknown and it may still be running"),
            (true, true) => f.write_str("; something that it started may still be running"),
            (false, _) => Ok(()),
        }
    }
}

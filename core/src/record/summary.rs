//! The ending in one line, and the error that carries it.

use std::fmt;

use super::{By, CutBy, Kind, Record, StreamEnd};
use crate::Escaped;

/// A record that is not a success, or whose stdout was cut by a limit that the caller did not set.
#[derive(Debug, thiserror::Error)]
#[error("{}", describe_failure(.record))]
#[non_exhaustive]
pub struct CheckError {
    /// The whole record.
    pub record: Box<Record>,
}

impl Record {
    /// Who stopped the reading after the command had ended, while its output had not. Unlike a
    /// background child's, what is missing then may be the command's own.
    pub fn cut_short_by(&self) -> Option<&By> {
        let ended_first = matches!(self.termination.kind, Kind::Exit | Kind::Signal);
        let was_open =
            [&self.stdout, &self.stderr].iter().any(|it| it.end == Some(StreamEnd::Abandoned));
        self.intervention
            .as_ref()
            .map(|stop| &stop.by)
            .filter(|&by| *by != By::Cleanup && ended_first && was_open)
    }

    /// Turns anything but a success into an error that carries the record. So does a stdout that
    /// was cut by a default limit, the process's budget or the disk, and output that was [cut
    /// short](Self::cut_short_by).
    pub fn check(self) -> Result<Self, CheckError> {
        let cut_as_asked =
            self.stdout.cut_by == Some(CutBy::Call) && self.stdout.limit_chosen == Some(true);
        if self.success()
            && self.cut_short_by().is_none()
            && (!self.stdout.truncated || cut_as_asked)
        {
            Ok(self)
        } else {
            Err(CheckError { record: Box::new(self) })
        }
    }
}

fn describe_failure(record: &Record) -> String {
    if !record.success() || record.cut_short_by().is_some() {
        return format!("the command {record}");
    }
    let cause = match record.stdout.cut_by {
        Some(CutBy::Call) => "the default limit",
        Some(CutBy::Process) => "the process's budget",
        Some(CutBy::Disk) => "a spool file that could not be written",
        _ => "its producer",
    };
    let kept = record.stdout.bytes_retained;
    format!("the command succeeded, but its stdout was cut to {kept} bytes by {cause}")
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
        let mut joint =
            if matches!(ending.kind, Kind::Exit | Kind::Signal) { "" } else { ", then " };
        if let Some(status) = ending.exit_status {
            write!(f, "{joint}exited with status {status}")?;
            joint = " and ";
        }
        if let Some(signal) = &ending.exit_signal {
            let core = if ending.core_dumped == Some(true) { " (core dumped)" } else { "" };
            write!(f, "{joint}was killed by signal {}{core}", Escaped(signal.as_bytes()))?;
        }
        if let Some(by) = self.cut_short_by() {
            write!(f, ", but reading was stopped ({by}) before its output ended")?;
        }
        if let Some(error) = &self.transport_error {
            write!(f, "; {error}")?;
        }
        if self.may_be_running() {
            f.write_str("; its outcome is unknown and it may still be running")?;
        }
        Ok(())
    }
}

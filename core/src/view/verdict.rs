//! What a record amounts to, in a word.

use std::fmt::Display;

use super::View;
use crate::{CutBy, Kind, StreamEnd};

/// What a record amounts to. Whether output was lost is a [separate matter](View::lost_evidence).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Verdict {
    /// It is a [success](crate::Record::success).
    Succeeded,
    /// It exited with another status, or a signal killed it.
    Failed,
    /// It, or the reading of its output, was stopped by a deadline or a cancel. Its end was seen.
    Stopped,
    /// It ended, but SSH failed too, so its status alone does not tell the story.
    Interrupted,
    /// It certainly did not start.
    NotStarted,
    /// It may have started, and its end was not seen.
    Unknown,
}

impl Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Interrupted => "transport failed",
            Self::NotStarted => "not started",
            Self::Unknown => "outcome unknown",
        })
    }
}

impl View<'_> {
    /// What the record amounts to.
    pub fn verdict(&self) -> Verdict {
        let record = self.record;
        match record.termination.kind {
            _ if record.success() => Verdict::Succeeded,
            _ if record.retry_safe() => Verdict::NotStarted,
            _ if !record.termination.was_seen() => Verdict::Unknown,
            _ if record.was_abandoned_unasked() => Verdict::Stopped,
            Kind::Timeout | Kind::Cancelled if record.may_be_running() => Verdict::Unknown,
            Kind::Timeout | Kind::Cancelled => Verdict::Stopped,
            Kind::Exit if record.termination.exit_status != Some(0) => Verdict::Failed,
            Kind::Exit | Kind::Signal if record.termination.exit_signal.is_some() => {
                Verdict::Failed
            }
            Kind::Exit | Kind::TransportError => Verdict::Interrupted,
            _ => Verdict::Unknown,
        }
    }

    /// Whether the call cut any output, or more of it may have followed.
    pub fn lost_evidence(&self) -> bool {
        self.streams().any(|(_, stream)| {
            stream.truncated && stream.cut_by != Some(CutBy::Abridgement)
                || !matches!(stream.end, None | Some(StreamEnd::Eof | StreamEnd::NotOpened))
        })
    }
}

//! What a list of many calls says of each.

use std::fmt::{self, Display};

use sha2::{Digest, Sha256};

use super::{Verdict, View, character_start};
use crate::{By, Escaped, Kind, Stream, TargetKind};

/// A kind of ending. It is finer than a [`Verdict`], and the worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Outcome {
    /// The channel closed with no status, or its fleet was killed.
    Unknown,
    /// SSH failed after the command had been sent.
    CutOff,
    /// Its deadline passed after it had been sent.
    TimedOut,
    /// A signal killed it.
    Killed,
    /// It exited with a status other than 0.
    Failed,
    /// It was cancelled after it had been sent.
    Cancelled,
    /// It could not be started.
    NotReached,
    /// It was withdrawn before it was sent.
    NotSent,
    /// It is a [success](crate::Record::success).
    Succeeded,
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unknown => "outcome unknown",
            Self::CutOff => "cut off",
            Self::TimedOut => "timed out",
            Self::Killed => "killed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::NotReached => "not reached",
            Self::NotSent => "not sent",
            Self::Succeeded => "succeeded",
        })
    }
}

impl View<'_> {
    /// The kind of its ending.
    pub fn outcome(&self) -> Outcome {
        let record = self.record;
        match (self.verdict(), &record.termination.kind, record.cut_short_by()) {
            (Verdict::Succeeded, ..) => Outcome::Succeeded,
            (Verdict::NotStarted, Kind::Cancelled, _) => Outcome::NotSent,
            (Verdict::NotStarted, ..) => Outcome::NotReached,
            (_, Kind::Timeout, _) | (.., Some(By::Deadline)) => Outcome::TimedOut,
            (_, Kind::Cancelled, _) | (Verdict::Stopped, ..) => Outcome::Cancelled,
            (Verdict::Failed, ..) if record.termination.exit_signal.is_some() => Outcome::Killed,
            (Verdict::Failed, ..) => Outcome::Failed,
            _ if record.transport_error.as_ref().is_some_and(|it| it.code != "no_record") => {
                Outcome::CutOff
            }
            _ => Outcome::Unknown,
        }
    }

    /// Its outcome, with the status or the signal if that was the cause.
    pub fn headline(&self) -> String {
        let ending = &self.record.termination;
        match (self.outcome(), ending.exit_status, &ending.exit_signal) {
            (Outcome::Failed, Some(status), _) => format!("exit {status}"),
            (Outcome::Killed, _, Some(signal)) => {
                format!(
                    "killed by {}",
                    Escaped(String::from_iter(signal.chars().take(32)).as_bytes())
                )
            }
            (outcome, ..) => outcome.to_string(),
        }
    }

    /// Whether it can be sent again, and why.
    pub fn retry_advice(&self) -> &'static str {
        let record = self.record;
        match (record.retry_safe(), record.may_be_running(), record.termination.was_seen()) {
            (true, ..) => "safe to retry: it never started",
            (_, true, true) => "not safe to retry: it ran, and a part of it may still be running",
            (_, true, false) => "not safe to retry: it may have run, and may still be running",
            (_, false, true) => "not safe to retry: it ran",
            (_, false, false) => "not safe to retry: it may have run",
        }
    }

    /// The start of the line that says most: an error's message, the last of stderr after a failure, or
    /// else the first of the output. It ends in `…` if there is more.
    pub fn gist(&self) -> String {
        const LONGEST: usize = 160;
        let (record, has_failed) = (self.record, !self.record.success());
        if let Some(error) = record.transport_error.as_ref().filter(|_| has_failed) {
            return Escaped(String::from_iter(error.message.chars().take(LONGEST)).as_bytes())
                .to_string();
        }
        let errors =
            record.stderr.segments().last().map_or(&[][..], |(_, bytes)| bytes).trim_ascii_end();
        let line = match record.stdout.data.trim_ascii_start() {
            output if errors.is_empty() || !has_failed && !output.is_empty() => {
                output[..output.len().min(LONGEST)].split(|&byte| byte == b'\n').next()
            }
            _ => {
                errors[errors.len().saturating_sub(64 << 10)..].rsplit(|&byte| byte == b'\n').next()
            }
        };
        let line = line.unwrap_or_default();
        let line = &line[..character_start(line, line.len().min(LONGEST))];
        let seen: u64 =
            self.streams().map(|(_, it)| it.bytes_seen.unwrap_or(it.bytes_retained)).sum();
        format!("{}{}", Escaped(line), if seen > line.len() as u64 + 1 { " …" } else { "" })
    }

    /// The host, as the caller named it.
    pub fn host(&self) -> String {
        let name = self.record.target.as_ref().and_then(|target| match target.kind {
            TargetKind::Local => Some("local"),
            _ => {
                target.destination.as_deref().or(target.alias.as_deref()).or(target.host.as_deref())
            }
        });
        Escaped(name.unwrap_or("unknown").as_bytes()).to_string()
    }

    /// A digest that two records share only if their endings agree, and every byte of their output.
    /// An error counts by its code, since its message names the host.
    pub fn result_key(&self) -> [u8; 32] {
        let record = self.record;
        let cause = record.transport_error.as_ref().map(|error| &error.code);
        let facts = (self.outcome(), &record.termination, record.may_be_running(), cause);
        let mut digest = Sha256::new_with_prefix(format!("{facts:?}"));
        for (name, stream) in self.streams() {
            let is_masked = self.masks_in(name, &(0..u64::MAX)) > 0;
            let content = match (stream.truncated || is_masked, &stream.sha256) {
                (_, Some(sha256)) => sha256.to_lowercase(),
                (false, None) => sha256_of(stream),
                // Nothing shows that what is missing was the same as anyone else's.
                (true, None) => format!("{:?}", (&record.id, &record.started_at, self.host())),
            };
            digest.update(format!("{:?}", (content, &stream.end)));
        }
        digest.finalize().into()
    }
}

fn sha256_of(stream: &Stream) -> String {
    let mut digest = Sha256::new();
    let Ok(()) = stream.data.scan(|window| {
        digest.update(window);
        Ok::<_, std::convert::Infallible>(())
    });
    hex::encode(digest.finalize())
}

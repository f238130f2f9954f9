//! From a capture and what its store kept, to a record.

use super::{Capture, State};
use crate::{By, Kept, Mode, Record, Stream, Target, Text, Version};

/// The facts of a record that are known before the command runs. What is `None` stays unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// The call's unique name.
    pub id: Option<String>,
    /// The caller's shell line.
    pub command: Option<Text>,
    /// The caller's words.
    pub argv: Option<Vec<Text>>,
    /// The directory that the caller asked for.
    pub cwd: Option<Text>,
    /// The variables that the caller set.
    pub env_names: Option<Vec<String>>,
    /// What the caller wants known about the circumstances.
    pub notes: Vec<String>,
    /// Where the command is to run.
    pub target: Option<Target>,
    /// The wall clock at the start, in RFC 3339.
    pub started_at: Option<String>,
}

impl Capture {
    /// Builds the record from what the store kept of stdout and of stderr. `finished_at` is the
    /// wall clock in RFC 3339. If the capture is not done, open streams count as abandoned.
    pub fn finish(
        mut self,
        request: Request,
        kept: [Kept; 2],
        finished_at: Option<String>,
    ) -> Record {
        let duration_ms = match self.state {
            State::Done { at } => u64::try_from(at.as_millis()).ok(),
            _ => None,
        };
        self.terminate(Default::default(), crate::StreamEnd::Abandoned, &mut |_| {});
        let retry_safe = self.dispatch.retry_safe();
        let may_be_running = !retry_safe && !self.has_stopped();
        let ([stdout, stderr], [kept_stdout, kept_stderr]) = (self.streams, kept);
        let (stdout, stderr) = (stdout.finish(kept_stdout), stderr.finish(kept_stderr));
        let retained = |stream: &Stream| stream.retained_ranges().unwrap_or_default();
        let mut record = Record {
            version: Version,
            mode: Mode::Structured,
            derived: None,
            id: request.id,
            command: request.command,
            argv: request.argv,
            cwd: request.cwd,
            env_names: request.env_names,
            notes: request.notes,
            target: request.target,
            dispatch: Some(self.dispatch),
            stdin: Some(self.stdin),
            order: Some(self.policy.order),
            events: self.events.finish(&[retained(&stdout), retained(&stderr)]),
            unused_events: None,
            stdout,
            stderr,
            timed_out: Some(self.intervention.as_ref().is_some_and(|stop| stop.by == By::Deadline)),
            cancelled: Some(self.cancelled),
            may_be_running: Some(may_be_running),
            success: None,
            retry_safe: Some(retry_safe),
            termination: self.termination,
            intervention: self.intervention,
            transport_error: self.transport_error,
            started_at: request.started_at,
            finished_at,
            duration_ms,
        };
        record.success = Some(record.success());
        record
    }
}

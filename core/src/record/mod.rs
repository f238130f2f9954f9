//! The record, version 1. A field that may be unknown is an `Option`.

mod derived;
mod ending;
mod event;
mod read;
mod request;
mod stream;
mod summary;
mod terminal;
mod version;
mod write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use derived::{Derived, Masked};
pub use ending::{By, Dispatch, Intervention, Kind, Phase, Termination, TransportError};
pub use event::{Event, Order, UnusedEvents};
pub use read::ReadError;
pub use request::{FleetPlace, LinkKind, Stdin, StdinEnd, Target, TargetKind, Text};
pub use stream::{CutBy, Keep, SpoolRef, Stream, StreamEnd, StreamError, StreamName, Tail};
pub use summary::CheckError;
pub use terminal::{AnyRecord, Dimensions, TerminalRecord};
pub use version::{Mode, Version};
pub(crate) use write::collect;

/// What happened when a command ran: its two streams, their observed order, what was cut, and how
/// it ended. Unknown is null.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Record {
    /// The version of this format.
    #[serde(default)]
    pub version: Version,
    /// Which kind of record this is.
    #[serde(default)]
    pub mode: Mode,
    /// Present if this is not the original record, but was made from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derived: Option<Derived>,
    /// The call's unique name.
    pub id: Option<String>,
    /// The caller's shell line, if the command was given as one.
    pub command: Option<Text>,
    /// The caller's words, if the command was given as words.
    pub argv: Option<Vec<Text>>,
    /// The directory that the caller asked for.
    pub cwd: Option<Text>,
    /// The variables that the caller set. Their values are never recorded.
    pub env_names: Option<Vec<String>>,
    /// What the caller wanted known about the circumstances of the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Where the command was to run.
    #[serde(serialize_with = "request::serialize_target")]
    #[schemars(with = "Option<Target>")]
    #[serde(default)]
    pub target: Option<Target>,
    /// How far the request got.
    pub dispatch: Option<Dispatch>,
    /// How much input was sent.
    pub stdin: Option<Stdin>,
    /// Standard output.
    pub stdout: Stream,
    /// Standard error.
    pub stderr: Stream,
    /// Whose observation the events are.
    pub order: Option<Order>,
    /// The retained bytes of both streams, as ranges in observed order.
    #[serde(default)]
    pub events: Vec<Event>,
    /// Events of a loaded record that did not fit its streams.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unused_events: Option<UnusedEvents>,
    /// Whether it exited with status 0, the transport held, and both streams ended or were left by
    /// the caller's choice.
    pub success: Option<bool>,
    /// How it ended.
    pub termination: Termination,
    /// Whether the deadline stopped the call.
    pub timed_out: Option<bool>,
    /// Whether the call was cancelled, or stopped at a limit.
    pub cancelled: Option<bool>,
    /// What was done to stop the command.
    pub intervention: Option<Intervention>,
    /// What went wrong with SSH or the spawn.
    pub transport_error: Option<TransportError>,
    /// Whether the command was sent, and nothing shows that all of it has ended.
    pub may_be_running: Option<bool>,
    /// Whether the command certainly did not start.
    pub retry_safe: Option<bool>,
    /// When the call began, by the wall clock, in RFC 3339.
    pub started_at: Option<String>,
    /// When the call ended, by the wall clock, in RFC 3339.
    pub finished_at: Option<String>,
    /// How long the call took, by a monotonic clock.
    pub duration_ms: Option<u64>,
}

impl Record {
    /// The stream called `name`.
    pub fn stream(&self, name: StreamName) -> &Stream {
        match name {
            StreamName::Stdout => &self.stdout,
            StreamName::Stderr => &self.stderr,
        }
    }

    /// Whether the command exited with status 0, the transport held, and both streams ended or were
    /// left by the caller's choice. What is on stderr plays no part.
    pub fn success(&self) -> bool {
        self.conclusive_status() == Some(0) && self.success != Some(false)
    }

    /// The exit status, if it tells the whole story: it is the only ending, the transport held, and
    /// both streams ended or were left by the caller's choice.
    pub fn conclusive_status(&self) -> Option<u32> {
        let ending = &self.termination;
        let is_conclusive = ending.kind == Kind::Exit
            && ending.exit_signal.is_none()
            && self.transport_error.is_none()
            && !self.stdout.was_cut_short()
            && !self.stderr.was_cut_short();
        ending.exit_status.filter(|_| is_conclusive)
    }

    /// Whether the command certainly did not start, so that sending it again cannot run it twice.
    pub fn retry_safe(&self) -> bool {
        self.retry_safe == Some(true) && self.dispatch.as_ref().is_some_and(Dispatch::retry_safe)
    }

    /// Whether the command may still be running. True unless the record shows otherwise.
    pub fn may_be_running(&self) -> bool {
        self.may_be_running.unwrap_or(!self.termination.was_seen() && !self.retry_safe())
    }

    /// The JSON Schema of every form that [`Record::from_json`] accepts.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Record).to_value()
    }
}

//! What a journal says of a call.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use verbatim_core::view::View;
use verbatim_core::{CutBy, StreamEnd};

use crate::{Card, State};

/// One fact about one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// When, by the wall clock, in RFC 3339.
    pub at: String,
    /// The agent's run: one life of a server, or one use of the command line.
    pub run_id: String,
    /// The call.
    pub call_id: String,
    /// What happened.
    #[serde(flatten)]
    pub fact: Fact,
}

impl Entry {
    /// An entry for this moment.
    pub fn new(run_id: &str, call_id: &str, fact: Fact) -> Self {
        let at = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        Self { at, run_id: run_id.into(), call_id: call_id.into(), fact }
    }

    pub(super) fn unix_seconds(&self) -> Option<u64> {
        Some(humantime::parse_rfc3339(&self.at).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
    }
}

/// A step in a call's life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fact {
    /// What was asked for, and whether it may run. It is on disk before anything is sent.
    Attempt {
        /// What was shown, or would have been.
        card: Card,
        /// What was decided.
        decision: Decision,
    },
    /// It was sent.
    Dispatch,
    /// It is over.
    Outcome {
        /// Its final state.
        state: State,
        /// Why, if there is no record to say so.
        reason: Option<String>,
        /// The counts of the original record.
        streams: Vec<StreamFacts>,
        /// An abridgement of the record: every fact, and the two ends of each stream.
        record: Option<Value>,
    },
    /// The journal's oldest entries were disposed of. This belongs to no call.
    Pruned {
        /// How many have been, in all.
        entries: u64,
    },
}

/// Whether a call may run, and on whose word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The configuration allows it, or a person ran it.
    Allowed,
    /// A person approved it in the agent's client.
    ApprovedInClient,
    /// A person approved it at a terminal.
    ApprovedAtTerminal,
    /// A person said no.
    Denied,
    /// Its card got no yes or no in time.
    Unanswered,
    /// It was invalid, or no one could be asked.
    Rejected,
}

impl Decision {
    /// Whether the call may have run.
    pub fn permits(self) -> bool {
        matches!(self, Self::Allowed | Self::ApprovedInClient | Self::ApprovedAtTerminal)
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What a call saw and kept of one stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamFacts {
    /// `stdout`, `stderr` or `terminal`.
    pub name: String,
    /// How many bytes arrived.
    pub bytes_seen: Option<u64>,
    /// How many the call kept.
    pub bytes_retained: u64,
    /// Whether it cut any.
    pub truncated: bool,
    /// What cut them.
    pub cut_by: Option<CutBy>,
    /// How reading ended.
    pub end: Option<StreamEnd>,
    /// Of every byte seen, if the call asked for a digest.
    pub sha256: Option<String>,
}

impl StreamFacts {
    /// Of each stream of `record`.
    pub fn of(record: View<'_>) -> Vec<Self> {
        let facts = record.streams().map(|(name, stream)| Self {
            name: record.label(name).into(),
            bytes_seen: stream.bytes_seen,
            bytes_retained: stream.bytes_retained,
            truncated: stream.truncated,
            cut_by: stream.cut_by.clone(),
            end: stream.end.clone(),
            sha256: stream.sha256.clone(),
        });
        facts.collect()
    }
}

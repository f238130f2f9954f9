//! What a journal says of a call.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use verbatim_core::view::View;
use verbatim_core::{AnyRecord, CutBy, StreamEnd};

use super::{Decider, Decision};
use crate::{Card, State};

/// One fact about one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Fields")]
#[non_exhaustive]
pub struct Entry {
    /// When, by the wall clock, in RFC 3339.
    pub at: String,
    /// The run: one life of a server, one use of the command line, or several that share a name.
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
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fact {
    /// What was asked for, and whether it may run. It is on disk before anything is sent.
    Attempt(Box<Attempt>),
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
        record: Option<Box<RawValue>>,
    },
    /// An agent was given output that the outcome's record may not have.
    Shown {
        /// What it was given.
        text: String,
    },
    /// The journal's oldest entries were disposed of. This belongs to no call.
    Pruned {
        /// How many have been, in all.
        entries: u64,
    },
}

impl Fact {
    /// The abridged record of an outcome.
    pub fn record(&self) -> Option<AnyRecord> {
        let Self::Outcome { record: Some(json), .. } = self else { return None };
        AnyRecord::from_json_with_spools(json.get().as_bytes(), |_| Err("it has none".into())).ok()
    }
}

/// What a call asked for, and what was decided.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Attempt {
    /// What was shown, or would have been.
    pub card: Card,
    /// What was decided.
    pub decision: Decision,
    /// By whom, or by which rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Decider>,
    /// The host as it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The id under which an agent made this call on several hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

/// The fields of every kind of entry. serde would read a tagged one into a tree first, which is slow.
#[derive(Deserialize)]
struct Fields {
    at: String,
    run_id: String,
    call_id: String,
    kind: String,
    card: Option<Card>,
    decision: Option<Decision>,
    by: Option<Decider>,
    host: Option<String>,
    group: Option<String>,
    state: Option<State>,
    reason: Option<String>,
    #[serde(default)]
    streams: Vec<StreamFacts>,
    record: Option<Box<RawValue>>,
    text: Option<String>,
    entries: Option<u64>,
}

impl TryFrom<Fields> for Entry {
    type Error = &'static str;

    fn try_from(it: Fields) -> Result<Self, Self::Error> {
        let Fields { by, host, group, reason, streams, record, .. } = it;
        let fact = match &*it.kind {
            "attempt" => it.card.zip(it.decision).map(|(card, decision)| {
                Fact::Attempt(Attempt { card, decision, by, host, group }.into())
            }),
            "dispatch" => Some(Fact::Dispatch),
            "outcome" => it.state.map(|state| Fact::Outcome { state, reason, streams, record }),
            "shown" => it.text.map(|text| Fact::Shown { text }),
            "pruned" => it.entries.map(|entries| Fact::Pruned { entries }),
            _ => None,
        };
        let fact = fact.ok_or("an unknown kind of entry")?;
        Ok(Self { at: it.at, run_id: it.run_id, call_id: it.call_id, fact })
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

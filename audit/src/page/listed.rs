//! What a page's list says of each call.

use std::collections::HashMap;

use serde::Serialize;
use verbatim_core::Escaped;
use verbatim_core::view::Outcome;

use super::evidence::Evidence;
use super::store::Store;

/// A call's own view has all of its command.
const LONGEST_COMMAND: usize = 300;

#[derive(Serialize)]
pub(super) struct Index {
    /// `record`, `records` or `journal`.
    pub kind: &'static str,
    /// Each has a tone and a text.
    notices: Vec<(&'static str, String)>,
    commands: Vec<String>,
    results: Vec<Ending>,
    pub calls: Vec<Listed>,
    #[serde(skip)]
    known_commands: HashMap<String, usize>,
    #[serde(skip)]
    known_results: HashMap<Vec<u8>, usize>,
}

/// Numbers are places in the [`Index`], and from `facts` on, in the [`Store`].
#[derive(Default, Serialize)]
pub(super) struct Listed {
    pub id: String,
    pub host: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub run: String,
    pub command: usize,
    pub result: usize,
    pub started: Option<String>,
    pub took: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub past_a_break: bool,
    pub facts: Option<usize>,
    pub events: Option<usize>,
    pub streams: Vec<usize>,
    /// What a journal says of it besides the record, each as a heading and a text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<usize>,
}

/// What the calls with an identical result share.
#[derive(Serialize)]
pub(super) struct Ending {
    /// The worst is the lowest.
    rank: u8,
    outcome: String,
    tone: &'static str,
    headline: String,
    retry: &'static str,
    gist: String,
}

impl Ending {
    pub fn new(outcome: Outcome, headline: String, retry: &'static str, gist: String) -> Self {
        let tone = match outcome {
            Outcome::Succeeded => "good",
            Outcome::Unknown => "unknown",
            Outcome::CutOff | Outcome::TimedOut => "lost",
            Outcome::NotReached | Outcome::NotSent | Outcome::Cancelled => "neutral",
            _ => "bad",
        };
        Self { rank: outcome as u8, outcome: outcome.to_string(), tone, headline, retry, gist }
    }
}

pub(super) fn shown(text: &str) -> String {
    Escaped(text.as_bytes()).to_string()
}

impl Index {
    pub fn new(kind: &'static str) -> Self {
        let (notices, commands, results, calls, known_commands, known_results) = Default::default();
        Self { kind, notices, commands, results, calls, known_commands, known_results }
    }

    pub fn notify(&mut self, tone: &'static str, text: &str) {
        self.notices.push((tone, shown(text)));
    }

    pub fn command(&mut self, line: &str) -> usize {
        let end = line.char_indices().nth(LONGEST_COMMAND).map(|(end, _)| end);
        let line = end.map_or_else(|| shown(line), |end| shown(&line[..end]) + "…");
        *self.known_commands.entry(line).or_insert_with_key(|line| {
            self.commands.push(line.clone());
            self.commands.len() - 1
        })
    }

    /// Calls with the same `key` are grouped.
    pub fn result(&mut self, key: Vec<u8>, ending: Ending) -> usize {
        *self.known_results.entry(key).or_insert_with(|| {
            self.results.push(ending);
            self.results.len() - 1
        })
    }

    /// Completes a call with what its record shows.
    pub fn conclude(&mut self, call: &mut Listed, evidence: Evidence, store: &mut Store) {
        call.result = self.result(evidence.key.into(), evidence.ending);
        (call.started, call.took) = (evidence.started.or(call.started.take()), evidence.took);
        call.facts = Some(store.add(&evidence.facts));
        call.events = Some(store.share(&evidence.events));
        call.streams = evidence.streams.iter().map(|stream| store.share(stream)).collect();
    }
}

//! One line's worth of each call, for a journal of any length.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;
use verbatim_core::view::Pattern;
use verbatim_core::{AnyRecord, Termination};

use super::history::state_without_an_outcome;
use super::{Attempt, Decider, Decision, Entry, Error, Fact, Folder, ReadingKey};
use crate::{Card, State};

/// Which calls to list. Each must pass all that is set.
#[derive(Default)]
pub struct Filter {
    /// On any of these hosts, each by the name that was asked for or the one that it led to.
    pub hosts: Vec<String>,
    /// Of this run.
    pub run: Option<String>,
    /// Begun at this time or later.
    pub since: Option<SystemTime>,
    /// Without success.
    pub failed: bool,
    /// With a match in the command, its directory or input, the reason, or the output that was kept.
    pub grep: Option<Pattern>,
}

/// The main facts of a call. What its attempt says is `None` if that is no longer in the journal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The time of its first entry.
    pub at: String,
    /// The call.
    pub call_id: String,
    /// Its run.
    pub run_id: String,
    /// The id under which an agent made it on several hosts.
    pub group: Option<String>,
    /// The host, as it was asked for.
    pub host: Option<String>,
    /// Where that led.
    pub target: Option<String>,
    /// The command.
    pub command: Option<String>,
    /// Whether it could run.
    pub decision: Option<Decision>,
    /// On whose word.
    pub by: Option<Decider>,
    /// Its final state.
    pub state: State,
    /// Whether it exited with status 0 and all of its output arrived.
    pub success: bool,
    /// How the command ended.
    pub termination: Option<Termination>,
    /// Why it ended as it did, if no record says so.
    pub reason: Option<String>,
    /// Whether the chain was broken before its last entry.
    pub past_a_break: bool,
}

/// An entry without its output, and what that showed.
struct Digest {
    entry: Entry,
    ending: Option<(Termination, bool)>,
    matches: bool,
}

impl Folder {
    /// The calls that pass `filter`, oldest first, and why the journal is not whole if it is not.
    pub fn list(&self, key: &ReadingKey, filter: &Filter) -> (Vec<Summary>, Option<Error>) {
        let since = filter.since.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        let (mut calls, mut places) = (Vec::new(), HashMap::new());
        let add = |Digest { entry, ending, matches }, past_a_break| {
            let is_wanted = filter.run.as_ref().is_none_or(|run| *run == entry.run_id);
            if !is_wanted || matches!(entry.fact, Fact::Pruned { .. }) {
                return;
            }
            let place = *places.entry(entry.call_id.clone()).or_insert_with(|| {
                calls.push((Summary::begin(&entry), filter.grep.is_none()));
                calls.len() - 1
            });
            let (call, has_matched) = &mut calls[place];
            call.add(entry.fact, ending);
            (call.past_a_break, *has_matched) = (past_a_break, *has_matched || matches);
        };
        let fault = self.scan(key, since.map_or(0, |it| it.as_secs()), |it| filter.digest(it), add);
        let passed = calls.into_iter().filter(|(call, matches)| *matches && filter.passes(call));
        (passed.map(|(call, _)| call).collect(), fault)
    }
}

impl Filter {
    fn digest(&self, mut entry: Entry) -> Digest {
        let record = entry.fact.record();
        let matches =
            self.grep.as_ref().is_some_and(|it| mentions(&entry.fact, record.as_ref(), it));
        match &mut entry.fact {
            Fact::Outcome { record, .. } => *record = None,
            Fact::Shown { text } => *text = String::new(),
            _ => {}
        }
        let facts = record.as_ref().map(|record| record.view().facts());
        Digest { ending: facts.map(|it| (it.termination.clone(), it.success())), entry, matches }
    }

    fn passes(&self, call: &Summary) -> bool {
        // Without its attempt, it began before `since`, unless damage took the attempt.
        let has_begun_since = self.since.is_none() || call.decision.is_some() || call.past_a_break;
        let names =
            call.target.iter().flat_map(|target| names_in(target)).chain(call.host.as_deref());
        let mut names = names.flat_map(|name| [name, name.rsplit('@').next().unwrap_or(name)]);
        let is_on_a_host = self.hosts.is_empty()
            || names.any(|name| self.hosts.iter().any(|host| host.eq_ignore_ascii_case(name)));
        has_begun_since && is_on_a_host && !(self.failed && call.success)
    }
}

fn mentions(fact: &Fact, record: Option<&AnyRecord>, pattern: &Pattern) -> bool {
    let texts = match fact {
        Fact::Attempt(it) => [Some(&it.card.command), it.card.cwd.as_ref(), it.card.stdin.as_ref()],
        Fact::Outcome { reason, .. } => [reason.as_ref(), None, None],
        Fact::Shown { text } => [Some(text), None, None],
        _ => [None; 3],
    };
    texts.into_iter().flatten().any(|text| pattern.is_match(text.as_bytes()))
        || record.map(AnyRecord::view).is_some_and(|view| {
            view.search(pattern).next().is_some()
                || pattern.is_match(view.facts().to_string().as_bytes())
        })
}

/// The address and then any alias in a card's `user@address port 22 (alias), via …`.
fn names_in(target: &str) -> impl DoubleEndedIterator<Item = &str> {
    let own = if target == Card::THIS_MACHINE { "local" } else { target };
    let own = own.split(", ").next().unwrap_or_default();
    let alias = own.strip_suffix(')').and_then(|it| it.rsplit_once('(')).map(|(_, alias)| alias);
    own.split(' ').next().into_iter().chain(alias)
}

/// The host as it was asked for, which journals of format 1 have only on the card.
pub(crate) fn host_of(attempt: &Attempt) -> String {
    attempt
        .host
        .as_deref()
        .or(names_in(&attempt.card.target).next_back())
        .unwrap_or_default()
        .into()
}

impl Summary {
    fn begin(entry: &Entry) -> Self {
        Self {
            at: entry.at.clone(),
            call_id: entry.call_id.clone(),
            run_id: entry.run_id.clone(),
            group: None,
            host: None,
            target: None,
            command: None,
            decision: None,
            by: None,
            state: state_without_an_outcome(None),
            success: false,
            termination: None,
            reason: None,
            past_a_break: false,
        }
    }

    fn add(&mut self, fact: Fact, ending: Option<(Termination, bool)>) {
        match fact {
            Fact::Attempt(attempt) => {
                self.host = Some(host_of(&attempt));
                let Attempt { card, decision, by, group, .. } = *attempt;
                (self.target, self.command) = (Some(card.target), Some(card.command));
                (self.decision, self.by, self.group) = (Some(decision), by, group);
                if !decision.permits() {
                    self.state = state_without_an_outcome(Some(decision));
                }
            }
            Fact::Outcome { state, reason, streams, .. } => {
                // Keys that a terminal took have neither streams nor a record.
                let is_delivered = state == State::Completed && streams.is_empty();
                self.success = ending.as_ref().map_or(is_delivered, |(_, success)| *success);
                (self.state, self.reason) = (state, reason);
                self.termination = ending.map(|(termination, _)| termination);
            }
            _ => {}
        }
    }
}

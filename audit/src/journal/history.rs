//! Reading a journal, which needs the reading key.

use std::collections::HashMap;

use verbatim_core::AnyRecord;

use super::{Attempt, Decision, Entry, Error, Fact, Folder, ReadingKey};
use crate::State;

/// The entries of one call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// In order. There is at least one.
    pub entries: Vec<Entry>,
    /// Whether the chain was broken before the last of them. They are genuine, but others may be
    /// missing.
    pub is_past_a_break: bool,
}

impl Call {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.entries[0].call_id
    }

    /// What was asked for and decided, unless that has been pruned or destroyed.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.facts().find_map(|fact| if let Fact::Attempt(it) = fact { Some(&**it) } else { None })
    }

    /// Its final state.
    pub fn state(&self) -> State {
        let outcome = self.facts().find_map(|fact| {
            if let Fact::Outcome { state, .. } = fact { Some(*state) } else { None }
        });
        outcome.unwrap_or(state_without_an_outcome(self.attempt().map(|it| it.decision)))
    }

    /// Why it ended as it did, if no record says so.
    pub fn reason(&self) -> Option<&str> {
        self.facts().find_map(|fact| {
            if let Fact::Outcome { reason, .. } = fact { reason.as_deref() } else { None }
        })
    }

    /// The abridged record of its outcome.
    pub fn record(&self) -> Option<AnyRecord> {
        self.facts().find_map(Fact::record)
    }

    fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.entries.iter().map(|entry| &entry.fact)
    }
}

/// A call that was permitted and has no outcome may have run, and may be running still.
pub(crate) fn state_without_an_outcome(decision: Option<Decision>) -> State {
    match decision {
        Some(Decision::Denied) => State::Denied,
        Some(decision) if !decision.permits() => State::FailedBeforeDispatch,
        _ => State::OutcomeUnknown,
    }
}

/// What could be read of a journal.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// Each run's id and calls, oldest first.
    pub runs: Vec<(String, Vec<Call>)>,
    /// Why this is not the whole of a journal that verifies. Every entry that is intact has been read.
    pub fault: Option<Error>,
}

impl Folder {
    /// Decrypts and verifies the journal. A call is left out until an entry of it is `wanted`, so that
    /// a long journal fits in memory.
    pub fn read(&self, key: &ReadingKey, wanted: impl Fn(&Entry) -> bool) -> History {
        let (mut history, mut runs, mut calls) =
            (History::default(), HashMap::new(), HashMap::new());
        let add = |entry: Entry, is_past_a_break| {
            let is_known = calls.contains_key(&entry.call_id);
            if matches!(entry.fact, Fact::Pruned { .. }) || !is_known && !wanted(&entry) {
                return;
            }
            let (run, call) = *calls.entry(entry.call_id.clone()).or_insert_with(|| {
                let run = *runs.entry(entry.run_id.clone()).or_insert_with(|| {
                    history.runs.push((entry.run_id.clone(), Vec::new()));
                    history.runs.len() - 1
                });
                history.runs[run].1.push(Call::default());
                (run, history.runs[run].1.len() - 1)
            });
            let call = &mut history.runs[run].1[call];
            call.entries.push(entry);
            call.is_past_a_break = is_past_a_break;
        };
        let fault = self.scan(key, 0, |entry| entry, add);
        History { fault, ..history }
    }
}

#[cfg(test)]
mod tests {
    use super::super::chain::{Line, Position};
    use super::super::seal::Sealer;
    use super::super::{Custody, Writer};
    use super::*;

    #[test]
    fn an_entry_from_a_later_release_is_no_tampering_and_hides_no_other() {
        let home = tempfile::tempdir().unwrap();
        let file = Some(&*home.path().join("key"));
        let folder =
            Folder::create(&home.path().join("j"), Custody { file, passphrase: None }).unwrap();
        let note = br#"{"at":"","run_id":"","call_id":"","kind":"note"}"#;
        let sealed = Sealer::new(&folder.recipient).seal(&folder.recipient, note, &[0; 32]);
        let line = Line::write(Position::default(), 0, &sealed, &folder.signer().unwrap());
        std::fs::write(folder.segment(0), [&line[..], b"\n"].concat()).unwrap();
        let writer = Writer::new(folder.clone()).unwrap();
        writer.append(&[Entry::new("run", "call", Fact::Dispatch)]).unwrap();

        let history = folder.read(&folder.reading_key(file, || unreachable!()).unwrap(), |_| true);
        assert_eq!(history.runs[0].1[0].id(), "call");
        assert!(matches!(history.fault, Some(Error::Unusable(why)) if why.contains("upgrade")));
    }
}

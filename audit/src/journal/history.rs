//! Reading a journal, which needs the reading key.

use std::collections::HashMap;
use std::path::Path;

use verbatim_core::AnyRecord;

use super::{Decision, Entry, Error, Fact, Folder};
use crate::{Card, State};

/// The entries of one call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// In order. There is at least one.
    pub entries: Vec<Entry>,
}

impl Call {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.entries[0].call_id
    }

    /// What was asked for and decided, unless that has been pruned.
    pub fn attempt(&self) -> Option<(&Card, Decision)> {
        if let Fact::Attempt { card, decision } = &self.entries[0].fact {
            Some((card, *decision))
        } else {
            None
        }
    }

    /// Its final state. A call that was permitted and has no outcome may have run, and may be
    /// running still.
    pub fn state(&self) -> State {
        match self.entries.last().map(|entry| &entry.fact) {
            Some(Fact::Outcome { state, .. }) => *state,
            Some(Fact::Attempt { decision: Decision::Denied, .. }) => State::Denied,
            Some(Fact::Attempt { decision, .. }) if !decision.permits() => {
                State::FailedBeforeDispatch
            }
            _ => State::OutcomeUnknown,
        }
    }

    /// The abridged record of its outcome.
    pub fn record(&self) -> Option<AnyRecord> {
        let Fact::Outcome { record: Some(json), .. } = &self.entries.last()?.fact else {
            return None;
        };
        AnyRecord::from_json_with_spools(json.to_string().as_bytes(), |_| Err("it has none".into()))
            .ok()
    }
}

/// What could be read of a journal.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// Each run's id and calls, oldest first.
    pub runs: Vec<(String, Vec<Call>)>,
    /// Why this is not the whole of a journal that verifies. If it was altered, nothing after the
    /// fault has been read, and what comes before it is unproven.
    pub fault: Option<Error>,
}

impl Folder {
    /// Decrypts and verifies the journal. Entries for which `whole` is false lose their record, so
    /// that a long journal fits in memory.
    pub fn read(&self, key: &Path, whole: impl Fn(&Entry) -> bool) -> Result<History, Error> {
        let (key, mut history) = (self.reading_key(key)?, History::default());
        let (mut runs, mut calls, mut unknown) = (HashMap::new(), HashMap::new(), None);
        let walked = self.walk(None, |line| {
            let number = line.after.count + 1;
            let plain = line.open(&key);
            let plain =
                plain.ok_or_else(|| Error::Altered(format!("entry {number} cannot be read")))?;
            let Ok(mut entry) = serde_json::from_slice::<Entry>(&plain) else {
                unknown.get_or_insert(number);
                return Ok(());
            };
            match (whole(&entry), &mut entry.fact) {
                (_, Fact::Pruned { .. }) => return Ok(()),
                (false, Fact::Outcome { record, .. }) => *record = None,
                _ => {}
            }
            let run = *runs.entry(entry.run_id.clone()).or_insert_with(|| {
                history.runs.push((entry.run_id.clone(), Vec::new()));
                history.runs.len() - 1
            });
            let of_run = &mut history.runs[run].1;
            let call = *calls.entry((run, entry.call_id.clone())).or_insert_with(|| {
                of_run.push(Call { entries: Vec::new() });
                of_run.len() - 1
            });
            of_run[call].entries.push(entry);
            Ok(())
        });
        history.fault = walked.err().or(unknown.map(|first| {
            Error::Unusable(format!(
                "entries that only a later release can read were left out, from entry {first} on; \
                 upgrade Verbatim"
            ))
        }));
        Ok(history)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Writer;
    use super::super::chain::{Envelope, Line, Position};
    use super::*;

    #[test]
    fn an_entry_from_a_later_release_is_no_tampering_and_hides_no_other() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::open_or_create(&home.path().join("j"), None).unwrap().0;
        let (envelope, signer) = (Envelope::new(&folder.recipient), folder.signer().unwrap());
        let line = Line::seal(Position::default(), 0, br#"{"kind":"note"}"#, envelope, &signer);
        std::fs::write(folder.segment(0), [&line[..], b"\n"].concat()).unwrap();
        let writer = Writer::new(folder.clone()).unwrap();
        writer.append(&[Entry::new("run", "call", Fact::Dispatch)]).unwrap();

        let history = folder.read(&folder.default_key(), |_| true).unwrap();
        assert_eq!(history.runs[0].1[0].id(), "call");
        assert!(matches!(history.fault, Some(Error::Unusable(why)) if why.contains("upgrade")));
    }
}

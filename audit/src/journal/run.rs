//! Writing the entries of a run's calls.

use std::path::Path;
use std::sync::Arc;

use serde_json::value::RawValue;
use verbatim_core::view::{Budgets, Masker, View};

use super::files::quoted;
use super::open_calls::OpenCalls;
use super::{Attempt, Entry, Error, Fact, Folder, StreamFacts, Writer};
use crate::{State, home};

const MAX_COMMAND: usize = 128 << 10;

/// Longer text takes several entries.
const MAX_TEXT: usize = 256 << 10;

/// A journal, open for the calls of one run. Each method blocks until its entries are on disk.
#[derive(Clone)]
pub struct Run {
    writer: Arc<Writer>,
    id: Arc<str>,
    masker: Arc<Masker>,
    open_calls: Option<Arc<OpenCalls>>,
}

impl Run {
    /// The most that an outcome keeps of each end of a stream.
    pub const LONGEST_EXCERPT: usize = 64 << 10;

    /// Opens the journal in `dir`. Output passes through `masker` on its way in.
    pub fn begin(dir: &Path, id: &str, masker: Arc<Masker>) -> Result<Self, Error> {
        if !Folder::exists(dir) {
            let named = if home::journal().is_ok_and(|it| it == dir) {
                String::new()
            } else {
                format!(" {}", quoted(dir))
            };
            return Err(Error::Unusable(format!(
                "there is no journal in {}. Create it with `verbatim journal init{named}`, which \
                 asks for a passphrase, or add `--key FILE` to put its reading key where you choose",
                dir.display()
            )));
        }
        let writer = Folder::open(dir).and_then(Writer::new).map_err(|error| {
            Error::Unusable(format!("cannot use the journal in {}: {error}", dir.display()))
        })?;
        Ok(Self { writer: Arc::new(writer), id: id.into(), masker, open_calls: None })
    }

    /// The journal.
    pub fn folder(&self) -> &Folder {
        self.writer.folder()
    }

    /// From now on, leaves a note of the calls that have no outcome yet. Returns the ids in the notes
    /// of runs that have died, and removes those.
    pub fn note_open_calls(&mut self) -> Result<Vec<String>, Error> {
        let (own, left_open) = OpenCalls::begin(self.folder(), &self.id)?;
        self.open_calls = Some(own.into());
        Ok(left_open)
    }

    /// Enters a call that is about to be made. If this fails, the call must not be.
    pub fn attempt(&self, attempt: Attempt) -> Result<CallLog, Error> {
        let (call_id, may_run) = (attempt.card.call_id.clone(), attempt.decision.permits());
        let mark =
            attempt.group.as_ref().map_or(call_id.clone(), |group| format!("{group} {call_id}"));
        let enter = || {
            self.write(&call_id, [Fact::Attempt(attempt.into())])?;
            self.open_calls.iter().filter(|_| may_run).try_for_each(|calls| calls.open(&mark))
        };
        enter().map_err(|error| {
            Error::Unusable(format!("cannot write the journal, so nothing ran: {error}"))
        })?;
        Ok(CallLog { run: self.clone(), call_id, mark, dispatched: false })
    }

    /// Enters output that an agent is about to be given.
    pub fn shown(&self, call_id: &str, mut text: &str) -> Result<(), Error> {
        let pieces = std::iter::from_fn(|| {
            let end = (0..=MAX_TEXT.min(text.len())).rfind(|&at| text.is_char_boundary(at))?;
            let piece;
            (piece, text) = text.split_at(end);
            (end > 0).then(|| Fact::Shown { text: piece.into() })
        });
        self.write(call_id, pieces)
    }

    fn write(&self, call_id: &str, facts: impl IntoIterator<Item = Fact>) -> Result<(), Error> {
        let entries = facts.into_iter().map(|fact| Entry::new(&self.id, call_id, fact));
        self.writer.append(&Vec::from_iter(entries))
    }
}

/// Journals the rest of a call whose attempt has been entered.
pub struct CallLog {
    run: Run,
    call_id: String,
    /// Its name among the open calls.
    mark: String,
    dispatched: bool,
}

impl CallLog {
    /// Writes that the call was sent.
    pub fn dispatch(&mut self) -> Result<(), Error> {
        self.run.write(&self.call_id, [Fact::Dispatch])?;
        self.dispatched = true;
        Ok(())
    }

    /// Writes the outcome, after the dispatch if `state` shows one that is not yet written. It keeps
    /// `excerpts` of each end of each stream, up to [`Run::LONGEST_EXCERPT`].
    pub fn outcome(
        self,
        state: State,
        reason: Option<String>,
        record: Option<View<'_>>,
        excerpts: Budgets,
    ) -> Result<(), Error> {
        let [stdout, stderr] =
            [excerpts.stdout, excerpts.stderr].map(|it| it.min(Run::LONGEST_EXCERPT));
        let abridged = |record: View<'_>| {
            let copy = self.run.masker.abridge(record, Budgets { stdout, stderr });
            let mut facts = copy.view().facts().clone();
            // The attempt has a long command already, and the outcome must fit on a line.
            if copy.view().command().len() > MAX_COMMAND {
                (facts.command, facts.argv) = (None, None);
            }
            let mut json = Vec::new();
            record
                .with_facts(facts)
                .view()
                .write_json(&mut json)
                .expect("a vector accepts every write");
            serde_json::from_slice::<Box<RawValue>>(&json).expect("it is JSON")
        };
        let outcome = Fact::Outcome {
            state,
            reason,
            streams: record.map(StreamFacts::of).unwrap_or_default(),
            record: record.map(abridged),
        };
        let dispatch = (!self.dispatched && !state.retry_safe()).then_some(Fact::Dispatch);
        self.run.write(&self.call_id, dispatch.into_iter().chain([outcome]))?;
        self.run.open_calls.iter().for_each(|calls| calls.close(&self.mark));
        Ok(())
    }
}

//! Writing the entries of one call.

use std::sync::Arc;

use verbatim_core::view::View;

use super::{Decision, Entry, Error, Fact, StreamFacts, Writer};
use crate::{Card, State};

/// How much of each end of each stream an entry keeps.
const EXCERPT: usize = 2 << 10;

/// Only a very long command makes an abridgement larger, and its outcome must still fit on a line.
const MAX_RECORD: usize = 1 << 20;

/// Journals one call. Each method blocks until its entries are on disk.
pub struct CallLog {
    writer: Arc<Writer>,
    run_id: String,
    call_id: String,
    dispatched: bool,
}

impl CallLog {
    /// Writes the attempt. If this fails, the call must not run.
    pub fn attempt(
        writer: Arc<Writer>,
        run_id: &str,
        card: Card,
        decision: Decision,
    ) -> Result<Self, Error> {
        let log = Self {
            writer,
            run_id: run_id.into(),
            call_id: card.call_id.clone(),
            dispatched: false,
        };
        log.write([Fact::Attempt { card, decision }]).map(|()| log)
    }

    /// Writes that the call was sent.
    pub fn dispatch(&mut self) -> Result<(), Error> {
        self.write([Fact::Dispatch])?;
        self.dispatched = true;
        Ok(())
    }

    /// Writes the outcome, after the dispatch if `state` shows one that is not yet written.
    pub fn outcome(
        self,
        state: State,
        reason: Option<String>,
        record: Option<View<'_>>,
    ) -> Result<(), Error> {
        let abridged = |record: View<'_>| {
            let mut json = Vec::new();
            record
                .abridge(EXCERPT)
                .view()
                .write_json(&mut json)
                .expect("a vector accepts every write");
            (json.len() <= MAX_RECORD).then(|| serde_json::from_slice(&json).expect("it is JSON"))
        };
        let outcome = Fact::Outcome {
            state,
            reason,
            streams: record.map(StreamFacts::of).unwrap_or_default(),
            record: record.and_then(abridged),
        };
        self.write(
            (!self.dispatched && !state.retry_safe())
                .then_some(Fact::Dispatch)
                .into_iter()
                .chain([outcome]),
        )
    }

    fn write(&self, facts: impl IntoIterator<Item = Fact>) -> Result<(), Error> {
        self.writer.append(&Vec::from_iter(
            facts.into_iter().map(|fact| Entry::new(&self.run_id, &self.call_id, fact)),
        ))
    }
}

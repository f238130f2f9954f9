//! A fleet as one run of the journal.

use std::collections::HashMap;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use verbatim_audit::journal::{CallLog, Run};
use verbatim_audit::{Card, State};
use verbatim_sync::{Record, Witness};

use crate::journalling::{self, EXCERPTS};

pub struct Journal {
    run: Run,
    timeout: Option<Duration>,
    /// The calls that have no outcome yet, by id.
    open: Mutex<HashMap<Option<String>, CallLog>>,
}

impl Journal {
    pub fn new(run: Run, timeout: Option<Duration>) -> Self {
        Self { run, timeout, open: Mutex::default() }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<Option<String>, CallLog>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn attempt(&self, record: &Record) -> io::Result<CallLog> {
        let (view, host) = (record.view(), record.view().host());
        let line = record.command.as_ref().map(|it| String::from_utf8_lossy(it.as_bytes()).into());
        let card = Card {
            call_id: record.id.clone().unwrap_or_default(),
            target: host.clone(),
            command: line.unwrap_or_else(|| view.command()),
            cwd: record.cwd.as_ref().map(ToString::to_string),
            timeout_seconds: self.timeout.map(|timeout| timeout.as_secs_f64()),
            ..Card::default()
        };
        journalling::attempt(&self.run, &host, card).map_err(io::Error::other)
    }
}

impl Witness for Journal {
    fn before(&self, provisional: &Record) -> io::Result<()> {
        let log = self.attempt(provisional)?;
        self.open().insert(provisional.id.clone(), log);
        Ok(())
    }

    fn after(&self, record: &Record) -> io::Result<()> {
        let (log, view) = (self.open().remove(&record.id), record.view());
        let log = log.map_or_else(|| self.attempt(record), Ok)?;
        log.outcome(State::of(view), None, Some(view), EXCERPTS).map_err(|error| {
            io::Error::other(format!("an outcome is missing from the journal: {error}"))
        })
    }
}

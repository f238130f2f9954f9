//! The calls of one server's life, or of one use of the command line.

use std::path::Path;
use std::sync::Arc;

use super::{CallLog, Decision, Error, Folder, Writer};
use crate::Card;

/// A journal, open for the calls of one run.
pub struct Run {
    writer: Arc<Writer>,
    id: String,
}

impl Run {
    /// Opens the journal in `dir`. If there is none, creates it and gives `notify` a line that says
    /// where its reading key is.
    pub fn begin(dir: &Path, id: String, notify: impl FnOnce(String)) -> Result<Self, Error> {
        let open = || {
            let (folder, is_new) = Folder::open_or_create(dir, None)?;
            if is_new {
                notify(Self::creation_notice(&folder.default_key()));
            }
            Writer::new(folder)
        };
        let writer = open().map_err(|error| {
            Error::Unusable(format!("cannot use the journal in {}: {error}", dir.display()))
        })?;
        Ok(Self { writer: Arc::new(writer), id })
    }

    /// What to tell the operator about a new journal whose reading key is at `key`.
    pub fn creation_notice(key: &Path) -> String {
        let key = key.display();
        format!("created a journal; keep its reading key where writers cannot read it: {key}")
    }

    /// Blocks while it gets ahead with the next call's entries.
    pub fn prepare(&self) {
        self.writer.prepare();
    }

    /// Enters a call that is about to be made. If this fails, the call must not be.
    pub fn attempt(&self, card: Card, decision: Decision) -> Result<CallLog, Error> {
        CallLog::attempt(self.writer.clone(), &self.id, card, decision).map_err(|error| {
            Error::Unusable(format!("cannot write the journal, so nothing ran: {error}"))
        })
    }
}

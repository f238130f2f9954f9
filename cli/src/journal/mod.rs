//! Entering calls in a journal.

mod verbs;

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use verbatim_audit::Card;
use verbatim_audit::journal::{CallLog, Decision, Folder, Writer};

pub use verbs::{JournalVerb, run};

/// The target of a local helper, in words.
pub const HERE: &str = "this machine";

/// A journal, open for one run: the life of a server, or one use of the command line.
pub struct Journal {
    writer: Arc<Writer>,
    run_id: String,
}

impl Journal {
    /// Creates it if need be, and then has `news` of its key.
    pub fn open(dir: &Path, news: impl FnOnce(String)) -> anyhow::Result<Self> {
        let open = || {
            let (folder, is_new) = Folder::open_or_create(dir, None)?;
            if is_new {
                news(created(&folder.default_key()));
            }
            Writer::new(folder)
        };
        let writer =
            open().with_context(|| format!("cannot use the journal in {}", dir.display()))?;
        Ok(Self { writer: Arc::new(writer), run_id: verbatim_engine::new_id('r') })
    }

    /// Blocks while it gets ahead with the next call's entries.
    pub fn prepare(&self) {
        self.writer.prepare();
    }

    pub fn attempt(&self, card: Card, decision: Decision) -> anyhow::Result<CallLog> {
        CallLog::attempt(self.writer.clone(), &self.run_id, card, decision)
            .context("cannot write the journal, so nothing ran")
    }
}

fn created(key: &Path) -> String {
    format!(
        "created a journal; keep its reading key where writers cannot read it: {}",
        key.display()
    )
}

//! `--journal`.

use std::path::PathBuf;

use clap::Args;
use verbatim_audit::Card;
use verbatim_audit::journal::{Attempt, CallLog, Decider, Decision, Run};
use verbatim_sync::view::{Budgets, Masker, Pattern};

use crate::exit;
use crate::paths::path_to_create;

/// How much of each end of each stream the journal keeps.
pub const EXCERPTS: Budgets = Budgets { stdout: 2 << 10, stderr: 2 << 10 };

#[derive(Args)]
pub struct JournalArgs {
    /// Enter the call in the journal in DIR, which `verbatim journal init` has made
    #[arg(long = "journal", id = "journal", value_name = "DIR", value_parser = path_to_create())]
    pub dir: Option<PathBuf>,

    /// Enter it under this name, with the other calls that give the same
    #[arg(long, value_name = "NAME", requires = "journal", value_parser = run_name)]
    run: Option<String>,

    /// Mask this in the journal's excerpts, besides keys, tokens and passwords; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "journal")]
    mask: Vec<String>,

    /// Mask nothing in the journal's excerpts
    #[arg(long, requires = "journal", conflicts_with = "mask")]
    no_mask: bool,
}

fn run_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    let is_valid = is_plain
        && name.len() <= 64
        && name.starts_with(char::is_alphanumeric)
        && !name.starts_with("c_");
    is_valid
        .then(|| name.into())
        .ok_or("use up to 64 letters, digits, dots, dashes and underscores, and no call's id")
}

impl JournalArgs {
    /// Opens the journal, if there is one.
    pub fn begin(&self) -> anyhow::Result<Option<Run>> {
        let Some(dir) = &self.dir else { return Ok(None) };
        // Parsed here, since clap would repeat a bad one, which may be a secret.
        let patterns =
            self.mask.iter().map(|it| Pattern::regex(it)).collect::<Result<Vec<_>, _>>()?;
        let masker = if self.no_mask { Masker::OFF } else { Masker::with(patterns) };
        let id = self.run.clone().unwrap_or_else(|| verbatim_engine::new_id('r'));
        let run = Run::begin(dir, &id, masker.into())?;
        run.folder().warning().into_iter().for_each(exit::say);
        Ok(Some(run))
    }
}

/// Enters a call that the person at the command line is about to make on `host`.
pub fn attempt(run: &Run, host: &str, card: Card) -> anyhow::Result<CallLog> {
    let (by, host) = (Some(Decider::here()), Some(host.into()));
    Ok(run.attempt(Attempt { card, decision: Decision::Allowed, by, host, group: None })?)
}

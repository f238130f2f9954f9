//! `verbatim journal`.

mod keys;
mod list;
mod show;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::{Args, Subcommand};
use verbatim_audit::home;
use verbatim_audit::journal::{Error, Folder, ReadingKey, Writer};
use verbatim_engine::units;

use crate::exit;
use crate::paths::path_to_create;
use crate::stdio::print;
use keys::KeyArgs;
pub use keys::NewKey;
use list::ListArgs;

/// The code of a journal that does not verify.
const ALTERED: u8 = 1;

#[derive(Subcommand)]
pub enum JournalVerb {
    /// Create a journal, whose reading key has a passphrase or is put where you choose
    Init {
        #[command(flatten)]
        location: JournalDir,

        #[command(flatten)]
        key: NewKey,
    },

    /// Give the reading key a passphrase, or a new one, or move it
    Protect {
        #[command(flatten)]
        journal: Keyed,

        /// Move it to this new file, where writers cannot read it, and ask for no passphrase
        #[arg(long, value_name = "FILE", value_parser = path_to_create())]
        move_to: Option<PathBuf>,

        /// Take the new passphrase from the first line of FILE, and do not ask
        #[arg(long, value_name = "FILE")]
        new_passphrase_file: Option<PathBuf>,
    },

    /// Check that no entry was edited, dropped, reordered or cut off; needs no key
    ///
    /// Exits with 1 if one was.
    Verify {
        #[command(flatten)]
        location: JournalDir,

        /// A copy of the journal's `head` file from any earlier time, to check against
        #[arg(long, value_name = "FILE")]
        head: Option<PathBuf>,
    },

    /// List the calls, oldest first
    List {
        #[command(flatten)]
        journal: Keyed,

        #[command(flatten)]
        list: ListArgs,
    },

    /// Print the calls of a run, or one call with its output
    #[command(override_usage = "verbatim journal show [OPTIONS] [DIR] <ID>")]
    Show {
        #[command(flatten)]
        journal: Keyed,

        /// A run's id or name, or a call's id
        id: Option<String>,

        /// Print each entry as one line of JSON
        #[arg(long)]
        json: bool,
    },

    /// Write a page that lists the calls, failures first, and leads to each one's audit view
    View {
        #[command(flatten)]
        journal: Keyed,

        /// The directory for the page and its parts, which are not encrypted
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },

    /// Dispose of old entries, by whole segments; the rest still verifies
    Prune {
        #[command(flatten)]
        location: JournalDir,

        /// How old (90d, 12h)
        #[arg(long, value_name = "TIME", value_parser = units::duration)]
        older_than: Duration,
    },
}

#[derive(Args)]
pub struct JournalDir {
    /// The journal's folder [default: ~/.local/state/verbatim/journal]
    dir: Option<PathBuf>,
}

impl JournalDir {
    fn dir(&self) -> anyhow::Result<PathBuf> {
        Ok(self.dir.clone().map_or_else(home::journal, Ok)?)
    }

    fn open(&self) -> anyhow::Result<Folder> {
        Ok(Folder::open(&self.dir()?)?)
    }
}

#[derive(Args)]
pub struct Keyed {
    #[command(flatten)]
    location: JournalDir,

    #[command(flatten)]
    key: KeyArgs,
}

impl Keyed {
    fn open(&self) -> anyhow::Result<(Folder, ReadingKey)> {
        let folder = self.location.open()?;
        folder.warning().into_iter().for_each(exit::say);
        self.key.read(&folder).map(|key| (folder, key))
    }
}

/// What could be read has been `shown`. A `fault` of the journal matters more than one of that.
fn after_reading(shown: anyhow::Result<()>, fault: Option<Error>) -> anyhow::Result<u8> {
    fault.map_or(shown.map(|()| 0), |fault| Err(fault.into()))
}

pub fn run(verb: JournalVerb) -> anyhow::Result<u8> {
    act(verb).or_else(|error| match error.downcast_ref() {
        Some(Error::Altered(_)) => {
            exit::say(error);
            Ok(ALTERED)
        }
        _ => Err(error),
    })
}

fn act(verb: JournalVerb) -> anyhow::Result<u8> {
    match verb {
        JournalVerb::Init { location, key } => key.create_journal(&location.dir()?).map(|()| 0),
        JournalVerb::Protect { journal, move_to: file, new_passphrase_file: passphrase_file } => {
            let folder = journal.location.open()?;
            let (from, key) = (journal.key.key.as_deref(), journal.key.read(&folder)?);
            NewKey { file, passphrase_file }.protect(&folder, from, &key).map(|()| 0)
        }
        JournalVerb::Verify { location, head } => verify(&location, head.as_deref()),
        JournalVerb::List { journal, list } => {
            let (folder, key) = journal.open()?;
            let (calls, fault) = folder.list(&key, &list.filter());
            after_reading(print(|out| list.write(out, &calls)), fault)
        }
        JournalVerb::Show { mut journal, id, json } => {
            // clap's own optional first word cannot have a flag after it.
            let id = id.or_else(|| Some(journal.location.dir.take()?.display().to_string()));
            let (id, (folder, key)) =
                (id.context("give the id of a run or a call")?, journal.open()?);
            let history = folder.read(&key, |entry| show::belongs_to(entry, &id));
            after_reading(show::show(&history, &id, json), history.fault)
        }
        JournalVerb::View { journal, out } => {
            let (folder, key) = journal.open()?;
            let written = folder.write_page(&key, &out);
            let (page, fault) =
                written.with_context(|| format!("cannot write the page in {}", out.display()))?;
            after_reading(print(|out| writeln!(out, "{}", page.display())), fault)
        }
        JournalVerb::Prune { location, older_than } => {
            let pruned = Writer::new(location.open()?)?.prune(older_than)?;
            print(|out| writeln!(out, "pruned {pruned} entries; the latest segment always stays"))
                .map(|()| 0)
        }
    }
}

fn verify(location: &JournalDir, head: Option<&Path>) -> anyhow::Result<u8> {
    let folder = location.open()?;
    let report = folder.verify(head)?;
    let (id, entries, pruned) = (folder.id(), report.entries, report.pruned);
    print(|out| writeln!(out, "journal {id} verifies: {entries} entries, after {pruned} pruned"))?;
    if !report.checked_apart {
        exit::say(
            "no head from outside the folder was checked, so it may be an earlier state of itself; give one with --head",
        );
    }
    Ok(0)
}

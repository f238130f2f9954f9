//! `verbatim journal`.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use verbatim_audit::journal::{Call, Entry, Error, Fact, Folder, History, Run, Writer};
use verbatim_audit::{home, page, page_name, run_page, runs_page};
use verbatim_engine::units;
use verbatim_sync::Escaped;

use crate::exit;
use crate::stdio::print;

/// The code of a journal that does not verify.
const ALTERED: u8 = 1;

#[derive(Subcommand)]
pub enum JournalVerb {
    /// Create a journal, and put its reading key where you choose
    Init(Keyed),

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

    /// List the runs
    List(Keyed),

    /// Print the calls of a run, or one call with its output
    #[command(override_usage = "verbatim journal show [OPTIONS] [DIR] <ID>")]
    Show {
        #[command(flatten)]
        journal: Keyed,

        /// A run's id, or a call's
        id: Option<String>,

        /// Print each entry as one line of JSON
        #[arg(long)]
        json: bool,
    },

    /// Write pages of the runs and their calls, which lead to each call's audit page
    View {
        #[command(flatten)]
        journal: Keyed,

        /// The directory for the pages, which are not encrypted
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

    /// The reading key [default: in DIR.private]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Keyed {
    /// Shows what can be read, and then says if the journal does not verify.
    fn read(
        &self,
        whole: impl Fn(&Entry) -> bool,
        show: impl FnOnce(&History) -> anyhow::Result<()>,
    ) -> anyhow::Result<u8> {
        let folder = self.location.open()?;
        let key = self.key.clone().unwrap_or_else(|| folder.default_key());
        let history =
            folder.read(&key, whole).context("cannot use the reading key; give it with --key")?;
        let shown = show(&history);
        history.fault.map_or(shown.map(|()| 0), |fault| Err(fault.into()))
    }
}

pub fn run(verb: JournalVerb) -> anyhow::Result<u8> {
    let outcome = match verb {
        JournalVerb::Init(Keyed { location, key }) => init(&location.dir()?, key),
        JournalVerb::Verify { location, head } => verify(&location, head.as_deref()),
        JournalVerb::List(journal) => journal.read(|_| false, list),
        JournalVerb::Show { mut journal, id, json } => {
            // clap's own optional first word cannot have a flag after it.
            let id = id.or_else(|| Some(journal.location.dir.take()?.display().to_string()));
            let id = id.context("give the id of a run or a call")?;
            journal.read(
                |entry| entry.call_id == id || entry.run_id == id,
                |history| show(history, &id, json),
            )
        }
        JournalVerb::View { journal, out } => journal.read(|_| true, |history| view(history, &out)),
        JournalVerb::Prune { location, older_than } => {
            let pruned = Writer::new(location.open()?)?.prune(older_than)?;
            print(|out| writeln!(out, "pruned {pruned} entries; the latest segment always stays"))
                .map(|()| 0)
        }
    };
    outcome.or_else(|error| match error.downcast_ref() {
        Some(Error::Altered(_)) => {
            exit::say(error);
            Ok(ALTERED)
        }
        _ => Err(error),
    })
}

fn init(dir: &Path, key: Option<PathBuf>) -> anyhow::Result<u8> {
    let (folder, is_new) = Folder::open_or_create(dir, key.as_deref())?;
    ensure!(is_new, "{} is a journal already", dir.display());
    print(|out| {
        writeln!(out, "{}", Run::creation_notice(&key.unwrap_or_else(|| folder.default_key())))
    })
    .map(|()| 0)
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

fn list(history: &History) -> anyhow::Result<()> {
    print(|out| {
        history.runs.iter().try_for_each(|(id, calls)| {
            let plural = if calls.len() == 1 { "" } else { "s" };
            let line = format!("{id}  {}  {} call{plural}", calls[0].entries[0].at, calls.len());
            writeln!(out, "{}", Escaped(line.as_bytes()))
        })
    })
}

fn show(history: &History, id: &str, json: bool) -> anyhow::Result<()> {
    let all = history.runs.iter().flat_map(|(_, calls)| calls);
    let calls = Vec::from_iter(all.filter(|call| call.id() == id || call.entries[0].run_id == id));
    if calls.is_empty() {
        bail!("the journal has no run or call {id}");
    }
    print(|out| {
        calls.iter().try_for_each(|call| match json {
            true => {
                call.entries.iter().try_for_each(|it| writeln!(out, "{}", serde_json::json!(it)))
            }
            false => write_call(out, call, call.id() == id),
        })
    })
}

fn write_call(out: &mut impl Write, call: &Call, with_output: bool) -> io::Result<()> {
    let heading = format!("{}  {}  {}", call.id(), call.entries[0].at, call.state());
    writeln!(out, "{}", Escaped(heading.as_bytes()))?;
    for entry in &call.entries {
        match &entry.fact {
            Fact::Attempt { card, decision } => {
                writeln!(out, "{}  decision:  {decision}", card.details())?
            }
            Fact::Outcome { reason: Some(why), .. } => {
                writeln!(out, "  reason:    {}", Escaped(why.as_bytes()))?
            }
            _ => {}
        }
    }
    match call.record() {
        Some(record) if with_output => {
            writeln!(out).and_then(|()| record.view().write_transcript(out))
        }
        Some(record) => writeln!(out, "  outcome:   the command {}\n", record.view().facts()),
        None => writeln!(out),
    }
}

fn view(history: &History, dir: &Path) -> anyhow::Result<()> {
    let write = |name: &str, html: String| {
        let path = dir.join(name);
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(html.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    };
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.with_context(|| format!("cannot create {}", dir.display()))?;
    for (id, calls) in &history.runs {
        write(&page_name(id), run_page(history, id, calls))?;
        for (id, record) in calls.iter().filter_map(|call| Some((call.id(), call.record()?))) {
            write(&page_name(id), page(record.view()))?;
        }
    }
    write("index.html", runs_page(history))?;
    print(|out| writeln!(out, "{}", dir.join("index.html").display()))
}

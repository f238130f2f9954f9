//! A journal as a page: `index.html`, and beside it the parts that it loads on demand.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use verbatim_core::view::Outcome;

use super::document::{self, json};
use super::evidence::{Evidence, Room};
use super::listed::{Ending, Index, Listed, shown};
use super::store::{Part, Store};
use crate::State;
use crate::journal::{
    Attempt, Entry, Error, Fact, Folder, ReadingKey, host_of, state_without_an_outcome,
};

const INDEX: &str = "index.html";
const PART_STARTS: &str = "receivePart(";

/// Every page that any release has written has this in its head.
const POLICY: &str = "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-";

impl Folder {
    /// Writes the journal's page into `dir`, in place of any earlier one. Returns where it is, and why the
    /// journal is not whole if it is not.
    pub fn write_page(&self, key: &ReadingKey, dir: &Path) -> io::Result<(PathBuf, Option<Error>)> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        remove_old_pages(dir)?;
        let mut page = JournalPage {
            index: Index::new("journal"),
            store: Store::default(),
            places: HashMap::new(),
        };
        let mut written = Ok(());
        let prepare = |entry: Entry| {
            (entry.fact.record().map(|it| Evidence::of(it.view(), Room::AMONG_MANY)), entry)
        };
        let fault = self.scan(key, 0, prepare, |(evidence, entry), is_past_a_break| {
            page.add(entry, evidence, is_past_a_break);
            if let Some(part) = page.store.take_if_full().filter(|_| written.is_ok()) {
                written = write_part(dir, &part);
            }
        });
        written.and(write_part(dir, &page.store.take()))?;
        match &fault {
            Some(fault) => page.index.notify("bad", &format!("Not verified: {fault}")),
            None => page.index.notify("good", "The chain verified when this page was written"),
        }
        let mut out = create(&dir.join(INDEX))?;
        document::begin(&mut out)?;
        document::finish(&mut out, &page.index, &page.store)?;
        out.flush().map(|()| (dir.join(INDEX), fault))
    }
}

/// One that was left could say that a journal verifies which no longer does.
fn remove_old_pages(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_a_page = name.ends_with(".html")
            && ["index.", "c_", "r_", "run-"].iter().any(|it| name.starts_with(it));
        if path.is_file() && (is_a_page || name.starts_with("part-") && name.ends_with(".js")) {
            let mut start = Vec::new();
            File::open(&path)?.take(512).read_to_end(&mut start)?;
            let start = String::from_utf8_lossy(&start);
            if start.contains(POLICY) || start.starts_with(PART_STARTS) {
                fs::remove_file(&path)?;
            }
        }
    }
    Ok(())
}

/// It never replaces a file that is not ours.
fn create(path: &Path) -> io::Result<BufWriter<File>> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    file.map(BufWriter::new)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

fn write_part(dir: &Path, Part { number, json }: &Part) -> io::Result<()> {
    let mut out = create(&dir.join(format!("part-{number}.js")))?;
    writeln!(out, "{PART_STARTS}{number}, {json});").and_then(|()| out.flush())
}

struct JournalPage {
    index: Index,
    store: Store,
    /// Of each call in the index, by its id.
    places: HashMap<String, usize>,
}

impl JournalPage {
    fn add(
        &mut self,
        Entry { at, run_id, call_id, fact }: Entry,
        evidence: Option<Evidence>,
        is_past_a_break: bool,
    ) {
        if matches!(fact, Fact::Pruned { .. }) {
            return;
        }
        let place = self.places.get(&call_id).copied().unwrap_or_else(|| {
            let (id, run, started) = (shown(&call_id), shown(&run_id), Some(at.clone()));
            let command = self.index.command("(no longer in the journal)");
            let result = self.ending(state_without_an_outcome(None), "");
            self.index.calls.push(Listed {
                id,
                run,
                started,
                command,
                result,
                ..Listed::default()
            });
            self.places.insert(call_id, self.index.calls.len() - 1);
            self.index.calls.len() - 1
        });
        let mut call = std::mem::take(&mut self.index.calls[place]);
        call.past_a_break |= is_past_a_break;
        let entry = match fact {
            Fact::Attempt(attempt) => {
                (call.host, call.command) =
                    (shown(&host_of(&attempt)), self.index.command(&attempt.card.command));
                call.result = self.ending(state_without_an_outcome(Some(attempt.decision)), "");
                Some(asked_for(&attempt))
            }
            Fact::Outcome { state, reason, .. } => {
                match evidence {
                    Some(evidence) => self.index.conclude(&mut call, evidence, &mut self.store),
                    None => call.result = self.ending(state, reason.as_deref().unwrap_or_default()),
                }
                reason.map(|reason| ("Reason".into(), shown(&reason)))
            }
            Fact::Shown { text } => {
                let lines = Vec::from_iter(text.lines().map(shown));
                Some((format!("Shown to the agent at {}", shown(&at)), lines.join("\n")))
            }
            _ => None,
        };
        call.entries.extend(entry.map(|entry| self.store.add(&json(&entry))));
        self.index.calls[place] = call;
    }

    /// The result of a call that has no record.
    fn ending(&mut self, state: State, reason: &str) -> usize {
        let (outcome, retry) = match state {
            // Keys that a terminal took.
            State::Completed => (Outcome::Succeeded, "not safe to retry: it ran"),
            _ if state.retry_safe() => (Outcome::NotSent, "safe to retry: it never started"),
            _ => (Outcome::Unknown, "not safe to retry: it may have run, and may still be running"),
        };
        let ending =
            Ending::new(outcome, state.to_string().replace('_', " "), retry, shown(reason));
        self.index.result(format!("{state} {reason}").into(), ending)
    }
}

fn asked_for(Attempt { card, decision, by, .. }: &Attempt) -> (String, String) {
    let by = by.as_ref().map_or(String::new(), |by| format!(", by {by}"));
    (shown(&format!("Decision: {decision}{by}")), card.details())
}

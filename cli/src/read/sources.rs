//! Records from files, folders and stdin, one at a time.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{bail, ensure};
use clap::Args;
use verbatim_sync::{AnyRecord, Attendance, Records};
use walkdir::WalkDir;

use crate::exit;
use crate::stdio::Raw;

const EXTENSIONS: [&str; 3] = ["json", "jsonl", "ndjson"];

#[derive(Args)]
pub struct Sources {
    /// Files with one record or many, folders of them, or - for stdin
    #[arg(value_name = "RECORDS", default_value = "-")]
    pub paths: Vec<PathBuf>,

    /// Where their spool files are [default: beside each record]
    #[arg(long, value_name = "DIR")]
    pub spool_dir: Option<PathBuf>,
}

pub struct Found {
    pub path: Rc<Path>,
    pub record: AnyRecord,
}

/// Reports what it cannot read, and goes on.
pub struct Reader {
    paths: VecDeque<PathBuf>,
    spool_dir: Option<PathBuf>,
    file: Option<(Rc<Path>, Records, bool)>,
    ready: VecDeque<Found>,
    /// Of the current file, the records that never started, until it is known that none follows them.
    unsent: Option<HashMap<(String, String), (usize, Found)>>,
    count: usize,
    /// Whether there is more than one file, or a folder.
    pub has_many_files: bool,
    pub is_many: bool,
    pub superseded: usize,
    pub faults: usize,
    attendance: Attendance,
}

impl Sources {
    /// Every record.
    pub fn all(&self) -> anyhow::Result<Reader> {
        self.open(None)
    }

    /// Without those that never started and were then retried.
    pub fn latest(&self) -> anyhow::Result<Reader> {
        self.open(Some(HashMap::new()))
    }

    fn open(
        &self,
        unsent: Option<HashMap<(String, String), (usize, Found)>>,
    ) -> anyhow::Result<Reader> {
        let has_many_files = self.paths.len() > 1 || self.paths.iter().any(|it| it.is_dir());
        let paths = self.paths.iter().map(|it| files(it)).collect::<anyhow::Result<Vec<_>>>()?;
        let mut reader = Reader {
            paths: paths.concat().into(),
            spool_dir: self.spool_dir.clone(),
            file: None,
            ready: VecDeque::new(),
            unsent,
            count: 0,
            has_many_files,
            is_many: true,
            superseded: 0,
            faults: 0,
            attendance: Attendance::default(),
        };
        while !has_many_files && reader.count < 2 && reader.advance() {}
        reader.is_many = has_many_files || reader.count + reader.faults > 1;
        Ok(reader)
    }
}

fn files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (mut found, mut entries) = (Vec::new(), WalkDir::new(path).sort_by_file_name().into_iter());
    while let Some(entry) = entries.next() {
        let file = entry?.into_path();
        let is_a_journal = file.join("journal.json").exists() && file.join("head").exists();
        if is_a_journal && file == path {
            bail!("{} is a journal; `verbatim journal list` reads it", path.display());
        } else if is_a_journal {
            exit::say(format_args!("{} is a journal, and is left out", file.display()));
            entries.skip_current_dir();
        }
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        found.extend(
            Some(file).filter(|it| it.is_file() && EXTENSIONS.iter().any(|&it| it == extension)),
        );
    }
    ensure!(!found.is_empty(), "{} has no .json, .jsonl or .ndjson file", path.display());
    Ok(found)
}

impl Reader {
    /// What to say if a fleet's hosts are missing for no reason that has been given.
    pub fn absence(&self) -> Option<String> {
        let missing = self.attendance.missing();
        let has_read_all = self.file.is_none() && self.paths.is_empty();
        (missing > 0 && self.faults == 0 && has_read_all).then(|| exit::missing_hosts(missing))
    }

    /// Tells of any absence. Returns `code`, unless something could not be read.
    pub fn finish(&self, code: u8) -> u8 {
        self.absence().into_iter().for_each(exit::say);
        if self.faults > 0 { exit::OURS } else { code }
    }

    fn fail(&mut self, path: &Path, why: impl Into<anyhow::Error>) {
        let name =
            if path == "-" { "the record on stdin".into() } else { path.display().to_string() };
        exit::say(format_args!("cannot load {name}: {:#}", why.into()));
        self.faults += 1;
    }

    /// Reads one more record, or opens or closes a file. False after the last.
    fn advance(&mut self) -> bool {
        let Some((path, records, is_empty)) = &mut self.file else {
            let Some(path) = self.paths.pop_front() else { return false };
            let spool_dir = self.spool_dir.as_deref();
            match if path == Path::new("-") {
                Ok(Records::new(Raw(io::stdin()), spool_dir))
            } else {
                Records::open(&path, spool_dir)
            } {
                Ok(records) => self.file = Some((path.into(), records, true)),
                Err(error) => self.fail(&path, error),
            }
            return true;
        };
        let (path, was_empty) = (path.clone(), std::mem::take(is_empty));
        match records.next() {
            Some(Ok(record)) => self.add(Found { path, record }),
            Some(Err(error)) => self.fail(&path, error),
            None => {
                was_empty.then(|| self.fail(&path, anyhow::anyhow!("it is empty")));
                let mut left = Vec::from_iter(
                    self.unsent.iter_mut().flat_map(HashMap::drain).map(|(_, it)| it),
                );
                left.sort_by_key(|(place, _)| *place);
                self.ready.extend(left.into_iter().map(|(_, found)| found));
                self.file = None;
            }
        }
        true
    }

    fn add(&mut self, found: Found) {
        self.count += 1;
        self.attendance.add(found.record.view().facts());
        let Some(unsent) = &mut self.unsent else { return self.ready.push_back(found) };
        let view = found.record.view();
        let work = (view.host(), view.command());
        self.superseded += usize::from(unsent.remove(&work).is_some());
        match view.facts().retry_safe() {
            true => _ = unsent.insert(work, (self.count, found)),
            false => self.ready.push_back(found),
        }
    }
}

impl Iterator for Reader {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        while self.ready.is_empty() && self.advance() {}
        self.ready.pop_front()
    }
}

//! What the commands say that they did, beside what their records claim.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use verbatim_sync::{CutBy, Kind, Record};

pub struct Tally {
    file: BufReader<File>,
    /// The start of a line that is still being written.
    line: String,
    marks: HashSet<(u64, String)>,
    /// Calls that are said to have nothing left running.
    over: HashSet<u64>,
    pub exited: u64,
    pub cut_by_disk: u64,
    pub endings: BTreeMap<String, u64>,
}

impl Tally {
    pub fn open(path: &Path) -> Self {
        let (line, marks, over, endings) = Default::default();
        let file = BufReader::new(File::open(path).unwrap());
        Self { file, line, marks, over, exited: 0, cut_by_disk: 0, endings }
    }

    pub fn catch_up(&mut self) {
        while self.file.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            let line = std::mem::take(&mut self.line);
            let (number, event) = line.trim_end().split_once(' ').unwrap();
            let number = number.parse().unwrap();
            assert!(!self.over.contains(&number), "call {number} was still running: {event}");
            assert!(self.marks.insert((number, event.into())), "call {number} ran twice");
        }
    }

    pub fn judge(&mut self, number: u64, record: &Record) {
        self.catch_up();
        let has = |event: &str| self.marks.contains(&(number, event.into()));
        let exited = record.termination.kind == Kind::Exit;
        assert!(!(record.retry_safe() && has("start")), "call {number} {record}");
        assert!(!exited || has("exit"), "call {number} {record}");
        self.over.extend((!record.may_be_running()).then_some(number));
        self.exited += u64::from(exited);
        self.cut_by_disk += u64::from(record.stdout.cut_by == Some(CutBy::Disk));
        let cause = match &record.transport_error {
            Some(error) => &error.code,
            None if record.stderr.end_chosen => "left",
            None => "",
        };
        *self.endings.entry(format!("{} {cause}", record.termination.kind)).or_default() += 1;
    }
}

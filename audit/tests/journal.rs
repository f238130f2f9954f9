//! Writing, tampering, crashing and pruning.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use verbatim_audit::journal::{
    Attempt, Custody, Decision, Entry, Fact, Folder, ReadingKey, Run, Writer,
};
use verbatim_audit::{Card, State};

const WEEK: Duration = Duration::from_secs(7 * 86_400);

fn entry_from(weeks_ago: u32) -> Entry {
    let mut entry = Entry::new("run", "call", Fact::Dispatch);
    entry.at = humantime::format_rfc3339(SystemTime::now() - WEEK * weeks_ago).to_string();
    entry
}

fn create(home: &Path) -> Result<Folder, verbatim_audit::journal::Error> {
    Folder::create(&home.join("j"), Custody { file: Some(&home.join("key")), passphrase: None })
}

fn attempt(call_id: &str, group: Option<&str>) -> Attempt {
    let card = Card { call_id: call_id.into(), command: "echo hunter2".into(), ..Card::default() };
    Attempt {
        card,
        decision: Decision::Allowed,
        by: None,
        host: None,
        group: group.map(String::from),
    }
}

struct Journal {
    home: TempDir,
    folder: Folder,
}

impl Journal {
    /// Nine entries, in segments of three that are three weeks old, two and none.
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let journal = Self { folder: create(home.path()).unwrap(), home };
        for weeks in [3, 2, 0] {
            let entries = [1, 2, 3].map(|call| {
                let mut entry = entry_from(weeks);
                entry.call_id = format!("{weeks}.{call}");
                entry
            });
            journal.writer().append(&entries).unwrap();
        }
        journal
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn segment(&self, count: u64) -> PathBuf {
        self.path(&format!("j/{count:012}.jsonl"))
    }

    fn writer(&self) -> Writer {
        Writer::new(self.folder.clone()).unwrap()
    }

    fn edit(&self, segment: u64, change: impl FnOnce(&mut Vec<String>)) {
        let mut lines = fs::read_to_string(self.segment(segment))
            .unwrap()
            .split_inclusive('\n')
            .map(String::from)
            .collect();
        change(&mut lines);
        fs::write(self.segment(segment), lines.concat()).unwrap();
    }

    fn key(&self) -> ReadingKey {
        self.folder.reading_key(Some(&self.path("key")), || unreachable!()).unwrap()
    }

    /// The calls that can be read, with a ! after those past a break.
    fn readable(&self) -> Vec<String> {
        let (_, calls) = &self.folder.read(&self.key(), |_| true).runs[0];
        assert!(calls.iter().all(|call| call.entries.len() == 1));
        calls
            .iter()
            .map(|it| format!("{}{}", it.id(), if it.is_past_a_break { "!" } else { "" }))
            .collect()
    }

    fn entries(&self) -> u64 {
        self.folder.verify(None).unwrap().entries
    }

    fn fault(&self) -> String {
        self.folder.verify(None).unwrap_err().to_string()
    }
}

#[test]
fn each_kind_of_tampering_is_found_and_named() {
    type Tamper = fn(&mut Vec<String>);
    let tamperings: [(u64, Tamper, &str); 8] = [
        (0, |lines| lines[1] = lines[1].replace("\"sealed\":\"", "\"sealed\":\"A"), "entry 2, "),
        (0, |lines| drop(lines.remove(0)), "missing or out of order"),
        (3, |lines| lines.swap(0, 1), "entry 4, "),
        (3, |lines| drop(lines.pop()), "entries are missing"),
        (3, |lines| lines[2].truncate(50), "is cut off"),
        (6, |lines| drop(lines.pop()), "cut off after entry 8, and a head counts 9"),
        (6, |lines| lines[2].truncate(50), "cut off after entry 8"),
        (6, |lines| lines.push(lines[2].clone()), "entry 10, "),
    ];
    for (segment, change, expected) in tamperings {
        let journal = Journal::new();
        assert_eq!(journal.entries(), 9);
        journal.edit(segment, change);
        assert!(journal.fault().contains(expected), "{}", journal.fault());
    }
}

#[test]
fn no_byte_can_change_unnoticed_or_cost_more_than_its_own_entry() {
    let journal = Journal::new();
    for segment in [3, 6].map(|count| journal.segment(count)) {
        let original = fs::read(&segment).unwrap();
        for index in (0..original.len()).filter(|&at| at % 3 == 0 || original[at] == b'\n') {
            let mut changed = original.clone();
            changed[index] ^= if index % 2 == 0 { 1 } else { 0x20 };
            fs::write(&segment, changed).unwrap();
            assert!(journal.folder.verify(None).is_err(), "byte {index}");
            assert!(
                journal.readable().len() >= 8 + usize::from(original[index] == b'\n'),
                "byte {index}"
            );
        }
        fs::write(&segment, original).unwrap();
    }
}

#[test]
fn every_intact_entry_reads_past_a_break_and_no_forged_one() {
    type Tamper = fn(&mut Vec<String>);
    let forge: Tamper = |lines| {
        let sealed =
            |line: &str| line.split('"').find(|part| part.starts_with("2:")).unwrap().to_owned();
        lines[1] = lines[1].replace(&sealed(&lines[1]), &sealed(&lines[0]));
    };
    let tamperings: [(Tamper, &str); 4] = [
        (forge, "2.1 2.3!"),
        (|lines| lines.swap(0, 1), "2.2! 2.1! 2.3!"),
        (|lines| lines.insert(2, lines[0].clone()), "2.1 2.2 2.3!"),
        (|lines| lines.clear(), ""),
    ];
    for (change, middle) in tamperings {
        let journal = Journal::new();
        journal.edit(3, change);
        let expected = format!("3.1 3.2 3.3 {middle} 0.1! 0.2! 0.3!").replace("  ", " ");
        assert_eq!(journal.readable().join(" "), expected);
    }
    let journal = Journal::new();
    fs::write(journal.path("j/head"), "").unwrap();
    assert!(journal.fault().contains("not signed") && journal.readable().len() == 9);
}

#[test]
fn one_writer_outlasts_many_sets_of_keys() {
    let journal = Journal::new();
    journal.writer().append(&vec![entry_from(0); 600]).unwrap();
    let history = journal.folder.read(&journal.key(), |entry| entry.call_id == "call");
    assert!(history.fault.is_none() && history.runs[0].1[0].entries.len() == 600);
}

#[test]
fn the_next_run_names_the_calls_that_a_dead_one_left_open() {
    let journal = Journal::new();
    let begin = |id| {
        let mut run = Run::begin(&journal.path("j"), id, Default::default()).unwrap();
        (run.note_open_calls().unwrap(), run)
    };
    let (_, first) = begin("r_1");
    let calls = [("c_1", None), ("c_2", None), ("c_3", Some("c_9")), ("c_4", Some("c_9"))];
    let [open, ended, ..] = calls.map(|(id, group)| first.attempt(attempt(id, group)).unwrap());
    ended.outcome(State::Completed, None, None, Default::default()).unwrap();
    assert!(begin("r_2").0.is_empty(), "the first still lives");
    drop((first, open));
    assert_eq!(begin("r_3").0, ["c_1", "c_9"]);
    assert!(begin("r_4").0.is_empty());
}

#[test]
fn putting_the_folder_back_is_found_by_the_head_kept_apart_and_not_written_over() {
    let journal = Journal::new();
    let (writer, earlier) = (
        journal.writer(),
        [journal.segment(6), journal.path("j/head")].map(|path| (fs::read(&path).unwrap(), path)),
    );
    let entry = [Entry::new("run", "call", Fact::Dispatch)];
    writer.append(&entry).unwrap();
    earlier.iter().for_each(|(contents, path)| fs::write(path, contents).unwrap());
    assert!(writer.append(&entry).is_err() && journal.fault().contains("a head counts 10"));

    fs::rename(journal.path("j.private"), journal.path("elsewhere")).unwrap();
    assert!(!journal.folder.verify(None).unwrap().checked_apart);
    assert!(
        journal
            .folder
            .verify(Some(&journal.path(&format!("elsewhere/{}.head", journal.folder.id()))))
            .is_err()
    );
}

#[test]
fn a_crash_at_any_byte_of_a_write_leaves_a_journal_that_goes_on() {
    let journal = Journal::new();
    let heads =
        [journal.path("j/head"), journal.path(&format!("j.private/{}.head", journal.folder.id()))];
    let (head, before) =
        (fs::read(&heads[0]).unwrap(), fs::read(journal.segment(6)).unwrap().len());
    let entry = [Entry::new("run", "call", Fact::Dispatch)];
    journal.writer().append(&entry).unwrap();
    let whole = fs::read(journal.segment(6)).unwrap();
    for length in (before..whole.len()).step_by(16).chain([whole.len() - 1, whole.len()]) {
        heads.iter().for_each(|path| fs::write(path, &head).unwrap());
        File::create(journal.segment(6)).unwrap().write_all(&whole[..length]).unwrap();
        let survived = 9 + u64::from(length == whole.len());
        assert_eq!(journal.entries(), survived);
        journal.writer().append(&entry).unwrap();
        assert_eq!(journal.entries(), survived + 1);
    }
    File::create(journal.segment(11)).unwrap();
    journal.writer().append(&entry).unwrap();
    assert_eq!(journal.entries(), 12);
}

#[test]
fn pruning_leaves_the_chain_verifiable_and_deleting_does_not() {
    let journal = Journal::new();
    // A file's time is not signed, so it must count for nothing.
    File::open(journal.segment(0)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(
        [WEEK * 9, WEEK * 5 / 2, Duration::ZERO].map(|age| journal.writer().prune(age).unwrap()),
        [0, 3, 3]
    );
    let report = journal.folder.verify(None).unwrap();
    assert_eq!((report.pruned, report.entries, journal.segment(3).exists()), (6, 5, false));

    let journal = Journal::new();
    fs::remove_file(journal.segment(0)).unwrap();
    assert!(
        journal.fault().contains("entries are missing")
            && journal.writer().prune(Duration::ZERO).is_err()
    );
}

#[test]
fn writers_share_a_journal_that_only_the_key_can_read() {
    let home = tempfile::tempdir().unwrap();
    let (dir, key) = (home.path().join("j"), home.path().join("key"));
    for file in [None, Some(&*dir.join("key"))] {
        assert!(Folder::create(&dir, Custody { file, passphrase: None }).is_err());
    }
    let folder = create(home.path()).unwrap();
    let write = |run: usize| {
        let journal = Run::begin(&dir, &format!("r_{run}"), Default::default()).unwrap();
        for call in 0..10 {
            let log = journal.attempt(attempt(&format!("c_{run}_{call}"), None)).unwrap();
            if call > 0 {
                log.outcome(State::Completed, None, None, Default::default()).unwrap();
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|run| drop(scope.spawn(move || write(run)))));

    let history =
        folder.read(&folder.reading_key(Some(&key), || unreachable!()).unwrap(), |_| true);
    assert!(
        history.fault.is_none()
            && history.runs.len() == 4
            && folder.verify(None).unwrap().entries == 4 * 28
    );
    for (_, calls) in &history.runs {
        assert_eq!(
            (calls[0].state(), calls[9].state(), calls.len()),
            (State::OutcomeUnknown, State::Completed, 10)
        );
    }
    let contents = |path: &Path| String::from_utf8(fs::read(path).unwrap()).unwrap();
    assert!(
        fs::read_dir(&dir)
            .unwrap()
            .all(|file| !contents(&file.unwrap().path()).contains("hunter2"))
    );
    let another = Journal::new();
    let other = folder.reading_key(Some(&another.path("key")), || unreachable!());
    assert!(other.err().unwrap().to_string().contains("not the right key"));
}

#[test]
fn neither_an_old_head_nor_a_prune_nor_a_fresh_start_hides_a_loss() {
    let journal = Journal::new();
    let copy = |from: &str, to: &str| fs::copy(journal.path(from), journal.path(to)).unwrap();
    let append = || journal.writer().append(&[Entry::new("run", "call", Fact::Dispatch)]).unwrap();
    copy("j/head", "old-head");
    copy("j/000000000006.jsonl", "old-segment");
    append();
    copy("j/head", "new-head");
    copy("j/000000000006.jsonl", "new-segment");
    let against_old = || journal.folder.verify(Some(&journal.path("old-head")));
    assert_eq!(against_old().unwrap().entries, 10);

    copy("old-head", "j/head");
    copy("old-segment", "j/000000000006.jsonl");
    assert!(against_old().unwrap_err().to_string().contains("cut off"));

    copy("new-head", "j/head");
    copy("new-segment", "j/000000000006.jsonl");
    journal.writer().append(&[entry_from(1)]).unwrap();
    assert_eq!(journal.writer().prune(Duration::ZERO).unwrap(), 10);
    assert!(against_old().unwrap_err().to_string().contains("pruned"));
    assert!(journal.folder.verify(Some(&journal.path("new-head"))).is_ok());

    fs::remove_dir_all(journal.path("j")).unwrap();
    let again = create(journal.home.path());
    assert!(again.err().unwrap().to_string().contains("entries are gone"));
}

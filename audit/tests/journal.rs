//! Writing, tampering, crashing and pruning.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use verbatim_audit::journal::{CallLog, Decision, Entry, Fact, Folder, Writer};
use verbatim_audit::{Action, Card, State};

const WEEK: Duration = Duration::from_secs(7 * 86_400);

fn entry_from(weeks_ago: u32) -> Entry {
    let mut entry = Entry::new("run", "call", Fact::Dispatch);
    entry.at = humantime::format_rfc3339(SystemTime::now() - WEEK * weeks_ago).to_string();
    entry
}

struct Journal {
    home: TempDir,
    folder: Folder,
}

impl Journal {
    /// Nine entries, in segments of three that are three weeks old, two and none.
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let journal =
            Self { folder: Folder::open_or_create(&home.path().join("j"), None).unwrap().0, home };
        for weeks in [3, 2, 0] {
            journal.writer().append(&vec![entry_from(weeks); 3]).unwrap();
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
fn no_byte_can_change_unnoticed() {
    let journal = Journal::new();
    let original = fs::read(journal.segment(6)).unwrap();
    for index in (0..original.len()).step_by(3) {
        let mut changed = original.clone();
        changed[index] ^= if index % 2 == 0 { 1 } else { 0x20 };
        fs::write(journal.segment(6), changed).unwrap();
        assert!(journal.folder.verify(None).is_err(), "byte {index}");
    }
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
    assert!(Folder::open_or_create(&dir, Some(&dir.join("key"))).is_err());
    let write = |run: usize| {
        let writer =
            Arc::new(Writer::new(Folder::open_or_create(&dir, Some(&key)).unwrap().0).unwrap());
        for call in 0..10 {
            let (call_id, target, command) =
                (format!("c_{call}"), "local".into(), "echo hunter2".into());
            let card = Card {
                call_id,
                action: Action::Run,
                target,
                command,
                cwd: None,
                stdin: None,
                timeout_seconds: None,
            };
            let log =
                CallLog::attempt(writer.clone(), &format!("r_{run}"), card, Decision::Allowed)
                    .unwrap();
            if call > 0 {
                log.outcome(State::Completed, None, None).unwrap();
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|run| drop(scope.spawn(move || write(run)))));

    let folder = Folder::open(&dir).unwrap();
    let history = folder.read(&key, |_| true).unwrap();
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
    let other = Journal::new();
    assert!(
        folder
            .read(&other.folder.default_key(), |_| true)
            .unwrap_err()
            .to_string()
            .contains("not the right key")
    );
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
    let again = Folder::open_or_create(&journal.path("j"), None);
    assert!(again.err().unwrap().to_string().contains("entries are gone"));
}

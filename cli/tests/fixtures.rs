//! What a release has stored must open whole in every later one.

use std::fs;
use std::path::Path;

use serde_json::Value;
use verbatim_audit::State;
use verbatim_audit::journal::Folder;
use verbatim_sync::load_any_record;

const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/v1");

/// Later versions may add fields, and may lose none.
fn holds(now: &Value, then: &Value) -> bool {
    match then {
        Value::Object(fields) => fields.iter().all(|(name, then)| holds(&now[name], then)),
        _ => now == then,
    }
}

#[test]
fn records_lose_nothing() {
    for name in
        ["exit", "signal", "cut-off", "unsent", "truncated", "spooled", "terminal", "redacted"]
    {
        let (path, mut written) = (Path::new(V1).join(format!("{name}.json")), Vec::new());
        load_any_record(&path, None).unwrap().view().write_json(&mut written).unwrap();
        let [now, then] =
            [written, fs::read(path).unwrap()].map(|it| serde_json::from_slice(&it).unwrap());
        assert!(holds(&now, &then), "{name}: {now}");
    }
    let spooled = verbatim_sync::load_record(Path::new(V1).join("spooled.json"), None).unwrap();
    assert!(spooled.stdout.data[..] == b"y\n".repeat(550_000));
}

#[test]
fn the_journal_verifies_and_opens() {
    let folder = Folder::open(&Path::new(V1).join("journal")).unwrap();
    assert_eq!(folder.verify(None).unwrap().entries, 14);
    let key = folder.reading_key(Some(&Path::new(V1).join("journal.key")), || unreachable!());
    let history = folder.read(&key.unwrap(), |_| true);
    let calls = Vec::from_iter(history.runs.iter().flat_map(|(_, calls)| calls));
    assert!(calls.iter().all(|call| call.attempt().is_some() && call.record().is_some()));
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| call.state())),
        [
            State::Completed,
            State::Completed,
            State::OutcomeUnknown,
            State::FailedBeforeDispatch,
            State::TimedOutAfterDispatch
        ]
    );
}

/// Begun by the first release, and then written on and protected in format 2.
#[test]
fn a_journal_of_both_formats_opens_with_its_passphrase() {
    let v2 = Path::new(V1).with_file_name("v2");
    let folder = Folder::open(&v2.join("journal")).unwrap();
    let key = folder.reading_key(Some(&v2.join("journal.key")), || Ok("fixture passphrase".into()));
    let history = folder.read(&key.unwrap(), |_| true);
    let calls = Vec::from_iter(history.runs.iter().flat_map(|(_, calls)| calls));
    assert!(history.fault.is_none() && calls.iter().all(|call| call.state() == State::Completed));
    let kinds = Vec::from_iter(calls.iter().map(|call| {
        let attempt = call.attempt().unwrap();
        (
            attempt.by.as_ref().map(|by| by.rule.is_some()),
            attempt.group.is_some(),
            call.entries.len(),
        )
    }));
    assert_eq!(kinds, [(None, false, 3), (Some(false), false, 3), (Some(true), true, 4)]);
    assert_eq!(calls[1].record().unwrap().view().facts().stdout.text().unwrap(), "TOKEN=***\n");
}

//! The written form, and what readers accept and refuse.

use serde_json::{Value, json};

use crate::rig::*;

fn load(json: &Value) -> Result<Record, ReadError> {
    Record::from_json(json.to_string().as_bytes())
}

fn minimal() -> Value {
    json!({
        "stdout": {"encoding": "base64", "data": "e30K", "truncated": false},
        "stderr": {"encoding": "base64", "data": "", "truncated": false},
        "events": [{"seq": 1, "stream": "stdout", "offset": 0, "length": 3}],
        "termination": {"kind": "exit", "exit_status": 0, "exit_signal": null, "core_dumped": null},
        "transport_error": null,
        "started_at": "2027-01-02T08:00:00.120Z",
        "finished_at": "2027-01-02T08:00:00.181Z",
    })
}

fn full() -> Value {
    let record = Rig::started(|policy| policy.limits[Stderr] = Limit::new(3, 3))
        .send([err(b"war"), out(b"{}\n"), err(&[b'.'; 94]), err(b"end"), Message::StdinClosed])
        .send(exit(0))
        .record();
    serde_json::from_str(&record.to_json()).unwrap()
}

fn edited(mut json: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    json.pointer_mut(parent).unwrap()[key] = value;
    json
}

#[test]
fn version_one_is_written_like_this() {
    let expected = json!({
        "version": 1, "mode": "structured", "id": null,
        "command": null, "argv": null, "cwd": null, "env_names": null, "target": null,
        "dispatch": "confirmed",
        "stdin": {"bytes_sent": 0, "end": "eof"},
        "stdout": {"encoding": "base64", "data": "e30K", "tail": null, "truncated": false,
                   "bytes_seen": 3, "bytes_retained": 3, "bytes_discarded": 0, "end": "eof"},
        "stderr": {"encoding": "base64", "data": "d2Fy", "tail": {"offset": 97, "data": "ZW5k"},
                   "truncated": true, "bytes_seen": 100, "bytes_retained": 6, "bytes_discarded": 94,
                   "end": "eof", "policy": "head_tail", "cut_by": "call", "limit_chosen": true},
        "order": "wire",
        "events": [
            {"seq": 1, "stream": "stderr", "offset": 0, "length": 3},
            {"seq": 2, "stream": "stdout", "offset": 0, "length": 3},
            {"seq": 3, "stream": "stderr", "offset": 97, "length": 3},
        ],
        "success": true,
        "termination": {"kind": "exit", "exit_status": 0, "exit_signal": null,
                        "core_dumped": null, "signal_message": null},
        "timed_out": false, "cancelled": false, "intervention": null, "transport_error": null,
        "may_be_running": false, "retry_safe": false,
        "started_at": null, "finished_at": null, "duration_ms": 0,
    });
    assert_eq!(full(), expected);
}

#[test]
fn the_fast_writer_agrees_with_serde_whatever_the_command_says() {
    let large: Vec<u8> = (0..2_000_003u32).map(|n| (n % 251) as u8).collect();
    let mut record = Rig::started(|_| {}).send([out(&large), err(&large)]).send(exit(0)).record();
    record.command = Some(r#"echo "data":"" \"data":"""#.into());
    record.argv = Some(vec![b"\xff\xfe"[..].into()]);
    let json = record.to_json();
    assert_eq!(json, serde_json::to_string(&record).unwrap());
    assert_eq!(Record::from_json(json.as_bytes()).unwrap(), record);
}

#[test]
fn what_the_minimal_form_leaves_out_stays_unknown() {
    let record = load(&minimal()).unwrap();
    assert!(record.success() && !record.retry_safe() && !record.may_be_running());
    assert_eq!((&*record.stdout.data, record.events.len()), (&b"{}\n"[..], 1));
    assert_eq!(
        (record.stdout.bytes_seen, &record.stdout.end, &record.dispatch),
        (None, &None, &None)
    );
    assert_eq!(Record::from_json(record.to_json().as_bytes()).unwrap(), record);

    let cut = load(&edited(minimal(), "/stdout/truncated", json!(true))).unwrap();
    assert_eq!((cut.stdout.retained_ranges(), cut.stdout.bytes_discarded), (None, None));
}

#[test]
fn events_that_do_not_fit_are_set_aside() {
    for (pointer, value) in [
        ("/events/0/length", json!(u64::MAX)),
        ("/events/0/length", json!(2)),
        ("/events/2/offset", json!(3)),
        ("/events/2/seq", json!(1)),
    ] {
        let record = load(&edited(full(), pointer, value)).unwrap();
        assert!(record.success() && record.events.is_empty(), "{pointer}");
        assert_eq!(record.unused_events.unwrap().events.len(), 3);
    }
}

#[test]
fn unknown_fields_are_ignored_and_unknown_names_kept() {
    let json = edited(full(), "/novelty", json!({"a": 1}));
    let json = edited(json, "/termination/kind", json!("teleported"));
    let json = edited(json, "/termination/exit_status", Value::Null);
    let json = edited(edited(json, "/dispatch", json!("queued")), "/retry_safe", json!(true));
    let record = load(&json).unwrap();
    assert!(!record.success() && !record.retry_safe());
    assert!(record.to_json().contains(r#""kind":"teleported""#));
}

#[test]
fn a_claim_of_success_counts_only_with_the_facts_behind_it() {
    for end in ["abandoned", "lost", "paused"] {
        let record = load(&edited(full(), "/stderr/end", json!(end))).unwrap();
        assert!(!record.success() && record.to_json().contains(r#""success":false"#), "{end}");
    }
    assert!(!load(&edited(full(), "/success", json!(false))).unwrap().success());
    assert_eq!(load(&edited(full(), "/success", Value::Null)).unwrap().success, Some(true));
}

#[test]
fn bad_records_are_refused_by_cause() {
    for (pointer, value, cause) in [
        ("/version", json!(2), "version 2"),
        ("/mode", json!("terminal"), "terminal"),
        ("/stdout/data", json!("!!!!"), "base64"),
        ("/stdout/data", Value::Null, "needs `data`"),
        ("/stdout/bytes_retained", json!(4), "bytes_retained is 4"),
        ("/stdout/bytes_seen", json!(9), "bytes_seen is 9"),
        ("/stderr/truncated", json!(false), "truncated is false"),
        ("/stderr/tail/offset", json!(u64::MAX), "the tail"),
        ("/termination/exit_status", Value::Null, "no exit_status"),
        ("/termination/exit_status", json!(-1), "-1"),
        ("/termination/exit_status", json!(1), "claims success"),
        ("/dispatch", json!("not_sent"), "never started"),
        ("/retry_safe", json!(true), "retry_safe"),
    ] {
        let error = load(&edited(full(), pointer, value)).unwrap_err().to_string();
        assert!(error.contains(cause), "{pointer}: {error}");
    }
    let reshaped = json!({"stdout": [], "version": 7});
    assert!(matches!(load(&reshaped), Err(ReadError::Version(7))));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{:#}\n\n", full()).replace('\n', "\r\n");
    assert_eq!(Record::from_json(saved.as_bytes()).unwrap(), load(&full()).unwrap());
}

#[test]
fn a_spool_must_be_the_recorded_file() {
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let open = |name: &str, contents: &[u8]| {
        let stdout = json!({"encoding": "spool", "data": null, "truncated": false, "end": "eof",
                            "spool": {"name": name, "length": 3, "sha256": abc}});
        let json = edited(full(), "/stdout", stdout).to_string();
        Record::from_json_with_spools(json.as_bytes(), |_| Ok(contents.to_vec().into()))
    };
    assert_eq!(open("c_a.stdout", b"abc").unwrap().stdout.text().unwrap(), "abc");
    for (name, contents, cause) in [
        ("c_a.stdout", &b"abd"[..], "altered"),
        ("c_a.stdout", b"ab", "2 bytes"),
        ("id_rsa", b"abc", "not named as a spool"),
        ("../a.stdout", b"abc", "bare file name"),
    ] {
        let error = open(name, contents).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

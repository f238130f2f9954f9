//! Each way of ending has a record of its own.

use serde_json::{Value, json};

use crate::rig::*;

fn running() -> Rig {
    Rig::started(|_| {})
}

/// `[kind, status, signal, dispatch, stdout's end, error code, may_be_running, retry_safe]`.
fn facts(rig: Rig) -> Value {
    let it: Value = serde_json::from_str(&rig.record().to_json()).unwrap();
    let ending = &it["termination"];
    json!([
        ending["kind"],
        ending["exit_status"],
        ending["exit_signal"],
        it["dispatch"],
        it["stdout"]["end"],
        it["transport_error"]["code"],
        it["may_be_running"],
        it["retry_safe"],
    ])
}

#[test]
fn endings_are_told_apart() {
    use Message::{Cancel, Closed, Dispatched, ExitStatus, Refused, SetupFailed, TransportFailed};
    let lost = || TransportFailed(error(Phase::Stream, "lost"));
    let fresh = || Rig::new(|_| {});
    let cases = [
        (
            running().send([err(b"warning")]).send(exit(0)),
            json!(["exit", 0, null, "confirmed", "eof", null, false, false]),
        ),
        (running().send(exit(3)), json!(["exit", 3, null, "confirmed", "eof", null, false, false])),
        (
            running().send([out(b"part"), killed("SIGSEGV"), Closed]),
            json!(["signal", null, "SEGV", "confirmed", "eof", null, false, false]),
        ),
        (
            running().send([Closed]),
            json!(["unknown", null, null, "confirmed", "eof", null, true, false]),
        ),
        (
            running().send([out(b"o"), err(b"e"), lost()]),
            json!(["transport_error", null, null, "confirmed", "lost", "lost", true, false]),
        ),
        (
            running().send([ExitStatus(0), lost()]),
            json!(["exit", 0, null, "confirmed", "lost", "lost", true, false]),
        ),
        (
            Rig::started(timeout(1000)).wait(1500).send(exit(0)),
            json!(["timeout", 0, null, "confirmed", "eof", null, true, false]),
        ),
        (
            fresh().send([Dispatched, Cancel(By::Caller)]).wait(9000),
            json!(["cancelled", null, null, "sent", "abandoned", null, true, false]),
        ),
        (
            fresh().send([Cancel(By::Caller)]),
            json!(["cancelled", null, null, "not_sent", "not_opened", null, false, true]),
        ),
        (
            fresh().send([Dispatched, Refused(error(Phase::Exec, "no"))]),
            json!(["transport_error", null, null, "refused", "not_opened", "no", false, true]),
        ),
        (
            fresh().send([TransportFailed(error(Phase::Connect, "shut"))]),
            json!(["transport_error", null, null, "not_sent", "not_opened", "shut", false, true]),
        ),
        (
            running().send([SetupFailed(error(Phase::Exec, "env"))]).send(exit(0)),
            json!(["transport_error", 0, null, "confirmed", "eof", "env", false, false]),
        ),
    ];
    for (rig, expected) in cases {
        assert_eq!(facts(rig), expected);
    }
}

#[test]
fn success_needs_status_zero_first_and_a_whole_transport() {
    assert!(running().send([err(b"noise")]).send(exit(0)).record().success());
    let lost = Message::TransportFailed(error(Phase::Stream, "lost"));
    for rig in [
        running().send(exit(1)),
        running().send([Message::Closed]),
        running().send([Message::ExitStatus(0), lost]),
        running().send([Message::Cancel(By::Caller)]).send(exit(0)),
        running().send([Message::ExitStatus(0), Message::Cancel(By::Caller)]),
        running().send([Message::ExitStatus(0)]).send(exit(1)),
        running().send([Message::ExitStatus(0), killed("KILL"), Message::Closed]),
    ] {
        let record = rig.record();
        assert!(record.to_json().contains(r#""success":false"#), "{record}");
        assert!(record.view().verdict() != view::Verdict::Succeeded && record.check().is_err());
    }
}

#[test]
fn check_fails_on_a_cut_that_the_caller_did_not_ask_for() {
    let cut = |chosen| {
        let limit =
            |policy: &mut Policy| (policy.limits[0].head, policy.limits[0].chosen) = (1, chosen);
        Rig::started(limit).send([out(&[0; 70_000])]).send(exit(0)).record().check()
    };
    assert!(cut(true).is_ok());
    let error = cut(false).unwrap_err();
    assert!(error.to_string().contains("the default limit"), "{error}");
    assert_eq!(error.record.stdout.bytes_seen, Some(70_000));
}

#[test]
fn a_limit_on_one_stream_leaves_the_other_and_the_status() {
    let record = Rig::started(|policy| policy.limits[Stderr] = Limit::new(0, 2))
        .send([err(b"flood"), out(b"whole"), err(b"more")])
        .send(exit(7))
        .record();
    assert_eq!(record.stdout.text().unwrap(), "whole");
    assert_eq!((record.stderr.policy, record.stderr.cut_by), (Some(Keep::Tail), Some(CutBy::Call)));
    assert_eq!(record.termination.exit_status, Some(7));
}

#[test]
fn stopping_at_a_limit_cancels() {
    let rig = Rig::started(|policy| policy.limits[Stdout] = Limit::new(2, 0).then_stop());
    let rig = rig.send([out(b"ab")]);
    assert_eq!(rig.orders, []);
    let record = rig.send([out(b"c"), killed("TERM"), Message::Closed]).record();
    assert_eq!((record.termination.kind, record.cancelled), (Kind::Cancelled, Some(true)));
    assert_eq!(record.intervention.unwrap().by, By::Limit);
}

#[test]
fn a_failed_stdin_source_cancels_and_never_becomes_eof() {
    let record = running()
        .send([Message::StdinSent(5), Message::StdinFailed, Message::StdinClosed])
        .send(exit(0))
        .record();
    assert_eq!(record.termination.kind, Kind::Cancelled);
    let stdin = record.stdin.unwrap();
    assert_eq!((stdin.bytes_sent, stdin.end), (5, StdinEnd::Failed));
}

#[test]
fn the_summary_is_plain_text_and_admits_doubt() {
    let lost = running().send([Message::TransportFailed(error(Phase::Stream, "lost"))]).record();
    assert_eq!(
        lost.to_string(),
        "was cut off; stream failed: it broke; its outcome is unknown and it may still be running"
    );
    let forged = running().send([killed("X\x1b[2J\u{202e}"), Message::Closed]).record();
    assert_eq!(forged.to_string(), r"was killed by signal X\x1b[2J\u{202e}");
}

//! Deadlines, escalation and draining.

use std::time::Duration;

use crate::rig::Action::{Close, Terminate};
use crate::rig::*;

const TERM: Action = Action::Signal(Signal::Term);
const KILL: Action = Action::Signal(Signal::Kill);

fn exited(adjust: impl FnOnce(&mut Policy)) -> Rig {
    Rig::started(adjust).send([Message::ExitStatus(0)])
}

fn chatter(mut rig: Rig) -> Rig {
    for _ in 0..100 {
        rig = rig.wait(1000).send([out(b".")]);
    }
    rig
}

#[test]
fn stopping_is_term_grace_kill_drain_close() {
    let rig = Rig::started(timeout(1000)).wait(60_000);
    assert_eq!(rig.orders, [(1000, TERM), (6000, KILL), (6500, Close), (7000, Terminate)]);
    let record = rig.record();
    assert!(record.may_be_running());
    let stop = record.intervention.unwrap();
    assert_eq!((stop.by, stop.phase, stop.closed), (By::Deadline, Phase::Stream, false));
    assert_eq!(stop.signals, ["TERM", "KILL"]);
}

#[test]
fn output_during_the_grace_period_is_kept() {
    let rig = Rig::started(timeout(1000)).send([Message::Reach(Reach::Group)]);
    let rig = rig.wait(2000).send([err(b"bye"), killed("TERM")]);
    let record = rig.send([Message::Closed]).record();
    assert_eq!(record.stderr.text().unwrap(), "bye");
    assert_eq!(record.to_string(), "timed out, then was killed by signal TERM");
    assert!(record.intervention.unwrap().closed);
}

#[test]
fn a_close_that_answers_ours_is_not_an_eof() {
    let record = Rig::started(timeout(0)).wait(5600).send([Message::Closed]).record();
    assert_eq!(record.stdout.end, Some(StreamEnd::Abandoned));
    assert!(record.intervention.unwrap().closed);
}

#[test]
fn a_deadline_before_dispatch_names_the_phase() {
    let rig = Rig::new(timeout(500)).send([Message::Phase(Phase::Handshake)]).wait(9000);
    assert_eq!(rig.orders, [(500, Terminate)]);
    let record = rig.record();
    assert!(record.retry_safe());
    assert_eq!(record.intervention.unwrap().phase, Phase::Handshake);
}

#[test]
fn ended_streams_still_wait_for_the_status() {
    let ends = StreamName::BOTH.map(Message::EndOfStream);
    let rig = Rig::started(|_| {}).send(ends).wait(3_600_000);
    assert!(!rig.is_done());
    assert!(rig.send([Message::ExitStatus(0)]).record().success());
}

fn linger(ms: u64) -> impl FnOnce(&mut Policy) {
    move |policy| policy.linger = Some(Duration::from_millis(ms))
}

#[test]
fn by_default_the_streams_are_read_to_their_end_and_nothing_is_signalled() {
    let rig = exited(|policy| policy.cleanup = true).wait(4999);
    assert!(!rig.is_held_open());
    let rig = rig.wait(1);
    assert!(rig.is_held_open());
    let rig = rig.wait(86_400_000).send([out(b"late"), Message::Closed]);
    assert_eq!(rig.orders, [(86_405_000, Terminate)]);
    let record = rig.record();
    assert!(record.success() && !record.may_be_running());
    assert_eq!(record.stdout.text().unwrap(), "late");
}

#[test]
fn a_slow_link_is_not_said_to_be_a_background_child() {
    let rig = exited(|_| {}).send([Message::Held(Hold::Link)]).wait(600_000);
    assert!(!rig.is_held_open());
    assert!(rig.send([Message::Held(Hold::None)]).is_held_open());
}

#[test]
fn linger_ends_reading_after_silence_alone() {
    let rig = chatter(exited(linger(3000))).wait(60_000);
    assert_eq!(rig.orders, [(103_000, Close), (103_000, Terminate)]);
    let record = rig.record();
    assert!(record.success() && record.may_be_running() && record.stdout.end_chosen);
    assert_eq!(record.stdout.end, Some(StreamEnd::Abandoned));
}

#[test]
fn a_deadline_that_ends_the_reading_is_no_success() {
    for silence in [None, Some(Duration::from_secs(3))] {
        let both = |policy: &mut Policy| {
            (policy.timeout, policy.linger) = (Some(Duration::from_secs(7)), silence)
        };
        let record = chatter(exited(both)).record();
        assert_eq!((record.duration_ms, record.timed_out), (Some(7000), Some(true)));
        assert!(!record.success() && record.may_be_running());
    }
}

#[test]
fn held_output_is_no_silence() {
    for hold in [Hold::Consumer, Hold::Link] {
        let rig = exited(linger(1000)).send([Message::Held(hold)]).wait(600_000);
        let record = rig.send([out(b"late"), Message::Closed]).record();
        assert_eq!(record.stdout.text().unwrap(), "late");
    }
}

#[test]
fn a_signal_shows_that_all_has_stopped_only_if_it_reached_all() {
    let ends = || [killed("TERM"), Message::Closed];
    let stopped = |reach| Rig::started(timeout(0)).send([Message::Reach(reach)]);
    assert!(!stopped(Reach::Group).send(ends()).record().may_be_running());
    for reach in [Reach::Unknown, Reach::Shell, Reach::WatchedGroup] {
        assert!(stopped(reach).send(ends()).wait(9000).record().may_be_running(), "{reach:?}");
    }
    // The close only answers ours.
    let held = stopped(Reach::Group).send([killed("TERM")]).wait(5600).send([Message::Closed]);
    assert!(held.record().may_be_running());

    let watched = || {
        Rig::started(|_| {})
            .send([Message::Reach(Reach::WatchedGroup), Message::Cancel(By::Caller)])
    };
    let rig = watched().send(ends()).wait(100).send([Message::GroupKill, Message::GroupEnded]);
    assert_eq!(rig.orders, [(0, TERM), (100, Terminate)]);
    assert!(!rig.record().may_be_running());
    let rig = watched().send(ends()).wait(9000);
    assert_eq!(rig.orders, [(0, TERM), (5000, KILL), (5500, Terminate)]);
    assert!(!rig.record().intervention.unwrap().group_kill);
}

#[test]
fn clean_up_stops_the_group_and_the_streams_stay_abandoned() {
    let clean = |policy: &mut Policy| (policy.cleanup, policy.linger) = (true, Some(policy.grace));
    let rig = exited(clean).wait(5001).send([Message::Closed]);
    assert_eq!(rig.orders, [(5000, TERM), (5001, Terminate)]);
    let record = rig.record();
    assert!(record.success());
    assert_eq!((record.stdout.end, record.cancelled), (Some(StreamEnd::Abandoned), Some(false)));
    assert_eq!(record.intervention.unwrap().by, By::Cleanup);
}

#[test]
fn a_cancel_after_the_exit_is_kept_beside_it() {
    let record = exited(|_| {}).send([Message::Cancel(By::Caller)]).record();
    assert_eq!((record.termination.kind, record.cancelled), (Kind::Exit, Some(true)));
}

#[test]
fn hurrying_cuts_the_grace_period_short_and_nothing_else() {
    let rig =
        Rig::started(|_| {}).send([Message::Hurry]).wait(10).send([Message::Cancel(By::Caller)]);
    assert_eq!(
        rig.wait(10).send([Message::Hurry, Message::Hurry]).orders,
        [(10, TERM), (20, KILL)]
    );
}

#[test]
fn output_from_before_the_exit_gets_a_grace_period_past_the_deadline_and_then_is_owned_up_to() {
    let held = || exited(timeout(1000)).send([Message::Held(Hold::Link)]).wait(5999);
    assert!(held().send([out(b"late"), Message::Closed]).record().check().is_ok());
    assert!(!held().send([Message::Held(Hold::None)]).record().success());

    let record = held().wait(1).record();
    assert_eq!((&record.termination.kind, record.timed_out), (&Kind::Exit, Some(true)));
    let error = record.check().unwrap_err().to_string();
    assert_eq!(
        error,
        "the command exited with status 0, but reading was stopped (deadline) before its output ended; \
         something that it started may still be running"
    );
    assert!(held().send([Message::Cancel(By::Interrupt)]).record().check().is_err());
}

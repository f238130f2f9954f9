//! Links and servers that fall silent, on default settings and a clock that skips the minutes.

use std::future::poll_fn;
use std::time::Duration;

use verbatim_engine::{Engine, Handle};
use verbatim_sync::{Command, Destination, Options, StreamEnd};
use verbatim_tests::eventually;
use verbatim_tests::lab::{Clock, Lab, Link, Relay};

use crate::output;

fn started(engine: &Engine, host: impl Into<Destination>, command: &Command) -> Handle {
    let call = engine.start(host.into(), command.clone(), false).unwrap();
    assert!(smol::block_on(poll_fn(|cx| call.poll_started(cx))));
    call
}

/// A call whose status has arrived, on a link that has stalled ahead of some of its output.
fn stalled_after_the_status(lab: &Lab, clock: &Clock, linger: Option<Duration>) -> (Relay, Handle) {
    // The window is 2 MiB, so the rest waits in the server while the status goes ahead.
    let link = Link::delayed(Duration::from_millis(100)).stalling_after(2_110_000);
    let relay = lab.relay(lab.openssh("server", ""), link);
    lab.host("host", relay.port, "");
    let mut command = Command::shell("head -c 2140000 /dev/zero");
    linger.into_iter().fold(&mut command, Command::linger);
    let call = started(&clock.engine(lab.options()), "host", &command);
    eventually("the link stalls", || relay.is_stalled());
    (relay, call)
}

#[test]
fn a_link_that_dies_after_the_status_is_a_transport_error() {
    for linger in [None, Some(Duration::from_secs(1))] {
        let (lab, clock) = (Lab::new(), Clock::default());
        let (_relay, call) = stalled_after_the_status(&lab, &clock, linger);
        let (record, seconds) = clock.skip_until_finished(&call);
        assert_eq!(record.termination.exit_status, Some(0), "{record}");
        assert!(!record.success() && record.may_be_running() && seconds > 50, "{seconds}");
        assert_eq!(record.stdout.end, Some(StreamEnd::Lost));
        assert_eq!(record.transport_error.unwrap().code, "keepalive_timeout");
    }
}

#[test]
fn a_link_that_comes_back_brings_every_byte() {
    for linger in [None, Some(Duration::from_secs(1))] {
        let (lab, clock) = (Lab::new(), Clock::default());
        let (relay, call) = stalled_after_the_status(&lab, &clock, linger);
        clock.skip(40);
        assert!(call.progress().held_open.is_none());
        relay.resume();
        assert_eq!(output(Clock::record(&call)).len(), 2_140_000);
    }
}

#[test]
fn a_stall_is_not_the_silence_that_linger_waits_for() {
    let (lab, clock) = (Lab::new(), Clock::default());
    let relay = lab.relay(lab.openssh("server", ""), Link::default());
    lab.host("host", relay.port, "");
    let [go, done] = ["work/go", "work/done"].map(|name| lab.path(name).display().to_string());
    let mut late = Command::shell(format!(
        "(until test -e {go}; do sleep 0.05; done; echo late; : > {done}) &"
    ));
    let call = started(&clock.engine(lab.options()), "host", late.linger(Duration::from_secs(20)));
    eventually("the exit has been probed", || call.progress().held_open.is_some());
    relay.stall();
    lab.append("work/go", "");
    eventually("it has written", || lab.path("work/done").exists());
    clock.skip(30);
    relay.resume();
    assert_eq!(output(Clock::record(&call)), "late\n");
}

#[test]
fn an_unanswered_probe_is_never_an_empty_queue() {
    let (lab, clock) = (Lab::new(), Clock::default());
    lab.rogue("rogue");
    let mut command = Command::shell("status 0; wait; out 4; close");
    command.pipe_stdin().linger(Duration::from_secs(1));
    let call = started(&clock.engine(lab.options()), "rogue", &command);
    let input = call.take_input().unwrap();
    clock.skip(200);
    input.close();
    assert_eq!(output(Clock::record(&call)), "oooo");
}

/// How many keepalives a server that ignores them gets in 200 silent seconds, or why the call failed.
fn keepalives(options: Options, host: Destination) -> Result<usize, String> {
    let (clock, mut command) =
        (Clock::default(), Command::shell("wait; keepalives; status 0; close"));
    let call = started(&clock.engine(options), host, command.pipe_stdin());
    let input = call.take_input().unwrap();
    clock.skip(200);
    input.close();
    let record = Clock::record(&call);
    record
        .transport_error
        .clone()
        .map_or_else(|| Ok(output(record).parse().unwrap()), |it| Err(it.code))
}

#[test]
fn keepalives_cut_a_server_that_never_answers_only_if_they_were_asked_for() {
    let lab = Lab::new();
    let port = lab.rogue("rogue");
    lab.host("off", port, "ServerAliveInterval 0");
    lab.host("on", port, "ServerAliveInterval 15");
    let on = |host: Destination| keepalives(lab.options(), host);
    assert!(on("rogue".into()).is_ok_and(|count| count > 3));
    assert_eq!(on("off".into()), Ok(0));
    assert_eq!(on(Destination::new("on").option("ServerAliveInterval=0")), Ok(0));
    assert_eq!(on("on".into()), Err("keepalive_timeout".into()));
}

#[test]
fn with_keepalives_off_a_call_outlasts_any_stall() {
    let (lab, clock) = (Lab::new(), Clock::default());
    let relay = lab.relay(lab.openssh("server", ""), Link::default());
    lab.host("host", relay.port, "ServerAliveInterval 0");
    let call =
        started(&clock.engine(lab.options()), "host", Command::shell("cat; echo end").pipe_stdin());
    let input = call.take_input().unwrap();
    relay.stall();
    clock.skip(200);
    input.close();
    relay.resume();
    assert_eq!(output(Clock::record(&call)), "end\n");
}

#[test]
fn a_start_up_file_that_swallows_stdin_runs_nothing() {
    let (lab, clock) = (Lab::new(), Clock::default());
    lab.account("bash", "bash", lab.openssh("server", ""));
    lab.append("home-bash/.bashrc", "echo reading; cat >/dev/null\n");
    let mut command = Command::shell("echo ran");
    let call = clock
        .engine(lab.options())
        .start("bash".into(), command.env("A", "b").clone(), false)
        .unwrap();
    eventually("the start-up file reads", || call.progress().bytes_seen[0] > 0);
    let (record, _) = clock.skip_until_finished(&call);
    assert_eq!(&*record.stdout.data, b"reading\n");
    assert!(record.transport_error.unwrap().message.contains("reads all input"));
}

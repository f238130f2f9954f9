//! Many calls, and the connections under them.

use std::net::TcpStream;
use std::time::Duration;

use verbatim_sync::{Command, Kind, Limit, Live, StreamName, ssh2};
use verbatim_tests::frontend::{Client, Frontend};
use verbatim_tests::lab::{Lab, Link, Relay};
use verbatim_tests::{eventually, on_both_frontends};

use crate::output;

on_both_frontends!(
    calls_on_one_connection_get_their_own_results,
    a_low_max_sessions_is_learnt,
    a_low_max_startups_is_learnt,
    a_restart_between_calls_costs_only_a_new_login,
    a_frozen_connection_leaves_the_pool,
    a_spare_that_the_server_closes_is_not_used,
    idle_connections_close,
    a_waiting_call_keeps_its_deadline,
    floods_and_laggards_do_not_hold_up_neighbours,
    a_failed_login_is_made_once_for_all_who_wait,
    an_adopted_session_gives_the_same_records,
);

/// A server called `host`, behind a relay that counts its connections.
fn relayed(lab: &Lab, port: u16) -> Relay {
    let relay = lab.relay(port, Link::default());
    lab.host("host", relay.port, "ServerAliveInterval 2\nServerAliveCountMax 1");
    relay
}

/// A cut in the instant of sending would be during the next call, not before it.
fn cut_between_calls(relay: &Relay) {
    relay.cut();
    std::thread::sleep(std::time::Duration::from_millis(500));
}

/// Runs `count` calls at once, and checks by the server's own tally that each ran once.
fn run_once_each(lab: &Lab, client: &Client, count: usize) {
    let tally = lab.path("work/tally");
    let start =
        |number| client.start("host", format!("echo {number} >> {}; sleep 0.3", tally.display()));
    for call in (0..count).map(start).collect::<Vec<_>>() {
        output(call.wait());
    }
    let mut ran: Vec<usize> =
        lab.read("work/tally").lines().map(|line| line.parse().unwrap()).collect();
    ran.sort();
    assert_eq!(ran, Vec::from_iter(0..count));
    std::fs::remove_file(tally).unwrap();
}

fn calls_on_one_connection_get_their_own_results(frontend: Frontend) {
    for is_dropbear in [false, true] {
        let lab = Lab::new();
        let relay = relayed(
            &lab,
            if is_dropbear { lab.dropbear("server") } else { lab.openssh("server", "") },
        );
        let client = frontend.client(lab.options().max_connections(1));
        for round in 0..25 {
            let start = |n: u32| {
                client.start("host", format!("seq {round} {n}000; echo e{n} >&2; exit {n}"))
            };
            for (n, call) in (1..).zip((1..=8).map(start).collect::<Vec<_>>()) {
                let (record, lines) =
                    (call.wait(), (round..=n * 1000).map(|line| format!("{line}\n")));
                assert_eq!(record.termination.exit_status, Some(n), "{record}");
                assert!(record.stdout.text().unwrap() == lines.collect::<String>());
                assert_eq!(record.stderr.text().unwrap(), format!("e{n}\n"));
            }
        }
        assert_eq!(relay.accepted(), 1);
    }
}

fn a_low_max_sessions_is_learnt(frontend: Frontend) {
    for limit in [1, 2, 3] {
        let lab = Lab::new();
        let relay = relayed(&lab, lab.openssh("server", &format!("MaxSessions {limit}")));
        let client = frontend.client(lab.options());
        // No call ends meanwhile, so the server refuses a channel only at its limit.
        let start = |_| {
            let call = client.start("host", Command::shell("cat").pipe_stdin());
            call.until_started();
            call
        };
        let calls: Vec<_> = (0..4 * limit).map(start).collect();
        let refusals = lab.read("server.log").matches("no more sessions").count();
        assert_eq!((refusals, relay.accepted()), (1, 4), "MaxSessions {limit}");
        calls.into_iter().for_each(|call| _ = output(call.wait()));

        run_once_each(&lab, &client, 5);
        run_once_each(&lab, &frontend.client(lab.options().max_connections(1)), 5);
    }
}

fn a_low_max_startups_is_learnt(frontend: Frontend) {
    let lab = Lab::new();
    let relay = relayed(&lab, lab.openssh("server", "MaxStartups 2\nMaxSessions 1"));
    run_once_each(&lab, &frontend.client(lab.options()), 20);
    assert!(lab.read("server.log").to_lowercase().contains("maxstartups"));
    assert!(relay.accepted() < 40, "{} connections", relay.accepted());

    let lab = Lab::new();
    relayed(&lab, lab.dropbear("server"));
    run_once_each(&lab, &frontend.client(lab.options()), 20);
}

fn a_restart_between_calls_costs_only_a_new_login(frontend: Frontend) {
    let lab = Lab::new();
    let relay = relayed(&lab, lab.openssh("server", ""));
    let client = frontend.client(lab.options());
    for logins in 1..=3 {
        run_once_each(&lab, &client, 2);
        assert_eq!(relay.accepted(), logins);
        cut_between_calls(&relay);
    }
}

fn a_frozen_connection_leaves_the_pool(frontend: Frontend) {
    let lab = Lab::new();
    let relay = relayed(&lab, lab.openssh("server", ""));
    let client = frontend.client(lab.options());
    assert_eq!(
        client.run("host", "~/relay freeze; sleep 10").transport_error.unwrap().code,
        "keepalive_timeout"
    );
    assert_eq!((output(client.run("host", "echo again")), relay.accepted()), ("again\n".into(), 2));
}

fn a_spare_that_the_server_closes_is_not_used(frontend: Frontend) {
    let lab = Lab::new();
    let relay = relayed(
        &lab,
        lab.openssh("server", "ChannelTimeout *=1s\nClientAliveInterval 1\nClientAliveCountMax 1"),
    );
    let client = frontend.client(lab.options());
    for pause in [0, 3500, 0] {
        assert_eq!(output(client.run("host", "echo hi")), "hi\n");
        std::thread::sleep(Duration::from_millis(pause));
    }
    assert_eq!(relay.accepted(), 1);
}

fn idle_connections_close(frontend: Frontend) {
    let lab = Lab::new();
    let relay = relayed(&lab, lab.openssh("server", ""));
    let client = frontend.client(lab.options().idle_timeout(Duration::from_millis(200)));
    output(client.run("host", "sleep 0.5"));
    eventually("the idle connection closes", || relay.open() == 0);

    let call = frontend.client(lab.options()).start("host", "sleep 0.2; echo outlived its client");
    assert_eq!(output(call.wait()), "outlived its client\n");
    eventually("the dropped client's connection closes", || relay.open() == 0);
}

fn a_waiting_call_keeps_its_deadline(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    let client = frontend.client(lab.options().max_connections(1).max_channels(1));
    let occupant = client.start("host", "sleep 300");
    assert_eq!(occupant.next_event(), Some(Live::Started));
    let patient =
        client.start("host", Command::shell("echo served").timeout(Duration::from_secs(300)));
    let record = client.run("host", Command::shell("true").timeout(Duration::from_millis(100)));
    assert_eq!(record.to_string(), "timed out before it started, in the open phase");
    drop(occupant);
    assert_eq!(output(patient.wait()), "served\n");
}

fn floods_and_laggards_do_not_hold_up_neighbours(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    let client = frontend.client(lab.options().max_connections(1));
    let endless = || Command::shell("yes").limit(StreamName::Stdout, Limit::new(0, 0)).clone();
    let (laggard, flood) = (
        client.start("host", endless()),
        client.start("host", endless().lag(verbatim_sync::Lag::Skip)),
    );
    assert!(laggard.next_text().starts_with('y') && flood.next_text().starts_with('y'));
    for _ in 0..20 {
        let record = client.run("host", "printf a; sleep 0.02; printf b >&2");
        assert!(record.success() && record.events.iter().all(|event| event.ordered));
    }
    let [laggard, flood] = [laggard, flood].map(|call| {
        call.cancel();
        call.wait()
    });
    assert_eq!(
        (&laggard.termination.kind, &flood.termination.kind),
        (&Kind::Cancelled, &Kind::Cancelled)
    );
    assert!(laggard.stdout.bytes_seen < Some(12 << 20), "{:?}", laggard.stdout.bytes_seen);
}

fn a_failed_login_is_made_once_for_all_who_wait(frontend: Frontend) {
    let lab = Lab::new();
    let relay = lab.relay(lab.openssh("server", ""), Link::delayed(Duration::from_millis(20)));
    lab.host("host", relay.port, "User stranger");
    let client = frontend.client(lab.options());
    for call in (0..50).map(|_| client.start("host", "true")).collect::<Vec<_>>() {
        assert_eq!(call.wait().transport_error.unwrap().code, "auth_failed");
    }
    assert_eq!(relay.accepted(), 1);
}

fn an_adopted_session_gives_the_same_records(frontend: Frontend) {
    let lab = Lab::new();
    let relay = relayed(&lab, lab.openssh("server", ""));
    let client = frontend.client_on(verbatim_sync::Link::Libssh2, lab.options());
    let adopted = client.adopt(relay.port, &lab.path("id"));
    let line = "printf out; sleep 0.1; printf err >&2; kill -KILL $$";
    let own = client.run("server", line);
    for call in (0..15).map(|_| client.start(&adopted, line)).collect::<Vec<_>>() {
        let record = call.wait();
        assert_eq!(
            (&record.stdout, &record.stderr, &record.termination),
            (&own.stdout, &own.stderr, &own.termination)
        );
        assert_eq!(record.target.unwrap().host_key, own.target.clone().unwrap().host_key);
    }
    cut_between_calls(&relay);
    let record = client.run(&adopted, "true");
    assert_eq!(
        (record.retry_safe(), &*record.transport_error.unwrap().code),
        (true, "session_ended")
    );
    assert_eq!(relay.accepted(), 1);
}

#[test]
fn an_adopted_session_may_be_compressed() {
    let lab = Lab::new();
    let mut session = ssh2::Session::new().unwrap();
    session.set_compress(true);
    session.set_tcp_stream(TcpStream::connect(("127.0.0.1", lab.openssh("server", ""))).unwrap());
    session.handshake().unwrap();
    session.userauth_pubkey_file("lab", None, &lab.path("id"), None).unwrap();
    assert!(session.methods(ssh2::MethodType::CompSc).unwrap().contains("zlib"));
    let client = verbatim_sync::Client::new();
    let adopted = client.adopt(session, "adopted").unwrap();
    let zeros = output(client.run(adopted, "head -c 40M /dev/zero").unwrap());
    assert!(zeros.len() == 40 << 20 && zeros.bytes().all(|byte| byte == 0));
}

#[test]
fn a_refusal_that_no_one_asked_for_is_not_the_next_commands() {
    let lab = Lab::new();
    lab.rogue("rogue");
    let client = verbatim_sync::Client::with_options(lab.options().max_channels(1));
    for _ in 0..3 {
        assert_eq!(output(client.run("rogue", "out 1; status 0; close; spoil").unwrap()), "o");
        std::thread::sleep(Duration::from_millis(100));
    }
}

//! One command on many hosts.

use verbatim_sync::{Attempts, Client, Command, Destination, FleetEvent, FleetPlan, Kind};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::{Lab, Link};
use verbatim_tests::{eventually, noise, on_both_frontends};

on_both_frontends!(
    a_slow_host_delays_no_other_and_every_host_gets_a_record,
    every_host_gets_all_of_the_input
);

fn a_slow_host_delays_no_other_and_every_host_gets_a_record(frontend: Frontend) {
    let lab = Lab::new();
    let relay = lab.relay(lab.openssh("server", ""), Link::default());
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    lab.host("web*", relay.port, "");
    lab.host("mute*", mute.local_addr().unwrap().port(), "");
    let client = frontend.client(lab.options());

    // Two at a time: the first is stuck throughout, so the others take turns.
    let hosts = ["mute1", "web1", "web2", "web3", "mute2", "web4", "web5"];
    let records = client.run_many(&hosts, &Command::shell("echo hi"), 2, 3);
    let (done, rest) = records.split_at(3);
    assert!(
        done.iter()
            .zip(1..)
            .all(|((index, record), expected)| *index == expected && record.success())
    );
    assert!(
        rest.len() == 4
            && rest.iter().all(|(_, it)| it.termination.kind == Kind::Cancelled && it.retry_safe())
    );
    for (index, record) in &records {
        assert_eq!(record.target.as_ref().unwrap().alias.as_deref(), Some(hosts[*index]));
    }
    assert_eq!(relay.accepted(), 3);
    eventually("no connection lingers", || relay.open() == 0);
}

#[test]
fn nothing_starts_if_one_destination_is_invalid() {
    let lab = Lab::new();
    let relay = lab.relay(lab.openssh("server", ""), Link::default());
    lab.host("web", relay.port, "");
    let client = Client::with_options(lab.options());
    assert!(client.run_many(["web", "not a host"], "true", 9).is_err());
    client.close();
    assert_eq!(relay.accepted(), 0);
}

fn every_host_gets_all_of_the_input(frontend: Frontend) {
    let (lab, input) = (Lab::new(), noise(5 << 20));
    lab.host("web*", lab.openssh("server", ""), "");
    let hosts = ["web1", "nobody@web2", "web3", "web4", "web5"];
    let records = frontend.client(lab.options()).feed_many(&hosts, "cat", 2, &input);
    let got_it = Vec::from_iter(records.iter().map(|it| it.success() && *it.stdout.data == input));
    assert_eq!(got_it, [true, false, true, true, true]);
}

#[test]
fn a_stopped_fleet_starts_no_more_and_lets_the_rest_finish() {
    let lab = Lab::new();
    lab.host("web*", lab.openssh("server", ""), "");
    lab.host("quick", lab.openssh("_quick", "ForceCommand true"), "");
    let client = Client::with_options(lab.options());
    let mut many = client.run_many(["quick", "web1", "web2"], "sleep 2; echo done", 2).unwrap();
    assert_eq!(many.next().unwrap().0, 0);
    many.stop();
    client.close();
    let rest = Vec::from_iter(many.map(|(index, it)| (index, it.success(), it.retry_safe())));
    assert_eq!(rest, [(1, true, false), (2, false, true)]);
}

#[test]
fn a_hosts_own_user_and_port_come_before_those_for_all() {
    let lab = Lab::new();
    let name = format!("ssh://lab@web:{}", lab.openssh("server", ""));
    let hosts = [Destination::new(name).user("nobody").port(1)];
    let mut many = Client::with_options(lab.options()).run_many(hosts, "true", 1).unwrap();
    assert!(many.next().unwrap().1.success());
}

#[test]
fn an_async_plan_gives_each_host_its_own_command_and_lines_before_its_record() {
    let lab = Lab::new();
    lab.host("web*", lab.openssh("server", ""), "");
    let calls = [("web1", "printf 'a\\nb'; exit 1"), ("web2", "echo never")];
    let plan =
        FleetPlan::each(calls).parallel(1).max_failures(1).live(true).record(lab.path("run"));
    let client = verbatim_async::Client::with_options(lab.options());
    let many = client.run_fleet(plan).unwrap();
    let seen = std::iter::from_fn(|| smol::block_on(many.next_event())).map(|event| match event {
        FleetEvent::Line(host, _, line) => format!("{host} {} {}", line.text().0, line.finished),
        FleetEvent::Finished(host, record) => format!("{host} {}", record.view().headline()),
    });
    assert_eq!(Vec::from_iter(seen), ["0 a true", "0 b false", "0 exit 1", "1 not sent"]);
    assert_eq!(Attempts::load(lab.path("run")).unwrap().retry_safe(), ["web2"]);
}

#[test]
fn a_retry_is_refused_without_the_input_that_the_command_had() {
    let lab = Lab::new();
    lab.host("web*", lab.openssh("server", ""), "");
    let (client, mut command) = (Client::with_options(lab.options()), Command::shell("cat; false"));
    let again = |command| FleetPlan::new(["web2"], command).retry(lab.path("run"));
    let bare = again(command.clone());
    command.input("new");
    let first = FleetPlan::new(["web1", "web2"], command.clone()).parallel(1).max_failures(1);
    assert_eq!(client.run_fleet(first.record(lab.path("run"))).unwrap().count(), 2);
    assert!(client.run_fleet(bare).unwrap_err().to_string().contains("had input on stdin"));
    let (_, record) = client.run_fleet(again(command)).unwrap().next().unwrap();
    assert_eq!(record.stdout.bytes().unwrap(), b"new");
}

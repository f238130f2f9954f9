//! One command on many hosts.

use verbatim_sync::{Command, Kind};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::{Lab, Link};
use verbatim_tests::{eventually, on_both_frontends};

on_both_frontends!(a_slow_host_delays_no_other_and_every_host_gets_a_record);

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
    let client = verbatim_sync::Client::with_options(lab.options());
    assert!(client.run_many(["web", "not a host"], "true", 9).is_err());
    client.close();
    assert_eq!(relay.accepted(), 0);
}

//! Killing a command's process group on a server that ignores signal requests.

use std::time::Duration;

use verbatim_sync::{Command, Kind};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::Lab;
use verbatim_tests::{eventually, is_gone, on_both_frontends};

use crate::output;

on_both_frontends!(
    the_group_ends_and_its_neighbour_does_not,
    a_kill_that_has_not_run_is_not_claimed,
    closing_the_client_stops_a_command_behind_a_proxy
);

fn the_group_ends_and_its_neighbour_does_not(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "ForceCommand eval \"$SSH_ORIGINAL_COMMAND\"");
    let client = frontend.client(lab.options());
    let neighbour = client.start("host", Command::shell("cat").pipe_stdin().kill_group(true));

    for (trap, signals) in [("", &["TERM"][..]), ("trap '' TERM;", &["TERM", "KILL"])] {
        let mut command =
            Command::shell(format!("{trap} printf 'own\\036' >&2; sleep 300 & echo $!; wait"));
        let call = client.start("host", command.kill_group(true).grace(Duration::from_secs(2)));
        let child = [call.next_text(), call.next_text()]
            .into_iter()
            .find(|text| text.ends_with('\n'))
            .unwrap();
        call.cancel();
        let record = call.wait();
        assert_eq!(
            (&record.termination.kind, record.may_be_running()),
            (&Kind::Cancelled, false),
            "{record}"
        );
        assert_eq!(
            (record.stdout.text().unwrap(), record.stderr.text().unwrap()),
            (&*child, "own\x1e")
        );
        let stop = record.intervention.unwrap();
        assert!(stop.group_kill && stop.signals == signals, "{stop:?}");
        eventually("the background child is gone", || is_gone(&child));
    }

    neighbour.feed(&b"unharmed"[..]).unwrap();
    assert_eq!(output(neighbour.wait()), "unharmed");
}

fn a_kill_that_has_not_run_is_not_claimed(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "ForceCommand eval \"$SSH_ORIGINAL_COMMAND\"");
    let client = frontend.client(lab.options().max_channels(1).max_connections(1));
    let call = client.start("host", Command::shell("echo $$; exec sleep 300").kill_group(true));
    let pid = call.next_text();
    call.cancel();
    let record = call.wait();
    assert!(record.may_be_running() && !record.intervention.unwrap().group_kill);
    client.close();
    eventually("the kill has had its turn", || is_gone(&pid));
}

fn closing_the_client_stops_a_command_behind_a_proxy(frontend: Frontend) {
    let lab = Lab::new();
    let proxy = format!("ProxyCommand ssh -F {} -W %h:%p server", lab.path("config").display());
    lab.host("host", lab.openssh("server", ""), &proxy);
    let client = frontend.client(lab.options());
    let mut stubborn = Command::shell("trap '' TERM; echo $$; exec sleep 300");
    let call = client.start("host", stubborn.grace(Duration::from_secs(1)));
    let pid = call.next_text();
    client.close();
    assert!(!call.wait().may_be_running() && is_gone(&pid));
}

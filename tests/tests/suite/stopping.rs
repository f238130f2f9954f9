//! Killing a command's process group on a server that ignores signal requests.

use std::time::Duration;

use verbatim_sync::{Command, Kind};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::Lab;
use verbatim_tests::{eventually, is_gone, on_both_frontends};

use crate::output;

on_both_frontends!(the_group_ends_and_its_neighbour_does_not);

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

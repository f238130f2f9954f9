//! OpenSSH's masters: private ones, and those that others share.

use std::process::{Child, Command as Process, Stdio};
use std::time::Duration;

use verbatim_sync::{Command, Dispatch, Kind, Link, LinkKind, Options, StreamEnd};
use verbatim_tests::frontend::{Call, Frontend};
use verbatim_tests::lab::{self, Lab};
use verbatim_tests::{eventually, on_both_frontends};

use crate::output;

on_both_frontends!(
    a_live_master_is_joined_and_a_stale_socket_is_not,
    a_master_that_dies_gives_an_honest_record,
    a_private_master_is_private_and_leaves_with_the_client,
);

/// A master of the user's own, in the foreground.
struct Theirs(Child);

impl Theirs {
    fn start(lab: &Lab, host: &str) -> Self {
        let _ = std::fs::remove_file(lab.path("socket"));
        let mut ssh = Process::new("ssh");
        ssh.args(["-F", "config", "-MN", "-S"])
            .arg(lab.path("socket"))
            .arg(host)
            .current_dir(lab.path(""));
        let master = Self(ssh.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("the master listens", || lab.path("socket").exists());
        master
    }

    fn is_alive(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Theirs {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn sharing(lab: &Lab) -> Options {
    lab.options().option(format!("ControlPath={}", lab.path("socket").display()))
}

fn holders(lab: &Lab) -> bool {
    let pattern = format!("verbatim-holder {}", lab.path("socket").display());
    Process::new("pgrep").args(["-f", &pattern]).output().unwrap().status.success()
}

fn a_live_master_is_joined_and_a_stale_socket_is_not(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    let master = Theirs::start(&lab, "host");
    for _ in 0..3 {
        let target =
            frontend.client(sharing(&lab)).run("host", "true").check().unwrap().target.unwrap();
        assert_eq!((target.link, target.host_key), (Some(LinkKind::OpenSsh), None));
    }
    assert_eq!(lab.logins("host"), 1);

    drop(master);
    assert!(
        frontend
            .client(sharing(&lab))
            .run("host", "true")
            .check()
            .unwrap()
            .target
            .unwrap()
            .host_key
            .is_some()
    );
    assert_eq!(lab.logins("host"), 2);

    // The stale socket makes way for a master of ours, which `ssh` can join, and which then leaves.
    let client = frontend.client(sharing(&lab).option("ControlMaster=auto"));
    output(client.run("host", "true"));
    assert_eq!(lab.shell("ssh -F config -S socket host echo joined"), "joined\n");
    assert_eq!(lab.logins("host"), 3);
    client.close();
    eventually("the master leaves", || lab.masters().is_empty() && !lab.path("socket").exists());
}

fn a_master_that_dies_gives_an_honest_record(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    let line = format!("echo ran | tee -a {}; sleep 30", lab.path("work/runs").display());
    for is_shared in [true, false] {
        let theirs = is_shared.then(|| Theirs::start(&lab, "host"));
        let client = frontend
            .client_on(Link::OpenSsh, if is_shared { sharing(&lab) } else { lab.options() });
        let call = client.start("host", &*line);
        assert_eq!(call.next_text(), "ran\n");
        drop(theirs);
        lab.masters().iter().for_each(|id| drop(lab.shell(&format!("kill -9 {id} || true"))));
        let record = call.wait();
        assert_eq!(
            (
                record.termination.kind.clone(),
                record.dispatch.clone(),
                record.stdout.end.clone(),
                record.may_be_running
            ),
            (Kind::TransportError, Some(Dispatch::Confirmed), Some(StreamEnd::Lost), Some(true))
        );
        assert_eq!(
            (&*record.stdout.data, &*record.transport_error.unwrap().code),
            (&b"ran\n"[..], "connection_lost")
        );
        assert_eq!(output(client.run("host", "echo next")), "next\n");
        client.close();
    }
    assert_eq!(lab.read("work/runs"), "ran\nran\n");
}

fn a_private_master_is_private_and_leaves_with_the_client(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "LogLevel DEBUG1");
    let dir = lab.path("").display().to_string();
    lab.append("hosts", &format!("LocalForward {dir}forwarded 127.0.0.1:1\nPermitLocalCommand yes\nLocalCommand touch {dir}local\n"));
    let client = frontend.client_on(Link::OpenSsh, lab.options().option("SetEnv=TOKEN=hunter2"));
    output(client.run("host", "true"));
    let arguments = lab.shell(&format!("ps -ww -o args= -p {}", lab.masters()[0]));
    let socket = arguments.split(' ').skip_while(|&word| word != "-S").nth(1).unwrap();
    assert!(
        !std::path::Path::new(socket).parent().unwrap().exists() && !arguments.contains("hunter2"),
        "{arguments}"
    );
    assert!(!lab.path("forwarded").exists() && !lab.path("local").exists());
    assert!(lab.read("host.log").contains("server->client cipher: aes128-gcm"));
    client.close();
    eventually("its watchdog leaves too", || lab.masters().is_empty());
}

#[test]
fn a_full_master_is_neither_waited_for_nor_killed() {
    let lab = Lab::new();
    lab.openssh("host", "MaxSessions 1");
    let mut master = Theirs::start(&lab, "host");
    let client = Frontend::Blocking.client(sharing(&lab));
    let call = client.start("host", Command::shell("cat").pipe_stdin());
    call.until_started();
    let other = Frontend::Blocking.client(sharing(&lab));
    assert_eq!(output(other.run("host", "echo beside")), "beside\n");
    other.close();
    call.feed(&b"still here"[..]).unwrap();
    assert_eq!(output(call.wait()), "still here");
    client.close();
    std::thread::sleep(Duration::from_millis(500));
    assert!(master.is_alive() && holders(&lab));
    drop(master);
    eventually("the holder leaves with the master", || !holders(&lab));
}

#[test]
fn a_master_that_has_refused_a_channel_still_expires() {
    let lab = Lab::new();
    lab.openssh("host", "MaxSessions 1");
    let options = sharing(&lab).option("ControlMaster=auto").option("ControlPersist=2");
    let clients = [(); 3].map(|()| Frontend::Blocking.client(options.clone()));
    let call = clients[0].start("host", "sleep 5; echo whole");
    call.until_started();
    for client in &clients[1..] {
        output(client.run("host", "true"));
        client.close();
    }
    assert!(holders(&lab));
    assert_eq!(output(Call::wait(call)), "whole\n");
    clients[0].close();
    eventually("all have left", || {
        lab.masters().is_empty() && !holders(&lab) && !lab.path("socket").exists()
    });
}

#[test]
fn leaving_before_a_channel_has_opened_does_not_kill_the_master() {
    let lab = Lab::new();
    let port = lab.openssh("server", "");
    lab.host("host", lab.relay(port, lab::Link::delayed(Duration::from_millis(400))).port, "");
    let mut master = Theirs::start(&lab, "host");
    let client = Frontend::Blocking.client(sharing(&lab));
    assert!(
        client.run("host", Command::shell("true").timeout(Duration::from_millis(600))).retry_safe()
    );
    client.close();
    eventually("the holder has its answer", || !holders(&lab));
    assert_eq!(
        output(Frontend::Blocking.client(sharing(&lab)).run("host", "echo alive")),
        "alive\n"
    );
    assert!(master.is_alive() && lab.logins("server") == 1);
}

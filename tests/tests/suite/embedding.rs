//! What a program that embeds a frontend can rely on.

use verbatim_sync::{Command, Error};
use verbatim_tests::lab::Lab;
use verbatim_tests::{eventually, is_gone};

use crate::output;

#[test]
fn mistakes_are_errors_and_name_no_secret() {
    let client = verbatim_sync::Client::with_options(Lab::new().options());
    for command in [
        Command::shell(""),
        Command::shell("a\0b"),
        Command::shell("x".repeat(40_000)),
        Command::shell("true").env("TOKEN=hunter2", "").clone(),
        Command::shell("true").env("TOKEN", "hunter2\0").clone(),
    ] {
        let error = client.run("host", command).unwrap_err();
        assert!(matches!(&error, Error::Command(words) if !words.contains("hunter2")), "{error}");
    }
    for destination in [
        "",
        "-oProxyCommand=id",
        "a b",
        "$(id)",
        "`id`@host",
        "host:22",
        "ssh://host:0",
        "ssh://me:hunter2@host",
    ] {
        let error = client.run(destination, "true").unwrap_err();
        assert!(
            matches!(&error, Error::Destination(words) if !words.contains("hunter2")),
            "{error}"
        );
    }
    assert!(matches!(client.run_local("echo needs a shell"), Err(Error::Command(_))));
    assert!(!format!("{:?}", Command::new("x").env("TOKEN", "hunter2")).contains("hunter2"));
    client.close();
    assert_eq!(client.run_local(Command::new("true")).unwrap_err(), Error::Closed);
}

#[test]
fn a_helper_inherits_nothing_of_ours_and_finds_a_relative_program() {
    let lab = Lab::new();
    lab.openssh("openssh", "");
    let client = verbatim_sync::Client::with_options(lab.options());
    let inherited =
        std::process::Command::new("sh").args(["-c", "ls /proc/self/fd"]).output().unwrap();
    let _busy = client.start("openssh", "head -c 2M /dev/zero; sleep 5").unwrap();
    output(client.run("openssh", "true").unwrap());
    let ours =
        client.run_local(Command::new("./sh").current_dir("/bin").args(["-c", "ls /proc/self/fd"]));
    assert_eq!(
        output(ours.unwrap()).lines().count(),
        inherited.stdout.split(u8::is_ascii_whitespace).count() - 1
    );
}

#[test]
fn futures_are_send_run_under_tokio_and_cancel_when_dropped() {
    let lab = Lab::new();
    lab.openssh("openssh", "");
    let client = verbatim_async::Client::with_options(lab.options());
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let pid_file = lab.path("work/pid");
    let sleeper = tokio
        .spawn(client.run("openssh", format!("echo $$ > {}; exec sleep 300", pid_file.display())));
    while std::fs::read_to_string(&pid_file).unwrap_or_default().is_empty() {
        assert_eq!(output(tokio.block_on(client.run("openssh", "echo hi")).unwrap()), "hi\n");
    }
    sleeper.abort();
    assert!(tokio.block_on(sleeper).unwrap_err().is_cancelled());
    eventually("the command is stopped", || is_gone(&lab.read("work/pid")));
}

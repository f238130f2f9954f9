//! The handle of a call: events, input, cancelling and dropping.

use std::io::{self, Read};
use std::time::Duration;

use verbatim_sync::{
    By, Command, Destination, Dispatch, Kind, Lag, Limit, Live, Options, StdinEnd, StreamName,
};
use verbatim_tests::frontend::{Client, Frontend, LOCAL, bash};
use verbatim_tests::lab::Lab;
use verbatim_tests::{eventually, is_gone, noise, on_both_frontends};

use crate::output;

on_both_frontends!(
    events_come_live_and_match_the_record,
    a_slow_reader_gets_every_byte,
    a_skipping_reader_is_told_what_it_missed,
    unread_events_hold_up_neither_input_nor_the_record,
    a_reader_that_stops_to_write_or_wait_misses_nothing,
    a_reader_slows_its_call_until_it_is_dropped,
    a_failing_source_cancels_and_is_no_eof,
    cancelling_stops_the_command,
    dropping_or_closing_stops_the_command,
    cancelling_before_the_start_says_how_far_it_got,
);

fn everywhere(frontend: Frontend, test: impl Fn(&Client, &str)) {
    let lab = Lab::new();
    lab.openssh("openssh", "");
    lab.dropbear("dropbear");
    for host in ["openssh", "dropbear", LOCAL] {
        test(&frontend.client(lab.options()), host);
    }
}

fn events_come_live_and_match_the_record(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        let call =
            client.start(host, bash("printf ask >&2; read -r name; printf $name").pipe_stdin());
        let event = |seq, stream, text: &str| {
            Some(Live::Output { seq, stream, offset: 0, bytes: text.into() })
        };
        assert_eq!(call.next_event(), Some(Live::Started));
        assert_eq!(call.next_event(), event(1, StreamName::Stderr, "ask"));
        call.feed(&b"ada\n"[..]).unwrap();
        assert_eq!(call.next_event(), event(2, StreamName::Stdout, "ada"));
        assert_eq!(call.next_event(), None);
        let order: Vec<_> = call.wait().events.iter().map(|it| (it.seq, it.stream)).collect();
        assert_eq!(order, [(Some(1), StreamName::Stderr), (Some(2), StreamName::Stdout)]);
    });
}

fn a_slow_reader_gets_every_byte(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        // The reader stalls for many grace periods, both before the exit and after it.
        let input = noise(9 << 20);
        let mut cat = Command::new("cat");
        cat.input(input.clone())
            .grace(Duration::from_millis(10))
            .limit(StreamName::Stdout, Limit::new(0, 0));
        let (call, mut received) = (client.start(host, cat), Vec::new());
        while let Some(event) = call.next_event() {
            if let Live::Output { bytes, offset, .. } = event {
                assert_eq!(offset, received.len() as u64);
                if offset >> 20 != (offset + bytes.len() as u64) >> 20 {
                    std::thread::sleep(Duration::from_millis(100));
                }
                received.extend(bytes);
            }
        }
        assert!(received == input, "{host}: {} bytes", received.len());
        assert_eq!(call.wait().stdout.end, Some(verbatim_sync::StreamEnd::Eof));
    });
}

fn a_skipping_reader_is_told_what_it_missed(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        let call = client.start(host, bash("head -c 20M /dev/zero").lag(Lag::Skip));
        eventually("the call ends unread", || call.is_finished());
        let (mut next, mut missed) = (0, 0);
        for event in std::iter::from_fn(|| call.next_event()) {
            let range = match event {
                Live::Output { offset, bytes, .. } => offset..offset + bytes.len() as u64,
                Live::Missed { range, .. } => {
                    missed += range.end - range.start;
                    range
                }
                _ => continue,
            };
            assert_eq!(std::mem::replace(&mut next, range.end), range.start);
        }
        assert!(next == 20 << 20 && missed > 18 << 20, "{next} {missed}");
        assert_eq!(call.wait().stdout.bytes().unwrap().len(), 20 << 20);
    });
}

fn unread_events_hold_up_neither_input_nor_the_record(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        let (call, input) = (client.start(host, Command::new("cat").pipe_stdin()), noise(16 << 20));
        call.feed(&input[..]).unwrap();
        assert!(call.wait().stdout.bytes().unwrap() == input);

        let call = client.start(host, bash("head -c 16M /dev/zero"));
        assert_eq!(call.next_event(), Some(Live::Started));
        assert_eq!(output(call.wait()).len(), 16 << 20);
    });
}

fn a_reader_that_stops_to_write_or_wait_misses_nothing(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        let (call, input) = (client.start(host, Command::new("cat").pipe_stdin()), noise(16 << 20));
        call.until_started();
        call.feed(&input[..]).unwrap();
        assert!(call.record().stdout.bytes().unwrap() == input);
        let mut received = Vec::new();
        for event in call.reader() {
            let Live::Output { bytes, offset, .. } = event else { panic!("{event:?}") };
            assert_eq!(offset, received.len() as u64);
            received.extend(bytes);
        }
        assert!(received == input, "{host}: {} bytes", received.len());
    });
}

fn a_reader_slows_its_call_until_it_is_dropped(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        let call = client.start(host, bash("head -c 50M /dev/zero"));
        let mut reader = call.reader();
        assert_eq!(reader.next(), Some(Live::Started));
        std::thread::sleep(Duration::from_millis(1500));
        assert!(!call.is_finished());
        drop(reader);
        eventually("the call ends unread", || call.is_finished());
        assert!(call.reader().any(|event| matches!(event, Live::Missed { .. })));
        assert_eq!(output(call.wait()).len(), 50 << 20);
    });
}

fn a_failing_source_cancels_and_is_no_eof(frontend: Frontend) {
    struct Broken;

    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the disk is on fire"))
        }
    }

    everywhere(frontend, |client, host| {
        let call = client.start(
            host,
            bash("echo ready; while read -r _; do :; done; echo committed").pipe_stdin(),
        );
        assert_eq!(call.next_text(), "ready\n");
        assert!(call.feed(b"half\n".chain(Broken)).is_err());
        let record = call.wait();
        assert_eq!(
            (record.termination.kind, &*record.stdout.data),
            (Kind::Cancelled, &b"ready\n"[..])
        );
        assert_eq!(record.stdin.unwrap().end, StdinEnd::Failed);
    });
}

fn cancelling_stops_the_command(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        let call = client.start(host, bash("echo $$; exec sleep 300"));
        let pid = call.next_text();
        call.cancel();
        let record = call.wait();
        assert!(record.to_string().starts_with("was cancelled, then was killed by signal TERM"));
        assert_eq!(record.may_be_running(), host == "dropbear");
        assert_eq!(record.intervention.unwrap().by, By::Caller);
        assert!(is_gone(&pid));
    });
}

fn dropping_or_closing_stops_the_command(frontend: Frontend) {
    everywhere(frontend, |client, host| {
        let mut stubborn = bash("trap '' TERM; echo $$; exec sleep 300");
        let call = client.start(host, stubborn.grace(Duration::from_secs(1)));
        let pid = call.next_text();
        drop(call);
        assert!(!is_gone(&pid), "the drop waited for the grace period");
        eventually("the dropped command is killed", || is_gone(&pid));

        let call = client.start(host, bash("echo $$; exec sleep 300"));
        let pid = call.next_text();
        client.close();
        assert!(is_gone(&pid));
        assert_eq!(call.wait().intervention.unwrap().by, By::Dropped);
    });
}

fn cancelling_before_the_start_says_how_far_it_got(frontend: Frontend) {
    let lab = Lab::new();
    lab.scripted("scripted");
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    lab.host("mute", mute.local_addr().unwrap().port(), "");
    let client = frontend.client(lab.options());

    let call = client.start("mute", "true");
    let (mut accepted, _) = mute.accept().unwrap();
    call.cancel();
    let record = call.wait();
    assert_eq!((&record.termination.kind, record.retry_safe()), (&Kind::Cancelled, true));
    accepted.read_to_end(&mut Vec::new()).expect("the abandoned login hangs up");

    // A connection takes calls in order, so the first has been sent once the second has run.
    let call = client.start("scripted", Command::shell("stall").grace(Duration::ZERO));
    output(client.run("scripted", "status 0; close"));
    call.cancel();
    let record = call.wait();
    assert_eq!(
        (&record.termination.kind, &record.dispatch),
        (&Kind::Cancelled, &Some(Dispatch::Sent))
    );
    assert!(record.may_be_running() && !record.retry_safe());
}

#[test]
fn output_past_the_window_is_an_error_and_no_gap() {
    let lab = Lab::new();
    lab.rogue("rogue");
    let call = Frontend::Blocking
        .client(lab.options())
        .start("rogue", "500*out 32000; err 1; status 0; close");
    // No one takes the events, so the window is not reopened.
    eventually("the call ends", || call.is_finished());
    let record = call.wait();
    assert!(!record.success() && !record.stdout.is_complete() && record.stderr.data.is_empty());
    assert_eq!(record.transport_error.unwrap().code, "protocol_error");
}

#[test]
fn a_key_that_is_given_as_a_setting_is_never_repeated() {
    let lab = Lab::new();
    lab.keygen("rsa", "-t rsa -m PEM -N ''");
    lab.keygen("ecdsa", "-t ecdsa -m PKCS8 -N ''");
    for key in ["id", "rsa", "ecdsa"].map(|name| lab.read(name)) {
        let (body, secret) =
            (key.lines().filter(|it| !it.starts_with('-')), key.lines().nth(2).unwrap());
        for text in [key.clone(), body.collect()] {
            let (client, host) = (
                |options| verbatim_sync::Client::with_options(options),
                || Destination::new("host"),
            );
            let option = format!("IdentityFile={text}");
            let hosts = [
                Destination::new(&text),
                host().identity(&text),
                host().user(&text),
                host().jump(&text),
                host().option(&option),
            ];
            let mut errors =
                Vec::from_iter(hosts.map(|host| client(lab.options()).run(host, "true")));
            errors.extend(
                [Options::new().ssh_config(&text), lab.options().option(&option)]
                    .map(|it| client(it).run("host", "true")),
            );
            let command = || Command::new("true");
            let commands = [
                command().current_dir(&text).clone(),
                command().spool_dir(&text).clone(),
                command().env(&text, "").clone(),
            ];
            errors.extend(commands.map(|command| client(lab.options()).run_local(command)));
            for error in errors.into_iter().map(|result| result.unwrap_err().to_string()) {
                assert!(error.contains("private key") && !error.contains(secret), "{error}");
            }
        }
    }
}

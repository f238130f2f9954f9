//! The Rust contenders of the benchmark. `bench/harness.py` describes what a contender does.

use std::fmt::Debug;
use std::fs::File;
use std::hint::black_box;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use verbatim_audit::journal::{Attempt, Custody, Decider, Decision, Folder, Run};
use verbatim_audit::{Card, State};
use verbatim_core::view::{Budgets, Pattern, Verdict, View};
use verbatim_core::{Message, Policy, Recorder};
use verbatim_sync::{Command, Limit, Options, Pty, StreamName, load_record};
use verbatim_tests::frontend::{Call, Frontend, LOCAL};
use verbatim_tests::usage;

const PATIENCE: Duration = Duration::from_secs(30);

/// That many entries, of calls with 1 KiB of output, in runs of `OUTPUT` calls each.
fn write_a_journal(entries: usize) {
    let (dir, calls): (PathBuf, usize) = (job("LINE"), job("OUTPUT"));
    let custody = Custody { file: Some(&dir.with_extension("key")), passphrase: None };
    Folder::create(&dir, custody).unwrap();
    let record = verbatim_sync::Client::new().run_local(Command::argv(["seq", "280"])).unwrap();
    for first in (0..entries.div_ceil(3)).step_by(calls) {
        let run = Run::begin(&dir, &format!("r_{first}"), Default::default()).unwrap();
        for call in first..(first + calls).min(entries.div_ceil(3)) {
            let (call_id, command) = (format!("c_{call}"), "seq 280".into());
            let card =
                Card { call_id, command, target: Card::THIS_MACHINE.into(), ..Card::default() };
            let (decision, by) = (Decision::Allowed, Some(Decider::default()));
            let log = run.attempt(Attempt { card, decision, by, host: None, group: None }).unwrap();
            log.outcome(State::Completed, None, Some(record.view()), Budgets::default()).unwrap();
        }
    }
}

fn job<T: FromStr<Err: Debug>>(name: &str) -> T {
    std::env::var(name).unwrap().parse().unwrap()
}

fn main() {
    let [name, work, host, line] = ["NAME", "WORK", "HOST", "LINE"].map(job::<String>);
    let [count, input, output] = ["COUNT", "INPUT", "OUTPUT"].map(job::<usize>);
    let frontend = if name == "async" { Frontend::Async } else { Frontend::Blocking };
    let (client, host) =
        (frontend.client_on(job("LINK"), Options::new().ssh_config("config")), &*host);
    (0..3).for_each(|_| assert!(client.run(host, Command::new("true")).success()));

    let mut command = if host == LOCAL { Command::argv(line.split(' ')) } else { (&*line).into() };
    command.input(vec![0; input]);
    for stream in StreamName::BOTH.into_iter().filter(|_| output > 1 << 20) {
        command.limit(stream, Limit::new(0, 0));
    }
    let check = |record: View<'_>| {
        let seen = record.streams().map(|(_, stream)| stream.bytes_seen.unwrap());
        assert_eq!((record.verdict(), seen.sum()), (Verdict::Succeeded, output as u64));
    };
    match work.as_str() {
        "run" => repeat(count, || check(client.run(host, &command).view())),
        "terminal" => {
            repeat(count, || check(client.terminal(host, &command, Pty::default()).wait().view()));
        }
        "keys" => {
            let terminal = client.terminal(host, command, Pty::default());
            let key =
                || terminal.send("x").and_then(|()| terminal.wait_for("x", PATIENCE)).unwrap();
            key();
            repeat(count, key);
        }
        "load" => repeat(count, || check(load_record(&line, None).unwrap().view())),
        "journal" => time(count, || write_a_journal(count)),
        "core" => time(count, || {
            let mut recorder = Recorder::new(Policy::default());
            for index in 0..count {
                // Every third message starts an event, and stderr soon overflows into its ring.
                let stream = if index % 6 < 3 { StreamName::Stdout } else { StreamName::Stderr };
                recorder.handle(
                    Duration::ZERO,
                    Message::data(stream, black_box(b"sixteen bytes!!\n")),
                    |_| {},
                );
            }
            black_box(recorder);
        }),
        // A deadline that has already passed: the whole way through the library, and nothing else.
        "unsent" => {
            command.timeout(Duration::ZERO);
            repeat(count, || assert!(client.run(host, &command).retry_safe()));
        }
        "search" | "export" | "excerpt" => view(&work, &line, output),
        "quiet" => {
            let memory = || usage::status(std::process::id(), "VmRSS");
            let before = memory();
            let calls: Vec<_> = (0..count).map(|_| client.start(host, &command)).collect();
            calls.iter().for_each(Call::until_started);
            let (bytes, threads) =
                ((memory() - before) / count as u64, usage::status(std::process::id(), "Threads"));
            println!(r#"{{"bytes": {bytes}, "threads": {threads}}}"#);
        }
        _ => panic!("no work is called {work}"),
    }
    client.close();
}

/// Times a view of the record at `path`, as if its stdout had only `size` bytes.
fn view(work: &str, path: &str, size: usize) {
    let mut record = load_record(path, None).unwrap();
    if size < record.stdout.data.len() {
        record.stdout.data = record.stdout.data[..size].to_vec().into();
    }
    let view = record.view();
    match work {
        "search" => {
            repeat(1, || assert_eq!(view.search(&Pattern::regex(r"needle\d").unwrap()).count(), 0));
        }
        "export" => {
            repeat(1, || view.write_inline_json(File::create("/dev/null").unwrap()).unwrap())
        }
        _ => repeat(1000, || view.excerpt(Default::default())),
    }
}

fn repeat<T>(count: usize, mut once: impl FnMut() -> T) {
    time(count, || (0..count).for_each(|_| drop(black_box(once()))));
}

fn time(count: usize, work: impl FnOnce()) {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let (wall_before, cpu_before) = (Instant::now(), cpu());
    work();
    let [wall, cpu] =
        [wall_before.elapsed(), cpu() - cpu_before].map(|total| total.as_secs_f64() / count as f64);
    println!(r#"{{"wall": {wall}, "cpu": {cpu}}}"#);
}

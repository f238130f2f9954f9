//! The Rust contenders of the benchmark. `bench/harness.py` describes what a contender does.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use verbatim_audit::State;
use verbatim_audit::journal::{Entry, Fact, Folder, Writer};
use verbatim_core::view::Pattern;
use verbatim_core::{Message, Policy, Recorder};
use verbatim_sync::{Command, Destination, Limit, Options, StreamName};
use verbatim_tests::frontend::{Call, Frontend, LOCAL};
use verbatim_tests::usage;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, work, amount, port] = &arguments[..] else {
        panic!("usage: verbatim-bench NAME WORK AMOUNT PORT")
    };
    let amount: usize = amount.parse().unwrap();
    let frontend = if name == "async" { Frontend::Async } else { Frontend::Blocking };
    let config = std::path::Path::new(&std::env::var("VERBATIM_LAB").unwrap()).join("config");
    let client = frontend.client(Options::new().ssh_config(config));
    let host = Destination::new("bench").port(port.parse().unwrap());
    let echo = || assert_eq!(client.run(&host, "echo hi").stdout.bytes().unwrap(), b"hi\n");
    (0..3).for_each(|_| echo());

    match work.as_str() {
        "echo" => time(amount, || (0..amount).for_each(|_| echo())),
        "download" => time(1, || {
            let mut command = Command::shell(format!("head -c {amount} /dev/zero"));
            let record = client.run(&host, command.limit(StreamName::Stdout, Limit::new(0, 0)));
            assert_eq!(record.stdout.bytes_seen, Some(amount as u64));
        }),
        "upload" => {
            let mut command = Command::shell("wc -c");
            command.input(vec![0; amount]);
            time(1, || {
                assert_eq!(
                    client.run(&host, command).stdout.text().unwrap().trim(),
                    amount.to_string()
                )
            });
        }
        "spawn" => time(amount, || {
            (0..amount).for_each(|_| assert!(client.run(LOCAL, Command::new("true")).success()))
        }),
        "shell" => time(amount, || {
            (0..amount).for_each(|_| {
                assert!(client.run(LOCAL, Command::argv(["sh", "-c", ":"])).success())
            })
        }),
        "journal" => time(amount, || {
            let folder = Folder::open_or_create("long".as_ref(), None).unwrap().0;
            let (writer, reason) = (Writer::new(folder).unwrap(), Some("x".repeat(1000)));
            let outcome =
                Fact::Outcome { state: State::Completed, reason, streams: vec![], record: None };
            let batch = vec![Entry::new("r_1", "c_1", outcome); 1000];
            (0..amount / 1000).for_each(|_| writer.append(&batch).unwrap());
        }),
        "core" => time(amount, || {
            let mut recorder = Recorder::new(Policy::default());
            for index in 0..amount {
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
        "nothing" => time(amount, || {
            let unsent = || client.run(&host, Command::shell("true").timeout(Duration::ZERO));
            (0..amount).for_each(|_| assert!(unsent().retry_safe()));
        }),
        "search" | "export" | "excerpt" => view(work, amount),
        "quiet" => {
            let memory = || usage::status(std::process::id(), "VmRSS");
            let before = memory();
            let calls: Vec<_> =
                (0..amount).map(|_| client.start(&host, "exec sleep 300")).collect();
            calls.iter().for_each(Call::until_started);
            let (bytes, threads) =
                ((memory() - before) / amount as u64, usage::status(std::process::id(), "Threads"));
            println!(r#"{{"bytes": {bytes}, "threads": {threads}}}"#);
        }
        _ => panic!("no work is called {work}"),
    }
    client.close();
}

/// Reads `big.json`, whose stdout is a spool of 1 GiB.
fn view(work: &str, amount: usize) {
    let mut record = verbatim_sync::load_record("big.json", None).unwrap();
    match work {
        "search" => time(1, || {
            assert_eq!(record.view().search(&Pattern::regex(r"needle\d").unwrap()).count(), 0)
        }),
        "export" => time(1, || {
            record.view().write_inline_json(std::fs::File::create("/dev/null").unwrap()).unwrap()
        }),
        _ => {
            if amount < record.stdout.data.len() {
                record.stdout.data = record.stdout.data[..amount].to_vec().into();
            }
            time(1000, || {
                (0..1000).for_each(|_| drop(black_box(record.view().excerpt(Default::default()))))
            });
        }
    }
}

fn time(count: usize, work: impl FnOnce()) {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let (wall_before, cpu_before) = (Instant::now(), cpu());
    work();
    let [wall, cpu] =
        [wall_before.elapsed(), cpu() - cpu_before].map(|total| total.as_secs_f64() / count as f64);
    println!(r#"{{"wall": {wall}, "cpu": {cpu}}}"#);
}

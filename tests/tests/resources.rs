//! What calls cost the whole process. Each test runs again as a process of its own, with the
//! servers and relays left in the first, so that only Verbatim is measured.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::process;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use verbatim_sync::{Amounts, Budget, Command, Options};
use verbatim_tests::frontend::{Call, Client, Frontend, LOCAL, bash};
use verbatim_tests::lab::{Lab, Link};
use verbatim_tests::{Dice, on_both_frontends, usage};

on_both_frontends!(
    an_idle_call_does_not_poll,
    a_thousand_calls_in_flight_need_no_threads_of_their_own,
    ten_thousand_mixed_calls_leak_nothing,
    idle_connections_make_room,
    small_records_share_their_mappings,
);

fn alone(frontend: Frontend, test: impl FnOnce(&Client, &Path)) {
    let servers = |lab: &Lab| {
        let port = lab.openssh("openssh", "");
        lab.host("relayed", lab.relay(port, Link::default()).port, "");
        lab.host("web*", port, "");
    };
    usage::alone(frontend, servers, test);
}

fn an_idle_call_does_not_poll(frontend: Frontend) {
    alone(frontend, |client, _| {
        let calls = ["openssh", LOCAL]
            .map(|host| client.start(host, bash("sleep 10").timeout(Duration::from_secs(60))));
        calls.iter().for_each(Call::until_started);
        // Long enough for idle workers to have left.
        std::thread::sleep(Duration::from_secs(2));
        let before = usage::switches(process::id());
        std::thread::sleep(Duration::from_secs(3));
        let woken = usage::switches(process::id()) - before;
        assert!(woken <= 10, "woken {woken} times");
        client.close();
    });
}

fn a_thousand_calls_in_flight_need_no_threads_of_their_own(frontend: Frontend) {
    alone(frontend, |client, _| {
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
        let calls: Vec<_> = (0..1000)
            .map(|index| {
                client.start(["openssh", LOCAL][index % 2], Command::argv(["sleep", "300"]))
            })
            .collect();
        calls.iter().for_each(Call::until_started);
        let threads = usage::status(process::id(), "Threads");
        assert!(threads < 40, "{threads} threads");
        client.close();
        assert!(calls.into_iter().all(|call| !call.wait().may_be_running()));
    });
}

fn ten_thousand_mixed_calls_leak_nothing(frontend: Frontend) {
    alone(frontend, |client, lab| {
        let (pid, tally) = (process::id(), lab.join("work/tally"));
        let mut dice = Dice(1);
        let mut roll = |sides| dice.roll(sides);
        // For each call that was waited for: whether it certainly ran, or certainly did not.
        let mut claims = HashMap::new();
        let mut batch = |client: &Client, numbers: std::ops::Range<u32>| {
            let mut flying: VecDeque<(u32, Call)> = VecDeque::new();
            for number in numbers {
                let host = ["openssh", "relayed", LOCAL][roll(3) as usize];
                let work = match roll(200) {
                    0 if host == "relayed" => "~/relay cut; sleep 0.1",
                    1 => "head -c 3000000 /dev/zero",
                    _ => "echo out; echo err >&2",
                };
                let line = format!("echo {number} >> {}; {work}", tally.display());
                let mut command = if host == LOCAL {
                    Command::argv(["sh", "-c", &line])
                } else {
                    Command::shell(line)
                };
                flying.push_back((
                    number,
                    client.start(host, command.grace(Duration::from_millis(200))),
                ));
                let victim = roll(flying.len() as u64) as usize;
                match roll(20) {
                    0 => flying[victim].1.cancel(),
                    1 => drop(flying.remove(victim)),
                    _ => {}
                }
                let excess = flying.len().saturating_sub(16);
                for (number, record) in
                    flying.drain(..excess).map(|(number, call)| (number, call.wait()))
                {
                    claims.extend(
                        (record.success() || record.retry_safe())
                            .then(|| (number, record.success())),
                    );
                }
            }
        };

        let warm = frontend.client(Options::new().ssh_config(lab.join("config")));
        batch(&warm, 0..1500);
        warm.close();
        std::thread::sleep(Duration::from_secs(2));
        let before = usage::held();
        batch(client, 1500..4000);
        let memory = usage::status(pid, "RssAnon");
        batch(client, 4000..10_000);
        let grown = usage::status(pid, "RssAnon").saturating_sub(memory);
        client.close();
        usage::returns_to(before);
        assert!(grown < 12 << 20, "memory grew by {grown} bytes");
        assert_eq!(Budget::process().used(), Amounts { memory: 0, spool: 0 });

        let mut ran = HashSet::new();
        for number in std::fs::read_to_string(&tally).unwrap().lines() {
            assert!(ran.insert(number.parse::<u32>().unwrap()), "call {number} ran twice");
        }
        assert!(
            ran.len() > 8000 && claims.iter().all(|(number, &claim)| ran.contains(number) == claim)
        );
    });
}

fn idle_connections_make_room(frontend: Frontend) {
    alone(frontend, |client, _| {
        setrlimit(Resource::Nofile, Rlimit { current: Some(128), ..getrlimit(Resource::Nofile) })
            .unwrap();
        for number in 0..150 {
            let record = client.run(format!("web{number}"), "true");
            assert!(record.success(), "web{number} {record}");
        }
        // These need more than is kept in reserve.
        let calls = [(); 14].map(|()| {
            let call = client.start(LOCAL, Command::new("cat").pipe_stdin());
            call.until_started();
            call
        });
        assert!(calls.into_iter().all(|call| call.wait().success()));
    });
}

fn small_records_share_their_mappings(frontend: Frontend) {
    alone(frontend, |client, _| {
        Budget::process().set_limits(Amounts { memory: 0, spool: 4 << 30 });
        let mappings = || std::fs::read_to_string("/proc/self/maps").unwrap().lines().count();
        let seq = |number: u32| client.run(LOCAL, Command::argv(["seq", &number.to_string()]));
        let before = mappings();
        let records: Vec<_> = (1..2000).map(seq).collect();
        assert!(mappings() < before + 200, "{before} became {}", mappings());
        for (last, record) in (1..).zip(&records) {
            assert!(
                record.stdout.text().unwrap().lines().map(|it| it.parse()).eq((1..=last).map(Ok))
            );
        }
        drop(records);
        verbatim_tests::eventually("the budget is returned", || {
            Budget::process().used().spool == 0
        });
    });
}

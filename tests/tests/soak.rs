//! Many calls through every kind of fault, checked against a tally that the commands keep themselves.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::{read_to_string, remove_file};
use std::path::Path;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use verbatim_sync::{Amounts, Budget, Command, CutBy, Kind, Options, Record, StreamName};
use verbatim_tests::frontend::{Call, Client, Frontend, LOCAL};
use verbatim_tests::lab::{Lab, Link};
use verbatim_tests::{Dice, on_both_frontends, usage};

on_both_frontends!(no_record_lies);

const IN_FLIGHT: usize = 16;

/// Lines enough to need a spool, and to pass the limit on the size of a file.
const FLOOD: u64 = 400_000;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Planned {
    number: u64,
    lines: [u64; 2],
}

impl Planned {
    fn status(&self) -> u32 {
        (self.number % 3) as u32
    }

    fn line(&self, tally: &Path, mischief: &str) -> String {
        let (number, tally, status) = (self.number, tally.display(), self.status());
        let [stdout, stderr] = self.lines.map(|lines| format!("seq {number} {}", number + lines));
        format!(
            "echo {number} >> {tally}; {stdout}; {mischief}{stderr} >&2; \
             echo -{number} >> {tally}; exit {status}"
        )
    }

    fn check(&self, record: &Record) {
        let exited = record.termination.kind == Kind::Exit;
        assert!(!exited || record.termination.exit_status == Some(self.status()), "{record}");
        for name in StreamName::BOTH {
            let numbers = self.number..=self.number + self.lines[name];
            let written = String::from_iter(numbers.map(|number| format!("{number}\n")));
            let stream = record.stream(name);
            for (offset, bytes) in stream.segments() {
                let is_right = written.as_bytes()[offset as usize..].starts_with(bytes);
                assert!(is_right, "call {} has a wrong byte in {name}", self.number);
            }
            if exited && stream.is_complete() {
                assert_eq!(stream.data.len(), written.len(), "{record}");
            }
            if record.success() && record.intervention.is_none() {
                assert_eq!(stream.bytes_seen, Some(written.len() as u64), "{record}");
            }
        }
    }
}

#[derive(Default)]
struct Claims {
    unsent: Vec<u64>,
    exited: Vec<u64>,
    cut_by_disk: u64,
    endings: BTreeMap<String, u64>,
}

fn soak(
    client: &Client,
    lab: &Path,
    numbers: std::ops::Range<u64>,
    dice: &mut Dice,
    claims: &mut Claims,
) {
    let mut flying: VecDeque<(Planned, Call)> = VecDeque::new();
    for number in numbers.clone() {
        // These come by the count, so that even a short run has each.
        let (kills, restarts, floods) = (number % 300 == 50, number % 300 == 200, number % 500 < 4);
        let host = match dice.roll(5) {
            _ if kills => "faulty",
            _ if restarts => "restarting",
            roll => ["steady", "faulty", "faulty", "restarting", LOCAL][roll as usize],
        };
        let mut lines = [(); 2].map(|()| match dice.roll(400) {
            0 => FLOOD,
            1..40 => dice.roll(5000),
            _ => 0,
        });
        if floods {
            lines[0] = FLOOD;
        }
        let planned = Planned { number, lines };
        let mischief = match host {
            _ if kills => "kill -KILL $PPID; ".into(),
            _ if restarts => {
                format!(": > {}; sleep 0.2; ", lab.join("work/restart").display())
            }
            _ => String::new(),
        };
        let line = planned.line(&lab.join("work/tally"), &mischief);
        let mut command =
            if host == LOCAL { Command::argv(["sh", "-c", &line]) } else { Command::shell(line) };
        if let Ok(spools) = lab.join("disk").read_dir() {
            command.spool_dir(lab.join("disk"));
            // Room for about one flood, until the disk is cleared again.
            spools.filter(|_| number % 500 == 0).for_each(|it| _ = remove_file(it.unwrap().path()));
        }
        flying.push_back((planned, client.start(host, command.grace(Duration::from_millis(200)))));

        let victim = dice.roll(flying.len() as u64) as usize;
        match dice.roll(40) {
            0 => flying[victim].1.cancel(),
            1 => drop(flying.remove(victim)),
            _ => {}
        }
        let left = if number + 1 == numbers.end { 0 } else { IN_FLIGHT };
        for (planned, call) in flying.drain(..flying.len().saturating_sub(left)) {
            let record = call.wait();
            planned.check(&record);
            claims.unsent.extend(record.retry_safe().then_some(planned.number));
            claims.exited.extend((record.termination.kind == Kind::Exit).then_some(planned.number));
            claims.cut_by_disk += u64::from(record.stdout.cut_by == Some(CutBy::Disk));
            let cause = record.transport_error.as_ref().map_or("", |error| &error.code);
            *claims.endings.entry(format!("{} {cause}", record.termination.kind)).or_default() += 1;
        }
    }
}

fn no_record_lies(frontend: Frontend) {
    let (calls, seed) =
        (setting("VERBATIM_SOAK_CALLS", 2000) / 2, setting("VERBATIM_SOAK_SEED", 1));
    let disk_size = setting("VERBATIM_SOAK_DISK", 0);
    let servers = |lab: &Lab| {
        if disk_size > 0 {
            lab.small_disk(disk_size);
        }
        lab.restarting_openssh("restarting");
        let relay = lab.relay(lab.openssh("steady", "RekeyLimit 256K"), Link::faulty(seed));
        lab.host(
            "faulty",
            relay.port,
            "ServerAliveInterval 1\nServerAliveCountMax 1\nConnectTimeout 2",
        );
    };
    usage::alone(frontend, servers, |client, lab| {
        let (tally, mut dice, mut claims) = (lab.join("work/tally"), Dice(seed), Claims::default());
        let limit = |what, to| setrlimit(what, Rlimit { current: to, ..getrlimit(what) }).unwrap();
        let warm = frontend.client(Options::new().ssh_config(lab.join("config")));
        soak(&warm, lab, 1..calls / 5, &mut dice, &mut claims);
        warm.close();
        assert!(disk_size == 0 || claims.cut_by_disk > 0, "the disk never filled");
        std::thread::sleep(Duration::from_secs(2));
        let (before, descriptors) = (usage::held(), getrlimit(Resource::Nofile).current);

        limit(Resource::Fsize, Some((2 << 20).max(calls * 16)));
        soak(client, lab, calls / 5..calls * 9 / 10, &mut dice, &mut claims);
        limit(Resource::Nofile, Some(before[1] as u64 + 24));
        soak(client, lab, calls * 9 / 10..calls + 1, &mut dice, &mut claims);
        limit(Resource::Nofile, descriptors);
        client.close();
        usage::returns_to(before);
        assert_eq!(Budget::process().used(), Amounts { memory: 0, spool: 0 });

        let mut marks = HashSet::new();
        for mark in read_to_string(&tally).unwrap().lines() {
            assert!(marks.insert(mark.to_owned()), "call {mark} ran twice");
        }
        assert_eq!(claims.unsent.iter().find(|it| marks.contains(&format!("{it}"))), None);
        assert_eq!(claims.exited.iter().find(|it| !marks.contains(&format!("-{it}"))), None);
        let restarts =
            read_to_string(lab.join("restarting.log")).unwrap().matches("listening").count() - 1;
        println!(
            "{restarts} restarts, {} cut by the disk, {:#?}",
            claims.cut_by_disk, claims.endings
        );
        assert!(restarts > 0 && claims.cut_by_disk > 0);
        assert!(claims.exited.len() as u64 > calls / 2 && claims.endings.len() > 3);
    });
}

//! Many calls on default settings and through every kind of fault, checked against a tally that the
//! commands keep themselves.

mod plan;
mod tally;

use std::fs::{read_to_string, remove_file};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use verbatim_sync::{Amounts, Budget, Options};
use verbatim_tests::frontend::{Call, Client, Frontend};
use verbatim_tests::lab::{Lab, Link};
use verbatim_tests::{Dice, on_both_frontends, usage};

use plan::Plan;
use tally::Tally;

on_both_frontends!(no_record_lies);

const IN_FLIGHT: usize = 16;

/// A call that is older than this is waiting out a stall, and holds up no other. There may be so many.
const STRAGGLER: (Duration, usize) = (Duration::from_millis(500), 200);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// How rarely a faulty link freezes, with 0 for no freeze at all: each takes a real minute to notice.
fn freezes() -> u64 {
    setting("VERBATIM_SOAK_FREEZES", 0)
}

fn soak(client: &Client, lab: &Path, numbers: Range<u64>, dice: &mut Dice, tally: &mut Tally) {
    let mut flying: Vec<(Plan, Call, Instant)> = Vec::new();
    let may_freeze = freezes() > 0;
    for number in numbers.clone() {
        let plan = Plan::roll(number, dice, lab, may_freeze);
        let mut command = plan.command(&lab.join("work/tally"));
        if let Ok(spools) = lab.join("disk").read_dir() {
            command.spool_dir(lab.join("disk"));
            // Room for about one flood, until the disk is cleared again.
            spools.filter(|_| number % 500 == 0).for_each(|it| _ = remove_file(it.unwrap().path()));
        }
        let call = client.start(plan.host, command.events(false));
        flying.push((plan, call, Instant::now()));

        let victim = dice.roll(flying.len() as u64) as usize;
        match dice.roll(40) {
            // In the minute that it waits, it would nearly always be picked.
            _ if flying[victim].0.host == "freezing" => {}
            0 => flying[victim].1.cancel(),
            1 => drop(flying.remove(victim)),
            _ => {}
        }
        loop {
            for (plan, call, _) in flying.extract_if(.., |(_, call, _)| call.is_finished()) {
                let record = call.wait();
                tally.judge(plan.number, &record);
                plan.check(&record);
            }
            let recent = flying.iter().filter(|(.., since)| since.elapsed() < STRAGGLER.0).count();
            let has_room =
                number + 1 < numbers.end && recent < IN_FLIGHT && flying.len() < STRAGGLER.1;
            if has_room || flying.is_empty() {
                break;
            }
            assert!(flying[0].2.elapsed().as_secs() < 600, "call {} hangs", flying[0].0.number);
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn no_record_lies(frontend: Frontend) {
    let (calls, seed) =
        (setting("VERBATIM_SOAK_CALLS", 2000) / 2, setting("VERBATIM_SOAK_SEED", 1));
    let (disk_size, freezes) = (setting("VERBATIM_SOAK_DISK", 0), freezes());
    let servers = |lab: &Lab| {
        if disk_size > 0 {
            lab.small_disk(disk_size);
        }
        lab.restarting_openssh("restarting");
        let port = lab.openssh("steady", "RekeyLimit 256K");
        for (alias, link) in [
            ("faulty", Link::faulty(seed, freezes)),
            ("slow", Link::limited(1 << 20)),
            ("relayed", Link::default()),
            ("freezing", Link::default()),
        ] {
            lab.host(alias, lab.relay(port, link).port, "");
        }
    };
    usage::alone(frontend, servers, |client, lab| {
        let (mut tally, mut dice) = (Tally::open(&lab.join("work/tally")), Dice(seed));
        let limit = |what, to| setrlimit(what, Rlimit { current: to, ..getrlimit(what) }).unwrap();
        let warm = frontend.client(Options::new().ssh_config(lab.join("config")));
        soak(&warm, lab, 1..calls / 5, &mut dice, &mut tally);
        warm.close();
        assert!(disk_size == 0 || tally.cut_by_disk > 0, "the disk never filled");
        std::thread::sleep(Duration::from_secs(2));
        let (before, descriptors) = (usage::held(), getrlimit(Resource::Nofile).current);

        limit(Resource::Fsize, Some((2 << 20).max(calls * 48)));
        soak(client, lab, calls / 5..calls * 9 / 10, &mut dice, &mut tally);
        limit(Resource::Nofile, Some(before[1] as u64 + 24));
        soak(client, lab, calls * 9 / 10..calls + 1, &mut dice, &mut tally);
        limit(Resource::Nofile, descriptors);
        client.close();
        usage::returns_to(before);
        assert_eq!(Budget::process().used(), Amounts { memory: 0, spool: 0 });
        // Long enough for any process that has been missed to leave its mark.
        std::thread::sleep(Duration::from_secs(7));
        tally.catch_up();

        let Tally { exited, cut_by_disk, endings, .. } = tally;
        let restarts =
            read_to_string(lab.join("restarting.log")).unwrap().matches("listening").count() - 1;
        println!("{restarts} restarts, {cut_by_disk} cut by the disk, {endings:#?}");
        assert!(restarts > 0 && cut_by_disk > 0 && exited > calls / 2);
        assert!(["exit connection_lost", "exit left"].iter().all(|it| endings.contains_key(*it)));
        assert!(freezes == 0 || endings.keys().any(|it| it.ends_with("keepalive_timeout")));
    });
}

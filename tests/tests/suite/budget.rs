//! When the budget is spent, calls keep less and say so.

use verbatim_sync::{Amounts, Budget, Command, CutBy, Limit, Options, StreamName};
use verbatim_tests::frontend::{Frontend, LOCAL, bash};
use verbatim_tests::lab::Lab;
use verbatim_tests::{eventually, noise, on_both_frontends};

on_both_frontends!(fifty_floods_stay_inside_it, whatever_is_kept_is_right);

const NOTHING: Amounts = Amounts { memory: 0, spool: 0 };

fn within(options: Options, budget: &Budget) -> Options {
    StreamName::BOTH
        .into_iter()
        .fold(options, |options, stream| options.budget(stream, budget.clone()))
}

fn fifty_floods_stay_inside_it(frontend: Frontend) {
    let lab = Lab::new();
    lab.openssh("host", "");
    let budget = Budget::new(Amounts { memory: 4 << 20, spool: 32 << 20 });
    let client = frontend.client(within(lab.options(), &budget));
    let flood = bash(
        "head -c 4M /dev/zero & head -c 4M /dev/zero >&2; wait; printf end; printf end >&2; exit 5",
    );
    let records: Vec<_> = std::thread::scope(|scope| {
        let (client, flood) = (&client, &flood);
        let start =
            |index: usize| scope.spawn(move || client.run(["host", LOCAL][index % 2], flood));
        (0..50)
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|call| call.join().unwrap())
            .collect()
    });

    let streams = || records.iter().flat_map(|record| [&record.stdout, &record.stderr]);
    assert!(records.iter().all(|record| record.termination.exit_status == Some(5)));
    assert!(streams().any(|stream| stream.cut_by == Some(CutBy::Process)));
    for stream in streams() {
        let seen = stream.bytes_seen.unwrap();
        assert!(seen == (4 << 20) + 3 && stream.get(seen - 1024..seen).unwrap().ends_with(b"end"));
    }
    let (used, floors) = (budget.used(), 100 << 10);
    assert_eq!(
        streams().map(|stream| stream.bytes_retained).sum::<u64>(),
        used.memory + used.spool
    );
    assert!(used.memory <= (4 << 20) + floors && used.spool <= 32 << 20, "{used:?}");
    drop(records);
    eventually("the budget is returned", || budget.used() == NOTHING);
}

fn whatever_is_kept_is_right(frontend: Frontend) {
    const MIB: u64 = 1 << 20;
    let plenty = u64::MAX;
    for (size, (head, tail), (memory, spool), dir, cut_by) in [
        (3 * MIB, (2 * MIB, MIB), (plenty, plenty), "", None),
        (3 * MIB + 1, (2 * MIB, MIB), (plenty, plenty), "", Some(CutBy::Call)),
        (MIB + 9, (MIB, 9), (plenty, plenty), "", None),
        (5000, (MIB, 0), (0, plenty), "", None),
        (3 * MIB, (9 * MIB, 4096), (0, plenty), "", None),
        (3 * MIB, (9 * MIB, 4096), (plenty, 2 * MIB), "", Some(CutBy::Process)),
        (3 * MIB, (9 * MIB, 4096), (0, 0), "", Some(CutBy::Process)),
        (1000, (9 * MIB, 4096), (0, 0), "", None),
        (3 * MIB, (9 * MIB, 4096), (plenty, plenty), "/no/such/dir", Some(CutBy::Disk)),
        (MIB + 9, (9 * MIB, MIB), (plenty, plenty), "/no/such/dir", None),
    ] {
        let (budget, input) = (Budget::new(Amounts { memory, spool }), noise(size as usize));
        let mut cat = Command::new("cat");
        cat.input(input.clone()).limit(StreamName::Stdout, Limit::new(head, tail));
        if !dir.is_empty() {
            cat.spool_dir(dir);
        }
        let record = frontend.client(within(Options::new(), &budget)).run(LOCAL, cat);
        let (stdout, case) = (&record.stdout, (size, head, tail, memory, spool, dir));
        assert_eq!((stdout.bytes_seen, &stdout.cut_by), (Some(size), &cut_by), "{case:?}");
        for range in stdout.retained_ranges().unwrap() {
            assert!(
                stdout.get(range.clone()) == Some(&input[range.start as usize..range.end as usize]),
                "{case:?}"
            );
        }
        assert!(verbatim_sync::Record::from_json(record.to_json().as_bytes()).unwrap() == record);
        assert_eq!(record.check().is_ok(), matches!(cut_by, None | Some(CutBy::Call)));
    }
}

#[test]
fn the_process_has_the_documented_budget() {
    assert_eq!(Budget::process().limits(), Amounts { memory: 256 << 20, spool: 4 << 30 });
}

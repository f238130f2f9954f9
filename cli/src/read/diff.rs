//! `verbatim diff`.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::ensure;
use clap::Args;
use verbatim_sync::{AnyRecord, hosts};

use super::compare::{Likeness, compare};
use super::sources::{Reader, Sources};
use crate::exit;
use crate::stdio::print;

#[derive(Args)]
pub struct DiffArgs {
    /// A record, a fleet's file or a folder; or - for stdin
    a: PathBuf,

    /// The one to compare it with
    b: PathBuf,

    /// Where their spool files are [default: beside each record]
    #[arg(long, value_name = "DIR")]
    spool_dir: Option<PathBuf>,
}

/// What all hosts with the same command and result share.
type Key = (String, [u8; 32]);

/// One side. Hosts with the same result share a record, so that a long list takes little memory.
struct Side {
    hosts: Vec<(String, Rc<(Key, AnyRecord)>)>,
    lacks_hosts: bool,
}

impl Side {
    fn of(path: &Path, mut reader: Reader) -> anyhow::Result<Self> {
        let mut results = HashMap::new();
        let shared = |record: AnyRecord| {
            let view = record.view();
            let (host, key) = (view.host(), (view.command(), view.result_key()));
            (host, Rc::clone(results.entry(key.clone()).or_insert_with(|| Rc::new((key, record)))))
        };
        let hosts = reader.by_ref().map(|found| found.record).map(shared).collect();
        ensure!(
            reader.faults == 0,
            "nothing was compared, since not all of {} can be read",
            path.display()
        );
        let absence = reader.absence().filter(|_| reader.is_many);
        absence.iter().for_each(|it| exit::say(format_args!("{}: {it}", path.display())));
        Ok(Self { hosts, lacks_hosts: absence.is_some() })
    }

    fn by_host(&self, path: &Path) -> anyhow::Result<HashMap<&str, &(Key, AnyRecord)>> {
        let mut hosts = HashMap::new();
        for (host, result) in &self.hosts {
            let is_new = hosts.insert(&**host, &**result).is_none();
            ensure!(
                is_new,
                "{} has several records of {host}, so it is not one fleet's",
                path.display()
            );
        }
        Ok(hosts)
    }
}

pub fn diff(args: DiffArgs) -> anyhow::Result<u8> {
    let load = |path: &PathBuf| {
        Side::of(
            path,
            Sources { paths: vec![path.clone()], spool_dir: args.spool_dir.clone() }.latest()?,
        )
    };
    let (a, b) = (load(&args.a)?, load(&args.b)?);
    let likeness = match (&a.hosts[..], &b.hosts[..]) {
        ([(_, a)], [(_, b)]) => {
            let (likeness, text) = compare(a.1.view(), b.1.view());
            print(|out| out.write_all(text.as_bytes())).map(|()| likeness)
        }
        _ => fleets(&a, &b, &args),
    };
    let at_least = if a.lacks_hosts || b.lacks_hosts { Likeness::Unknown } else { Likeness::Same };
    Ok(match likeness?.max(at_least) {
        Likeness::Same => 0,
        Likeness::Different => 1,
        Likeness::Unknown => 2,
    })
}

/// Hosts that have changed in the same way are shown together.
fn fleets(a: &Side, b: &Side, args: &DiffArgs) -> anyhow::Result<Likeness> {
    let (old, new) = (a.by_host(&args.a)?, b.by_host(&args.b)?);
    let only_in_b = b.hosts.iter().filter(|(host, _)| !old.contains_key(&**host));
    let (mut compared, mut changes) = (HashMap::new(), HashMap::<_, Vec<&str>>::new());
    for (host, _) in a.hosts.iter().chain(only_in_b) {
        let (old, new) = (old.get(&**host), new.get(&**host));
        let change =
            compared.entry((old.map(|it| &it.0), new.map(|it| &it.0))).or_insert_with(|| {
                Rc::new(match old.zip(new) {
                    Some((old, new)) => compare(old.1.view(), new.1.view()),
                    None => (
                        Likeness::Different,
                        format!("only in {}\n", if old.is_some() { 'A' } else { 'B' }),
                    ),
                })
            });
        changes.entry(Rc::clone(change)).or_default().push(host);
    }
    let count = |likeness: Likeness| {
        changes
            .iter()
            .filter(|(change, _)| change.0 == likeness)
            .map(|(_, hosts)| hosts.len())
            .sum::<usize>()
    };
    let [same, unknown, different] =
        [Likeness::Same, Likeness::Unknown, Likeness::Different].map(count);
    let shown = changes.iter().filter(|(change, _)| !change.1.is_empty());
    let mut shown = Vec::from_iter(
        shown.map(|(change, names)| (hosts::fold(names.iter().copied()), &change.1)),
    );
    shown.sort();
    print(|out| {
        shown.iter().try_for_each(|(names, text)| writeln!(out, "== {names}\n{text}"))?;
        writeln!(out, "{same} the same, {different} different, {unknown} cannot be told")
    })?;
    Ok(compared.values().map(|it| it.0).max().unwrap_or(Likeness::Same))
}

//! Hosts with identical results, as groups.

use std::collections::BTreeMap;
use std::io::{self, Write};

use verbatim_sync::Record;
use verbatim_sync::view::{Budgets, Verdict};

/// How much of each group's output is shown.
const SHOWN: Budgets = Budgets { stdout: 8 << 10, stderr: 2 << 10 };

#[derive(Default)]
pub struct Summary(BTreeMap<(Verdict, String), Group>);

struct Group {
    hosts: Vec<usize>,
    /// Of the first host to finish. No record is kept, so a long list needs little memory.
    text: String,
}

fn heading(verdict: Verdict) -> String {
    if verdict == Verdict::NotStarted { "not reached".into() } else { verdict.to_string() }
}

impl Summary {
    pub fn add(&mut self, host: usize, record: &Record) {
        let view = record.view();
        // An error's message names its host, and its code does not.
        let cause = record.transport_error.as_ref().map(|error| &error.code);
        let streams = [&record.stdout, &record.stderr].map(|stream| (&stream.sha256, &stream.end));
        let result =
            format!("{:?}", (&record.termination, record.may_be_running(), cause, streams));
        let group = self.0.entry((view.verdict(), result)).or_insert_with(|| {
            let blocks = view
                .streams()
                .filter(|(_, stream)| stream.bytes_seen > Some(0))
                .map(|(name, _)| view.block(name, SHOWN));
            Group {
                hosts: Vec::new(),
                text: format!("the command {record}\n{}", blocks.collect::<String>()),
            }
        });
        group.hosts.push(host);
    }

    pub fn write(self, out: &mut impl Write, names: &[String]) -> io::Result<()> {
        let mut groups: Vec<_> =
            self.0.into_iter().map(|((verdict, _), group)| (verdict, group)).collect();
        groups.sort_by_key(|(verdict, group)| {
            (*verdict, usize::MAX - group.hosts.len(), group.hosts.iter().min().copied())
        });
        let mut totals = BTreeMap::<_, usize>::new();
        for (verdict, Group { mut hosts, text }) in groups {
            *totals.entry(verdict).or_default() += hosts.len();
            let example = match verdict {
                Verdict::NotStarted | Verdict::Unknown | Verdict::Interrupted
                    if hosts.len() > 1 =>
                {
                    format!("on {}, ", names[hosts[0]])
                }
                _ => String::new(),
            };
            hosts.sort();
            let listed: Vec<_> = hosts.iter().map(|&host| &*names[host]).collect();
            writeln!(
                out,
                "== {} ({}): {}\n{example}{text}",
                heading(verdict),
                hosts.len(),
                listed.join(", ")
            )?;
        }
        let totals: Vec<_> = totals
            .into_iter()
            .map(|(verdict, count)| format!("{count} {}", heading(verdict)))
            .collect();
        writeln!(out, "{}", totals.join(", "))
    }
}

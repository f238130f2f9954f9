//! Hosts with identical results, as groups.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use verbatim_sync::view::{Budgets, Outcome, Row, View};
use verbatim_sync::{Unambiguous, hosts};

/// How much of each group's output is shown, and of all groups' together.
pub const SHOWN: Budgets = Budgets { stdout: 8 << 10, stderr: 2 << 10 };
const SHOWN_IN_ALL: usize = 16 << 20;

/// The longest output that stands beside its hosts, and the widest that their column is made.
const SHORT_LINE: usize = 200;
const HOSTS_COLUMN: usize = 40;

/// More hosts than this are written with ranges.
const LISTED: usize = 8;

pub struct Summary {
    has_output: bool,
    groups: HashMap<Vec<u8>, Group>,
    size: usize,
}

/// No record is kept, so a long list needs little memory.
struct Group {
    outcome: Outcome,
    hosts: Vec<usize>,
    /// Of the first host to finish.
    body: Body,
}

enum Body {
    Line { headline: String, line: String },
    Block(String),
}

impl Summary {
    /// Without output, it groups by the ending alone.
    pub fn new(has_output: bool) -> Self {
        Self { has_output, groups: HashMap::new(), size: 0 }
    }

    pub fn add(&mut self, host: usize, view: View<'_>) {
        let record = view.facts();
        let cause = record.transport_error.as_ref().map(|error| &error.code);
        let key = match self.has_output {
            true => view.result_key().into(),
            false => format!("{:?}", (view.headline(), view.retry_advice(), cause)).into(),
        };
        let group = self.groups.entry(key).or_insert_with(|| {
            let streams =
                view.streams().filter(|(_, it)| self.has_output && it.bytes_seen > Some(0));
            let blocks = streams.map(|(name, _)| match self.size < SHOWN_IN_ALL {
                true => view.block(name, SHOWN),
                false => format!("[{name} is left out of so long a summary; --record keeps it]\n"),
            });
            let body = match only_line(view).filter(|_| self.has_output) {
                Some(line) => Body::Line { headline: view.headline(), line },
                None => Body::Block(format!("the command {record}\n{}", String::from_iter(blocks))),
            };
            let (Body::Line { line: text, .. } | Body::Block(text)) = &body;
            self.size += text.len();
            Group { outcome: view.outcome(), hosts: Vec::new(), body }
        });
        group.hosts.push(host);
    }

    /// The worst comes last, nearest to the prompt.
    pub fn write(self, out: &mut impl Write, names: &[String]) -> io::Result<()> {
        let mut groups = Vec::from_iter(self.groups.into_values());
        groups.sort_by_cached_key(|it| {
            (
                Reverse(it.outcome),
                it.headline().cloned(),
                Reverse(it.hosts.len()),
                it.hosts.iter().min().copied(),
            )
        });
        let mut totals = BTreeMap::<_, usize>::new();
        let share_a_heading =
            |a: &Group, b: &Group| a.headline().is_some() && a.headline() == b.headline();
        for section in groups.chunk_by(share_a_heading) {
            let (first, count) =
                (&section[0], section.iter().map(|it| it.hosts.len()).sum::<usize>());
            *totals.entry(Reverse(first.outcome)).or_default() += count;
            let lists = Vec::from_iter(section.iter().map(|group| group.list(names)));
            let width =
                lists.iter().map(String::len).filter(|&it| it <= HOSTS_COLUMN).max().unwrap_or(0);
            first
                .headline()
                .iter()
                .try_for_each(|headline| writeln!(out, "== {headline} ({count})"))?;
            for (group, list) in section.iter().zip(lists) {
                match &group.body {
                    Body::Line { line, .. } => writeln!(out, "{list:<width$}  {line}"),
                    Body::Block(text) => {
                        // An error's message names its host.
                        let varies = count > 1
                            && matches!(
                                group.outcome,
                                Outcome::NotReached | Outcome::CutOff | Outcome::Unknown
                            );
                        let example = if varies {
                            format!("on {}, ", names[group.hosts[0]])
                        } else {
                            String::new()
                        };
                        write!(out, "== {} ({count}): {list}\n{example}{text}", group.outcome)
                    }
                }?;
            }
            writeln!(out)?;
        }
        let totals = totals.into_iter().map(|(outcome, count)| format!("{count} {}", outcome.0));
        writeln!(out, "{}", Vec::from_iter(totals).join(", "))
    }
}

impl Group {
    fn headline(&self) -> Option<&String> {
        if let Body::Line { headline, .. } = &self.body { Some(headline) } else { None }
    }

    fn list(&self, names: &[String]) -> String {
        let mut places = self.hosts.clone();
        places.sort();
        let listed = Vec::from_iter(places.into_iter().map(|place| &*names[place]));
        if listed.len() > LISTED { hosts::fold(listed) } else { listed.join(", ") }
    }
}

/// All that there is to say besides the status, if that fits on a short line.
fn only_line(view: View<'_>) -> Option<String> {
    let record = view.facts();
    record.conclusive_status()?;
    let is_whole = !record.may_be_running() && view.streams().all(|(_, it)| it.is_complete());
    match Vec::from_iter(view.rows().take(2))[..] {
        [] if is_whole => Some("(no output)".into()),
        [Row::Output { stream, bytes, finished, .. }] if is_whole && bytes.len() <= SHORT_LINE => {
            Some(labelled(stream, bytes, finished))
        }
        _ => None,
    }
}

/// A line behind its stream and a `|`, or a `:` if it has no newline.
pub fn labelled(stream: verbatim_sync::StreamName, bytes: &[u8], is_finished: bool) -> String {
    format!("{stream} {} {}", if is_finished { '|' } else { ':' }, Unambiguous::line(bytes))
}

//! `verbatim show`.

use std::io::{self, Write};

use anyhow::bail;
use clap::{Args, ValueEnum};
use verbatim_audit::ListPage;
use verbatim_engine::units::size;
use verbatim_sync::StreamName;
use verbatim_sync::hosts::Selection;
use verbatim_sync::view::{Budgets, View};

use super::INCOMPLETE;
use super::sources::Sources;
use super::table::Table;
use crate::exit;
use crate::stdio::{print, print_record};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The facts, then labelled rows in observed order
    Text,
    /// A line for each record, the worst first
    Table,
    /// Each record, as one line of JSON
    Json,
    /// An excerpt for an AI agent, in blocks that output cannot forge
    Agent,
    /// One self-contained page, of one record or many
    Html,
    /// The exact bytes of stdout, or of a terminal; exits with 1 if they are not all of it
    Stdout,
    /// The exact bytes of stderr; exits with 1 if they are not all of it
    Stderr,
}

#[derive(Args)]
pub struct ShowArgs {
    /// What to print [default: text for one record, and table for many]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Only the records that are no success
    #[arg(long)]
    failed: bool,

    /// Only these hosts, with commas and ranges: 'web[01-03],db1'; may be repeated
    #[arg(short = 'H', long, value_name = "HOSTS")]
    host: Vec<String>,

    /// Also the attempts that never started and were then retried
    #[arg(long)]
    all: bool,

    /// How much of stdout the agent format shows [default: 16KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stdout_budget: Option<u64>,

    /// How much of stderr the agent format shows [default: 4KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stderr_budget: Option<u64>,

    #[command(flatten)]
    sources: Sources,
}

pub fn show(args: ShowArgs) -> anyhow::Result<u8> {
    let hosts = args.host.iter().map(|it| Selection::of(it)).collect::<Result<Vec<_>, _>>()?;
    let is_wanted = |view: View<'_>| {
        let is_on_a_host = hosts.is_empty() || hosts.iter().any(|it| it.has(&view.host()));
        is_on_a_host && !(args.failed && view.facts().success())
    };
    let mut reader = if args.all { args.sources.all() } else { args.sources.latest() }?;
    let is_many = reader.is_many;
    let mut records =
        reader.by_ref().map(|it| it.record).filter(|it| is_wanted(it.view())).peekable();
    if records.peek().is_none() {
        (reader.faults == 0).then(|| exit::say("no record matches"));
        return Ok(reader.finish(INCOMPLETE));
    }
    let (budgets, mut code) = (args.budgets(), 0);
    let mut each = |write: &dyn Fn(&mut dyn Write, View<'_>) -> io::Result<()>| {
        print(|out| records.try_for_each(|record| write(out, record.view())))
    };
    match args.format.unwrap_or(if is_many { Format::Table } else { Format::Text }) {
        Format::Text => each(&|out, view| {
            view.write_transcript(&mut *out)?;
            out.write_all(if is_many { b"\n" } else { b"" })
        }),
        Format::Agent => each(&|out, view| {
            is_many.then(|| writeln!(out, "host: {}", view.host())).transpose()?;
            out.write_all(view.excerpt(budgets).as_bytes())
        }),
        Format::Json => each(&|out, view| print_record(out, view)),
        Format::Html if !is_many => {
            each(&|out, view| out.write_all(verbatim_audit::page(view).as_bytes()))
        }
        Format::Html => {
            let mut page = None;
            print(|out| {
                let page = page.insert(ListPage::begin(&mut *out)?);
                records.try_for_each(|record| page.add(record.view(), out))
            })?;
            let notices = [
                reader.absence(),
                (reader.faults > 0).then(|| {
                    format!("Incomplete: {} of the records could not be read", reader.faults)
                }),
                (args.failed || !hosts.is_empty())
                    .then(|| "Only some of the records were picked for this page".into()),
                (reader.superseded > 0).then(|| left_out(reader.superseded)),
            ];
            let notices = Vec::from_iter(notices.into_iter().flatten());
            print(|out| page.map_or(Ok(()), |page| page.finish(&notices, out)))
        }
        Format::Table => {
            let mut table = Table::default();
            records.for_each(|record| table.add(record.view()));
            print(|out| table.write(out))
        }
        format @ (Format::Stdout | Format::Stderr) => {
            let (Some(record), None) = (records.next(), records.next()) else {
                bail!(
                    "a stream's exact bytes are of one record, and there are several; pick one with --host"
                );
            };
            let stream = if matches!(format, Format::Stdout) {
                StreamName::Stdout
            } else {
                StreamName::Stderr
            };
            show_stream(record.view(), stream).map(|it| code = it)
        }
    }?;
    if reader.superseded > 0 {
        exit::say(format_args!("{}; --all shows them", left_out(reader.superseded)));
    }
    Ok(reader.finish(code))
}

fn left_out(count: usize) -> String {
    format!(
        "left out: {count} of the records, of attempts that never started and were then retried"
    )
}

impl ShowArgs {
    fn budgets(&self) -> Budgets {
        let budget =
            |given: Option<u64>, default: usize| given.map_or(default, |size| size as usize);
        let Budgets { stdout, stderr } = Budgets::default();
        Budgets {
            stdout: budget(self.stdout_budget, stdout),
            stderr: budget(self.stderr_budget, stderr),
        }
    }
}

/// The head and the tail are never joined, so only one of them is printed.
fn show_stream(view: View<'_>, wanted: StreamName) -> anyhow::Result<u8> {
    let Some((_, stream)) = view.streams().find(|(name, _)| *name == wanted) else {
        bail!("a terminal's record has no {wanted}; use --format stdout for its one stream");
    };
    let (offset, bytes) =
        stream.segments().find(|(_, bytes)| !bytes.is_empty()).unwrap_or((0, &stream.data));
    print(|out| bytes.scan(|window| out.write_all(window)))?;
    // A minimal record does not say how its streams ended, which is no sign that they did not.
    if stream.is_complete()
        || (!stream.truncated && stream.end.is_none() && view.facts().transport_error.is_none())
    {
        return Ok(0);
    }
    let (label, state) = (view.label(wanted), view.describe(wanted));
    let place =
        stream.retained_ranges().map_or("an unknown offset".into(), |_| format!("offset {offset}"));
    exit::say(format_args!(
        "this is not all of {label} ({state}), but {} bytes from {place}",
        bytes.len()
    ));
    Ok(INCOMPLETE)
}

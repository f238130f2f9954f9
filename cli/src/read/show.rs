//! `verbatim show`.

use std::io::Write;

use anyhow::bail;
use clap::{Args, ValueEnum};
use verbatim_sync::StreamName;
use verbatim_sync::view::{Budgets, View};

use super::{INCOMPLETE, Source};
use crate::exit;
use crate::stdio::print;
use verbatim_engine::units::size;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The facts, then labelled rows in observed order
    Text,
    /// An excerpt for an AI agent, in blocks that output cannot forge
    Agent,
    /// A self-contained audit page
    Html,
    /// The exact bytes of stdout, or of a terminal; exits with 1 if they are not all of it
    Stdout,
    /// The exact bytes of stderr; exits with 1 if they are not all of it
    Stderr,
}

#[derive(Args)]
pub struct ShowArgs {
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// How much of stdout the agent format shows [default: 16KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stdout_budget: Option<u64>,

    /// How much of stderr the agent format shows [default: 4KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stderr_budget: Option<u64>,

    #[command(flatten)]
    source: Source,
}

pub fn show(args: ShowArgs) -> anyhow::Result<u8> {
    let (record, default) = (args.source.load()?, Budgets::default());
    let budget = |given: Option<u64>, default: usize| given.map_or(default, |size| size as usize);
    let budgets = Budgets {
        stdout: budget(args.stdout_budget, default.stdout),
        stderr: budget(args.stderr_budget, default.stderr),
    };
    let view = record.view();
    match args.format {
        Format::Text => print(|out| view.write_transcript(out)),
        Format::Agent => print(|out| out.write_all(view.excerpt(budgets).as_bytes())),
        Format::Html => print(|out| out.write_all(verbatim_audit::page(view).as_bytes())),
        Format::Stdout => return show_stream(view, StreamName::Stdout),
        Format::Stderr => return show_stream(view, StreamName::Stderr),
    }?;
    Ok(0)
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

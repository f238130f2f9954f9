//! `verbatim show`, `search` and `redact`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};
use verbatim_sync::view::{Budgets, Pattern, View};
use verbatim_sync::{AnyRecord, Escaped, StreamName, load_any_record, read_any_record};

use crate::exit;
use crate::stdio::Raw;
use crate::units::size;

/// The code of a search without a hit, and of a stream that is printed only in part.
const INCOMPLETE: u8 = 1;

#[derive(Args)]
struct Source {
    /// The record's file, or - for stdin
    #[arg(value_name = "RECORD", default_value = "-")]
    record: PathBuf,

    /// Where its spool files are [default: beside the record]
    #[arg(long, value_name = "DIR")]
    spool_dir: Option<PathBuf>,
}

impl Source {
    fn load(&self) -> anyhow::Result<AnyRecord> {
        let spool_dir = self.spool_dir.as_deref();
        if self.record == Path::new("-") {
            read_any_record(Raw(io::stdin()), spool_dir).context("cannot load the record on stdin")
        } else {
            load_any_record(&self.record, spool_dir)
                .with_context(|| format!("cannot load {}", self.record.display()))
        }
    }
}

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

#[derive(Args)]
struct Matching {
    /// Take patterns as plain text, not as regular expressions
    #[arg(short = 'F', long)]
    fixed_strings: bool,

    /// Ignore letter case
    #[arg(short, long)]
    ignore_case: bool,
}

impl Matching {
    fn pattern(&self, text: &str) -> anyhow::Result<Pattern> {
        let text = if self.fixed_strings { Pattern::escape(text) } else { text.into() };
        Ok(Pattern::regex(&if self.ignore_case { format!("(?i){text}") } else { text })?)
    }
}

#[derive(Args)]
pub struct SearchArgs {
    /// A regular expression
    pattern: String,

    #[command(flatten)]
    source: Source,

    #[command(flatten)]
    matching: Matching,

    /// Search only this stream
    #[arg(long, value_parser = ["stdout", "stderr"])]
    stream: Option<String>,

    /// Print each hit as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct RedactArgs {
    /// A regular expression to overwrite; may be repeated
    #[arg(long, value_name = "PATTERN", required_unless_present = "patterns_from")]
    pattern: Vec<String>,

    /// A file with a pattern on each line, which keeps secrets off the command line
    #[arg(long, value_name = "FILE")]
    patterns_from: Option<PathBuf>,

    #[command(flatten)]
    matching: Matching,

    #[command(flatten)]
    source: Source,
}

/// Writes to stdout. A reader that has seen enough, as `head` has, is no failure.
pub fn print(
    write: impl FnOnce(&mut BufWriter<Raw<io::Stdout>>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, Raw(io::stdout()));
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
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

pub fn search(args: SearchArgs) -> anyhow::Result<u8> {
    let (pattern, record) = (args.matching.pattern(&args.pattern)?, args.source.load()?);
    let (view, mut found) = (record.view(), false);
    let streams = || {
        view.streams()
            .filter(|(name, _)| args.stream.as_ref().is_none_or(|only| *only == name.to_string()))
    };
    print(|out| {
        for hit in streams().flat_map(|(name, _)| view.search_in(name, &pattern)) {
            found = true;
            let (stream, context) = (view.label(hit.stream), Escaped(view.context(&hit, 100)));
            if args.json {
                let (offset, length, seq, context) =
                    (hit.offset, hit.length, hit.seq, context.to_string());
                let hit = serde_json::json!({"stream": stream, "offset": offset, "length": length, "seq": seq, "context": context});
                writeln!(out, "{hit}")?;
            } else {
                writeln!(
                    out,
                    "{stream}:{}:{}: {context}",
                    hit.offset,
                    hit.seq.map_or("?".into(), |seq| seq.to_string())
                )?;
            }
        }
        Ok(())
    })?;
    for (name, _) in streams().filter(|(_, stream)| stream.truncated) {
        exit::say(format_args!(
            "only what was kept of {} was searched ({})",
            view.label(name),
            view.describe(name)
        ));
    }
    Ok(if found { 0 } else { INCOMPLETE })
}

pub fn redact(mut args: RedactArgs) -> anyhow::Result<u8> {
    if let Some(path) = &args.patterns_from {
        args.pattern.extend(crate::lines::read(path)?.into_iter().map(|(_, line)| line));
    }
    if args.pattern.is_empty() {
        bail!("there are no patterns, so nothing would be overwritten");
    }
    let patterns = args
        .pattern
        .iter()
        .map(|text| args.matching.pattern(text))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let redaction = args.source.load()?.view().redact(&patterns)?;
    print(|out| redaction.write_json(&mut *out).and_then(|()| out.write_all(b"\n")))?;
    if redaction.derived().masked.is_empty() && redaction.derived().fields.is_empty() {
        exit::say("nothing matched");
    }
    Ok(0)
}

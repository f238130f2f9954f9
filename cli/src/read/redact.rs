//! `verbatim redact`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;
use clap::Args;

use super::Matching;
use super::sources::Sources;
use crate::exit;
use crate::stdio::print;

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
    sources: Sources,
}

pub fn redact(mut args: RedactArgs) -> anyhow::Result<u8> {
    if let Some(path) = &args.patterns_from {
        args.pattern.extend(crate::lines::read(path)?);
    }
    if args.pattern.is_empty() {
        bail!("there are no patterns, so nothing would be overwritten");
    }
    let patterns = args
        .pattern
        .iter()
        .map(|text| args.matching.pattern(text))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let (mut reader, mut has_matched) = (args.sources.all()?, false);
    for found in reader.by_ref() {
        let redaction = found.record.view().redact(&patterns)?;
        print(|out| redaction.write_json(&mut *out).and_then(|()| out.write_all(b"\n")))?;
        has_matched |=
            !redaction.derived().masked.is_empty() || !redaction.derived().fields.is_empty();
    }
    if !has_matched && reader.faults == 0 {
        exit::say("nothing matched");
    }
    Ok(reader.finish(0))
}

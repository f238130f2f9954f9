//! The verbs that read a record, and the arguments that they share.

mod redact;
mod search;
mod show;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use verbatim_sync::view::Pattern;
use verbatim_sync::{AnyRecord, load_any_record, read_any_record};

use crate::stdio::Raw;
pub use redact::{RedactArgs, redact};
pub use search::{SearchArgs, search};
pub use show::{ShowArgs, show};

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

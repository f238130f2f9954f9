//! The verbs that read records, and the arguments that they share.

mod compare;
mod diff;
mod redact;
mod search;
mod show;
mod sources;
mod table;

use clap::Args;
use verbatim_sync::view::Pattern;

pub use diff::{DiffArgs, diff};
pub use redact::{RedactArgs, redact};
pub use search::{SearchArgs, search};
pub use show::{ShowArgs, show};

/// The code of a search without a hit, and of a stream that is printed only in part.
const INCOMPLETE: u8 = 1;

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

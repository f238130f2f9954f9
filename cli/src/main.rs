//! The `verbatim` command.

mod args;
mod exit;
mod interrupt;
mod prompt;
mod run;
mod stdio;
mod units;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use verbatim_sync::Record;

use args::{Cli, Verb};

fn main() -> ExitCode {
    let verb = match Cli::try_parse() {
        Ok(cli) => cli.verb,
        // Any smaller code could be taken for the command's own status.
        Err(error) => {
            return if error.print().is_ok() && !error.use_stderr() {
                ExitCode::SUCCESS
            } else {
                exit::OURS.into()
            };
        }
    };
    let outcome = match verb {
        Verb::Run(args) => run::remote(args),
        Verb::Local(args) => run::local(args),
        Verb::Schema => {
            writeln!(std::io::stdout(), "{:#}", Record::schema()).map(|()| 0).map_err(Into::into)
        }
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        exit::say(format_args!("{error:#}"));
        exit::OURS
    }))
}

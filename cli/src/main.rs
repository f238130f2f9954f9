//! The `verbatim` command.

mod args;
mod exit;
mod fleet;
mod interrupt;
mod lines;
mod prompt;
mod read;
mod run;
mod stdio;
mod term;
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
        Verb::Term(args) => term::run(args),
        Verb::Fleet(args) => fleet::run(args),
        Verb::Show(args) => read::show(args),
        Verb::Search(args) => read::search(args),
        Verb::Redact(args) => read::redact(args),
        Verb::Schema => read::print(|out| writeln!(out, "{:#}", Record::schema())).map(|()| 0),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        exit::say(format_args!("{error:#}"));
        exit::OURS
    }))
}

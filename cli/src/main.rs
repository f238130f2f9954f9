//! The `verbatim` command.

mod approve;
mod args;
mod connection;
mod exit;
mod fleet;
mod input;
mod interrupt;
mod journal;
mod journalling;
mod lines;
mod manual;
mod mcp;
mod modes;
mod outlet;
mod paths;
mod prompt;
mod read;
mod run;
mod saver;
mod stdio;
mod term;
mod trace;
mod verbs;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::Parser;
use signal_hook::consts::{SIGCHLD, SIGXFSZ};
use verbatim_sync::Record;
use verbatim_sync::secret::holds_key;

use verbs::{Cli, Verb};

fn main() -> ExitCode {
    let verb = match Cli::try_parse() {
        Ok(cli) => cli.verb,
        // Any smaller code could be taken for the command's own status.
        Err(error) if holds_key(error.to_string().as_bytes()) => {
            exit::say(error);
            return exit::OURS.into();
        }
        Err(error) => {
            return if error.print().is_ok() && !error.use_stderr() {
                ExitCode::SUCCESS
            } else {
                exit::OURS.into()
            };
        }
    };
    // If whoever started us ignores SIGCHLD, the OS would discard our children's statuses. SIGXFSZ
    // would kill us, where a write can simply fail.
    for signal in [SIGCHLD, SIGXFSZ] {
        let _ = signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)));
    }
    let outcome = match verb {
        Verb::Run(args) => run::remote(args),
        Verb::Local(args) => run::local(args),
        Verb::Term(args) => term::run(args),
        Verb::Fleet(args) => fleet::run(args),
        Verb::Show(args) => read::show(args),
        Verb::Search(args) => read::search(args),
        Verb::Redact(args) => read::redact(args),
        Verb::Diff(args) => read::diff(args),
        Verb::Mcp(args) => mcp::run(args),
        Verb::Approve => approve::run(),
        Verb::Journal(verb) => journal::run(verb),
        Verb::Completions { shell } => manual::completions(shell),
        Verb::Man { dir } => manual::pages(&dir),
        Verb::Schema => stdio::print(|out| writeln!(out, "{:#}", Record::schema())).map(|()| 0),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        exit::say(format_args!("{error:#}"));
        exit::OURS
    }))
}

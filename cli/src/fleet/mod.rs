//! `verbatim fleet`.

mod hosts;
mod journal;
mod report;
mod retry;
mod summary;

use std::path::PathBuf;

use clap::{Args, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use verbatim_sync::{By, Client, Command, FleetPlan};

use crate::args::{CallArgs, RemoteCommand};
use crate::connection::SshArgs;
use crate::interrupt::Interrupts;
use crate::journalling::JournalArgs;
use crate::paths::path_to_create;
use crate::{exit, input};
use hosts::HostArgs;
use journal::Journal;
use report::{Form, Report};
use retry::Retry;

#[derive(Args)]
#[command(mut_arg("words", |words| words.required(false).required_unless_present("retry")))]
pub struct FleetArgs {
    #[command(flatten)]
    hosts: HostArgs,

    /// How many hosts to work on at once
    #[arg(long, value_name = "COUNT", default_value = "32", value_parser = value_parser!(u16).range(1..=1024))]
    parallel: u16,

    /// Start no more hosts once this many have failed; the running ones finish
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..))]
    max_failures: Option<u32>,

    /// Print lines as they come, each behind its host and stream
    #[arg(long, conflicts_with = "json")]
    live: bool,

    /// Print each host's record as it finishes, one a line, instead of a summary
    #[arg(long)]
    json: bool,

    /// Save each host's record in FILE as it finishes, one a line
    #[arg(long, value_name = "FILE", value_parser = path_to_create())]
    record: Option<PathBuf>,

    /// Run again where FILE's records show that the command never started, and add the new records to it
    #[arg(long, value_name = "FILE")]
    retry: Option<PathBuf>,

    #[command(flatten)]
    journal: JournalArgs,

    #[command(flatten)]
    command: RemoteCommand,

    #[command(flatten)]
    call: CallArgs,

    #[command(flatten)]
    ssh: SshArgs,
}

pub fn run(mut args: FleetArgs) -> anyhow::Result<u8> {
    args.call.no_stdin |= args.hosts.take_stdin();
    anyhow::ensure!(
        !args.record.iter().any(|it| args.hosts.is_a_list(it)),
        "--record would replace the host list"
    );
    let retry = args.retry.as_ref().map(|path| Retry::of(path, &args));
    let retry = retry.transpose()?;
    let at_least = u8::from(retry.as_ref().is_some_and(|it| it.leaves_failures));
    let (names, plan) = match retry {
        Some(Retry { calls, .. }) if calls.is_empty() => {
            exit::say("no host is left on which the command never started, so nothing was run");
            return Ok(at_least);
        }
        Some(Retry { calls, .. }) => {
            let names = Vec::from_iter(calls.iter().map(|(name, _)| name.clone()));
            let again = |(name, earlier): (String, Command)| {
                Ok((args.ssh.destination(&name), args.complete(args.command.or(earlier))?))
            };
            (
                names,
                FleetPlan::each(calls.into_iter().map(again).collect::<anyhow::Result<Vec<_>>>()?),
            )
        }
        None => {
            let names = args.hosts.read(std::iter::empty())?;
            let destinations = names.iter().map(|name| args.ssh.destination(name));
            let plan = FleetPlan::new(destinations, args.complete(args.command.command())?);
            (names, plan)
        }
    };
    let plan = args.arrange(plan)?;
    // Behind a command such as `tail -F`, their turn would never come.
    if args.live && names.len() > args.parallel.into() {
        let (running, all) = (args.parallel, names.len());
        exit::say(format_args!(
            "{running} of {all} hosts run at once, and the rest wait; --parallel sets that"
        ));
    }

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} hosts, {elapsed} {msg}")?;
    let progress =
        if args.live { ProgressBar::hidden() } else { ProgressBar::new(names.len() as u64) };
    let progress = progress.with_style(style);
    let (client, interrupts) =
        (Client::with_options(args.ssh.options(Some(progress.clone()))), Interrupts::catch()?);
    let many = client.run_fleet(plan)?;
    let canceller = many.canceller();
    interrupts.handle(move || canceller.cancel(By::Interrupt));
    many.stdin().into_iter().for_each(input::feed);

    let mut report = Report::new(args.form(), args.keeps_records(), names, progress);
    report.follow(&many);
    client.close();
    let code = report.finish()?;
    many.failure().map_or(Ok(code.max(at_least)), |why| Err(anyhow::Error::msg(why)))
}

impl FleetArgs {
    fn form(&self) -> Form {
        match (self.json, self.live) {
            (true, _) => Form::Json,
            (_, true) => Form::Live,
            _ => Form::Summary,
        }
    }

    fn keeps_records(&self) -> bool {
        self.json || self.record.is_some() || self.retry.is_some()
    }

    fn complete(&self, mut command: Command) -> anyhow::Result<Command> {
        self.call.apply(&mut command, true)?;
        if !self.keeps_records() {
            self.call.keep_little(&mut command, 2 * summary::SHOWN.stdout as u64);
        }
        // The summary tells results apart by their digests, whatever was cut.
        if !self.json || self.journal.dir.is_some() {
            command.digest(true);
        }
        Ok(command)
    }

    fn arrange(&self, plan: FleetPlan) -> anyhow::Result<FleetPlan> {
        let plan = plan.parallel(self.parallel.into()).live(self.live);
        let plan =
            self.max_failures.iter().fold(plan, |plan, &count| plan.max_failures(count as usize));
        let plan = self
            .retry
            .iter()
            .fold(self.record.iter().fold(plan, FleetPlan::record), FleetPlan::retry);
        let journal = self.journal.begin()?.map(|run| Journal::new(run, self.call.timeout));
        Ok(journal.into_iter().fold(plan, FleetPlan::witness))
    }
}

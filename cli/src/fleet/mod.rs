//! `verbatim fleet`.

mod summary;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use verbatim_sync::view::Verdict;
use verbatim_sync::{By, Client, Destination, Kind};

use crate::args::{CallArgs, RemoteCommand, SshArgs};
use crate::interrupt::Interrupts;
use crate::{exit, lines, modes, stdio};
use summary::Summary;

#[derive(Args)]
pub struct FleetArgs {
    /// A file with a destination on each line, or - for stdin; # starts a comment
    #[arg(long, value_name = "FILE")]
    hosts: PathBuf,

    /// How many hosts to work on at once
    #[arg(long, value_name = "COUNT", default_value = "32", value_parser = clap::value_parser!(u16).range(1..=1024))]
    parallel: u16,

    /// Print each host's record as it finishes, one a line, instead of a summary
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    command: RemoteCommand,

    #[command(flatten)]
    call: CallArgs,

    #[command(flatten)]
    ssh: SshArgs,
}

pub fn run(args: FleetArgs) -> anyhow::Result<u8> {
    let (names, destinations): (Vec<_>, Vec<_>) = hosts(&args)?.into_iter().unzip();
    let mut command = args.command.command();
    args.call.apply(&mut command, true)?;
    // The summary tells results apart by their digests, whatever was cut.
    if !args.json {
        command.digest(true);
    }

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} hosts, {elapsed} {msg}")?;
    let progress = ProgressBar::new(names.len() as u64).with_style(style);
    let (client, interrupts) =
        (Client::with_options(args.ssh.options(Some(progress.clone()))), Interrupts::catch()?);
    let many = client.run_many(destinations, command, args.parallel.into())?;
    let (canceller, on_interrupt) = (many.canceller(), many.canceller());
    interrupts.handle(move || on_interrupt.cancel(By::Interrupt));
    progress.tick();

    let (mut summary, mut printed, mut code) = (Summary::default(), Ok(()), 0);
    for (index, record) in many {
        code = code.max(match record.termination.kind {
            Kind::Cancelled => exit::CANCELLED,
            _ => u8::from(record.view().verdict() != Verdict::Succeeded),
        });
        for loss in exit::losses(record.view()) {
            progress.suspend(|| exit::say(format_args!("{}: {loss}", names[index])));
        }
        if !args.json {
            summary.add(index, &record);
        } else if printed.is_ok() {
            printed = progress.suspend(|| stdio::print_record(record.view()));
            if printed.is_err() {
                canceller.cancel(By::ClientGone);
            }
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    modes::restore();
    client.close();
    printed.context("cannot write the output")?;
    if !args.json {
        stdio::print(|out| summary.write(out, &names))?;
    }
    Ok(code)
}

/// Names every bad line before anything runs.
fn hosts(args: &FleetArgs) -> anyhow::Result<Vec<(String, Destination)>> {
    let (mut hosts, mut seen, mut faults) = (Vec::new(), HashMap::new(), 0);
    for (number, line) in lines::read(&args.hosts)? {
        let name = line.split('#').next().unwrap_or_default().trim_end();
        let destination = args.ssh.destination(name);
        let fault = match (destination.validate(), seen.insert(name.to_lowercase(), number)) {
            _ if name.is_empty() => continue,
            (Err(error), _) => error.to_string(),
            (_, Some(earlier)) => {
                format!("{name} is also on line {earlier}, so the command would run there twice")
            }
            _ => {
                hosts.push((name.into(), destination));
                continue;
            }
        };
        exit::say(format_args!("{}:{number}: {fault}", args.hosts.display()));
        faults += 1;
    }
    if faults > 0 {
        bail!("nothing was run, because the host list has bad lines");
    }
    if hosts.is_empty() {
        bail!("{} names no hosts", args.hosts.display());
    }
    Ok(hosts)
}

//! `verbatim fleet`.

mod hosts;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;
use std::{io, thread};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use verbatim_sync::{By, Client};

use crate::args::{CallArgs, RemoteCommand};
use crate::connection::SshArgs;
use crate::interrupt::Interrupts;
use crate::outlet::Outlet;
use crate::{exit, input, modes, stdio};
use summary::Summary;

#[derive(Args)]
pub struct FleetArgs {
    /// A file with a destination on each line, or - for stdin, which then is not the command's; a word that starts with # begins a comment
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

pub fn run(mut args: FleetArgs) -> anyhow::Result<u8> {
    args.call.no_stdin |=
        ["-", "/dev/stdin", "/dev/fd/0"].iter().any(|&it| args.hosts.as_os_str() == it);
    let (names, destinations): (Vec<_>, Vec<_>) =
        hosts::read(&args.hosts, &args.ssh)?.into_iter().unzip();
    let names = Arc::new(names);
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
    many.stdin().into_iter().for_each(input::feed);
    progress.tick();

    let tell = {
        let (progress, names) = (progress.clone(), names.clone());
        move |index: usize, news| {
            progress.suspend(|| exit::say(format_args!("{}: {news}", names[index])))
        }
    };
    let (held_open, tell_too) = (many.held_open(), tell.clone());
    thread::spawn(move || {
        held_open.for_each(|(index, end)| tell_too(index, exit::held_open(&end)))
    });

    let (mut stdout, mut printed) = (Outlet::new(io::stdout()), Ok(()));
    let (mut summary, mut code, mut nothing_ran) = (Summary::default(), 0, true);
    for (index, record) in many {
        let lost_its_only_copy = args.json && record.stdout.unchosen_cut().is_some();
        code = code.max(match exit::was_cancelled(&record) {
            true => exit::CANCELLED,
            false => u8::from(!record.success() || lost_its_only_copy),
        });
        nothing_ran &= record.retry_safe();
        exit::losses(record.view(), false).for_each(|loss| tell(index, loss));
        if !args.json {
            summary.add(index, &record);
        } else if printed.is_ok() {
            printed = progress.suspend(|| stdio::print_record(&mut stdout, record.view()));
            if printed.is_err() {
                canceller.cancel(By::ClientGone);
            }
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    modes::restore();
    client.close();
    if !args.json {
        stdio::print_to(stdout, |out| summary.write(out, &names))?;
    }
    exit::after_printing(printed, if nothing_ran && code == 1 { exit::OURS } else { code })
}

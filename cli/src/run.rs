//! `verbatim run` and `verbatim local`.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use verbatim_audit::journal::CallLog;
use verbatim_audit::{Card, State};
use verbatim_sync::{By, Call, Canceller, Client, Command, Error, Events, Lag, Live, StreamName};

use crate::args::{CallArgs, LocalArgs, OutputArgs, RunArgs};
use crate::interrupt::Interrupts;
use crate::journalling::{self, EXCERPTS};
use crate::outlet::{LAST_OUTPUT, Outlet};
use crate::saver::Saver;
use crate::stdio::{Raw, print_record};
use crate::{exit, input, modes, stdio};

pub fn remote(args: RunArgs) -> anyhow::Result<u8> {
    let (client, mut destination) =
        (Client::with_options(args.ssh.options(None)), args.ssh.destination(&args.destination));
    if args.resolves {
        let resolved = client.resolve(destination)?;
        return stdio::print(|out| writeln!(out, "{resolved}")).map(|()| 0);
    }
    let (mut target, mut command) = (args.destination.clone(), args.command.command());
    // A name that does not resolve is left to the call, whose record will say why.
    if let Some(Ok(resolved)) =
        args.output.journal.dir.as_ref().map(|_| client.resolve_for(destination.clone(), &command))
    {
        (target, destination) = (resolved.to_string(), resolved.destination);
    }
    let keeping = prepare(&mut command, (&args.destination, target), &args.call, &args.output)?;
    drive(&client, keeping, &args.output, || client.start(destination, command))
}

pub fn local(args: LocalArgs) -> anyhow::Result<u8> {
    let (client, mut command) = (Client::new(), Command::argv(&args.words));
    let keeping = prepare(
        command.cleanup(!args.no_cleanup),
        (verbatim_mcp::LOCAL, Card::THIS_MACHINE.into()),
        &args.call,
        &args.output,
    )?;
    drive(&client, keeping, &args.output, || client.start_local(command))
}

/// Where the call's facts go besides stdout.
struct Keeping {
    saver: Saver,
    log: Option<CallLog>,
}

/// Completes the command, and does all that must succeed before it may run.
fn prepare(
    command: &mut Command,
    (host, target): (&str, String),
    call: &CallArgs,
    output: &OutputArgs,
) -> anyhow::Result<Keeping> {
    call.apply(command, output.json || output.record.is_some() || output.journal.dir.is_some())?;
    command.events(!output.json).lag(Lag::Block);
    let saver = Saver::new(output.record.clone())?;
    let Some(run) = output.journal.begin()? else { return Ok(Keeping { saver, log: None }) };
    let card = Card {
        call_id: command.digest(true).reserve_id(),
        target,
        command: command.to_string(),
        cwd: call.cwd.as_ref().map(|dir| dir.display().to_string()),
        timeout_seconds: call.timeout.map(|timeout| timeout.as_secs_f64()),
        ..Card::default()
    };
    Ok(Keeping { saver, log: Some(journalling::attempt(&run, host, card)?) })
}

enum News {
    Interrupted,
    Forwarded(io::Result<()>),
}

fn drive(
    client: &Client,
    Keeping { saver, mut log }: Keeping,
    output: &OutputArgs,
    start: impl FnOnce() -> Result<Call, Error>,
) -> anyhow::Result<u8> {
    let interrupts = Interrupts::catch()?;
    let call = start().inspect_err(|error| {
        let (state, reason) = (State::FailedBeforeDispatch, Some(error.to_string()));
        log.take().map(|log| log.outcome(state, reason, None, EXCERPTS));
    })?;
    let (reporter, news) = mpsc::channel();
    let (canceller, interrupted) = (call.canceller(), reporter.clone());
    let mut interrupted_before = false;
    interrupts.handle(move || {
        canceller.cancel(By::Interrupt);
        if std::mem::replace(&mut interrupted_before, true) {
            canceller.hurry();
        }
        let _ = interrupted.send(News::Interrupted);
    });
    // The output has a thread of its own, so that a stuck reader cannot keep the record from us.
    let (events, canceller) = (call.reader(), call.canceller());
    thread::spawn(move || reporter.send(News::Forwarded(forward(events, &canceller))));
    if call.wait_started() {
        // Not before: a prompt may need the terminal, and a command that never starts must not use
        // up its input.
        call.stdin().into_iter().for_each(input::feed);
        // If this write fails, the dispatch entry is written later, with the outcome.
        log.as_mut().map(CallLog::dispatch);
    }
    if let Some(ending) = call.wait_held_open() {
        exit::say(exit::held_open(&ending));
    }

    let record = call.record();
    modes::restore();
    let logged = log.map_or(Ok(()), |log| {
        log.outcome(State::of(record.view()), None, Some(record.view()), EXCERPTS)
    });
    let saved =
        saver.save(record.view()).and(logged.context("the outcome is missing from the journal"));
    let forwarded = last_output(&news);
    let printed = if output.json {
        print_record(Outlet::new(io::stdout()), record.view())
    } else {
        forwarded
    };
    client.close();
    let code = exit::report(record.view(), output.json);
    saved?;
    exit::after_printing(printed, code)
}

/// Passes output on. A call without events has none.
fn forward(events: Events, call: &Canceller) -> io::Result<()> {
    let mut result = Ok(());
    for event in events {
        let Live::Output { stream, bytes, .. } = event else { continue };
        let written = match stream {
            StreamName::Stdout => Raw(io::stdout()).write_all(&bytes),
            StreamName::Stderr => Raw(io::stderr()).write_all(&bytes),
        };
        if written.is_err() && result.is_ok() {
            call.cancel(By::ClientGone);
            result = written;
        }
    }
    result
}

/// Waits for the output to be passed on, but only briefly once we have been interrupted.
fn last_output(news: &mpsc::Receiver<News>) -> io::Result<()> {
    let mut give_up: Option<Instant> = None;
    loop {
        let patience =
            give_up.map_or(Duration::MAX, |it| it.saturating_duration_since(Instant::now()));
        match news.recv_timeout(patience) {
            Ok(News::Forwarded(result)) => return result,
            Ok(News::Interrupted) => give_up = give_up.or(Some(Instant::now() + LAST_OUTPUT)),
            Err(_) => return Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

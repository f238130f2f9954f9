//! `verbatim run` and `verbatim local`.

use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use verbatim_sync::view::View;
use verbatim_sync::{By, Call, Client, Command, Error, Lag, Live, RecordFile, Stdin, StreamName};

use crate::args::{CallArgs, LocalArgs, OutputArgs, RunArgs};
use crate::interrupt::Interrupts;
use crate::stdio::Raw;
use crate::{exit, prompt};

/// How long output may take to drain after an interrupt, in case no one is reading it.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub fn remote(args: RunArgs) -> anyhow::Result<u8> {
    let (client, destination) =
        (Client::with_options(args.ssh.options(None)), args.ssh.destination(&args.destination));
    drive(&client, args.command.command(), &args.call, &args.output, |command| {
        client.start(destination, command)
    })
}

pub fn local(args: LocalArgs) -> anyhow::Result<u8> {
    let (client, mut command) = (Client::new(), Command::argv(&args.words));
    command.cleanup(!args.no_cleanup);
    drive(&client, command, &args.call, &args.output, |command| client.start_local(command))
}

enum News {
    Interrupted,
    Forwarded(io::Result<()>),
}

fn drive(
    client: &Client,
    mut command: Command,
    call_args: &CallArgs,
    output: &OutputArgs,
    start: impl FnOnce(Command) -> Result<Call, Error>,
) -> anyhow::Result<u8> {
    call_args.apply(&mut command, output.json || output.record.is_some())?;
    command.lag(if output.json { Lag::Skip } else { Lag::Wait });
    if !output.no_stdin {
        command.pipe_stdin();
    }
    let saver = Saver::new(output.record.clone())?;

    let interrupts = Interrupts::catch()?;
    let call = Arc::new(start(command)?);
    let (reporter, news) = mpsc::channel();
    let (canceller, interrupted) = (call.canceller(), reporter.clone());
    interrupts.handle(move || {
        canceller.cancel(By::Interrupt);
        let _ = interrupted.send(News::Interrupted);
    });
    // The output has a thread of its own, so that a stuck reader cannot keep the record from us.
    let (forwarder, stdin, first, quiet) =
        (call.clone(), call.stdin(), call.next_event(), output.json);
    thread::spawn(move || reporter.send(News::Forwarded(forward(&forwarder, first, stdin, quiet))));

    let record = call.record();
    prompt::restore_terminal();
    let saved = saver.save(record.view());
    let forwarded = match news.recv() {
        Ok(News::Forwarded(result)) => result,
        _ => match news.recv_timeout(LAST_OUTPUT) {
            Ok(News::Forwarded(result)) => result,
            _ => return saved.map(|()| exit::CANCELLED),
        },
    };
    let printed = if output.json { print_record(record.view()) } else { forwarded };
    client.close();
    let code = exit::report(record.view());
    saved?;
    match printed {
        // The reader has left, as `head` does, and the record says that this stopped the command.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe && code == exit::CANCELLED => {
            Ok(code)
        }
        printed => printed.map(|()| code).context("cannot write the output"),
    }
}

/// Where `--record` asks for the record to go, checked before anything runs.
pub struct Saver(Option<(PathBuf, RecordFile)>);

impl Saver {
    pub fn new(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let create = |path: PathBuf| {
            RecordFile::create(&path).with_context(|| cannot_save(&path)).map(|file| (path, file))
        };
        path.map(create).transpose().map(Self)
    }

    pub fn save(self, record: View<'_>) -> anyhow::Result<()> {
        self.0.map_or(Ok(()), |(path, file)| file.save(record).with_context(|| cannot_save(&path)))
    }
}

fn cannot_save(path: &Path) -> String {
    format!("cannot save the record in {}", path.display())
}

pub fn print_record(record: View<'_>) -> io::Result<()> {
    let mut stdout = BufWriter::new(Raw(io::stdout()));
    record.write_json(&mut stdout)?;
    stdout.write_all(b"\n")?;
    stdout.flush()
}

/// Passes output on, unless `quiet`. Stdin is left alone until the command has started, since a
/// prompt may need the terminal, and a command that never starts must not use up its input.
fn forward(
    call: &Call,
    first: Option<Live>,
    mut stdin: Option<Stdin>,
    quiet: bool,
) -> io::Result<()> {
    let mut result = Ok(());
    for event in first.into_iter().chain(std::iter::from_fn(|| call.next_event())) {
        match event {
            Live::Started => {
                stdin.take().map(|stdin| thread::spawn(|| feed(stdin)));
                if quiet {
                    break;
                }
            }
            Live::Output { stream, bytes, .. } if !quiet => {
                let written = match stream {
                    StreamName::Stdout => Raw(io::stdout()).write_all(&bytes),
                    StreamName::Stderr => Raw(io::stderr()).write_all(&bytes),
                };
                if written.is_err() && result.is_ok() {
                    call.canceller().cancel(By::ClientGone);
                    result = written;
                }
            }
            _ => {}
        }
    }
    result
}

fn feed(mut stdin: Stdin) {
    match io::copy(&mut BufReader::with_capacity(256 << 10, Raw(io::stdin())), &mut stdin) {
        Ok(_) => stdin.close(),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        Err(error) => exit::say(format_args!("cannot read stdin: {error}")),
    }
}

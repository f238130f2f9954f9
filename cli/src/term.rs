//! `verbatim term`.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use clap::Args;
use rustix::termios::{Termios, tcgetwinsize};
use signal_hook::consts::SIGWINCH;
use signal_hook::iterator::Signals;
use verbatim_sync::{By, Client, Command, Dimensions, Lag, Limit, Pty, StreamName, Terminal};

use crate::connection::SshArgs;
use crate::interrupt::Interrupts;
use crate::outlet::Outlet;
use crate::paths::path_to_create;
use crate::saver::Saver;
use crate::stdio::Raw;
use crate::{exit, input, modes};
use verbatim_engine::units::{duration, size};

/// What a terminal takes for the end of input. In the middle of a line, it only ends that line.
const CTRL_D: u8 = 4;

#[derive(Args)]
pub struct TermArgs {
    /// [USER@]HOST or ssh://[USER@]HOST[:PORT]; the host may be an alias
    #[arg(value_name = "DEST")]
    destination: String,

    /// Words for the remote shell [default: the login shell]
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    words: Vec<OsString>,

    /// Save the record in FILE. Input is in it only where the terminal echoed it
    #[arg(long, value_name = "FILE", value_parser = path_to_create())]
    record: Option<PathBuf>,

    /// Stop the session after this long
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,

    /// Stop the session if more than this is typed
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "16MiB")]
    max_input: u64,

    #[command(flatten)]
    ssh: SshArgs,
}

fn dimensions() -> Dimensions {
    let size = tcgetwinsize(io::stdin()).ok().filter(|size| size.ws_col > 0);
    size.map_or_else(Dimensions::default, |size| Dimensions {
        columns: size.ws_col,
        rows: size.ws_row,
    })
}

/// Gives the terminal its own modes back on every way out, a panic included.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        modes::restore();
    }
}

pub fn run(args: TermArgs) -> anyhow::Result<u8> {
    anyhow::ensure!(!args.ssh.wants_no_terminal, "-T asks for no terminal; use `verbatim run`");
    let mut command = if args.words.is_empty() {
        Command::login_shell()
    } else {
        Command::shell(args.words.join(OsStr::new(" ")))
    };
    // An interactive shell ignores TERM, so there is little point in waiting on it.
    args.timeout.into_iter().fold(command.grace(Duration::from_secs(1)), Command::timeout);
    command.lag(Lag::Block);
    if args.record.is_none() {
        command.limit(StreamName::Stdout, Limit::new(0, 0));
    }
    let saver = Saver::new(args.record)?;
    let kind = std::env::var("TERM").unwrap_or(Pty::default().kind);
    let pty = Pty { kind, dimensions: dimensions(), max_input: args.max_input };

    let (client, interrupts, mut resizes) = (
        Client::with_options(args.ssh.options(None)),
        Interrupts::catch()?,
        Signals::new([SIGWINCH])?,
    );
    let terminal =
        Arc::new(client.terminal(args.ssh.destination(&args.destination), command, pty)?);
    let (canceller, resized) = (terminal.canceller(), terminal.clone());
    interrupts.handle(move || canceller.cancel(By::Interrupt));
    thread::spawn(move || resizes.forever().for_each(|_| resized.resize(dimensions())));

    let restore = Restore;
    // Until then, a prompt may need the terminal as it is.
    if terminal.wait_started() {
        if io::stdin().is_terminal() {
            modes::change(
                &File::from(io::stdin().as_fd().try_clone_to_owned()?),
                Termios::make_raw,
            )?;
        }
        let typist = terminal.clone();
        thread::spawn(move || type_input(&typist));
    }
    let (mut stdout, mut printed) = (Outlet::new(io::stdout()), Ok(()));
    while let Some(output) = terminal.read() {
        printed = printed.and_then(|()| stdout.write_all(&output));
        if printed.is_err() {
            terminal.canceller().cancel(By::ClientGone);
        }
    }
    let record = terminal.wait();
    drop(restore);
    client.close();
    let code = exit::report(record.view(), false);
    saver.save(record.view())?;
    exit::after_printing(printed, code)
}

fn type_input(terminal: &Terminal) {
    let (mut keys, mut is_mid_line) = (vec![0; 16 << 10], false);
    let has_input = input::exists();
    let outcome = loop {
        match if has_input { Raw(io::stdin()).read(&mut keys) } else { Ok(0) } {
            Ok(0) => break terminal.send(vec![CTRL_D; 1 + usize::from(is_mid_line)]),
            Ok(count) => match terminal.send(&keys[..count]) {
                Ok(()) => is_mid_line = !matches!(keys[count - 1], b'\n' | b'\r' | CTRL_D),
                failed => break failed,
            },
            Err(error) => break Err(error),
        }
    };
    match outcome.map_err(|error| error.kind()) {
        Ok(()) | Err(io::ErrorKind::BrokenPipe) => {}
        Err(io::ErrorKind::QuotaExceeded) => terminal.canceller().cancel(By::Limit),
        Err(_) => terminal.canceller().cancel(By::ClientGone),
    }
}

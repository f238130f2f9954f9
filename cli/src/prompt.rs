//! Asking the person at the terminal, as `ssh` does, whatever stdin and stdout are.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;
use rustix::termios::LocalModes;
use verbatim_sync::Options;

use crate::modes;

fn terminal() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

/// Waits until no question is being asked, and keeps one from being asked meanwhile.
pub fn hold_off() -> MutexGuard<'static, ()> {
    static ASKING: Mutex<()> = Mutex::new(());
    ASKING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds prompts if there is a terminal to ask at. Otherwise the library turns to `SSH_ASKPASS`.
pub fn at_terminal(options: Options, progress: ProgressBar) -> Options {
    if has_a_terminal() && !verbatim_engine::askpass_is_preferred() {
        options.prompt(move |prompt| progress.suspend(|| ask(&prompt.text, prompt.echo).ok()))
    } else {
        options
    }
}

pub fn has_a_terminal() -> bool {
    terminal().is_ok()
}

pub fn line(question: &str) -> io::Result<String> {
    ask(question, true).map(|answer| answer.trim().into())
}

pub fn secret(question: &str) -> io::Result<String> {
    ask(question, false)
}

fn ask(question: &str, echo: bool) -> io::Result<String> {
    let (_asking, mut terminal) = (hold_off(), terminal()?);
    if !echo {
        modes::change(&terminal, |modes| {
            modes.local_modes = (modes.local_modes - LocalModes::ECHO) | LocalModes::ECHONL
        })?;
    }
    terminal.write_all(question.as_bytes())?;
    // A terminal hands over one line a read, and holds no longer one than this.
    let mut line = vec![0; 4096];
    let length = terminal.read(&mut line);
    modes::restore();
    line.truncate(length?.checked_sub(1).ok_or(io::ErrorKind::UnexpectedEof)?);
    String::from_utf8(line).map_err(|_| io::ErrorKind::InvalidData.into())
}

//! Changing the local terminal's modes, and putting them back.

use std::fs::File;
use std::io;
use std::sync::Mutex;

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

/// The terminal and its own modes, while we have changed them.
static CHANGED: Mutex<Option<(File, Termios)>> = Mutex::new(None);

/// Changes the terminal's modes until [`restore`].
pub fn change(terminal: &File, change: impl FnOnce(&mut Termios)) -> io::Result<()> {
    let mut modes = tcgetattr(terminal)?;
    *CHANGED.lock().expect("no one panics with it") = Some((terminal.try_clone()?, modes.clone()));
    change(&mut modes);
    Ok(tcsetattr(terminal, OptionalActions::Drain, &modes)?)
}

/// Also to be called before exiting, since a call can end while a prompt is still waiting.
pub fn restore() {
    if let Some((terminal, modes)) = CHANGED.lock().expect("no one panics with it").take() {
        let _ = tcsetattr(terminal, OptionalActions::Now, &modes);
    }
}

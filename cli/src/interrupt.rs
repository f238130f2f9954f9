//! Ctrl-C and its relatives.

use std::io::{self, IsTerminal};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Catches the signals from now on. They are held until [`Interrupts::handle`].
pub struct Interrupts(Signals);

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        // `nohup` takes us off the terminal, and its choice to ignore a hang-up must stand.
        let hang_up = (io::stdin().is_terminal() || io::stderr().is_terminal()).then_some(SIGHUP);
        Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up)).map(Self)
    }

    /// Calls `react` for each, on a thread of its own.
    pub fn handle(mut self, mut react: impl FnMut() + Send + 'static) {
        std::thread::spawn(move || self.0.forever().for_each(|_| react()));
    }
}

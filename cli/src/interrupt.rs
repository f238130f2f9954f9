//! Ctrl-C and its relatives.

use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static HAS_COME: AtomicBool = AtomicBool::new(false);

/// Whether we have been asked to end.
pub fn has_come() -> bool {
    HAS_COME.load(Relaxed)
}

/// Catches the signals from now on. They are held until [`Interrupts::handle`].
pub struct Interrupts(Signals);

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        // The choice of `nohup` must stand.
        let hang_up = Some(SIGHUP).filter(|&signal| !is_ignored(signal));
        Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up)).map(Self)
    }

    /// Calls `react` for each, on a thread of its own.
    pub fn handle(mut self, mut react: impl FnMut() + Send + 'static) {
        std::thread::spawn(move || {
            for _ in self.0.forever() {
                HAS_COME.store(true, Relaxed);
                react();
            }
        });
    }
}

#[expect(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: Without a new action, this only fills in the current one. Zeroes are valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

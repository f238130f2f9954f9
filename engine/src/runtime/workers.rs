//! Threads for work that may block.

use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

/// How long a thread with nothing to do waits for more.
const LINGER: Duration = Duration::from_secs(1);

type Work = Box<dyn FnOnce() + Send>;

/// A pool for [`Runtime::offload`](super::Runtime::offload) that has no thread while it is idle.
/// Those of smol's own pool stay, and each wakes twice a second.
pub struct Workers {
    /// A rendezvous with the idle threads.
    idle: (Sender<Work>, Receiver<Work>),
}

impl Default for Workers {
    fn default() -> Self {
        Self { idle: crossbeam_channel::bounded(0) }
    }
}

impl Workers {
    /// Gives `work` to an idle thread, or else to a new one.
    pub fn run(&self, work: Work) {
        let Err(refused) = self.idle.0.try_send(work) else { return };
        let ((first_sender, first), more) =
            (crossbeam_channel::bounded::<Work>(1), self.idle.1.clone());
        let worker = move || {
            let more = std::iter::from_fn(|| more.recv_timeout(LINGER).ok());
            first.into_iter().chain(more).for_each(|work| work());
        };
        match thread::Builder::new().name("verbatim-worker".into()).spawn(worker) {
            Ok(_) => drop(first_sender.send(refused.into_inner())),
            // Holding up an owner is better than losing its work.
            Err(_) => refused.into_inner()(),
        }
    }
}

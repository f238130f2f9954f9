use std::task::{Context, Poll, Waker};

use verbatim_engine::Fleet;

use crate::{By, FleetEvent, Record, Stdin, Termination, wait};

/// One record for each destination, with its position in the list, in the order in which they
/// finish. Further calls start as records are taken. Dropping it cancels the rest.
#[derive(Debug)]
pub struct Many(pub(crate) Fleet);

impl Many {
    /// The writer of a [piped](crate::Command::pipe_stdin) stdin, the first time that it is asked for.
    /// Every host gets all of it; what some host has yet to read is kept, past 8 MiB in a temporary
    /// file. Write from another thread than the one that takes the records.
    pub fn stdin(&self) -> Option<Stdin> {
        self.0.take_input().map(Stdin)
    }

    /// The next [live](crate::FleetPlan::live) line, or the next record.
    pub fn next_event(&self) -> Option<FleetEvent> {
        wait::until(|cx| self.0.poll_event(cx))
    }

    /// As [`next_event`](Self::next_event), if there is one already.
    pub fn try_event(&self) -> Option<FleetEvent> {
        match self.0.poll_event(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(event) => event,
            Poll::Pending => None,
        }
    }

    /// Why a record could not be saved, if one could not. No more hosts were started after that.
    pub fn failure(&self) -> Option<String> {
        self.0.failure()
    }

    /// Starts no more hosts, and leaves the running calls to finish, even if this is dropped or the
    /// client is closed. Every destination still gets a record.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// For another thread: the position of each destination on which the command has ended and
    /// something [holds its streams open](crate::Call::wait_held_open).
    pub fn held_open(&self) -> impl Iterator<Item = (usize, Termination)> + Send + use<> {
        let fleet = self.0.clone();
        std::iter::from_fn(move || wait::until(|cx| fleet.poll_held_open(cx)))
    }

    /// A way to cancel the calls from another thread while this one waits.
    pub fn canceller(&self) -> ManyCanceller {
        ManyCanceller(self.0.clone())
    }
}

impl Iterator for Many {
    type Item = (usize, Record);

    fn next(&mut self) -> Option<Self::Item> {
        wait::until(|cx| self.0.poll_next(cx))
    }
}

impl Drop for Many {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

/// Cancels the calls of one [`Many`], from anywhere.
#[derive(Clone, Debug)]
pub struct ManyCanceller(Fleet);

impl ManyCanceller {
    /// Stops the running calls and starts no more. Every destination still gets a record.
    pub fn cancel(&self, by: By) {
        self.0.cancel(by);
    }
}

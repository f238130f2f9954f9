use std::pin::Pin;
use std::task::{Context, Poll};

use smol::stream::Stream;
use verbatim_engine::Fleet;

use crate::{By, FleetEvent, Record, Stdin};

/// One record for each destination, with its position in the list, in the order in which they
/// finish. Further calls start as records are taken. Dropping it cancels the rest.
#[derive(Debug)]
pub struct Many(pub(crate) Fleet);

impl Many {
    /// The writer of a [piped](crate::Command::pipe_stdin) stdin, the first time that it is asked for.
    /// Every host gets all of it; what some host has yet to read is kept, past 8 MiB in a temporary
    /// file. Write from another task than the one that takes the records.
    pub fn stdin(&self) -> Option<Stdin> {
        self.0.take_input().map(Stdin)
    }

    /// The next [live](crate::FleetPlan::live) line, or the next record.
    pub async fn next_event(&self) -> Option<FleetEvent> {
        std::future::poll_fn(|cx| self.0.poll_event(cx)).await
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

    /// Stops the running calls and starts no more. Every destination still gets a record.
    pub fn cancel(&self, by: By) {
        self.0.cancel(by);
    }
}

impl Stream for Many {
    type Item = (usize, Record);

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next(cx)
    }
}

impl Drop for Many {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

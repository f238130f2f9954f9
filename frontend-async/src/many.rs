use std::pin::Pin;
use std::task::{Context, Poll};

use smol::stream::Stream;
use verbatim_engine::Fleet;

use crate::{By, Record};

/// One record for each destination, with its position in the list, in the order in which they
/// finish. Further calls start as records are taken. Dropping it cancels the rest.
#[derive(Debug)]
pub struct Many(pub(crate) Fleet);

impl Many {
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
        self.0.cancel(By::Dropped);
    }
}

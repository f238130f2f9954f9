use verbatim_engine::Fleet;

use crate::{By, Record, wait};

/// One record for each destination, with its position in the list, in the order in which they
/// finish. Further calls start as records are taken. Dropping it cancels the rest.
#[derive(Debug)]
pub struct Many(pub(crate) Fleet);

impl Many {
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
        self.0.cancel(By::Dropped);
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

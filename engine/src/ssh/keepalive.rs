//! Noticing a link that has died without a word.

use std::time::{Duration, Instant};

use super::libssh2::Libssh2;

/// Counts unanswered keepalives rather than time, so that a suspended process does not wake up to
/// find every link dead.
#[derive(Clone, Debug)]
pub(crate) struct Keepalive {
    interval: Duration,
    patience: u32,
    unanswered: u32,
    since: Instant,
}

impl Default for Keepalive {
    fn default() -> Self {
        Self::new(None, 3)
    }
}

impl Keepalive {
    /// `ssh` sends none unless told to. A call without a deadline would then hang for ever.
    pub fn new(interval: Option<Duration>, patience: u32) -> Self {
        // The margin keeps libssh2's own clock from swallowing a keepalive.
        let floor = Libssh2::KEEPALIVE_FLOOR + Duration::from_millis(20);
        let interval = interval.unwrap_or(Duration::from_secs(15)).max(floor);
        Self { interval, patience: patience.max(1), unanswered: 0, since: Instant::now() }
    }

    pub fn heard(&mut self) {
        (self.unanswered, self.since) = (0, Instant::now());
    }

    pub fn due(&self) -> Instant {
        self.since + self.interval
    }

    /// Sends a keepalive if one is due. Fails with the length of the silence if the link is dead.
    pub fn tend(&mut self, ssh: &mut Libssh2) -> Result<(), Duration> {
        if Instant::now() >= self.due() {
            if self.unanswered == self.patience {
                return Err(self.interval * (self.patience + 1));
            }
            ssh.keepalive();
            (self.unanswered, self.since) = (self.unanswered + 1, Instant::now());
        }
        Ok(())
    }
}

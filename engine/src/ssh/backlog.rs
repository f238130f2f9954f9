//! Telling output that is still crossing the link from a background child's.
//!
//! A server reports the exit at once, ahead of output that it has yet to send, and on a slow link
//! that can take any time. So if the streams are still open a moment later, we make round
//! trips on the channel. When two in a row bring next to no output, the server has none waiting.

use std::time::{Duration, Instant};

use super::libssh2::{Channel, Libssh2};

/// Less output than this during a round trip is a trickle, not a queue.
const TRICKLE: u64 = 8 << 10;

/// Some servers never answer on a channel whose command has ended.
const PATIENCE: Duration = Duration::from_secs(60);

/// Nearly every command's streams end within this.
const MOMENT: Duration = Duration::from_millis(250);

pub(super) struct Backlog {
    probe_at: Instant,
    /// The count of bytes seen when the unanswered probe left.
    probing_from: Option<u64>,
    quiet_trips: u8,
    heard: (Instant, u64),
}

impl Backlog {
    pub fn new(seen: u64, grace: Duration) -> Self {
        let now = Instant::now();
        Self {
            probe_at: now + grace.min(MOMENT),
            probing_from: None,
            quiet_trips: 0,
            heard: (now, seen),
        }
    }

    /// Whether everything from before the exit has arrived.
    pub fn is_cleared(&mut self, ssh: &mut Libssh2, channel: &mut Channel, seen: u64) -> bool {
        let now = Instant::now();
        if seen >= self.heard.1 + TRICKLE {
            self.heard = (now, seen);
        }
        if now < self.probe_at {
            return false;
        }
        while self.quiet_trips < 2 {
            let from = *self.probing_from.get_or_insert(seen);
            if channel.probe(ssh).is_pending() {
                return now >= self.wake_at();
            }
            self.quiet_trips = if seen - from < TRICKLE { self.quiet_trips + 1 } else { 0 };
            self.probing_from = None;
        }
        true
    }

    pub fn wake_at(&self) -> Instant {
        match self.probing_from {
            Some(_) => self.heard.0.max(self.probe_at) + PATIENCE,
            None => self.probe_at,
        }
    }
}

//! Telling output that is still crossing the link from a silence.
//!
//! A server reports the exit at once, ahead of output that it has yet to send, and on a slow or
//! stalled link that can take any time. So we make round trips on the channel. When two in a row
//! bring next to no output, the server has none waiting. An unanswered one proves nothing, however
//! long it has been.

use std::task::Poll;
use std::time::{Duration, Instant};

/// Less output than this during a round trip is a background child's trickle, not a queue.
const TRICKLE: u64 = 8 << 10;

/// Nearly every command's streams end within this.
const MOMENT: Duration = Duration::from_millis(250);

pub(super) struct Backlog {
    /// `None` for a time too far off to name.
    probe_at: Option<Instant>,
    /// The most output that a round trip may bring and still be quiet.
    tolerance: u64,
    /// The count of bytes seen when the unanswered probe left.
    probing_from: Option<u64>,
    quiet_trips: u8,
}

impl Backlog {
    /// What the command wrote before it exited, which was `now`.
    pub fn after_exit(now: Instant, grace: Duration) -> Self {
        Self::new(Some(now + grace.min(MOMENT)), TRICKLE)
    }

    /// Whatever is written within `linger` from `now`.
    pub fn after_silence(now: Instant, linger: Duration) -> Self {
        Self::new(now.checked_add(linger), 0)
    }

    fn new(probe_at: Option<Instant>, tolerance: u64) -> Self {
        Self { probe_at, tolerance, probing_from: None, quiet_trips: 0 }
    }

    /// Whether all of it has arrived.
    pub fn is_cleared(
        &mut self,
        now: Instant,
        seen: u64,
        mut probe: impl FnMut() -> Poll<()>,
    ) -> bool {
        if self.probe_at.is_none_or(|probe_at| now < probe_at) {
            return false;
        }
        while self.quiet_trips < 2 {
            let from = *self.probing_from.get_or_insert(seen);
            if probe().is_pending() {
                return false;
            }
            self.quiet_trips = if seen - from <= self.tolerance { self.quiet_trips + 1 } else { 0 };
            self.probing_from = None;
        }
        true
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.probe_at.filter(|_| self.probing_from.is_none() && self.quiet_trips < 2)
    }
}

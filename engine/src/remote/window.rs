//! How much the server may send ahead.

use std::time::{Duration, Instant};

use crate::store::Lease;

/// Enough for a fast link, on which more only spoils the caches.
pub(super) const SMALLEST: u32 = 2 << 20;

/// Grows while the link's delay is what limits a call.
#[derive(Debug)]
pub(super) struct Window {
    size: u32,
    largest: u32,
    /// When the count of bytes seen was last noted, and the count.
    mark: (Instant, u64),
    /// How long the command's request took to be answered.
    answered_in: Duration,
    /// A paused call has to take in a whole window, so growth comes out of the budget.
    memory: Lease,
}

impl Window {
    pub fn new(now: Instant, largest: u32, memory: Lease) -> Self {
        Self { size: SMALLEST, largest, mark: (now, 0), answered_in: Duration::MAX, memory }
    }

    /// Bounds the round trip. A new connection's own estimate includes the server's setting up of
    /// the login, and a window that is far too large makes sshd slow.
    pub fn answered(&mut self, now: Instant) {
        self.answered_in = now - self.mark.0;
    }

    /// The size to keep the window at, now that the call has `seen` so many bytes.
    pub fn size(&mut self, now: Instant, seen: u64, round_trip: Duration) -> u32 {
        let ((since, seen_then), round_trip) = (self.mark, round_trip.min(self.answered_in));
        if seen - seen_then >= u64::from(self.size) / 2 {
            // Half a window inside a round trip: the server is waiting for us to reopen it.
            let limiting =
                now - since < round_trip.mul_f32(1.25) && round_trip > Duration::from_millis(3);
            let larger = (self.size * 4).min(self.largest);
            if limiting && self.memory.try_grow((larger - SMALLEST).into()) {
                self.size = larger;
            }
            self.mark = (now, seen);
        }
        self.size
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Amounts, Budget};

    const LARGEST: u32 = 32 << 20;

    /// The size after a second on a link that carries 500 MB/s, or a window each round trip.
    fn settled(round_trip: Duration, memory: u64) -> u32 {
        let start = Instant::now();
        let mut window =
            Window::new(start, LARGEST, Budget::new(Amounts { memory, spool: 0 }).memory());
        window.answered(start + round_trip);
        let (mut seen, mut size, slow_first_open) = (0, SMALLEST, Duration::from_millis(90));
        for tick in 1..10_000 {
            seen += (f64::from(size) / round_trip.as_secs_f64()).min(5e8) as u64 / 10_000;
            size = window.size(start + Duration::from_micros(100) * tick, seen, slow_first_open);
        }
        size
    }

    #[test]
    fn it_grows_only_on_a_slow_link_and_within_the_budget() {
        assert_eq!(settled(Duration::from_micros(500), u64::MAX), SMALLEST);
        assert_eq!(settled(Duration::from_millis(50), u64::MAX), LARGEST);
        assert_eq!(settled(Duration::from_millis(50), 10 << 20), 8 << 20);
    }
}

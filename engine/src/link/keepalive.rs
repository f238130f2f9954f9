//! Noticing a link that has died without a word. No IO and no clock.

use std::time::{Duration, Instant};

/// `ssh` sends none unless told to. A call without a deadline would then hang for ever.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);

/// Counts unanswered keepalives rather than time, so that a suspended process does not wake up to
/// find every link dead.
#[derive(Debug)]
pub(super) struct Keepalive {
    /// `ServerAliveInterval`, if it was set.
    chosen_interval: Option<Duration>,
    patience: u32,
    unanswered: u32,
    sent: u32,
    since: Instant,
}

/// What to do about a silence.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Advice {
    /// Ask the server for a sign of life.
    Ask,
    /// The server may simply never answer. Send what needs no answer, so that TCP can tell.
    Nudge,
    /// The link has been silent for this long, and is dead.
    GiveUp(Duration),
}

impl Keepalive {
    pub fn new(chosen_interval: Option<Duration>, patience: u32, now: Instant) -> Self {
        Self { chosen_interval, patience: patience.max(1), unanswered: 0, sent: 0, since: now }
    }

    pub fn heard(&mut self, now: Instant) {
        (self.unanswered, self.since) = (0, now);
    }

    pub fn due(&self) -> Instant {
        self.since + self.interval()
    }

    /// Takes the step that is [`due`](Self::due). Unless the user chose keepalives, silence proves
    /// something only of a server that is known to answer them.
    pub fn step(&mut self, now: Instant, server_answers: bool) -> Advice {
        self.since = now;
        if self.chosen_interval.is_none() && !server_answers && self.sent >= self.patience {
            return Advice::Nudge;
        }
        if self.unanswered >= self.patience {
            return Advice::GiveUp(self.interval() * (self.patience + 1));
        }
        (self.unanswered, self.sent) = (self.unanswered + 1, self.sent.saturating_add(1));
        Advice::Ask
    }

    fn interval(&self) -> Duration {
        self.chosen_interval.unwrap_or(DEFAULT_INTERVAL)
    }
}

//! How many connections a destination gets, and when. No IO and no clock.

use std::time::Duration;

/// OpenSSH starts to turn strangers away at 10 unfinished logins.
const STARTUPS: usize = 8;

/// What a connection is carrying.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Load {
    /// Channels that have a call, or are closing.
    pub busy: usize,
    pub has_spare: bool,
}

/// What one destination will put up with, as far as we have learnt.
#[derive(Debug)]
pub(super) struct Limits {
    /// Channels on a connection: `MaxSessions`.
    pub channels: usize,
    /// Logins in progress: `MaxStartups`.
    startups: usize,
    connections: usize,
    /// Until a login has worked there is one at a time, so that a wrong key fails once.
    proven: bool,
}

impl Limits {
    pub fn new(channels: usize, connections: usize) -> Self {
        Self { channels, startups: STARTUPS, connections, proven: false }
    }

    pub fn room(&self, load: Load) -> usize {
        self.channels.saturating_sub(load.busy)
    }

    /// How many more logins to start for `waiting` calls.
    pub fn logins_wanted(
        &self,
        waiting: usize,
        open: impl ExactSizeIterator<Item = Load>,
        logging_in: usize,
    ) -> usize {
        let connections_left = self.connections.saturating_sub(open.len() + logging_in);
        let startups_left = if self.proven { self.startups } else { 1 }.saturating_sub(logging_in);
        let room = open.map(|load| self.room(load)).sum::<usize>() + logging_in * self.channels;
        waiting
            .saturating_sub(room)
            .div_ceil(self.channels)
            .min(connections_left)
            .min(startups_left)
    }

    pub fn logged_in(&mut self) {
        self.proven = true;
    }

    pub fn learn_channels(&mut self, limit: usize) {
        self.channels = self.channels.min(limit.max(1));
    }

    /// The server hung up before its greeting, while `logging_in` logins were in progress. Returns
    /// the pause before another try, if one is worth making after so many `tries`.
    pub fn turned_away(&mut self, logging_in: usize, tries: u32) -> Option<Duration> {
        self.startups = self.startups.min(logging_in.saturating_sub(1)).max(1);
        let patience = if self.proven { 8 } else { 4 };
        (tries < patience).then(|| Duration::from_millis(20 << tries))
    }

    /// A login failed for good, so others are tried one at a time.
    pub fn failed(&mut self) {
        self.proven = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted(limits: &Limits, waiting: usize, busy: &[usize], logging_in: usize) -> usize {
        limits.logins_wanted(
            waiting,
            busy.iter().map(|&busy| Load { busy, has_spare: false }),
            logging_in,
        )
    }

    #[test]
    fn logins_follow_demand_within_every_limit() {
        let mut limits = Limits::new(10, 12);
        assert_eq!((wanted(&limits, 500, &[], 0), wanted(&limits, 500, &[], 1)), (1, 0));
        limits.logged_in();
        assert_eq!(wanted(&limits, 3, &[7], 0), 0);
        assert_eq!(wanted(&limits, 14, &[7], 0), 2);
        assert_eq!(wanted(&limits, 500, &[10], 0), STARTUPS);
        assert_eq!(wanted(&limits, 500, &[10; 9], 1), 2);
    }

    #[test]
    fn server_limits_are_learnt() {
        let mut limits = Limits::new(10, 128);
        limits.logged_in();
        limits.learn_channels(2);
        assert_eq!(wanted(&limits, 3, &[2], 0), 2);
        assert!(limits.turned_away(3, 0).is_some() && limits.turned_away(3, 8).is_none());
        assert_eq!(wanted(&limits, 500, &[2], 0), 2);
    }
}

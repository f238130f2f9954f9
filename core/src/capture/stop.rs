//! Stopping a command, and what shows that it has stopped.

use std::time::Duration;

use super::{Action, Capture, Emit, Reach, Signal, State};
use crate::{By, Intervention, Kind, StreamEnd};

/// How long to wait for the effect of KILL, and then for that of closing.
const SHORT_DRAIN: Duration = Duration::from_millis(500);

impl Capture {
    /// Takes the step whose time has come.
    pub(super) fn expire(&mut self, now: Duration, emit: Emit<'_, '_>) {
        let has_passed = |time: Option<Duration>| time.is_some_and(|time| time <= now);
        match self.state {
            State::Preparing | State::Running => self.time_out(now, emit),
            State::Draining { heard, .. } if has_passed(self.linger_end(heard)) => {
                self.stop_lingering(now, emit);
            }
            State::Draining { .. } if has_passed(self.drain_deadline()) => self.time_out(now, emit),
            State::Draining { .. } => self.held_open = true,
            State::Terminating { .. } => {
                self.signal(Signal::Kill, emit);
                self.state = State::Killing { until: now.saturating_add(SHORT_DRAIN) };
            }
            State::Killing { .. } if !self.is_closed => {
                self.end_streams(StreamEnd::Abandoned);
                emit(Action::Close);
                self.state = State::Closing { until: now.saturating_add(SHORT_DRAIN) };
            }
            State::Killing { .. } | State::Closing { .. } | State::Done { .. } => {
                self.terminate(now, StreamEnd::Abandoned, emit);
            }
        }
    }

    pub(super) fn cancel(&mut self, now: Duration, by: By, emit: Emit<'_, '_>) {
        if self.is_stopping() {
            return;
        }
        // A caller may keep the deadline itself, as a Go context does.
        if by == By::Deadline {
            self.policy.timeout = self.policy.timeout.into_iter().chain([now]).min();
            return;
        }
        self.cancelled |= by != By::Cleanup || self.termination.kind == Kind::Unknown;
        self.cause(Kind::Cancelled);
        self.stop(now, by, emit);
    }

    /// Whether a signal has gone to a watched group, which has not been seen to end.
    pub(super) fn awaits_group(&self) -> bool {
        self.reach == Reach::WatchedGroup && self.has_signalled() && !self.group_ended
    }

    /// Whether there is evidence that nothing is left of a command that was sent.
    pub(super) fn has_stopped(&self) -> bool {
        let none_outlived_the_shell = match self.reach {
            Reach::Group => true,
            Reach::Unknown => !self.has_signalled(),
            Reach::Shell | Reach::WatchedGroup => {
                self.group_ended || !self.has_signalled() && self.termination.exit_signal.is_none()
            }
        };
        self.termination.was_seen() && self.released && none_outlived_the_shell
    }

    fn has_signalled(&self) -> bool {
        self.intervention.as_ref().is_some_and(|stop| !stop.signals.is_empty())
    }

    fn time_out(&mut self, now: Duration, emit: Emit<'_, '_>) {
        self.cause(Kind::Timeout);
        self.stop(now, By::Deadline, emit);
    }

    fn stop_lingering(&mut self, now: Duration, emit: Emit<'_, '_>) {
        self.streams.iter_mut().for_each(|tally| tally.end_chosen = tally.end.is_none());
        if self.policy.cleanup { self.stop(now, By::Cleanup, emit) } else { self.leave(now, emit) }
    }

    fn leave(&mut self, now: Duration, emit: Emit<'_, '_>) {
        emit(Action::Close);
        self.terminate(now, StreamEnd::Abandoned, emit);
    }

    fn stop(&mut self, now: Duration, by: By, emit: Emit<'_, '_>) {
        let phase = self.phase.clone();
        self.intervention =
            Some(Intervention { by, phase, signals: Vec::new(), closed: false, group_kill: false });
        let mut grace_from = now;
        match self.state {
            State::Preparing => return self.terminate(now, StreamEnd::NotOpened, emit),
            // Once the command has exited, a server passes on no signal.
            State::Draining { .. } if !self.policy.cleanup && self.reach != Reach::WatchedGroup => {
                return self.leave(now, emit);
            }
            State::Draining { .. } => {
                self.end_streams(StreamEnd::Abandoned);
                // Any time that the output was given past the deadline comes out of the grace.
                grace_from = self.policy.timeout.map_or(now, |timeout| timeout.min(now));
            }
            _ => {}
        }
        self.signal(Signal::Term, emit);
        let until = grace_from.saturating_add(self.policy.grace).max(now);
        self.state = State::Terminating { until };
    }

    fn signal(&mut self, signal: Signal, emit: Emit<'_, '_>) {
        if let Some(intervention) = &mut self.intervention {
            intervention.signals.push(signal.name().into());
        }
        emit(Action::Signal(signal));
    }
}

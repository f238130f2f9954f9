//! The life of a call, as a pure state machine.
//!
//! ```text
//! received → validated → awaiting_approval → authorized → dispatched → completed
//!     │          └─────────────┼─ allowed ──────↑ │            ├→ timed_out_after_dispatch
//!     │                        ├→ denied          │            ├→ cancelled_after_dispatch
//!     │                        └→ expired         │            └→ outcome_unknown
//!     └─ from any of these: failed_before_dispatch, cancelled_before_dispatch
//! ```
//!
//! Nothing here takes output, so output can cause no transition. An event that does not apply to the
//! current state changes nothing.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use verbatim_core::view::View;
use verbatim_core::{By, Kind};

use crate::{Answer, Card};

/// Where a call stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The request has arrived.
    Received,
    /// It is well formed, and its target has been resolved.
    Validated,
    /// Its card is being shown.
    AwaitingApproval,
    /// It may be sent.
    Authorized,
    /// It has been sent.
    Dispatched,
    /// A status or a signal came first and the output ended, or a terminal took the input.
    Completed,
    /// A rule, a person or their client said no.
    Denied,
    /// No one answered in time.
    Expired,
    /// It certainly did not start.
    FailedBeforeDispatch,
    /// It was withdrawn, and certainly did not start.
    CancelledBeforeDispatch,
    /// It was cancelled after it may have had effects.
    CancelledAfterDispatch,
    /// Its deadline passed after it may have had effects.
    TimedOutAfterDispatch,
    /// It was sent, and its ending or the end of its output was lost.
    OutcomeUnknown,
}

impl State {
    /// Whether nothing can follow.
    pub fn is_final(self) -> bool {
        !matches!(
            self,
            Self::Received
                | Self::Validated
                | Self::AwaitingApproval
                | Self::Authorized
                | Self::Dispatched
        )
    }

    /// Whether it is over and certainly never started.
    pub fn retry_safe(self) -> bool {
        matches!(
            self,
            Self::Denied
                | Self::Expired
                | Self::FailedBeforeDispatch
                | Self::CancelledBeforeDispatch
        )
    }

    /// The final state that a record shows.
    pub fn of(record: View<'_>) -> Self {
        let record = record.facts();
        match (&record.termination.kind, record.retry_safe()) {
            (Kind::Cancelled, true) => Self::CancelledBeforeDispatch,
            (_, true) => Self::FailedBeforeDispatch,
            _ if record.cut_short_by() == Some(&By::Deadline) => Self::TimedOutAfterDispatch,
            _ if record.cut_short_by().is_some() => Self::CancelledAfterDispatch,
            (Kind::Exit, _) if record.conclusive_status().is_some() => Self::Completed,
            (Kind::Signal, _) if record.transport_error.is_none() => Self::Completed,
            (Kind::Cancelled, _) => Self::CancelledAfterDispatch,
            (Kind::Timeout, _) => Self::TimedOutAfterDispatch,
            _ => Self::OutcomeUnknown,
        }
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One call's state, and the card that it is waiting on.
#[derive(Clone, Debug)]
pub struct Lifecycle {
    state: State,
    shown: Option<(String, Range<SystemTime>)>,
}

impl Default for Lifecycle {
    /// A call that has just been received.
    fn default() -> Self {
        Self { state: State::Received, shown: None }
    }
}

impl Lifecycle {
    /// Where the call stands.
    pub fn state(&self) -> State {
        self.state
    }

    /// The request is in order.
    pub fn validate(&mut self) {
        self.step(&[State::Received], State::Validated);
    }

    /// The configuration allows it without asking.
    pub fn allow(&mut self) {
        self.step(&[State::Validated], State::Authorized);
    }

    /// The configuration forbids it.
    pub fn deny(&mut self) {
        self.step(&[State::Validated], State::Denied);
    }

    /// `card` is being shown from `now` on. Its `lifetime` is by the wall clock, so that time asleep
    /// counts.
    pub fn ask(&mut self, card: &Card, now: SystemTime, lifetime: Duration) {
        if self.step(&[State::Validated], State::AwaitingApproval) {
            self.shown = Some((card.digest(), now..now + lifetime));
        }
    }

    /// Time has passed. A clock that was set back also ends the wait.
    pub fn tick(&mut self, now: SystemTime) {
        if self.shown.as_ref().is_some_and(|(_, life)| !life.contains(&now)) {
            self.step(&[State::AwaitingApproval], State::Expired);
        }
    }

    /// An answer has come. Only the first counts, and an approval of any other card is a no.
    pub fn answer(&mut self, answer: &Answer, now: SystemTime) {
        self.tick(now);
        let next = match (answer, &self.shown) {
            (Answer::Approve(digest), Some((shown, _))) if digest == shown => State::Authorized,
            (Answer::Dismiss, _) => State::CancelledBeforeDispatch,
            _ => State::Denied,
        };
        self.step(&[State::AwaitingApproval], next);
    }

    /// Something failed, and there will be no record.
    pub fn fail(&mut self) {
        self.step(Self::UNSENT, State::FailedBeforeDispatch);
        self.step(&[State::Dispatched], State::OutcomeUnknown);
    }

    /// It was withdrawn before it was handed over. After that, only its record can end it.
    pub fn withdraw(&mut self) {
        self.step(Self::UNSENT, State::CancelledBeforeDispatch);
    }

    /// It has been sent.
    pub fn dispatch(&mut self) {
        self.step(&[State::Authorized], State::Dispatched);
    }

    /// A terminal has taken the input that was sent.
    pub fn deliver(&mut self) {
        self.step(&[State::Dispatched], State::Completed);
    }

    /// Its record is ready.
    pub fn end(&mut self, record: View<'_>) {
        let next = State::of(record);
        if !next.retry_safe() {
            self.dispatch();
        }
        self.step(&[if next.retry_safe() { State::Authorized } else { State::Dispatched }], next);
        self.step(&[State::Dispatched], State::OutcomeUnknown);
    }

    const UNSENT: &[State] =
        &[State::Received, State::Validated, State::AwaitingApproval, State::Authorized];

    fn step(&mut self, from: &[State], to: State) -> bool {
        let applies = from.contains(&self.state);
        if applies {
            self.state = to;
        }
        applies
    }
}

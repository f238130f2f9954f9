//! The state machine behind every call.
//!
//! ```text
//! Preparing ─ dispatch → Running ─ exit, streams open → Draining
//!                           │ deadline, cancel             │ silence, time, deadline, cancel
//!                           ↓                              ↓ (only to clean up; else Done)
//!                      Terminating ─ grace → Killing ─ short drain → Closing
//! ```
//!
//! Any state goes to `Done` once nothing more can come: the ending is known and both streams have
//! ended, the channel closed, or the transport failed. The first cause names the ending, and facts
//! that arrive later are kept beside it.

mod message;
mod order;
mod policy;
mod report;
mod tally;

use std::time::Duration;

pub use message::{Action, Hold, Message, Signal};
pub use policy::{Limit, Policy};
pub use report::Request;

use crate::{
    By, Dispatch, Intervention, Kind, Phase, Stdin, StdinEnd, StreamEnd, StreamName, Termination,
    TransportError,
};
use order::EventLog;
use tally::Tally;

/// How long to wait for the effect of KILL, and then for that of closing.
const SHORT_DRAIN: Duration = Duration::from_millis(500);

/// How many grace periods a background child may keep writing after the exit.
const DRAIN_GRACES: u32 = 6;

type Emit<'e, 'a> = &'e mut dyn FnMut(Action<'a>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Preparing,
    Running,
    Draining { since: Duration, heard: Duration },
    Terminating { until: Duration },
    Killing { until: Duration },
    Closing { until: Duration },
    Done { at: Duration },
}

/// Decides what becomes of one command. It copies no output and reads no clock: `now` is the time
/// since the call began.
#[derive(Debug)]
pub struct Capture {
    policy: Policy,
    state: State,
    phase: Phase,
    dispatch: Dispatch,
    hold: Hold,
    stdin: Stdin,
    streams: [Tally; 2],
    events: EventLog,
    /// Its kind stays `Unknown` until there is a cause.
    termination: Termination,
    cancelled: bool,
    intervention: Option<Intervention>,
    transport_error: Option<TransportError>,
}

impl Capture {
    /// A capture of a command that has not been sent yet.
    pub fn new(policy: Policy) -> Self {
        Self {
            state: State::Preparing,
            phase: Phase::Config,
            dispatch: Dispatch::NotSent,
            hold: Hold::None,
            stdin: Stdin { bytes_sent: 0, end: StdinEnd::Unfinished },
            streams: policy.limits.map(|limit| Tally::new(limit, policy.digest)),
            events: EventLog::new(policy.max_events),
            termination: Termination::UNKNOWN,
            cancelled: false,
            intervention: None,
            transport_error: None,
            policy,
        }
    }

    /// Takes one observation, and passes what should be done about it to `emit`. Messages after
    /// [`Action::Terminate`] are ignored.
    #[inline]
    pub fn handle<'a>(
        &mut self,
        now: Duration,
        message: Message<'a>,
        mut emit: impl FnMut(Action<'a>),
    ) {
        if self.is_done() {
            return;
        }
        match message {
            Message::Data { stream, bytes, ordered } => {
                self.take_data(now, stream, bytes, ordered, &mut emit);
            }
            message => self.take_fact(now, message, &mut emit),
        }
        // Timers run after the message, so that what has already arrived is never late.
        while self.wake_at().is_some_and(|due| due <= now) {
            self.expire(now, &mut emit);
        }
    }

    /// When the capture next needs a [`Message::Tick`].
    #[inline]
    pub fn wake_at(&self) -> Option<Duration> {
        let Policy { timeout, grace, .. } = self.policy;
        match self.state {
            State::Preparing | State::Running => timeout,
            State::Draining { since, heard } => {
                let silence = (self.hold == Hold::None).then(|| heard.saturating_add(grace));
                let in_all = (self.hold != Hold::Link)
                    .then(|| since.saturating_add(grace.saturating_mul(DRAIN_GRACES)));
                // The command's own output gets the time that a stopped command's would.
                let leeway = if self.hold == Hold::Link { grace } else { Duration::ZERO };
                [timeout.map(|timeout| timeout.saturating_add(leeway)), silence, in_all]
                    .into_iter()
                    .flatten()
                    .min()
            }
            State::Terminating { until } | State::Killing { until } | State::Closing { until } => {
                Some(until)
            }
            State::Done { .. } => None,
        }
    }

    /// Whether [`Action::Terminate`] has been emitted.
    pub fn is_done(&self) -> bool {
        matches!(self.state, State::Done { .. })
    }

    /// Whether the command is being stopped, or has been. No more input should be sent, and above
    /// all not its end.
    pub fn is_stopping(&self) -> bool {
        self.intervention.is_some()
    }

    #[inline]
    fn take_data<'a>(
        &mut self,
        now: Duration,
        stream: StreamName,
        bytes: &'a [u8],
        ordered: bool,
        emit: &mut impl FnMut(Action<'a>),
    ) {
        if bytes.is_empty() {
            return;
        }
        match &mut self.state {
            State::Preparing => self.reach(Dispatch::Sent),
            State::Draining { heard, .. } => *heard = now,
            _ => {}
        }
        let tally = &mut self.streams[stream];
        let offset = tally.seen;
        let discarded = tally.count(bytes);
        if let Some(seq) = self.events.push(stream, offset..tally.seen, ordered) {
            emit(Action::Seq { seq, stream });
        }
        emit(Action::Append { stream, offset, bytes });
        if !discarded.is_empty() {
            emit(Action::Truncate { stream, range: discarded });
            if tally.limit.stop {
                self.cancel(now, By::Limit, emit);
            }
        }
    }

    fn take_fact(&mut self, now: Duration, fact: Message<'_>, emit: Emit<'_, '_>) {
        match fact {
            Message::Data { .. } | Message::Tick => {}
            Message::Phase(phase) if self.state == State::Preparing => self.phase = phase,
            Message::Phase(_) => {}
            Message::Dispatched => self.reach(Dispatch::Sent),
            Message::Started => self.reach(Dispatch::Confirmed),
            Message::Refused(error) => {
                if self.dispatch != Dispatch::Confirmed {
                    self.dispatch = Dispatch::Refused;
                }
                self.fail(error);
                self.terminate(now, StreamEnd::Lost, emit);
            }
            Message::SetupFailed(error) => {
                self.reach(Dispatch::Confirmed);
                self.fail(error);
            }
            Message::EndOfStream(stream) => {
                self.reach(Dispatch::Sent);
                self.streams[stream].closed = true;
                self.streams[stream].end.get_or_insert(StreamEnd::Eof);
            }
            Message::ExitStatus(status) => {
                self.termination.exit_status.get_or_insert(status);
                self.exit(now, Kind::Exit);
            }
            Message::ExitSignal { name, core_dumped, message } => {
                if self.termination.exit_signal.is_none() {
                    let name = name.strip_prefix("SIG").unwrap_or(name);
                    self.termination.exit_signal = Some(name.into());
                    self.termination.core_dumped = core_dumped;
                    self.termination.signal_message = message.map(Into::into);
                }
                self.exit(now, Kind::Signal);
            }
            Message::Closed => {
                self.reach(Dispatch::Sent);
                self.streams.iter_mut().for_each(|tally| tally.closed = true);
                self.terminate(now, StreamEnd::Eof, emit);
            }
            Message::TransportFailed(error) => {
                self.fail(error);
                self.terminate(now, StreamEnd::Lost, emit);
            }
            Message::StdinSent(count) => {
                self.stdin.bytes_sent = self.stdin.bytes_sent.saturating_add(count);
            }
            Message::StdinClosed | Message::StdinFailed
                if self.stdin.end != StdinEnd::Unfinished => {}
            Message::StdinClosed => self.stdin.end = StdinEnd::Eof,
            // A command that has ended wants no more input, so losing the source costs nothing.
            Message::StdinFailed if self.termination.was_seen() || self.is_stopping() => {}
            Message::StdinFailed => {
                self.stdin.end = StdinEnd::Failed;
                self.cancel(now, By::Caller, emit);
            }
            Message::GroupKill => self.intervention.iter_mut().for_each(|it| it.group_kill = true),
            Message::Hurry => {
                if let State::Terminating { until } = &mut self.state {
                    *until = now;
                }
            }
            Message::Held(hold) => self.hold = hold,
            Message::Cancel(by) => self.cancel(now, by, emit),
        }
        if self.termination.was_seen() && self.streams_closed() {
            self.terminate(now, StreamEnd::Eof, emit);
        }
    }

    fn expire(&mut self, now: Duration, emit: Emit<'_, '_>) {
        match self.state {
            State::Preparing | State::Running => {
                self.time_out(now, emit);
            }
            State::Draining { .. } if self.hold == Hold::Link => self.time_out(now, emit),
            State::Draining { .. } if self.policy.cleanup => self.stop(now, By::Cleanup, emit),
            State::Draining { .. } => {
                emit(Action::Close);
                self.terminate(now, StreamEnd::Abandoned, emit);
            }
            State::Terminating { .. } => {
                self.signal(Signal::Kill, emit);
                self.state = State::Killing { until: now.saturating_add(SHORT_DRAIN) };
            }
            State::Killing { .. } => {
                self.end_streams(StreamEnd::Abandoned);
                emit(Action::Close);
                self.state = State::Closing { until: now.saturating_add(SHORT_DRAIN) };
            }
            State::Closing { .. } | State::Done { .. } => {
                self.terminate(now, StreamEnd::Abandoned, emit);
            }
        }
    }

    /// Moves the dispatch forward, never back.
    fn reach(&mut self, dispatch: Dispatch) {
        if self.state == State::Preparing {
            self.state = State::Running;
        }
        if self.dispatch != Dispatch::Confirmed {
            self.phase = if dispatch == Dispatch::Confirmed { Phase::Stream } else { Phase::Exec };
            self.dispatch = dispatch;
        }
    }

    fn cause(&mut self, kind: Kind) {
        if self.termination.kind == Kind::Unknown {
            self.termination.kind = kind;
        }
    }

    fn fail(&mut self, error: TransportError) {
        self.cause(Kind::TransportError);
        self.transport_error.get_or_insert(error);
    }

    fn exit(&mut self, now: Duration, kind: Kind) {
        self.reach(Dispatch::Confirmed);
        self.cause(kind);
        if self.state == State::Running {
            self.state = State::Draining { since: now, heard: now };
        }
    }

    fn cancel(&mut self, now: Duration, by: By, emit: Emit<'_, '_>) {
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

    fn time_out(&mut self, now: Duration, emit: Emit<'_, '_>) {
        self.cause(Kind::Timeout);
        self.stop(now, By::Deadline, emit);
    }

    fn stop(&mut self, now: Duration, by: By, emit: Emit<'_, '_>) {
        let phase = self.phase.clone();
        self.intervention =
            Some(Intervention { by, phase, signals: Vec::new(), closed: false, group_kill: false });
        match self.state {
            State::Preparing => self.terminate(now, StreamEnd::NotOpened, emit),
            // What a remote command left behind is not ours to signal.
            State::Draining { .. } if !self.policy.cleanup => {
                emit(Action::Close);
                self.terminate(now, StreamEnd::Abandoned, emit);
            }
            state => {
                if matches!(state, State::Draining { .. }) {
                    self.end_streams(StreamEnd::Abandoned);
                }
                self.signal(Signal::Term, emit);
                // Any time that the output was given past the deadline comes out of the grace.
                let from = self
                    .policy
                    .timeout
                    .filter(|_| matches!(state, State::Draining { .. }))
                    .map_or(now, |timeout| timeout.min(now));
                self.state =
                    State::Terminating { until: from.saturating_add(self.policy.grace).max(now) };
            }
        }
    }

    fn signal(&mut self, signal: Signal, emit: Emit<'_, '_>) {
        if let Some(intervention) = &mut self.intervention {
            intervention.signals.push(signal.name().into());
        }
        emit(Action::Signal(signal));
    }

    fn streams_closed(&self) -> bool {
        self.streams.iter().all(|tally| tally.closed)
    }

    fn end_streams(&mut self, end: StreamEnd) {
        for tally in &mut self.streams {
            tally.end.get_or_insert_with(|| end.clone());
        }
    }

    /// Ends the call. Streams that are still open end as `open_streams`.
    fn terminate(&mut self, now: Duration, open_streams: StreamEnd, emit: Emit<'_, '_>) {
        if self.is_done() {
            return;
        }
        if self.dispatch.retry_safe() {
            self.stdin.end = StdinEnd::NotOpened;
            self.streams.iter_mut().for_each(|tally| tally.end = Some(StreamEnd::NotOpened));
        }
        self.end_streams(open_streams);
        let closed = self.streams_closed();
        if let Some(intervention) = &mut self.intervention {
            intervention.closed = closed;
        }
        self.state = State::Done { at: now };
        emit(Action::Terminate);
    }
}

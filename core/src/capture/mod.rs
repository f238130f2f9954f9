//! The state machine behind every call.
//!
//! ```text
//! Preparing ─ dispatch → Running ─ exit, streams open → Draining
//!                           │ deadline, cancel             │ deadline, cancel, linger
//!                           ↓                              ↓ (Done, if there is no one to signal)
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
mod stop;
mod tally;

use std::time::Duration;

pub use message::{Action, Hold, Message, Reach, Signal};
pub use policy::{Limit, Policy};
pub use report::Request;

use crate::{
    By, Dispatch, Intervention, Kind, Phase, Stdin, StdinEnd, StreamEnd, StreamName, Termination,
    TransportError,
};
use order::EventLog;
use tally::Tally;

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
    reach: Reach,
    /// A grace period has passed since the exit, and it is not the link that holds the streams open.
    held_open: bool,
    /// The other side ended both streams before we closed them.
    released: bool,
    /// The channel has closed, so no status can come any more.
    is_closed: bool,
    group_ended: bool,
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
            reach: Reach::Unknown,
            held_open: false,
            released: false,
            is_closed: false,
            group_ended: false,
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
        match self.state {
            State::Preparing | State::Running => self.policy.timeout,
            State::Draining { since, heard } => {
                let times = [self.drain_deadline(), self.linger_end(heard), self.notice_at(since)];
                times.into_iter().flatten().min()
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

    /// How the command ended, if that was a grace period ago and a process that it left behind still
    /// holds its streams open.
    pub fn held_open(&self) -> Option<&Termination> {
        let is_waiting = matches!(self.state, State::Draining { .. });
        (self.held_open && is_waiting).then_some(&self.termination)
    }

    /// Whether the command is being stopped, or has been. No more input should be sent, and above
    /// all not its end.
    pub fn is_stopping(&self) -> bool {
        self.intervention.is_some()
    }

    /// Output that is still crossing the link gets the time that a stopped command's would.
    fn drain_deadline(&self) -> Option<Duration> {
        let leeway = if self.hold == Hold::Link { self.policy.grace } else { Duration::ZERO };
        Some(self.policy.timeout?.saturating_add(leeway))
    }

    fn linger_end(&self, heard: Duration) -> Option<Duration> {
        Some(heard.saturating_add(self.policy.linger?)).filter(|_| self.hold == Hold::None)
    }

    fn notice_at(&self, exited: Duration) -> Option<Duration> {
        let is_due = !self.held_open && self.hold != Hold::Link;
        is_due.then(|| exited.saturating_add(self.policy.grace))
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
            State::Preparing => self.advance(Dispatch::Sent),
            State::Draining { heard, .. } => *heard = now,
            _ => {}
        }
        let tally = &mut self.streams[stream];
        if tally.closed {
            tally.reopen();
        }
        let offset = tally.seen;
        let discarded = tally.count(bytes);
        if let Some(seq) = self.events.push(stream, offset..tally.seen, ordered) {
            emit(Action::Seq { seq, stream });
        }
        let passes_the_head = (offset..tally.seen).contains(&tally.limit.head);
        let has_discarded = !discarded.is_empty();
        if has_discarded || passes_the_head {
            emit(Action::Truncate { stream, range: discarded });
        }
        emit(Action::Append { stream, offset, bytes });
        if has_discarded && tally.limit.stop {
            self.cancel(now, By::Limit, emit);
        }
    }

    fn take_fact(&mut self, now: Duration, fact: Message<'_>, emit: Emit<'_, '_>) {
        match fact {
            Message::Data { .. } | Message::Tick => {}
            Message::Phase(phase) if self.state == State::Preparing => self.phase = phase,
            Message::Phase(_) => {}
            Message::Dispatched => self.advance(Dispatch::Sent),
            Message::Started => self.advance(Dispatch::Confirmed),
            Message::Refused(error) => {
                if self.dispatch != Dispatch::Confirmed {
                    self.dispatch = Dispatch::Refused;
                }
                self.fail(error);
                self.terminate(now, StreamEnd::Lost, emit);
            }
            Message::SetupFailed(error) => {
                self.advance(Dispatch::Confirmed);
                self.fail(error);
            }
            Message::EndOfStream(stream) => {
                self.advance(Dispatch::Sent);
                self.streams[stream].closed = true;
                self.streams[stream].end.get_or_insert(StreamEnd::Eof);
            }
            Message::ExitStatus(status) => {
                let first = *self.termination.exit_status.get_or_insert(status);
                self.exit(now, Kind::Exit);
                if first != status {
                    let message = format!("the server sent status {first}, and then {status}");
                    self.fail(TransportError::new(Phase::Stream, "protocol_error", message));
                }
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
                self.advance(Dispatch::Sent);
                self.streams.iter_mut().for_each(|tally| tally.closed = true);
                self.end_streams(StreamEnd::Eof);
                self.is_closed = true;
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
            Message::StdinFailed if self.is_stopping() => {}
            // A command that has ended wants no more input, but what it left behind may wait for some.
            Message::StdinFailed if self.termination.was_seen() && !self.held_open => {}
            Message::StdinFailed => {
                self.stdin.end = StdinEnd::Failed;
                self.cancel(now, By::Caller, emit);
            }
            Message::GroupKill => self.intervention.iter_mut().for_each(|it| it.group_kill = true),
            Message::GroupEnded => self.group_ended = true,
            Message::Reach(reach) => self.reach = reach,
            Message::Hurry => {
                if let State::Terminating { until } = &mut self.state {
                    *until = now;
                }
            }
            Message::Held(hold) => self.hold = hold,
            Message::Cancel(by) => self.cancel(now, by, emit),
        }
        if !matches!(self.state, State::Closing { .. } | State::Done { .. }) {
            self.released = self.streams_closed();
        }
        let is_over = self.is_closed || self.termination.was_seen() && self.streams_closed();
        if is_over && !self.awaits_group() {
            self.terminate(now, StreamEnd::Eof, emit);
        }
    }

    /// Moves the dispatch forward, never back.
    fn advance(&mut self, dispatch: Dispatch) {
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
        self.advance(Dispatch::Confirmed);
        self.cause(kind);
        if self.state == State::Running {
            self.state = State::Draining { since: now, heard: now };
        }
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

//! The owner of a connection: it takes calls from the pool and gives each a channel.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use verbatim_core::TransportError;

use super::policy::Load;
use super::slot::Slot;
use crate::link::{ChannelId, ChannelKind, Event, Login};
use crate::remote::Execution;
use crate::runtime::Timer;

pub(super) struct Connection {
    login: Login,
    timer: Box<dyn Timer>,
    running: Vec<Execution>,
    /// Open and unused, so that the next command costs one round trip.
    spare: Option<ChannelId>,
    opening: Option<Opening>,
    /// Their calls are over, and the server still counts them.
    closing: Vec<ChannelId>,
    /// A server frees a closed channel a moment later, so a refusal just then proves no limit.
    just_closed: bool,
    round_trip: Duration,
    has_served: bool,
    /// Whether any call has wanted it kept open for more.
    lingers: bool,
    /// From the second call on. A connection that is used once needs no spare.
    wants_spare: bool,
    idle_since: Instant,
}

struct Opening {
    since: Instant,
    /// How many channels the server had for us, if that is certain.
    beside: Option<usize>,
    was_refused: bool,
}

impl Connection {
    pub fn new(mut login: Login, timer: Box<dyn Timer>) -> Self {
        let ((spare, round_trip), now) =
            (login.first.take().expect("it has been opened"), login.now());
        Self {
            login,
            timer,
            running: Vec::new(),
            spare: Some(spare),
            opening: None,
            closing: Vec::new(),
            just_closed: false,
            round_trip,
            has_served: false,
            lingers: false,
            wants_spare: false,
            idle_since: now,
        }
    }

    /// Serves calls until the connection fails or is no longer wanted.
    pub async fn serve(mut self, slot: Slot) {
        if let Some(limit) = self.login.link.server().channel_limit() {
            slot.learn_channel_limit(limit);
        }
        let ended = poll_fn(|cx| self.turn(cx, &slot)).await;
        // Leave the pool first, so that a caller who sees the failure gets a new connection.
        slot.leave(ended.as_ref().err().filter(|_| !self.has_served));
        if let Some(error) = ended.err().filter(|_| !self.running.is_empty()) {
            let error = self.login.link.explain(error).await;
            self.running.iter_mut().for_each(|execution| execution.fail(error.clone()));
        }
    }

    fn turn(&mut self, cx: &mut Context<'_>, slot: &Slot) -> Poll<Result<(), TransportError>> {
        self.receive(cx)?;
        self.steer(cx, slot);
        match self.opening.take_if(|opening| opening.was_refused).and_then(|it| it.beside) {
            Some(0) => return Poll::Ready(Ok(())),
            Some(limit) => slot.learn_channel_limit(limit),
            None => {}
        }
        let expires = self.take_calls(cx, slot).filter(|_| self.running.is_empty());
        if expires.is_some_and(|when| when <= self.login.now()) {
            return Poll::Ready(Ok(()));
        }
        let keepalive = self.login.keep_alive(cx)?;
        self.login.link.flush(cx);
        let timers = self.running.iter().filter_map(Execution::wake_at);
        if let Some(when) = timers.chain(expires).chain(keepalive).min() {
            self.timer.wake_at(cx, when);
        }
        Poll::Pending
    }

    fn receive(&mut self, cx: &mut Context<'_>) -> Result<(), TransportError> {
        let (now, mut spoilt) = (self.login.now(), None);
        let received = self.login.receive(cx, &mut |channel, event| {
            if let Some(execution) = self.running.iter_mut().find(|it| it.channel == channel) {
                return execution.handle(event);
            }
            // A server may close a channel that has long been idle.
            if matches!(event, Event::Eof | Event::Closed) && self.spare == Some(channel) {
                (spoilt, self.wants_spare) = (self.spare.take(), false);
                self.closing.push(channel);
            }
            match (event, &mut self.opening) {
                (Event::Opened, Some(opening)) => {
                    self.round_trip = self.round_trip.min(now - opening.since);
                    (self.spare, self.opening) = (Some(channel), None);
                }
                (Event::OpenRefused(_), Some(opening)) => opening.was_refused = true,
                (Event::Closed, _) => {
                    self.closing.retain(|&closing| closing != channel);
                    self.just_closed = true;
                }
                _ => {}
            }
        });
        let link = &mut *self.login.link;
        spoilt.into_iter().for_each(|channel| link.close(channel));
        self.running.iter_mut().for_each(|execution| execution.observe(link));
        received
    }

    fn steer(&mut self, cx: &mut Context<'_>, slot: &Slot) {
        let link = &mut *self.login.link;
        // Taking turns at being first shares the socket between calls with much input.
        let first = self.running.len().min(1);
        self.running.rotate_left(first);
        for execution in &mut self.running {
            execution.steer(cx, link, self.round_trip);
            execution.stop_group(cx, |kill| slot.run_urgently(kill));
        }
        for finished in self.running.extract_if(.., |execution| execution.job.is_done()) {
            link.close(finished.channel);
            self.closing.extend(Some(finished.channel).filter(|_| !finished.is_closed));
            self.just_closed |= finished.is_closed;
            self.idle_since = finished.job.now();
        }
    }

    /// Starts a waiting call, and opens a channel for the next. Returns when to close if idle.
    fn take_calls(&mut self, cx: &mut Context<'_>, slot: &Slot) -> Option<Instant> {
        let load =
            Load { busy: self.running.len() + self.closing.len(), has_spare: self.spare.is_some() };
        let demand = slot.report(cx, load);
        if let Some((mut job, channel)) =
            demand.call.and_then(|job| Some((job, self.spare.take()?)))
        {
            self.lingers |= job.keeps_connection;
            job.target = self.login.target.clone();
            self.login.prepare(channel);
            let mut execution = Execution::dispatch(job, channel, &mut *self.login.link);
            execution.steer(cx, &mut *self.login.link, self.round_trip);
            // It may have ended already, cancelled while it was waiting for a terminal.
            if execution.job.is_done() {
                cx.waker().wake_by_ref();
            }
            self.running.push(execution);
            self.wants_spare = std::mem::replace(&mut self.has_served, true);
        }
        let busy = self.running.len() + self.closing.len();
        let is_reused = self.wants_spare && (self.login.link.server().multiplexes() || busy == 0);
        if self.spare.is_none()
            && self.opening.is_none()
            && busy < demand.channel_limit
            && (demand.more || is_reused)
        {
            let beside = (!std::mem::take(&mut self.just_closed)).then_some(busy);
            self.opening = Some(Opening { since: self.login.now(), beside, was_refused: false });
            self.login.link.open(ChannelKind::SESSION);
        }
        // An expiry must not strand the calls that a channel is being opened for.
        let wanted = demand.more && self.opening.is_some();
        let is_spent = self.has_served && !self.lingers && !slot.is_adopted();
        self.idle_since
            .checked_add(if is_spent { Duration::ZERO } else { demand.idle_timeout })
            .filter(|_| !wanted)
    }
}

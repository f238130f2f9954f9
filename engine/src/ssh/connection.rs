//! The owner of a connection: it takes calls from the pool and gives each a channel.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use verbatim_core::{Target, TransportError};

use super::exchange::Exchange;
use super::libssh2::{Channel, ChannelKind};
use super::transport::Transport;
use crate::local::Helper;
use crate::pool::{Load, Seat};
use crate::runtime::Timer;

/// A session that has logged in.
pub(crate) struct Login {
    pub transport: Transport,
    pub target: Target,
    /// The `ProxyCommand` that carries it.
    pub proxy: Option<Helper>,
}

pub(crate) struct Connection {
    login: Login,
    timer: Box<dyn Timer>,
    running: Vec<Exchange>,
    /// Open and unused, so that the next command costs one round trip.
    spare: Option<Channel>,
    opening: Option<Opening>,
    /// Their calls are over, and the server still counts them.
    closing: Vec<Channel>,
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
}

impl Connection {
    /// Opens the first channel.
    pub async fn open(mut login: Login, timer: Box<dyn Timer>) -> Result<Self, TransportError> {
        let since = login.transport.now();
        let spare = Some(login.transport.open_first(&ChannelKind::SESSION).await?);
        let now = login.transport.now();
        Ok(Self {
            login,
            timer,
            running: Vec::new(),
            spare,
            opening: None,
            closing: Vec::new(),
            just_closed: false,
            round_trip: now - since,
            has_served: false,
            lingers: false,
            wants_spare: false,
            idle_since: now,
        })
    }

    pub fn target(&self) -> &Target {
        &self.login.target
    }

    /// Serves calls until the connection fails or is no longer wanted.
    pub async fn serve(mut self, seat: Seat) {
        if let Some(limit) = self.login.transport.server.channel_limit() {
            seat.learn_channel_limit(limit);
        }
        let ended = poll_fn(|cx| self.turn(cx, &seat)).await;
        // Leave the pool first, so that a caller who sees the failure gets a new connection.
        seat.leave(ended.as_ref().err().filter(|_| !self.has_served));
        if let Err(mut error) = ended {
            if let Some(proxy) = self.login.proxy.take().filter(|_| !self.running.is_empty()) {
                error = proxy.explain(error).await;
            }
            self.running.iter_mut().for_each(|exchange| exchange.fail(error.clone()));
        }
    }

    fn turn(&mut self, cx: &mut Context<'_>, seat: &Seat) -> Poll<Result<(), TransportError>> {
        self.receive(cx)?;
        self.steer(cx, seat);
        if !self.await_channel(seat) {
            return Poll::Ready(Ok(()));
        }
        self.login.transport.ssh.discard_leftovers();
        let expires = self.take_calls(cx, seat).filter(|_| self.running.is_empty());
        if expires.is_some_and(|when| when <= self.login.transport.now()) {
            return Poll::Ready(Ok(()));
        }
        let keepalive = self.login.transport.keep_alive(cx)?;
        self.login.transport.flush(cx);
        let timers = self.running.iter().filter_map(Exchange::wake_at);
        if let Some(when) = timers.chain(expires).chain(keepalive).min() {
            self.timer.wake_at(cx, when);
        }
        Poll::Pending
    }

    fn receive(&mut self, cx: &mut Context<'_>) -> Result<(), TransportError> {
        let received = self.login.transport.receive(cx, |ssh| {
            self.running.iter_mut().for_each(|exchange| exchange.deliver(ssh));
            for unwanted in self.closing.iter().chain(&self.spare) {
                unwanted.read(ssh, |_, _, _| {});
                unwanted.take_endings(ssh);
            }
        });
        self.running
            .iter_mut()
            .for_each(|exchange| exchange.observe(&mut self.login.transport.ssh));
        received
    }

    fn steer(&mut self, cx: &mut Context<'_>, seat: &Seat) {
        let transport = &mut self.login.transport;
        // Taking turns at being first shares the socket between calls with much input.
        let first = self.running.len().min(1);
        self.running.rotate_left(first);
        for exchange in &mut self.running {
            exchange.steer(cx, transport, self.round_trip);
            exchange.stop_group(cx, |kill| seat.run_errand(kill));
        }
        for finished in self.running.extract_if(.., |exchange| exchange.job.is_done()) {
            self.closing.push(finished.channel);
            self.idle_since = transport.now();
        }
        let ssh = &mut transport.ssh;
        // A server may close a channel that has long been idle.
        if let Some(spare) = self.spare.take_if(|spare| spare.has_ended(ssh)) {
            self.closing.push(spare);
            self.wants_spare = false;
        }
        let closed: Vec<_> =
            self.closing.extract_if(.., |channel| channel.close(ssh).is_ready()).collect();
        self.just_closed |= !closed.is_empty();
        closed.into_iter().for_each(|channel| channel.free(ssh));
    }

    /// Looks for the answer to an open. Returns false if this connection will serve no more calls.
    fn await_channel(&mut self, seat: &Seat) -> bool {
        let Some(Opening { since, beside }) = self.opening else { return true };
        let Poll::Ready(answer) = self.login.transport.ssh.open(&ChannelKind::SESSION) else {
            return true;
        };
        self.opening = None;
        self.round_trip = self.round_trip.min(self.login.transport.now() - since);
        match (answer, beside) {
            (Ok(channel), _) => self.spare = Some(channel),
            (Err(_), Some(0)) => return false,
            (Err(_), Some(limit)) => seat.learn_channel_limit(limit),
            (Err(_), None) => {}
        }
        true
    }

    /// Starts a waiting call, and opens a channel for the next. Returns when to close if idle.
    fn take_calls(&mut self, cx: &mut Context<'_>, seat: &Seat) -> Option<Instant> {
        let load =
            Load { busy: self.running.len() + self.closing.len(), has_spare: self.spare.is_some() };
        let demand = seat.report(cx, load);
        if let Some((mut job, channel)) =
            demand.call.and_then(|job| Some((job, self.spare.take()?)))
        {
            self.lingers |= job.command.keeps_connection;
            job.target = self.login.target.clone();
            let mut exchange = Exchange::dispatch(job, channel, &mut self.login.transport);
            exchange.steer(cx, &mut self.login.transport, self.round_trip);
            // It may have ended already, cancelled while it was waiting for a terminal.
            if exchange.job.is_done() {
                cx.waker().wake_by_ref();
            }
            self.running.push(exchange);
            self.wants_spare = std::mem::replace(&mut self.has_served, true);
        }
        let busy = self.running.len() + self.closing.len();
        let is_reused =
            self.wants_spare && (self.login.transport.server.multiplexes() || busy == 0);
        if self.spare.is_none()
            && self.opening.is_none()
            && busy < demand.channel_limit
            && (demand.more || is_reused)
        {
            let beside = (!std::mem::take(&mut self.just_closed)).then_some(busy);
            self.opening = Some(Opening { since: self.login.transport.now(), beside });
            self.await_channel(seat);
        }
        // An expiry must not strand the calls that a channel is being opened for.
        let wanted = demand.more && self.opening.is_some();
        let is_spent = self.has_served && !self.lingers && !seat.is_adopted();
        self.idle_since
            .checked_add(if is_spent { Duration::ZERO } else { demand.idle_timeout })
            .filter(|_| !wanted)
    }
}

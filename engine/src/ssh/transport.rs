//! Moving bytes between a socket and libssh2.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use verbatim_core::{Phase, TransportError};

use super::keepalive::{Advice, Keepalive};
use super::libssh2::{Channel, ChannelKind, Libssh2, take_farewell};
use super::server::Server;
use super::socket::Socket;
use crate::runtime::{BoxFuture, Interest, Runtime};
use crate::transfer::{TURN, with_buffer};

/// A server that asks and asks without reading the answers is not listened to past this.
const MAX_OUTBOUND: usize = 4 << 20;

/// `ServerAliveInterval` and `ServerAliveCountMax`.
pub(crate) struct KeepaliveSettings {
    pub interval: Option<Duration>,
    pub count_max: u32,
    /// Finds out whether an interval of 0 was asked for. It is polled when the first is due.
    pub are_off: Option<BoxFuture<bool>>,
}

pub(crate) struct Transport {
    pub(super) ssh: Libssh2,
    pub(super) server: Server,
    runtime: Arc<dyn Runtime>,
    socket: Socket,
    keepalive: Option<Keepalive>,
    keepalives_are_off: Option<BoxFuture<bool>>,
    /// Set by a failed write. What the server sent before that is still worth reading.
    write_error: Option<io::Error>,
}

impl Transport {
    pub fn new(
        runtime: Arc<dyn Runtime>,
        session: ssh2::Session,
        socket: Socket,
        keepalive: KeepaliveSettings,
    ) -> Self {
        let ssh = Libssh2::new(session);
        Self {
            server: Server::of(ssh.banner()),
            ssh,
            keepalive: Some(Keepalive::new(keepalive.interval, keepalive.count_max, runtime.now())),
            keepalives_are_off: keepalive.are_off,
            runtime,
            socket,
            write_error: None,
        }
    }

    pub(super) fn now(&self) -> Instant {
        self.runtime.now()
    }

    /// Opens the first channel.
    pub(super) async fn open_first(
        &mut self,
        kind: &ChannelKind,
    ) -> Result<Channel, TransportError> {
        let opened = poll_fn(|cx| {
            self.receive(cx, |_| {})?;
            let opened = self.ssh.open(kind);
            self.ssh.discard_leftovers();
            self.flush(cx);
            opened.map_err(|error| {
                let message = format!("the server would not open a channel: {}", error.message());
                TransportError::new(Phase::Open, "channel_refused", message)
            })
        });
        opened.await.map_err(|mut error: TransportError| {
            error.phase = Phase::Open;
            error
        })
    }

    /// Reads what has arrived. `deliver` must read every channel.
    pub(super) fn receive(
        &mut self,
        cx: &mut Context<'_>,
        mut deliver: impl FnMut(&mut Libssh2),
    ) -> Result<(), TransportError> {
        with_buffer(|buffer| {
            let count = self.read(cx, buffer)?;
            // After a disconnect, libssh2 withholds what it has queued. A disconnect comes last, so
            // the output is taken before the last byte goes in.
            let (most, last) = buffer[..count].split_at(count.saturating_sub(1));
            for bytes in [most, last] {
                let taken = self.ssh.take_in(bytes).map_err(unreadable);
                deliver(&mut self.ssh);
                taken?;
            }
            self.ssh.discard_empty_data();
            Ok(())
        })
    }

    /// Reads once, and sees to it that the owner is polled when there is more.
    fn read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Result<usize, TransportError> {
        if self.ssh.outbound.len() > MAX_OUTBOUND {
            return Ok(0);
        }
        match self.socket.read(cx, buffer) {
            Ok(None) => self.write_error.take().map_or(Ok(0), |error| Err(lost(&error))),
            Ok(Some(0)) => Err(lost(&"the other side closed it")),
            Ok(Some(count)) => {
                let now = self.now();
                self.keepalive.iter_mut().for_each(|keepalive| keepalive.heard(now));
                self.socket.acknowledge();
                self.socket.wake_when(cx, Interest::Read);
                Ok(count)
            }
            Err(error) => Err(lost(&error)),
        }
    }

    /// Whether more input may be queued for the socket.
    pub(super) fn has_room(&self) -> bool {
        self.ssh.outbound.len() < TURN
    }

    /// Sends what the socket has room for. A failure shows in the next [`receive`](Self::receive).
    pub(super) fn flush(&mut self, cx: &mut Context<'_>) {
        let was_full = !self.has_room();
        if let Err(error) = self.socket.flush(cx, &mut self.ssh.outbound) {
            self.ssh.outbound.clear();
            self.write_error = Some(error);
        }
        if self.write_error.is_some() || (was_full && self.has_room()) {
            cx.waker().wake_by_ref();
        }
    }

    /// Sends a keepalive if one is due, and returns when the next will be.
    pub(super) fn keep_alive(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Result<Option<Instant>, TransportError> {
        let now = self.now();
        if self.keepalive.as_ref().is_some_and(|keepalive| now >= keepalive.due())
            && let Some(are_off) = &mut self.keepalives_are_off
        {
            let Poll::Ready(are_off) = are_off.as_mut().poll(cx) else { return Ok(None) };
            self.keepalives_are_off = None;
            self.keepalive.take_if(|_| are_off);
        }
        let Some(keepalive) = &mut self.keepalive else { return Ok(None) };
        if now >= keepalive.due() {
            let answers = self.ssh.answers_keepalives || self.server.answers_keepalives();
            match keepalive.step(now, answers) {
                Advice::GiveUp(silence) => return Err(silent(silence)),
                advice => self.ssh.keepalive(advice == Advice::Ask),
            }
        }
        Ok(Some(keepalive.due()))
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.ssh.disconnect();
        let _ = self
            .socket
            .flush(&mut Context::from_waker(std::task::Waker::noop()), &mut self.ssh.outbound);
        self.socket.shut_down();
    }
}

fn lost(cause: &dyn std::fmt::Display) -> TransportError {
    let message =
        format!("the connection was lost: {cause}; check the network and the server's log");
    TransportError::new(Phase::Stream, "connection_lost", message)
}

fn silent(silence: Duration) -> TransportError {
    let message =
        format!("the server has not answered for {} s; check the network", silence.as_secs());
    TransportError::new(Phase::Stream, "keepalive_timeout", message)
}

fn unreadable(error: ssh2::Error) -> TransportError {
    let Some(said) = take_farewell() else {
        let message = format!("the server's messages could not be read: {}", error.message());
        return TransportError::new(Phase::Stream, "protocol_error", message);
    };
    let message = "the server ended the connection; see its log";
    TransportError::new(Phase::Stream, "disconnected", message).with_diagnostics(&said)
}

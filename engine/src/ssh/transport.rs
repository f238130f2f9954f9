//! Moving bytes between a socket and libssh2.

use std::future::poll_fn;
use std::io;
use std::task::Context;
use std::time::Instant;

use verbatim_core::{Phase, TransportError};

use super::keepalive::Keepalive;
use super::libssh2::{Channel, ChannelKind, Libssh2, take_farewell};
use super::socket::Socket;
use crate::runtime::Interest;
use crate::transfer::{TURN, with_buffer};

/// No cipher fits the ends of two data packets into this many bytes. So if output is read after
/// each such step, its order is the wire's.
const FINE_STEP: usize = 32;

/// A flood is taken about a packet at a time. The order is still exact if a step yields one stream.
const LARGE_STEP: usize = 32 << 10;

/// After a disconnect, libssh2 withholds what it has queued. A disconnect comes last, so the end of
/// each read is always taken in fine steps.
const FAREWELL_ROOM: usize = 2 << 10;

/// A server that asks and asks without reading the answers is not listened to past this.
const MAX_OUTBOUND: usize = 4 << 20;

pub(crate) struct Transport {
    pub(super) ssh: Libssh2,
    socket: Socket,
    keepalive: Keepalive,
    /// Read along with the first channel's confirmation, and not yet released.
    unreleased: Vec<u8>,
    /// Set by a failed write. What the server sent before that is still worth reading.
    write_error: Option<io::Error>,
}

impl Transport {
    pub fn new(session: ssh2::Session, socket: Socket, mut keepalive: Keepalive) -> Self {
        keepalive.heard();
        Self {
            ssh: Libssh2::new(session),
            socket,
            keepalive,
            unreleased: Vec::new(),
            write_error: None,
        }
    }

    /// Opens the first channel, through which [`receive`](Self::receive) can then let bytes in.
    pub(super) async fn open_first(
        &mut self,
        kind: &ChannelKind,
    ) -> Result<Channel, TransportError> {
        let opened = poll_fn(|cx| {
            with_buffer(|buffer| {
                let count = self.read(cx, buffer)?;
                let mut released = &buffer[..count];
                let opened = self.ssh.open(kind, &mut released);
                self.unreleased = released.to_vec();
                self.flush(cx);
                opened.map_err(|error| match take_farewell() {
                    None => {
                        let message =
                            format!("the server would not open a channel: {}", error.message());
                        TransportError::new(Phase::Open, "channel_refused", message)
                    }
                    Some(said) => disconnected(&said),
                })
            })
        });
        opened.await.map_err(|mut error: TransportError| {
            error.phase = Phase::Open;
            error
        })
    }

    /// Reads what has arrived, and calls `deliver` whenever a channel has output. `exact` asks for
    /// the order of the streams to be kept whatever it costs.
    pub(super) fn receive(
        &mut self,
        cx: &mut Context<'_>,
        exact: bool,
        mut deliver: impl FnMut(&mut Libssh2, &mut [u8]),
    ) -> Result<(), TransportError> {
        with_buffer(|buffer| {
            // Bytes from before the socket is next read, which libssh2 may also have some of.
            let earlier = std::mem::take(&mut self.unreleased);
            self.release(&earlier, FINE_STEP, &mut deliver)?;
            let count = self.read(cx, buffer)?;
            let (bulk, end) = buffer[..count].split_at(if exact {
                0
            } else {
                count.saturating_sub(FAREWELL_ROOM)
            });
            self.release(bulk, LARGE_STEP, &mut deliver)?;
            self.release(end, FINE_STEP, &mut deliver)
        })
    }

    fn release(
        &mut self,
        mut bytes: &[u8],
        step: usize,
        deliver: &mut impl FnMut(&mut Libssh2, &mut [u8]),
    ) -> Result<(), TransportError> {
        let explain = |error: ssh2::Error| match take_farewell() {
            Some(said) => disconnected(&said),
            None => {
                let message =
                    format!("the server's messages could not be read: {}", error.message());
                TransportError::new(Phase::Stream, "protocol_error", message)
            }
        };
        with_buffer(|output| {
            while self.ssh.release(&mut bytes, step).map_err(explain)? {
                deliver(&mut self.ssh, output);
            }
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
                self.keepalive.heard();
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
    pub(super) fn keep_alive(&mut self) -> Result<Instant, TransportError> {
        self.keepalive.tend(&mut self.ssh).map_err(|silence| {
            let message = format!(
                "the server has not answered for {} s; check the network",
                silence.as_secs()
            );
            TransportError::new(Phase::Stream, "keepalive_timeout", message)
        })?;
        Ok(self.keepalive.due())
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

fn disconnected(said: &[u8]) -> TransportError {
    TransportError::new(
        Phase::Stream,
        "disconnected",
        "the server ended the connection; see its log",
    )
    .with_diagnostics(said)
}

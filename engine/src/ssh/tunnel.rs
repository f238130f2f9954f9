//! The owner of a connection to a jump host, which carries another connection.

use std::future::poll_fn;
use std::task::{Context, Poll};

use verbatim_core::{StreamName, TransportError};

use super::connection::Login;
use super::libssh2::{Channel, ChannelKind};
use super::socket::Socket;
use crate::runtime::Timer;
use crate::transfer::{TURN, with_buffer};

/// The carried connection has windows of its own, which this one must not undercut.
const WINDOW: u32 = 32 << 20;

/// Joins a channel to one end of a socket pair, so that the next session has a real socket.
pub(crate) struct Tunnel {
    login: Login,
    channel: Channel,
    near: Socket,
    inbound: Vec<u8>,
    outbound: Vec<u8>,
}

impl Tunnel {
    pub async fn open(
        mut login: Login,
        host: &str,
        port: u16,
        near: Socket,
    ) -> Result<Self, TransportError> {
        let channel = login.transport.open_first(&ChannelKind::tunnel(host, port)).await?;
        Ok(Self { login, channel, near, inbound: Vec::new(), outbound: Vec::new() })
    }

    /// Carries bytes until either side ends. The carried session then finds its socket closed.
    pub async fn carry(mut self, mut timer: Box<dyn Timer>) {
        poll_fn(
            |cx| if self.turn(cx, &mut *timer).is_some() { Poll::Pending } else { Poll::Ready(()) },
        )
        .await;
        // What arrived before the end is still the carried connection's.
        poll_fn(|cx| match self.near.flush(cx, &mut self.inbound) {
            Ok(()) if !self.inbound.is_empty() => Poll::Pending,
            _ => Poll::Ready(()),
        })
        .await;
        self.near.shut_down();
    }

    fn turn(&mut self, cx: &mut Context<'_>, timer: &mut dyn Timer) -> Option<()> {
        let transport = &mut self.login.transport;
        self.near.flush(cx, &mut self.inbound).ok()?;
        // This channel is the only one, so TCP's own back-pressure can stand in for the window's.
        if self.inbound.len() < TURN {
            let received = transport.receive(cx, |ssh| {
                self.channel.read(ssh, |stream, bytes, _| {
                    if stream == StreamName::Stdout {
                        self.inbound.extend_from_slice(bytes);
                    }
                });
            });
            transport.ssh.discard_leftovers();
            self.near.flush(cx, &mut self.inbound).ok()?;
            received.ok().filter(|()| !self.channel.has_ended(&mut transport.ssh))?;
            self.channel.top_up(&mut transport.ssh, WINDOW);
            if let Some(due) = transport.keep_alive(cx).ok()? {
                timer.wake_at(cx, due);
            }
        }
        while transport.has_room() {
            if self.outbound.is_empty() {
                let read = with_buffer(|buffer| {
                    let count = self.near.read(cx, buffer).ok()?;
                    self.outbound.extend_from_slice(&buffer[..count.unwrap_or(0)]);
                    (count != Some(0)).then_some(())
                });
                read?;
            }
            let unsent = Some(&self.outbound).filter(|it| !it.is_empty());
            let Some(Poll::Ready(Ok(count @ 1..))) =
                unsent.map(|it| self.channel.write(&mut transport.ssh, it))
            else {
                break;
            };
            self.outbound.drain(..count);
        }
        transport.flush(cx);
        Some(())
    }
}

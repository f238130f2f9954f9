//! The owner of a connection to a jump host, which carries another connection.

use std::future::poll_fn;
use std::task::{Context, Poll};

use verbatim_core::{StreamName, TransportError};

use crate::link::interface::{ChannelId, Event};
use crate::link::login::Login;
use crate::link::messages::ChannelKind;
use crate::runtime::{Socket, TURN, Timer, with_buffer};

/// The carried connection has windows of its own, which this one must not undercut.
const WINDOW: u32 = 32 << 20;

/// Joins a channel to one end of a socket pair, so that the next session has a real socket.
pub(super) struct Tunnel {
    login: Login,
    channel: ChannelId,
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
        let channel = login.open_first(ChannelKind::tunnel(host, port)).await?;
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
        self.near.flush(cx, &mut self.inbound).ok()?;
        // This channel is the only one, so TCP's own back-pressure can stand in for the window's.
        if self.inbound.len() < TURN {
            let mut has_ended = false;
            let received = self.login.receive(cx, &mut |_, event| match event {
                Event::Data { stream: StreamName::Stdout, bytes, .. } => {
                    self.inbound.extend_from_slice(bytes)
                }
                Event::Eof | Event::Closed => has_ended = true,
                _ => {}
            });
            self.near.flush(cx, &mut self.inbound).ok()?;
            received.ok().filter(|()| !has_ended)?;
            self.login.link.top_up(self.channel, WINDOW);
            if let Some(due) = self.login.keep_alive(cx).ok()? {
                timer.wake_at(cx, due);
            }
        }
        let link = &mut self.login.link;
        while link.has_room() {
            if self.outbound.is_empty() {
                let read = with_buffer(|buffer| {
                    let count = self.near.read(cx, buffer).ok()?;
                    self.outbound.extend_from_slice(&buffer[..count.unwrap_or(0)]);
                    (count != Some(0)).then_some(())
                });
                read?;
            }
            let unsent = Some(&self.outbound).filter(|it| !it.is_empty());
            let Some(count @ 1..) = unsent.map(|it| link.write(self.channel, it)) else { break };
            self.outbound.drain(..count);
        }
        link.flush(cx);
        Some(())
    }
}

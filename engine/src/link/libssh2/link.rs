//! libssh2 behind the [`Link`] trait.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use verbatim_core::TransportError;

use super::channel::Channel;
use super::forwarding::Forwarder;
use super::session::Session;
use crate::config::split;
use crate::link::interface::{ChannelId, Deliver, Event, Link};
use crate::link::messages::{
    CLOSE, ChannelKind, DATA, EOF, EXTENDED_DATA, FAILURE, IGNORE, OPEN_CONFIRMATION, REQUEST,
    Request, SUCCESS, WINDOW_ADJUST,
};
use crate::link::server::Server;
use crate::local::Helper;
use crate::runtime::{BoxFuture, with_buffer};

const UNIMPLEMENTED: u8 = 3;
const REQUEST_SUCCESS: u8 = 81;
const REQUEST_FAILURE: u8 = 82;

/// Past this many, the server may open no more to the agent.
const MAX_CHANNELS: usize = 128;

/// A global request that wants a reply.
const KEEPALIVE: &[u8] = b"\x50\0\0\0\x15keepalive@openssh.com\x01";

pub(super) struct Libssh2Link {
    session: Session,
    server: Server,
    channels: Vec<Channel>,
    next_id: ChannelId,
    opening: Option<(ChannelId, ChannelKind)>,
    /// Requests that a key exchange has held up. Nothing else on a channel may overtake them.
    unsent: VecDeque<Vec<u8>>,
    has_answered_keepalive: bool,
    /// The `ProxyCommand` that carries the session.
    proxy: Option<Helper>,
    forwarder: Option<Forwarder>,
}

fn find(channels: &mut [Channel], id: ChannelId) -> Option<&mut Channel> {
    channels.iter_mut().find(|channel| channel.id == id)
}

/// The channel numbers that a packet starts with.
fn numbers(packet: &[u8]) -> [u32; 2] {
    let mut fields = &packet[1..];
    [(); 2].map(|()| split(&mut fields).unwrap_or(u32::MAX))
}

impl Libssh2Link {
    pub fn new(session: Session, proxy: Option<Helper>, forwarder: Option<Forwarder>) -> Self {
        session.accept_agent_channels(forwarder.is_some());
        let (server, (channels, next_id, opening, unsent)) = (session.server(), Default::default());
        Self {
            session,
            server,
            channels,
            next_id,
            opening,
            unsent,
            has_answered_keepalive: false,
            proxy,
            forwarder,
        }
    }

    fn take_in(&mut self, bytes: &[u8], deliver: Deliver<'_>) -> Result<(), TransportError> {
        // Whether libssh2 may be holding a packet that no one will ask for.
        let (mut has_leftovers, mut opened) = (false, Vec::new());
        let taken = self.session.take_in(bytes, |session, kind| {
            for raw in session.agent_channels.drain(..) {
                let id = self.next_id.take_next();
                self.channels.push(Channel::new(id, raw));
                opened.push(id);
            }
            if self.channels.len() >= MAX_CHANNELS {
                session.accept_agent_channels(false);
            }
            let noted = self.channels.iter_mut().map(|channel| channel.note(session, kind));
            let has_output = noted.fold(false, |any, has_output| any | has_output);
            has_leftovers |= match kind {
                Some(DATA | EXTENDED_DATA) => !has_output,
                Some(WINDOW_ADJUST | EOF | CLOSE | REQUEST | SUCCESS | FAILURE) | None => false,
                Some(_) => true,
            };
            self.has_answered_keepalive |=
                matches!(kind, Some(REQUEST_SUCCESS | REQUEST_FAILURE | UNIMPLEMENTED));
        });
        let mut forwarder = self.forwarder.take();
        if let Some(forwarder) = &mut forwarder {
            opened.into_iter().for_each(|channel| forwarder.add(channel));
            self.session.accept_agent_channels(self.channels.len() < MAX_CHANNELS);
        }
        let deliver: Deliver<'_> = &mut |channel, event| {
            if !forwarder.as_mut().is_some_and(|it| it.takes(channel, &event)) {
                deliver(channel, event);
            }
        };
        self.deliver_opening(deliver);
        self.deliver_answers(deliver);
        self.channels.iter_mut().for_each(|it| it.deliver_output(&mut self.session, deliver));
        if has_leftovers {
            self.session.discard(0..=u8::MAX);
        }
        self.channels.iter_mut().for_each(|it| it.deliver_endings(&mut self.session, deliver));
        self.forwarder = forwarder;
        taken
    }

    fn deliver_opening(&mut self, deliver: Deliver<'_>) {
        let Some((id, kind)) = &self.opening else { return };
        // Requests need the server's number for the channel, which libssh2 does not tell. So it is
        // shown the confirmations one at a time, and the one that it takes has the number.
        let confirmations = std::iter::from_fn(|| self.session.take_packet(OPEN_CONFIRMATION));
        for packet in Vec::from_iter(confirmations.map(Some).chain([None])) {
            packet.iter().for_each(|packet| self.session.put_back(packet));
            let event = match Channel::open(&mut self.session, *id, kind) {
                Poll::Pending => {
                    self.session.discard(OPEN_CONFIRMATION..=OPEN_CONFIRMATION);
                    continue;
                }
                Poll::Ready(Ok(mut channel)) => {
                    channel.numbers = packet.map_or(channel.numbers, |it| numbers(&it));
                    self.channels.push(channel);
                    Event::Opened
                }
                Poll::Ready(Err(reason)) => Event::OpenRefused(reason),
            };
            deliver(*id, event);
            return self.opening = None;
        }
    }

    /// An answer that no one asked for is dropped, so that it cannot pass for a later request's.
    fn deliver_answers(&mut self, deliver: Deliver<'_>) {
        for kind in [SUCCESS, FAILURE] {
            while let Some(packet) = self.session.take_packet(kind) {
                let [recipient, _] = numbers(&packet);
                if let Some(channel) =
                    self.channels.iter_mut().find(|it| it.numbers[0] == recipient)
                    && let Some(to) = channel.asked.pop_front()
                {
                    deliver(channel.id, Event::Answer { to, agreed: kind == SUCCESS });
                }
            }
        }
    }

    /// Returns whether nothing is held up any more.
    fn send_requests(&mut self) -> bool {
        while self.unsent.front().is_some_and(|packet| self.session.send_packet(packet)) {
            self.unsent.pop_front();
        }
        self.unsent.is_empty()
    }

    fn send_closes(&mut self) {
        if self.send_requests() {
            let closing = self.channels.extract_if(.., |channel| channel.is_closing);
            let left = Vec::from_iter(closing.filter_map(|it| it.close(&mut self.session)));
            self.channels.extend(left);
        }
    }
}

impl Link for Libssh2Link {
    fn server(&self) -> Server {
        self.server
    }

    fn receive(
        &mut self,
        cx: &mut Context<'_>,
        deliver: Deliver<'_>,
    ) -> Result<bool, TransportError> {
        with_buffer(|buffer| {
            let count = self.session.transport.read(cx, buffer)?;
            // After a disconnect, libssh2 withholds what it has queued. A disconnect comes last, so
            // the output is taken before the last byte goes in.
            let (most, last) = buffer[..count].split_at(count.saturating_sub(1));
            if count > 0 {
                self.take_in(most, deliver)?;
            }
            self.take_in(last, deliver).map(|()| count > 0)
        })
    }

    fn open(&mut self, kind: ChannelKind) -> ChannelId {
        let id = self.next_id.take_next();
        // Nothing has been read, so no answer can be there yet. A failure to send comes again.
        let _ = Channel::open(&mut self.session, id, &kind);
        self.opening = Some((id, kind));
        id
    }

    fn request(&mut self, channel: ChannelId, request: Request<'_>) {
        let Some(channel) = find(&mut self.channels, channel).filter(|it| !it.is_closing) else {
            return;
        };
        let (packet, asked) = request.encode(channel.numbers[1]);
        channel.asked.extend(asked);
        self.unsent.push_back(packet);
        self.send_requests();
    }

    fn write(&mut self, channel: ChannelId, bytes: &[u8]) -> usize {
        let is_clear = self.send_requests();
        find(&mut self.channels, channel)
            .filter(|_| is_clear)
            .map_or(0, |it| it.write(&mut self.session, bytes))
    }

    fn send_eof(&mut self, channel: ChannelId) -> bool {
        self.send_requests()
            && find(&mut self.channels, channel).is_some_and(|it| it.send_eof(&mut self.session))
    }

    fn window(&mut self, channel: ChannelId) -> u64 {
        find(&mut self.channels, channel).map_or(0, |it| it.window(&mut self.session))
    }

    fn largest_window(&self) -> u32 {
        32 << 20
    }

    fn grant(&mut self, channel: ChannelId, size: u32) {
        if let Some(channel) = find(&mut self.channels, channel) {
            channel.grant(&mut self.session, Some(size));
        }
    }

    fn close(&mut self, channel: ChannelId) {
        if let Some(channel) = find(&mut self.channels, channel) {
            channel.is_closing = true;
            self.send_closes();
        }
    }

    fn keepalive(&mut self, wants_reply: bool) -> bool {
        // A key exchange that holds it up asks for a sign of life just as well.
        self.session.send_packet(if wants_reply { KEEPALIVE } else { IGNORE });
        true
    }

    fn has_answered_keepalive(&self) -> bool {
        self.has_answered_keepalive
    }

    fn has_room(&self) -> bool {
        self.session.transport.has_room()
    }

    fn flush(&mut self, cx: &mut Context<'_>) {
        if let Some(mut forwarder) = self.forwarder.take() {
            forwarder.relay(cx, self);
            self.forwarder = Some(forwarder);
        }
        self.channels.iter_mut().for_each(|channel| channel.grant(&mut self.session, None));
        self.send_closes();
        self.session.transport.flush(cx);
    }

    fn explain(&mut self, error: TransportError) -> BoxFuture<TransportError> {
        match self.proxy.take() {
            Some(proxy) => Box::pin(proxy.explain(error)),
            None => Box::pin(std::future::ready(error)),
        }
    }
}

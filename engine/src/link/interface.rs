//! What every link does.

use std::task::Context;

use verbatim_core::{StreamName, TransportError};

use super::messages::{Asked, ChannelKind, Request};
use super::server::Server;
use crate::runtime::BoxFuture;

/// A channel of one link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ChannelId(pub u32);

impl ChannelId {
    /// Returns this id, and becomes the next.
    pub fn take_next(&mut self) -> Self {
        std::mem::replace(self, Self(self.0.wrapping_add(1)))
    }
}

/// How the server says that a command ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Status(u32),
    Signal { name: String, core_dumped: Option<bool>, message: Option<String> },
}

/// What the server has said about a channel.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Event<'a> {
    Opened,
    /// The channel is gone.
    OpenRefused(String),
    Answer {
        to: Asked,
        agreed: bool,
    },
    /// `ordered` is false if its place relative to the other stream was not observed.
    Data {
        stream: StreamName,
        bytes: &'a [u8],
        ordered: bool,
    },
    Ended(Ending),
    Eof,
    /// The channel is gone once we have closed it too.
    Closed,
}

pub(crate) type Deliver<'d> = &'d mut dyn FnMut(ChannelId, Event<'_>);

/// A connection that has logged in. Nothing here blocks or waits: what is sent is queued until
/// [`flush`](Self::flush), and answers come as events.
pub(crate) trait Link: Send {
    /// It may be [`Server::Other`] until a channel has opened.
    fn server(&self) -> Server;

    /// Reads once, and returns whether anything came. Output is delivered in wire order, after the
    /// answers and before the endings that came in the same read.
    fn receive(
        &mut self,
        cx: &mut Context<'_>,
        deliver: Deliver<'_>,
    ) -> Result<bool, TransportError>;

    /// Asks for a channel. Only one may be unanswered at a time.
    fn open(&mut self, kind: ChannelKind) -> ChannelId;

    fn request(&mut self, channel: ChannelId, request: Request<'_>);

    /// Sends one packet of `bytes`, and returns its size. After 0, the same bytes must come next.
    fn write(&mut self, channel: ChannelId, bytes: &[u8]) -> usize;

    /// Returns whether it could be sent yet.
    fn send_eof(&mut self, channel: ChannelId) -> bool;

    /// How much more the server may send.
    fn window(&mut self, channel: ChannelId) -> u64;

    /// The most that is worth granting ahead.
    fn largest_window(&self) -> u32;

    fn grant(&mut self, channel: ChannelId, size: u32);

    /// Closes an open channel. It may be repeated.
    fn close(&mut self, channel: ChannelId);

    /// Sends something that keeps the connection in use. Returns false if no sign of life can be
    /// asked for just now, so that silence proves nothing.
    fn keepalive(&mut self, wants_reply: bool) -> bool;

    /// Whether the server has ever answered a keepalive.
    fn has_answered_keepalive(&self) -> bool;

    /// Whether more input may be queued.
    fn has_room(&self) -> bool;

    /// Sends what there is room for. A failure shows in the next [`receive`](Self::receive).
    fn flush(&mut self, cx: &mut Context<'_>);

    /// Adds what a helper process knows to the `error` that has ended the connection.
    fn explain(&mut self, error: TransportError) -> BoxFuture<TransportError>;

    /// Tops the window up to `size`, once an eighth of that has been used.
    fn top_up(&mut self, channel: ChannelId, size: u32) {
        let used = u64::from(size).saturating_sub(self.window(channel)) as u32;
        if used > size / 8 {
            self.grant(channel, used);
        }
    }
}

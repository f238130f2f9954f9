//! A proxy connection behind the [`Link`] trait.

use std::future::poll_fn;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::task::{Context, Poll};

use verbatim_core::TransportError;

use super::codec::{Codec, frame};
use super::holder::Shared;
use super::master::Master;
use crate::config::{encode, split, split_string};
use crate::link::failure::unreadable;
use crate::link::interface::{ChannelId, Deliver, Link};
use crate::link::messages::{ChannelKind, IGNORE, Request};
use crate::link::server::Server;
use crate::link::transport::Transport;
use crate::runtime::{BoxFuture, Runtime, Socket, with_buffer};

const HELLO: u32 = 1;
const VERSION: u32 = 4;
const ALIVE_CHECK: u32 = 0x1000_0004;
const STOP_LISTENING: u32 = 0x1000_0009;
const PROXY: u32 = 0x1000_000f;
const ALIVE: u32 = 0x8000_0005;
const PROXY_GRANTED: u32 = 0x8000_000f;

/// Whose the master is.
pub(super) enum Ownership {
    /// It ends with this link.
    Private(Box<Master>),
    Shared(Shared),
}

pub(super) struct OpenSshLink {
    transport: Transport,
    codec: Codec,
    master_id: u32,
    pub ownership: Option<Ownership>,
}

impl OpenSshLink {
    /// Joins the master at `path`. With `is_last`, it takes no one after us, and ends when it is unused.
    pub async fn join(runtime: &dyn Runtime, path: &Path, is_last: bool) -> io::Result<Self> {
        let path = path.to_owned();
        let socket = Socket::new(runtime, runtime.unblock(|| UnixStream::connect(path)).await?)?;
        let requests = [(HELLO, VERSION), (ALIVE_CHECK, 0), (STOP_LISTENING, 1), (PROXY, 2)];
        let requests =
            Vec::from_iter(requests.into_iter().filter(|it| is_last || it.0 != STOP_LISTENING));
        let mut unsent = Vec::from_iter(
            requests.iter().flat_map(|&(kind, number)| encode![encode![kind, number]]),
        );
        let mut received = Vec::new();
        let (master_id, last) = poll_fn(|cx| {
            socket.flush(cx, &mut unsent)?;
            let mut buffer = [0; 1024];
            while let Some(count) = socket.read(cx, &mut buffer)? {
                if count == 0 || received.len() > 4096 {
                    return Poll::Ready(Err(io::Error::other("it is no master, or has hung up")));
                }
                received.extend(&buffer[..count]);
                let mut rest = &received[..];
                let replies = std::iter::from_fn(|| split_string(&mut rest));
                let replies = Vec::from_iter(
                    replies.map(|mut it| [(); 3].map(|()| split(&mut it).unwrap_or(0))),
                );
                if let [_, [ALIVE, _, id], .., [last, ..]] = replies[..]
                    && replies.len() == requests.len()
                {
                    return Poll::Ready(Ok((id, last)));
                }
            }
            Poll::Pending
        })
        .await?;
        if last != PROXY_GRANTED {
            return Err(io::Error::other("it declined, or is older than OpenSSH 7.4"));
        }
        Ok(Self {
            transport: Transport::new(socket),
            codec: Codec::default(),
            master_id,
            ownership: None,
        })
    }
}

impl Link for OpenSshLink {
    fn server(&self) -> Server {
        self.codec.server.unwrap_or(Server::Other)
    }

    fn receive(
        &mut self,
        cx: &mut Context<'_>,
        deliver: Deliver<'_>,
    ) -> Result<bool, TransportError> {
        if let Some(Ownership::Private(master)) = &mut self.ownership {
            master.read_output(cx);
        }
        with_buffer(|buffer| {
            let count = self.transport.read(cx, buffer)?;
            let taken = self.codec.take_in(&buffer[..count], &mut self.transport.outbound, deliver);
            taken.map(|()| count > 0).map_err(unreadable)
        })
    }

    fn open(&mut self, kind: ChannelKind) -> ChannelId {
        self.codec.open(&kind, &mut self.transport.outbound)
    }

    fn request(&mut self, channel: ChannelId, request: Request<'_>) {
        self.codec.request(channel, request, &mut self.transport.outbound);
    }

    fn write(&mut self, channel: ChannelId, bytes: &[u8]) -> usize {
        self.codec.write(channel, bytes, &mut self.transport.outbound)
    }

    fn send_eof(&mut self, channel: ChannelId) -> bool {
        self.codec.send_eof(channel, &mut self.transport.outbound)
    }

    fn window(&mut self, channel: ChannelId) -> u64 {
        self.codec.window(channel)
    }

    /// A burst waits in the master, which copies its whole buffer for each packet that enlarges it.
    /// Twice this made a download slower, and at worst ten times so.
    fn largest_window(&self) -> u32 {
        16 << 20
    }

    fn grant(&mut self, channel: ChannelId, size: u32) {
        self.codec.grant(channel, size, &mut self.transport.outbound);
    }

    fn close(&mut self, channel: ChannelId) {
        self.codec.close(Some(channel), &mut self.transport.outbound);
    }

    fn keepalive(&mut self, wants_reply: bool) -> bool {
        if wants_reply {
            return self.codec.keepalive(&mut self.transport.outbound);
        }
        frame(&mut self.transport.outbound, &[IGNORE]);
        true
    }

    fn has_answered_keepalive(&self) -> bool {
        self.codec.has_answered_keepalive
    }

    fn has_room(&self) -> bool {
        self.transport.has_room()
    }

    fn flush(&mut self, cx: &mut Context<'_>) {
        self.transport.flush(cx);
    }

    fn explain(&mut self, mut error: TransportError) -> BoxFuture<TransportError> {
        if error.code == "connection_lost" {
            if let Some(Ownership::Private(master)) = self.ownership.take() {
                return Box::pin(master.explain(error));
            }
            error.message = "the connection was lost: the shared master has ended; check the network and the server's log".into();
        }
        Box::pin(std::future::ready(error))
    }
}

impl Drop for OpenSshLink {
    fn drop(&mut self) {
        self.codec.close(None, &mut self.transport.outbound);
        self.transport.flush_last();
        match &self.ownership {
            Some(Ownership::Shared(master))
                if (self.codec.was_refused || self.codec.opening.is_some())
                    && !self.transport.socket.has_ended() =>
            {
                let may_be_confirmed = !self.codec.was_refused && self.codec.is_between_messages();
                master.hold(&self.transport.socket, self.master_id, may_be_confirmed);
            }
            _ => self.transport.socket.shut_down(),
        }
    }
}

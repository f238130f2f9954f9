//! Agent forwarding.
//!
//! OpenSSH tells the agent which host a forwarded connection comes from, and the agent applies its
//! limits by that. libssh2 cannot. So the server may only list keys and have them sign, and keys that
//! are limited to certain hosts stay hidden.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::Context;

use socket2::{Domain, SockAddr, Type};

use crate::config::{bind_to_stranger, encode, split_string};
use crate::link::interface::{ChannelId, Event, Link};
use crate::runtime::{Runtime, Socket, with_buffer};

/// The requests to list keys and to sign.
const ALLOWED: [u8; 2] = [11, 13];

const REFUSAL: &[u8] = b"\0\0\0\x01\x05";

/// OpenSSH's own limit on a message, and its length.
const MAX_MESSAGE: usize = (256 << 10) + 4;

pub(super) struct Forwarder {
    runtime: Arc<dyn Runtime>,
    path: PathBuf,
    relays: Vec<Relay>,
}

/// One channel, and its connection to the agent. It passes on one request at a time.
struct Relay {
    channel: ChannelId,
    /// `None` once it is to close.
    agent: Option<Socket>,
    from_server: Vec<u8>,
    has_server_ended: bool,
    to_agent: Vec<u8>,
    from_agent: Vec<u8>,
    to_server: Vec<u8>,
    /// Set while the agent owes a reply, to whether that is the server's.
    awaited: Option<bool>,
}

impl Forwarder {
    pub fn new(runtime: Arc<dyn Runtime>, path: PathBuf) -> Self {
        Self { runtime, path, relays: Vec::new() }
    }

    pub fn add(&mut self, channel: ChannelId) {
        self.relays.push(Relay {
            channel,
            agent: connect(&*self.runtime, &self.path).ok(),
            from_server: Vec::new(),
            has_server_ended: false,
            to_agent: encode![bind_to_stranger()],
            from_agent: Vec::new(),
            to_server: Vec::new(),
            awaited: Some(false),
        });
    }

    /// Takes the event if the channel is one to the agent.
    pub fn takes(&mut self, channel: ChannelId, event: &Event<'_>) -> bool {
        let Some(relay) = self.relays.iter_mut().find(|it| it.channel == channel) else {
            return false;
        };
        match event {
            Event::Data { bytes, .. } if relay.from_server.len() <= MAX_MESSAGE => {
                relay.from_server.extend(*bytes)
            }
            Event::Eof => relay.has_server_ended = true,
            _ => relay.agent = None,
        }
        true
    }

    pub fn relay(&mut self, cx: &mut Context<'_>, link: &mut dyn Link) {
        self.relays.retain_mut(|relay| {
            let goes_on = relay.turn(cx, link).is_some();
            if !goes_on {
                link.close(relay.channel);
            }
            goes_on
        });
    }
}

fn connect(runtime: &dyn Runtime, path: &Path) -> io::Result<Socket> {
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.connect(&SockAddr::unix(path)?)?;
    Socket::new(runtime, socket)
}

/// Takes the first message out of `bytes`, with its length.
fn take_message(bytes: &mut Vec<u8>) -> Option<Vec<u8>> {
    let length = split_string(&mut &bytes[..])?.len();
    Some(bytes.drain(..4 + length).collect())
}

impl Relay {
    /// `None` when the channel is to close.
    fn turn(&mut self, cx: &mut Context<'_>, link: &mut dyn Link) -> Option<()> {
        let agent = self.agent.as_ref()?;
        loop {
            if !self.to_server.is_empty() {
                let count @ 1.. = link.write(self.channel, &self.to_server) else {
                    return Some(());
                };
                self.to_server.drain(..count);
            } else if let Some(is_for_server) = self.awaited {
                agent.flush(cx, &mut self.to_agent).ok()?;
                let count = with_buffer(|buffer| {
                    let count = agent.read(cx, buffer).ok()?;
                    self.from_agent.extend(&buffer[..count.unwrap_or(0)]);
                    Some(count).filter(|_| count != Some(0) && self.from_agent.len() <= MAX_MESSAGE)
                });
                if count?.is_none() {
                    return Some(());
                }
                if let Some(reply) = take_message(&mut self.from_agent) {
                    self.awaited = None;
                    self.to_server.extend(reply.iter().filter(|_| is_for_server));
                }
            } else {
                match take_message(&mut self.from_server) {
                    Some(request) if request.get(4).is_some_and(|kind| ALLOWED.contains(kind)) => {
                        (self.to_agent, self.awaited) = (request, Some(true));
                    }
                    Some(_) => self.to_server.extend(REFUSAL),
                    None => return (!self.has_server_ended).then_some(()),
                }
            }
        }
    }
}

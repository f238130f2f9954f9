//! The channels of a proxy connection. No IO and no clock.
//!
//! Each message is a length, a zero byte, and a message of RFC 4254.

use std::collections::VecDeque;

use verbatim_core::StreamName;

use crate::config::{encode, split, split_string};
use crate::link::interface::{ChannelId, Deliver, Ending, Event};
use crate::link::messages::{
    Asked, CLOSE, ChannelKind, DATA, EOF, EXTENDED_DATA, FAILURE, OPEN_CONFIRMATION, REQUEST,
    Request, SUCCESS, WINDOW_ADJUST,
};
use crate::link::server::Server;

const OPEN: u8 = 90;
const OPEN_FAILURE: u8 = 92;
const STDERR: u32 = 1;

/// The most data in a packet that we send, or ask for.
const MAX_DATA: u32 = 32 << 10;

/// OpenSSH takes no longer packet from a server.
const MAX_MESSAGE: usize = 256 << 10;

/// A master buffers all that we send, so only the server's window holds us back. Where that is over
/// twice this, a round trip must end for each such amount that we send.
const PACE: u64 = 4 << 20;

/// What is wrong with the messages.
pub(super) type Fault = &'static str;

const MALFORMED: Fault = "one is malformed";

#[derive(Default)]
pub(super) struct Codec {
    /// The start of a message that has not all arrived.
    partial: Vec<u8>,
    channels: Vec<Channel>,
    next_id: ChannelId,
    pub opening: Option<(ChannelId, u32)>,
    pub was_refused: bool,
    pub server: Option<Server>,
    pub has_answered_keepalive: bool,
}

struct Channel {
    id: ChannelId,
    /// The server's number for it.
    recipient: u32,
    /// How much more the server may send.
    window: u64,
    /// How much more we may, and in one packet.
    allowance: u64,
    max_data: u32,
    /// How much we have sent since the last such round trip began.
    unpaced: u64,
    /// Requests that are unanswered, oldest first.
    asked: VecDeque<Asked>,
    has_command: bool,
    we_closed: bool,
    server_closed: bool,
}

pub(super) fn frame(out: &mut Vec<u8>, parts: &[&[u8]]) {
    let length = 1 + parts.iter().map(|part| part.len() as u32).sum::<u32>();
    out.extend(length.to_be_bytes());
    out.push(0);
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

/// The size of the message that `bytes` start with, or as much of it as it takes to tell.
fn size_of_first(bytes: &[u8]) -> Result<usize, Fault> {
    match bytes.first_chunk().map(|length| u32::from_be_bytes(*length) as usize) {
        None => Ok(4),
        Some(length @ 1..=MAX_MESSAGE) => Ok(4 + length),
        Some(_) => Err("one is empty or too long"),
    }
}

impl Codec {
    /// Takes in every message that `bytes` complete. Replies go to `out`.
    pub fn take_in(
        &mut self,
        mut bytes: &[u8],
        out: &mut Vec<u8>,
        deliver: Deliver<'_>,
    ) -> Result<(), Fault> {
        while !bytes.is_empty() {
            if self.partial.is_empty()
                && let Some(message) = bytes.split_off(..size_of_first(bytes)?)
            {
                self.handle(&message[5..], out, deliver)?;
                continue;
            }
            let wanted = size_of_first(&self.partial)? - self.partial.len();
            self.partial.extend(bytes.split_off(..wanted.min(bytes.len())).unwrap_or_default());
            if self.partial.len() == size_of_first(&self.partial)? {
                let message = std::mem::take(&mut self.partial);
                self.handle(&message[5..], out, deliver)?;
            }
        }
        Ok(())
    }

    pub fn is_between_messages(&self) -> bool {
        self.partial.is_empty()
    }

    fn handle(
        &mut self,
        mut fields: &[u8],
        out: &mut Vec<u8>,
        deliver: Deliver<'_>,
    ) -> Result<(), Fault> {
        let fields = &mut fields;
        let (kind, id): (u8, _) =
            split(fields).zip(split(fields).map(ChannelId)).ok_or(MALFORMED)?;
        if let Some((_, window)) = self.opening.filter(|&(opening, _)| opening == id) {
            let event = match kind {
                OPEN_CONFIRMATION => self.confirm(id, window, fields).ok_or(MALFORMED)?,
                OPEN_FAILURE => {
                    self.was_refused = true;
                    let reason = split::<u32>(fields).and(split_string(fields)).unwrap_or_default();
                    Event::OpenRefused(String::from_utf8_lossy(reason).into())
                }
                _ => return Err("one is for a channel that is not open yet"),
            };
            self.opening = None;
            deliver(id, event);
        } else if let Some(channel) =
            self.channels.iter_mut().find(|it| it.id == id && !it.server_closed)
        {
            match channel.handle(kind, fields, out)? {
                Some(Event::Answer { to: Asked::Keepalive, .. }) => {
                    self.has_answered_keepalive = true
                }
                Some(event) => deliver(id, event),
                None => {}
            }
            self.channels.retain(|it| !(it.we_closed && it.server_closed));
        }
        Ok(())
    }

    fn confirm(
        &mut self,
        id: ChannelId,
        window: u32,
        fields: &mut &[u8],
    ) -> Option<Event<'static>> {
        let (recipient, allowance, max_data) = (split(fields)?, split(fields)?, split(fields)?);
        self.server.get_or_insert(Server::of_session(allowance, max_data));
        self.channels.push(Channel {
            id,
            recipient,
            window: window.into(),
            allowance: allowance.into(),
            max_data: max_data.min(MAX_DATA),
            unpaced: 0,
            asked: VecDeque::new(),
            has_command: false,
            we_closed: false,
            server_closed: false,
        });
        Some(Event::Opened)
    }

    /// The channel, if anything may still be sent on it.
    fn open_channel(&mut self, id: ChannelId) -> Option<&mut Channel> {
        self.channels.iter_mut().find(|it| it.id == id && !it.we_closed && !it.server_closed)
    }

    pub fn open(&mut self, kind: &ChannelKind, out: &mut Vec<u8>) -> ChannelId {
        let id = self.next_id.take_next();
        frame(out, &[&encode![OPEN, kind.name, id.0, kind.window, MAX_DATA], &kind.details]);
        self.opening = Some((id, kind.window));
        id
    }

    pub fn request(&mut self, id: ChannelId, request: Request<'_>, out: &mut Vec<u8>) {
        let Some(channel) = self.open_channel(id) else { return };
        let (message, asked) = request.encode(channel.recipient);
        channel.has_command |= asked == Some(Asked::Exec);
        channel.asked.extend(asked);
        frame(out, &[&message]);
    }

    pub fn write(&mut self, id: ChannelId, bytes: &[u8], out: &mut Vec<u8>) -> usize {
        let Some(channel) = self.open_channel(id) else { return 0 };
        if channel.allowance > 2 * PACE && channel.unpaced >= PACE {
            if !channel.asked.contains(&Asked::Keepalive) {
                channel.unpaced = 0;
                self.request(id, Request::Keepalive, out);
                return self.write(id, bytes, out);
            }
            return 0;
        }
        let count = channel.allowance.min(channel.max_data.into()).min(bytes.len() as u64) as usize;
        if count > 0 {
            channel.allowance -= count as u64;
            channel.unpaced += count as u64;
            frame(out, &[&encode![DATA, channel.recipient, count], &bytes[..count]]);
        }
        count
    }

    pub fn send_eof(&mut self, id: ChannelId, out: &mut Vec<u8>) -> bool {
        self.open_channel(id)
            .map(|channel| frame(out, &[&encode![EOF, channel.recipient]]))
            .is_some()
    }

    pub fn window(&self, id: ChannelId) -> u64 {
        self.channels.iter().find(|channel| channel.id == id).map_or(0, |channel| channel.window)
    }

    pub fn grant(&mut self, id: ChannelId, size: u32, out: &mut Vec<u8>) {
        let Some(channel) = self.open_channel(id) else { return };
        channel.window += u64::from(size);
        frame(out, &[&encode![WINDOW_ADJUST, channel.recipient, size]]);
    }

    /// Closes the channel `id`, or else all of them.
    pub fn close(&mut self, id: Option<ChannelId>, out: &mut Vec<u8>) {
        for channel in
            self.channels.iter_mut().filter(|it| !it.we_closed && id.is_none_or(|id| it.id == id))
        {
            channel.we_closed = true;
            frame(out, &[&encode![CLOSE, channel.recipient]]);
        }
        self.channels.retain(|it| !(it.we_closed && it.server_closed));
    }

    /// A master passes on no keepalive but one on a channel. Returns whether an answer is due.
    pub fn keepalive(&mut self, out: &mut Vec<u8>) -> bool {
        // From a server that ignored it, the answer to a later command would pass for this one's.
        let answers =
            self.has_answered_keepalive || self.server.is_some_and(Server::answers_keepalives);
        let suits =
            |it: &&Channel| !it.we_closed && !it.server_closed && (it.has_command || answers);
        let channel = self.channels.iter().find(suits).map(|channel| channel.id);
        channel.into_iter().for_each(|id| self.request(id, Request::Keepalive, out));
        channel.is_some() || self.opening.is_some()
    }
}

impl Channel {
    fn handle<'a>(
        &mut self,
        kind: u8,
        fields: &mut &'a [u8],
        out: &mut Vec<u8>,
    ) -> Result<Option<Event<'a>>, Fault> {
        Ok(match kind {
            DATA | EXTENDED_DATA => {
                let stream = match kind {
                    DATA => Some(StreamName::Stdout),
                    // Extended data of any other kind has no meaning.
                    _ => (split::<u32>(fields).ok_or(MALFORMED)? == STDERR)
                        .then_some(StreamName::Stderr),
                };
                let bytes = split_string(fields).filter(|_| fields.is_empty()).ok_or(MALFORMED)?;
                let window = self.window.checked_sub(bytes.len() as u64);
                self.window =
                    window.ok_or("it sent more output at once than the channel allows")?;
                stream.map(|stream| Event::Data { stream, bytes, ordered: true })
            }
            WINDOW_ADJUST => {
                let size: u32 = split(fields).ok_or(MALFORMED)?;
                self.allowance = self.allowance.saturating_add(size.into());
                None
            }
            SUCCESS | FAILURE => {
                self.asked.pop_front().map(|to| Event::Answer { to, agreed: kind == SUCCESS })
            }
            REQUEST => self.handle_request(fields, out).ok_or(MALFORMED)?.map(Event::Ended),
            EOF => Some(Event::Eof),
            CLOSE => {
                self.server_closed = true;
                Some(Event::Closed)
            }
            _ => None,
        })
    }

    fn handle_request(&self, fields: &mut &[u8], out: &mut Vec<u8>) -> Option<Option<Ending>> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (name, wants_reply) = (split_string(fields)?, split::<u8>(fields)? != 0);
        let ending = match name {
            b"exit-status" => Some(Ending::Status(split(fields)?)),
            b"exit-signal" => Some(Ending::Signal {
                name: text(split_string(fields)?),
                core_dumped: split(fields).map(|flag: u8| flag != 0),
                message: split_string(fields).map(text),
            }),
            _ => None,
        };
        if wants_reply && !self.we_closed {
            frame(
                out,
                &[&encode![if ending.is_some() { SUCCESS } else { FAILURE }, self.recipient]],
            );
        }
        Some(ending)
    }
}

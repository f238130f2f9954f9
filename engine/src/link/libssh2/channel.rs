//! One of libssh2's channels, and what it would forget of that channel's packets.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::{CStr, c_int};
use std::ptr::{self, NonNull};
use std::task::Poll;

use libssh2_sys::{self as sys, LIBSSH2_CHANNEL};
use verbatim_core::StreamName;

use super::session::Session;
use super::wire::RawChannel;
use crate::link::interface::{ChannelId, Deliver, Ending, Event};
use crate::link::messages::{Asked, ChannelKind, DATA, EXTENDED_DATA, WINDOW_ADJUST};
use crate::runtime::with_buffer_of;

const FLUSH_ALL: c_int = -2;

unsafe extern "C" {
    fn libssh2_channel_has_exit_status(channel: *mut LIBSSH2_CHANNEL) -> c_int;
}

/// It belongs to the session that every method is given, and goes with that unless it is freed.
pub(super) struct Channel {
    pub id: ChannelId,
    /// libssh2's number for it, and the server's.
    pub numbers: [u32; 2],
    raw: RawChannel,
    /// Requests that are unanswered, oldest first.
    pub asked: VecDeque<Asked>,
    /// A window adjustment that a key exchange has held up.
    granting: Option<u32>,
    pub is_closing: bool,
    /// The stream and the length of each run of unread output, in wire order.
    runs: Vec<(StreamName, usize)>,
    /// Their sum.
    unread: usize,
    /// False if some of it came inside a key exchange, where we do not see the packets.
    is_ordered: bool,
    /// Those that have not been delivered yet.
    endings: Vec<Ending>,
    status: Option<u32>,
    was_signalled: bool,
    has_reported_eof: bool,
    has_reported_close: bool,
}

impl Channel {
    pub fn new(id: ChannelId, raw: RawChannel) -> Self {
        Self {
            id,
            numbers: [u32::MAX; 2],
            raw,
            asked: VecDeque::new(),
            granting: None,
            is_closing: false,
            runs: Vec::new(),
            unread: 0,
            is_ordered: true,
            endings: Vec::new(),
            status: None,
            was_signalled: false,
            has_reported_eof: false,
            has_reported_close: false,
        }
    }

    /// Asks for a channel, or looks for the answer. An error is the reason for a refusal.
    ///
    /// With a first window of more than 1, libssh2 tops it up on every read, and a call could be
    /// slowed only by leaving its output queued, which loses the order.
    pub fn open(
        session: &mut Session,
        id: ChannelId,
        kind: &ChannelKind,
    ) -> Poll<Result<Self, String>> {
        // SAFETY: The session is locked, and each pointer comes with its length.
        session.call(|session| unsafe {
            let channel = sys::libssh2_channel_open_ex(
                session,
                kind.name.as_ptr().cast(),
                kind.name.len() as _,
                kind.window,
                sys::LIBSSH2_CHANNEL_PACKET_DEFAULT,
                kind.details.as_ptr().cast(),
                kind.details.len() as _,
            );
            match (NonNull::new(channel), sys::libssh2_session_last_errno(session)) {
                (Some(raw), _) => Poll::Ready(Ok(Self::new(id, RawChannel(raw)))),
                (None, sys::LIBSSH2_ERROR_EAGAIN) => Poll::Pending,
                (None, code) => {
                    Poll::Ready(Err(ssh2::Error::from_session_error_raw(session, code)
                        .message()
                        .into()))
                }
            }
        })
    }

    /// Runs `call` on the live channel, with its session locked. Every block below rests on that,
    /// and passes each buffer with its own length.
    fn with<T>(&self, session: &mut Session, call: impl FnOnce(*mut LIBSSH2_CHANNEL) -> T) -> T {
        session.call(|_| call(self.raw.0.as_ptr()))
    }

    /// Notes what a packet of this `kind` has added, and returns whether that was output.
    pub fn note(&mut self, session: &mut Session, kind: Option<u8>) -> bool {
        let mut queued = 0;
        // SAFETY: See `with`. The last argument may be null.
        self.with(session, |channel| unsafe {
            sys::libssh2_channel_window_read_ex(channel, &mut queued, ptr::null_mut())
        });
        let added = (queued as usize).saturating_sub(self.unread);
        if added > 0 {
            self.unread += added;
            self.is_ordered &= matches!(kind, Some(DATA | EXTENDED_DATA));
            let stream = if kind == Some(DATA) { StreamName::Stdout } else { StreamName::Stderr };
            match self.runs.last_mut() {
                Some((newest, length)) if *newest == stream => *length += added,
                _ => self.runs.push((stream, added)),
            }
        }
        if !matches!(kind, Some(DATA | EXTENDED_DATA | WINDOW_ADJUST)) {
            self.note_ending(session);
        }
        added > 0
    }

    /// libssh2 discards all of a signal's report but its name.
    fn note_ending(&mut self, session: &mut Session) {
        let (channel, mut name) = (self.raw.0.as_ptr(), ptr::null_mut());
        // SAFETY: As for `with`. Only the signal's name is asked for. It is a terminated copy, which
        // is ours to free.
        session.call(|session| unsafe {
            let status = sys::libssh2_channel_get_exit_status(channel).cast_unsigned();
            if libssh2_channel_has_exit_status(channel) != 0
                && self.status.replace(status) != Some(status)
            {
                self.endings.push(Ending::Status(status));
            }
            let (no_text, no_length) = (ptr::null_mut(), ptr::null_mut());
            sys::libssh2_channel_get_exit_signal(
                channel, &mut name, no_length, no_text, no_length, no_text, no_length,
            );
            if !name.is_null() {
                if !std::mem::replace(&mut self.was_signalled, true) {
                    let name = CStr::from_ptr(name).to_string_lossy().into();
                    self.endings.push(Ending::Signal { name, core_dumped: None, message: None });
                }
                sys::libssh2_free(session, name.cast());
            }
        });
    }

    /// Delivers the output that has arrived, in wire order.
    pub fn deliver_output(&mut self, session: &mut Session, deliver: Deliver<'_>) {
        if self.unread == 0 {
            return;
        }
        let (unread, runs) = (std::mem::take(&mut self.unread), std::mem::take(&mut self.runs));
        let is_ordered = std::mem::replace(&mut self.is_ordered, true);
        let mut deliver = |stream, bytes: &[u8], ordered| {
            deliver(self.id, Event::Data { stream, bytes, ordered })
        };
        let mut noted = [0; 2];
        runs.iter().for_each(|&(stream, length)| noted[stream] += length);
        with_buffer_of(unread, |mut buffer| {
            let mut streams = StreamName::BOTH.map(|stream| {
                // On a broken connection, what libssh2 has beyond our notes follows a gap.
                let most =
                    if is_ordered || session.is_broken { noted[stream] } else { buffer.len() };
                let count = self.read_stream(session, stream, &mut buffer[..most]);
                &*buffer.split_off_mut(..count).expect("no more was asked for")
            });
            if is_ordered && streams.map(<[u8]>::len) == noted {
                for (stream, length) in runs {
                    deliver(stream, streams[stream].split_off(..length).unwrap_or_default(), true);
                }
                return;
            }
            // What is left is extended data of a kind other than stderr, which has no meaning.
            // SAFETY: See `with`.
            self.with(session, |channel| unsafe {
                sys::libssh2_channel_flush_ex(channel, FLUSH_ALL)
            });
            let is_one_stream = streams.iter().any(|bytes| bytes.is_empty());
            StreamName::BOTH.into_iter().for_each(|it| deliver(it, streams[it], is_one_stream));
        });
    }

    fn read_stream(&self, session: &mut Session, stream: StreamName, buffer: &mut [u8]) -> usize {
        if buffer.is_empty() {
            return 0;
        }
        // SAFETY: See `with`. Asking for no more than is queued keeps libssh2 off the window.
        let count = self.with(session, |channel| unsafe {
            let start = buffer.as_mut_ptr().cast();
            sys::libssh2_channel_read_ex(channel, stream as c_int, start, buffer.len())
        });
        count.max(0) as usize
    }

    /// Delivers how the command and the channel have ended. libssh2 shows the end of a channel only
    /// when none of its data is queued.
    pub fn deliver_endings(&mut self, session: &mut Session, deliver: Deliver<'_>) {
        self.endings.drain(..).for_each(|ending| deliver(self.id, Event::Ended(ending)));
        // SAFETY: See `with`.
        let has_ended = self.with(session, |it| unsafe { sys::libssh2_channel_eof(it) }) == 1;
        if !has_ended || session.is_broken {
            return;
        }
        if !std::mem::replace(&mut self.has_reported_eof, true) {
            deliver(self.id, Event::Eof);
        }
        // SAFETY: See `with`.
        if self.with(session, |channel| unsafe { sys::libssh2_channel_wait_closed(channel) }) == 0
            && !std::mem::replace(&mut self.has_reported_close, true)
        {
            deliver(self.id, Event::Closed);
        }
    }

    pub fn window(&self, session: &mut Session) -> u64 {
        // SAFETY: See `with`; the other arguments may be null.
        let granted: u64 = self.with(session, |channel| unsafe {
            sys::libssh2_channel_window_read_ex(channel, ptr::null_mut(), ptr::null_mut()) as _
        });
        granted + u64::from(self.granting.unwrap_or(0))
    }

    /// Sends the grant that has been held up, or else one of `size`.
    pub fn grant(&mut self, session: &mut Session, size: Option<u32>) {
        let Some(size) = self.granting.or(size) else { return };
        // SAFETY: See `with`; the last argument may be null.
        let code = self.with(session, |channel| unsafe {
            sys::libssh2_channel_receive_window_adjust2(channel, size.into(), 1, ptr::null_mut())
        });
        self.granting = (code == sys::LIBSSH2_ERROR_EAGAIN).then_some(size);
    }

    pub fn write(&self, session: &mut Session, bytes: &[u8]) -> usize {
        // SAFETY: See `with`. After a write that was held up, libssh2 sends as much as it had planned
        // to, and callers offer the same bytes again.
        let count = self.with(session, |channel| unsafe {
            sys::libssh2_channel_write_ex(channel, 0, bytes.as_ptr().cast(), bytes.len())
        });
        count.max(0) as usize
    }

    pub fn send_eof(&self, session: &mut Session) -> bool {
        // SAFETY: See `with`.
        self.with(session, |channel| unsafe { sys::libssh2_channel_send_eof(channel) }) == 0
    }

    /// Sends EOF and then a close. Gives the channel back unless both sides have closed it.
    pub fn close(self, session: &mut Session) -> Option<Self> {
        // SAFETY: See `with`.
        let code = self.with(session, |channel| unsafe { sys::libssh2_channel_close(channel) });
        if code == sys::LIBSSH2_ERROR_EAGAIN || !self.has_reported_close {
            return Some(self);
        }
        // SAFETY: See `with`. This is the last use of the pointer.
        self.with(session, |channel| unsafe { sys::libssh2_channel_free(channel) });
        None
    }
}

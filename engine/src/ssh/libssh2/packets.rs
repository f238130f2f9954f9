//! Letting packets in one at a time, and noting what libssh2 would lose of each.
//!
//! Left to itself, libssh2 forgets the order of the streams, lets a second status replace the first,
//! cuts data that passes the window without a word, and keeps every packet that no one asks for in a
//! list that each read walks. Its public API shows none of this, so three internal functions are
//! used. They are why its version is fixed.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int};
use std::ops::RangeInclusive;
use std::ptr::{self, NonNull};

use libssh2_sys::{self as sys, LIBSSH2_CHANNEL, LIBSSH2_SESSION};
use verbatim_core::StreamName;

use super::{Libssh2, error, wire};

const UNIMPLEMENTED: c_int = 3;
const REQUEST_SUCCESS: c_int = 81;
const REQUEST_FAILURE: c_int = 82;
const WINDOW_ADJUST: c_int = 93;
const DATA: c_int = 94;
const EXTENDED_DATA: c_int = 95;
const EOF: c_int = 96;
const CLOSE: c_int = 97;
const REQUEST: c_int = 98;

/// A global request that wants a reply.
const KEEPALIVE: &[u8] = b"\x50\0\0\0\x15keepalive@openssh.com\x01";

/// SSH_MSG_IGNORE, with no data.
const IGNORE: &[u8] = b"\x02\0\0\0\0";

unsafe extern "C" {
    /// Takes in one packet, and returns its type.
    fn ssh2_transport_read(session: *mut LIBSSH2_SESSION) -> c_int;
    fn ssh2_transport_send(
        session: *mut LIBSSH2_SESSION,
        head: *const u8,
        head_length: usize,
        rest: *const u8,
        rest_length: usize,
    ) -> c_int;
    /// Takes the first packet of a type off the list. It is then the caller's to free.
    fn ssh2_packet_ask(
        session: *mut LIBSSH2_SESSION,
        kind: u8,
        packet: *mut *mut u8,
        length: *mut usize,
        match_offset: c_int,
        match_bytes: *const u8,
        match_length: usize,
    ) -> c_int;
    fn libssh2_channel_has_exit_status(channel: *mut LIBSSH2_CHANNEL) -> c_int;
}

/// How the server says that a command ended. libssh2 discards the rest of a signal's report.
pub(crate) enum Ending {
    Status(u32),
    Signal(String),
}

/// What has arrived for one channel.
pub(super) struct Inbox {
    pub channel: NonNull<LIBSSH2_CHANNEL>,
    /// The stream and the length of each run of unread output, in wire order.
    pub runs: Vec<(StreamName, usize)>,
    /// Their sum.
    pub unread: usize,
    /// False if some of it came inside a key exchange, where we do not see the packets.
    pub is_ordered: bool,
    /// Those that have not been taken yet.
    pub endings: Vec<Ending>,
    status: Option<u32>,
    was_signalled: bool,
}

impl Inbox {
    pub fn new(channel: NonNull<LIBSSH2_CHANNEL>) -> Self {
        let (runs, endings) = Default::default();
        Self {
            channel,
            runs,
            unread: 0,
            is_ordered: true,
            endings,
            status: None,
            was_signalled: false,
        }
    }

    /// Notes the output that a packet of this `kind` has added, and returns whether there is any.
    ///
    /// # Safety
    /// The session is locked.
    unsafe fn note_output(&mut self, kind: c_int) -> bool {
        let mut queued = 0;
        // SAFETY: The channel is live while it has an inbox. The last argument may be null.
        unsafe {
            sys::libssh2_channel_window_read_ex(self.channel.as_ptr(), &mut queued, ptr::null_mut())
        };
        let added = (queued as usize).saturating_sub(self.unread);
        if added > 0 {
            self.unread += added;
            self.is_ordered &= matches!(kind, DATA | EXTENDED_DATA);
            let stream = if kind == DATA { StreamName::Stdout } else { StreamName::Stderr };
            match self.runs.last_mut() {
                Some((newest, length)) if *newest == stream => *length += added,
                _ => self.runs.push((stream, added)),
            }
        }
        added > 0
    }

    /// # Safety
    /// `session` is the channel's, and is locked.
    unsafe fn note_ending(&mut self, session: *mut LIBSSH2_SESSION) {
        let (channel, mut name) = (self.channel.as_ptr(), ptr::null_mut());
        // SAFETY: The channel is live while it has an inbox. Only the signal's name is asked for. It
        // is a terminated copy, which is ours to free.
        unsafe {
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
                    self.endings
                        .push(Ending::Signal(CStr::from_ptr(name).to_string_lossy().into()));
                }
                sys::libssh2_free(session, name.cast());
            }
        }
    }
}

impl Libssh2 {
    /// Takes in every packet that `bytes` complete. Each channel must then be read.
    pub fn take_in(&mut self, bytes: &[u8]) -> Result<(), ssh2::Error> {
        let wire =
            wire::Wire { released: Cell::new(bytes), outbound: RefCell::new(&mut self.outbound) };
        let mut locked = self.session.raw();
        let session: *mut LIBSSH2_SESSION = &mut *locked;
        let mut waited_at = None;
        let taken = wire.lend(|| {
            loop {
                // SAFETY: The session is locked.
                let (kind, latest_error) = unsafe {
                    (ssh2_transport_read(session), sys::libssh2_session_last_errno(session))
                };
                let (mut has_output, left) = (false, wire.released.get().len());
                for inbox in self.channels.iter_mut().flatten() {
                    // SAFETY: The session is locked.
                    unsafe {
                        has_output |= inbox.note_output(kind);
                        if !matches!(kind, DATA | EXTENDED_DATA | WINDOW_ADJUST) {
                            inbox.note_ending(session);
                        }
                    }
                }
                if let sys::LIBSSH2_ERROR_CHANNEL_WINDOW_EXCEEDED
                | sys::LIBSSH2_ERROR_CHANNEL_PACKET_EXCEEDED = latest_error
                {
                    let words = "it sent more output at once than the channel allows";
                    return Err(ssh2::Error::new(ssh2::ErrorCode::Session(latest_error), words));
                }
                match kind {
                    sys::LIBSSH2_ERROR_EAGAIN if left == 0 => return Ok(()),
                    // It may stop once after a packet's length, without asking for more.
                    sys::LIBSSH2_ERROR_EAGAIN if waited_at.replace(left) != Some(left) => {}
                    sys::LIBSSH2_ERROR_EAGAIN => {
                        return Err(error(session, sys::LIBSSH2_ERROR_OUT_OF_BOUNDARY));
                    }
                    ..0 => return Err(ssh2::Error::from_errno(ssh2::ErrorCode::Session(kind))),
                    DATA | EXTENDED_DATA if has_output => {}
                    WINDOW_ADJUST | EOF | CLOSE | REQUEST => {}
                    _ => self.has_leftovers = true,
                }
                self.answers_keepalives |=
                    matches!(kind, REQUEST_SUCCESS | REQUEST_FAILURE | UNIMPLEMENTED);
            }
        });
        let is_farewell = |error: &ssh2::Error| {
            error.code() == ssh2::ErrorCode::Session(sys::LIBSSH2_ERROR_SOCKET_DISCONNECT)
        };
        self.is_broken |= taken.as_ref().is_err_and(|error| !is_farewell(error));
        taken
    }

    /// Discards empty data packets, which would hide their channel's EOF. Every channel must have
    /// been read.
    pub fn discard_empty_data(&mut self) {
        if self.has_leftovers {
            self.discard(DATA as u8..=EXTENDED_DATA as u8);
        }
    }

    /// Discards the packets that no one asked for, so that none passes for the answer to a later
    /// request. Every channel must have been read, and every pending request polled.
    pub fn discard_leftovers(&mut self) {
        if std::mem::take(&mut self.has_leftovers) {
            self.discard(0..=u8::MAX);
        }
    }

    fn discard(&mut self, kinds: RangeInclusive<u8>) {
        let (mut packet, mut length) = (ptr::null_mut(), 0);
        // SAFETY: The session is locked, and a null pointer matches any contents.
        self.call(|session, _| unsafe {
            for kind in kinds {
                while ssh2_packet_ask(session, kind, &mut packet, &mut length, 0, ptr::null(), 0)
                    == 0
                {
                    sys::libssh2_free(session, packet.cast());
                }
            }
        });
    }

    /// Sends a keepalive, unless a key exchange is under way.
    pub fn keepalive(&mut self, wants_reply: bool) {
        let packet = if wants_reply { KEEPALIVE } else { IGNORE };
        // SAFETY: The session is locked, and the second part of a packet may be null.
        self.call(|session, _| unsafe {
            ssh2_transport_send(session, packet.as_ptr(), packet.len(), ptr::null(), 0)
        });
    }
}

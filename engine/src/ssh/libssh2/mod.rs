//! libssh2 as a sans-IO library.
//!
//! `ssh2::Channel` reports status 0 when none came, loses queued output when the link drops, hides
//! the order of the streams and cannot send a signal. So channels are driven through the C API,
//! from bytes that we release in steps of our choosing.
//!
//! New bytes enter through [`Libssh2::release`] alone. Every other call reads nothing, because a
//! request that meets another channel's reply fails. A call that returns `Pending` must be repeated
//! with the same arguments; besides a reply, a key exchange can hold it up.
#![allow(unsafe_code)]

pub(crate) mod auth;
mod channel;
mod wire;

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_long};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::task::Poll;
use std::time::Duration;

use libssh2_sys::{self as sys, LIBSSH2_CHANNEL, LIBSSH2_SESSION};
use ssh2::{ErrorCode, Session};

pub(crate) use channel::{Channel, Ending};
pub(crate) use wire::{take_farewell, watch_for_farewell};

unsafe extern "C" {
    fn libssh2_session_set_read_timeout(session: *mut LIBSSH2_SESSION, seconds: c_long);
}

pub(crate) type Outcome<T> = Poll<Result<T, ssh2::Error>>;

/// What to ask for when opening a channel.
#[derive(Clone, Debug)]
pub(crate) struct ChannelKind {
    name: &'static str,
    details: Vec<u8>,
}

impl ChannelKind {
    pub const SESSION: Self = Self { name: "session", details: Vec::new() };

    /// A TCP connection from the server to `host` (RFC 4254, 7.2).
    pub fn tunnel(host: &str, port: u16) -> Self {
        let address = |host: &str, port: u16| {
            [&super::string(host.as_bytes())[..], &u32::from(port).to_be_bytes()].concat()
        };
        Self {
            name: "direct-tcpip",
            details: [address(host, port), address("127.0.0.1", 65535)].concat(),
        }
    }
}

pub(crate) struct Libssh2 {
    session: Session,
    /// The channels that are open, which a [`Channel`] indexes.
    channels: Vec<Option<NonNull<LIBSSH2_CHANNEL>>>,
    /// Bytes can only be let in through a channel, so the last one to close is kept for that.
    retired: Option<NonNull<LIBSSH2_CHANNEL>>,
    /// Encrypted bytes for the socket.
    pub outbound: Vec<u8>,
}

// SAFETY: The channels belong to the session, which is `Send`, and are used only under its lock.
unsafe impl Send for Libssh2 {}

impl Libssh2 {
    /// Takes over a session that has logged in.
    pub fn new(session: Session) -> Self {
        session.set_blocking(false);
        wire::install(&session);
        // SAFETY: The session is locked. Deadlines are ours, so its own 60 s one is put out of reach.
        unsafe { libssh2_session_set_read_timeout(&mut *session.raw(), i32::MAX.into()) };
        Self { session, channels: Vec::new(), retired: None, outbound: Vec::new() }
    }

    /// The server's version line.
    pub fn banner(&self) -> &[u8] {
        self.session.banner_bytes().unwrap_or_default()
    }

    /// Runs `call` with the session locked and on a wire that has nothing to read.
    fn call<T>(&mut self, call: impl FnOnce(*mut LIBSSH2_SESSION, &wire::Wire<'_>) -> T) -> T {
        let wire =
            wire::Wire { released: Cell::new(&[]), outbound: RefCell::new(&mut self.outbound) };
        wire.lend(|| call(&mut *self.session.raw(), &wire))
    }

    /// Opens a channel; one can be in flight at a time. Before the first is open, `released` is the
    /// only way in for new bytes, and is left holding those that were not needed.
    ///
    /// The window starts at 0. With any other start libssh2 tops it up on every read, and a call
    /// could be slowed only by leaving its output queued, which loses the order.
    pub fn open(&mut self, kind: &ChannelKind, released: &mut &[u8]) -> Outcome<Channel> {
        let wire = wire::Wire {
            released: Cell::new(released),
            outbound: RefCell::new(&mut self.outbound),
        };
        let mut session = self.session.raw();
        // SAFETY: The session is locked, and each pointer comes with its length.
        let opened = wire.lend(|| unsafe {
            let channel = sys::libssh2_channel_open_ex(
                &mut *session,
                kind.name.as_ptr().cast(),
                kind.name.len() as _,
                0,
                sys::LIBSSH2_CHANNEL_PACKET_DEFAULT,
                kind.details.as_ptr().cast(),
                kind.details.len() as _,
            );
            NonNull::new(channel).ok_or_else(|| sys::libssh2_session_last_errno(&mut *session))
        });
        *released = &released[released.len() - wire.released.get().len()..];
        let channel = match opened {
            Ok(channel) => channel,
            Err(sys::LIBSSH2_ERROR_EAGAIN) => return Poll::Pending,
            Err(code) => return Poll::Ready(Err(error(&mut *session, code))),
        };
        let index = self.channels.iter().position(Option::is_none).unwrap_or_else(|| {
            self.channels.push(None);
            self.channels.len() - 1
        });
        self.channels[index] = Some(channel);
        Poll::Ready(Ok(Channel::new(index)))
    }

    /// Lets `bytes` in, `step` at a time, until a channel has output to read or they run out.
    /// Returns whether one has.
    pub fn release(&mut self, bytes: &mut &[u8], step: usize) -> Result<bool, ssh2::Error> {
        let open = || self.channels.iter().flatten();
        let inlet =
            open().next().or(self.retired.as_ref()).expect("a first channel was opened").as_ptr();
        let wire =
            wire::Wire { released: Cell::new(&[]), outbound: RefCell::new(&mut self.outbound) };
        let mut session = self.session.raw();
        wire.lend(|| {
            loop {
                let (released, rest) = bytes.split_at(step.min(bytes.len()));
                wire.released.set(released);
                // SAFETY: The session is locked and the channel is live. Reading no bytes touches
                // no buffer, and only makes libssh2 take in what has been released.
                let code =
                    unsafe { sys::libssh2_channel_read_ex(inlet, 0, ptr::null_mut(), 0) } as c_int;
                if code < 0 && code != sys::LIBSSH2_ERROR_EAGAIN {
                    return Err(ssh2::Error::from_errno(ErrorCode::Session(code)));
                }
                let unread = wire.released.get().len();
                if unread == released.len() && unread > 0 {
                    return Err(error(&mut *session, sys::LIBSSH2_ERROR_OUT_OF_BOUNDARY));
                }
                *bytes = &bytes[bytes.len() - rest.len() - unread..];
                // SAFETY: The session is locked and the channels are live.
                let has_output =
                    open().any(|channel| unsafe { channel::queued(channel.as_ptr()) } > 0);
                if has_output || bytes.is_empty() {
                    return Ok(has_output);
                }
            }
        })
    }

    /// Asks the server for a sign of life. libssh2 sends at most one in 2 s.
    pub fn keepalive(&mut self) {
        // SAFETY: The session is locked, and the last argument may be null.
        self.call(|session, _| unsafe {
            sys::libssh2_keepalive_config(session, 1, Self::KEEPALIVE_FLOOR.as_secs() as _);
            sys::libssh2_keepalive_send(session, ptr::null_mut());
        });
    }

    /// The shortest time between keepalives.
    pub const KEEPALIVE_FLOOR: Duration = Duration::from_secs(2);

    /// Says goodbye, so that the server logs no error.
    pub fn disconnect(&mut self) {
        // SAFETY: The session is locked, and both strings are terminated.
        self.call(|session, _| unsafe {
            sys::libssh2_session_disconnect_ex(
                session,
                sys::SSH_DISCONNECT_BY_APPLICATION,
                c"closed by the client".as_ptr(),
                c"".as_ptr(),
            )
        });
    }
}

/// The error for `code`, with the session's own words if they are about it.
fn error(session: *mut LIBSSH2_SESSION, code: c_int) -> ssh2::Error {
    ssh2::Error::from_session_error_raw(session, code)
}

/// A descriptor of our own for the socket of a session that has logged in.
pub(crate) fn duplicate_socket(session: &Session) -> io::Result<OwnedFd> {
    // SAFETY: The socket that a session was given stays open for as long as the session is in use.
    unsafe { BorrowedFd::borrow_raw(session.as_raw_fd()) }.try_clone_to_owned()
}

//! libssh2 as a sans-IO library.
//!
//! `ssh2::Channel` reports status 0 when none came, loses queued output when the link drops, hides
//! the order of the streams and cannot send a signal. So channels are driven through the C API,
//! and packets are let in one at a time.
//!
//! New bytes enter through [`Libssh2::take_in`] alone. Every other call reads nothing, because a
//! request that meets another channel's reply fails. A call that returns `Pending` must be repeated
//! with the same arguments; besides a reply, a key exchange can hold it up.
#![allow(unsafe_code)]

pub(crate) mod auth;
mod channel;
mod packets;
mod wire;

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_long};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::task::Poll;

use libssh2_sys::{self as sys, LIBSSH2_SESSION};
use ssh2::Session;

pub(crate) use channel::{Channel, agreed};
pub(crate) use packets::Ending;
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
    channels: Vec<Option<packets::Inbox>>,
    /// Whether libssh2 may be holding a packet that no one will ask for.
    has_leftovers: bool,
    /// The server broke a rule, so whatever libssh2 has taken in since then may follow a gap.
    is_broken: bool,
    /// Whether the server has ever answered a keepalive.
    pub answers_keepalives: bool,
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
        Self {
            session,
            channels: Vec::new(),
            has_leftovers: false,
            is_broken: false,
            answers_keepalives: false,
            outbound: Vec::new(),
        }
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

    /// Opens a channel; one can be in flight at a time.
    ///
    /// The window starts at 0. With any other start libssh2 tops it up on every read, and a call
    /// could be slowed only by leaving its output queued, which loses the order.
    pub fn open(&mut self, kind: &ChannelKind) -> Outcome<Channel> {
        // SAFETY: The session is locked, and each pointer comes with its length.
        let opened = self.call(|session, _| unsafe {
            let channel = sys::libssh2_channel_open_ex(
                session,
                kind.name.as_ptr().cast(),
                kind.name.len() as _,
                0,
                sys::LIBSSH2_CHANNEL_PACKET_DEFAULT,
                kind.details.as_ptr().cast(),
                kind.details.len() as _,
            );
            match (NonNull::new(channel), sys::libssh2_session_last_errno(session)) {
                (Some(channel), _) => Poll::Ready(Ok(channel)),
                (None, sys::LIBSSH2_ERROR_EAGAIN) => Poll::Pending,
                (None, code) => Poll::Ready(Err(error(session, code))),
            }
        });
        opened.map_ok(|channel| {
            let index = self.channels.iter().position(Option::is_none).unwrap_or_else(|| {
                self.channels.push(None);
                self.channels.len() - 1
            });
            self.channels[index] = Some(packets::Inbox::new(channel));
            Channel::new(index)
        })
    }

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

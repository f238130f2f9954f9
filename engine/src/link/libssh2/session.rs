//! A session that takes and gives single packets.
//!
//! Left to itself, libssh2 forgets the order of the streams, lets a second status replace the first,
//! cuts data that passes the window without a word, and keeps every packet that no one asks for in a
//! list that each read walks. Its public API shows none of this, so four internal functions are
//! used. They are why its version is fixed.
//!
//! New bytes enter through [`Session::take_in`] alone. Every other call reads nothing. One that
//! would block must be repeated with the same arguments; besides a reply, a key exchange can hold it up.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_long};
use std::ops::RangeInclusive;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Once;
use std::{io, ptr, slice};

use libssh2_sys::{self as sys, LIBSSH2_SESSION};
use ssh2::MethodType;
use verbatim_core::TransportError;

use super::wire::{self, RawChannel, Wire};
use crate::link::failure::{disconnected, unreadable};
use crate::link::server::Server;
use crate::link::transport::Transport;
use crate::runtime::{Runtime, Socket};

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
    /// Handles a packet as if it had just arrived, and takes it over.
    fn ssh2_packet_add(
        session: *mut LIBSSH2_SESSION,
        packet: *mut u8,
        length: usize,
        mac_state: c_int,
        sequence: u32,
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
    fn libssh2_session_set_read_timeout(session: *mut LIBSSH2_SESSION, seconds: c_long);
}

/// Loading the crypto library takes about as long as `ssh -G` does, so both go at once.
pub(crate) fn load_in_background(runtime: &dyn Runtime) {
    static LOADING: Once = Once::new();
    LOADING.call_once(|| runtime.offload(Box::new(ssh2::init)));
}

pub(super) struct Session {
    inner: ssh2::Session,
    pub transport: Transport,
    /// The server broke a rule, so whatever libssh2 has taken in since then may follow a gap.
    pub is_broken: bool,
    /// Channels that the server has opened to the agent, until they are taken.
    pub agent_channels: Vec<RawChannel>,
}

impl Session {
    /// Takes over a session whose keys have been exchanged.
    pub fn new(inner: ssh2::Session, socket: Socket) -> Self {
        inner.set_blocking(false);
        wire::install(&inner);
        // SAFETY: The session is locked. Deadlines are ours, so its own 60 s one is put out of reach.
        unsafe { libssh2_session_set_read_timeout(&mut *inner.raw(), i32::MAX.into()) };
        Self {
            inner,
            transport: Transport::new(socket),
            is_broken: false,
            agent_channels: Vec::new(),
        }
    }

    pub fn server(&self) -> Server {
        Server::of(self.inner.banner_bytes().unwrap_or_default())
    }

    /// The server, and the algorithms agreed with it.
    pub fn describe(&self) -> String {
        let [exchange, cipher] = [MethodType::Kex, MethodType::CryptSc]
            .map(|it| self.inner.methods(it).unwrap_or_default());
        format!(
            "the server is {}, with {exchange} and {cipher}",
            self.inner.banner().unwrap_or_default()
        )
    }

    /// The algorithms that an RSA key may sign with, separated by commas.
    pub fn allow_rsa_signatures(&self, algorithms: &str) {
        self.inner.method_pref(MethodType::SignAlgo, algorithms).expect("any list is taken");
    }

    pub fn accept_agent_channels(&self, accepts: bool) {
        wire::accept_agent_channels(&self.inner, accepts);
    }

    pub fn host_key(&self) -> &[u8] {
        self.inner.host_key().map(|(blob, _)| blob).unwrap_or_default()
    }

    /// Runs `call` with the session locked, and on a wire that has nothing to read.
    pub fn call<T>(&mut self, call: impl FnOnce(*mut LIBSSH2_SESSION) -> T) -> T {
        self.call_with(&mut &[][..], call)
    }

    fn call_with<T>(
        &mut self,
        bytes: &mut &[u8],
        call: impl FnOnce(*mut LIBSSH2_SESSION) -> T,
    ) -> T {
        let outbound = RefCell::new(&mut self.transport.outbound);
        let agent_channels = RefCell::new(&mut self.agent_channels);
        let wire = Wire { released: Cell::new(bytes), outbound, agent_channels };
        let result = wire.lend(|| call(&mut *self.inner.raw()));
        *bytes = &bytes[bytes.len() - wire.released.get().len()..];
        result
    }

    /// Takes in every packet that `bytes` complete. `note` is given the type of each, and `None`
    /// after a step that may have taken in any number unseen, as a key exchange does.
    pub fn take_in(
        &mut self,
        mut bytes: &[u8],
        mut note: impl FnMut(&mut Self, Option<u8>),
    ) -> Result<(), TransportError> {
        let mut waited_at = None;
        let cause = loop {
            // SAFETY: The session is locked.
            let (kind, latest_error) = self.call_with(&mut bytes, |session| unsafe {
                (ssh2_transport_read(session), sys::libssh2_session_last_errno(session))
            });
            note(self, kind.try_into().ok());
            if let sys::LIBSSH2_ERROR_CHANNEL_WINDOW_EXCEEDED
            | sys::LIBSSH2_ERROR_CHANNEL_PACKET_EXCEEDED = latest_error
            {
                break "it sent more output at once than the channel allows".into();
            }
            match kind {
                sys::LIBSSH2_ERROR_EAGAIN if bytes.is_empty() => return Ok(()),
                // It may stop once after a packet's length, without asking for more.
                sys::LIBSSH2_ERROR_EAGAIN
                    if waited_at.replace(bytes.len()) != Some(bytes.len()) => {}
                sys::LIBSSH2_ERROR_EAGAIN => break "a packet is too long".into(),
                ..0 => match wire::take_disconnect_message() {
                    Some(said) => return Err(disconnected(&said)),
                    None => {
                        break ssh2::Error::from_errno(ssh2::ErrorCode::Session(kind))
                            .message()
                            .to_owned();
                    }
                },
                _ => {}
            }
        };
        self.is_broken = true;
        Err(unreadable(&cause))
    }

    /// Takes the oldest packet of this `kind` that libssh2 has queued and not dealt with.
    pub fn take_packet(&mut self, kind: u8) -> Option<Vec<u8>> {
        let (mut packet, mut length) = (ptr::null_mut(), 0);
        // SAFETY: The session is locked, and a null pointer matches any contents. A packet that is
        // found has `length` bytes, and is ours to free.
        self.call(|session| unsafe {
            (ssh2_packet_ask(session, kind, &mut packet, &mut length, 0, ptr::null(), 0) == 0).then(
                || {
                    let copy = slice::from_raw_parts(packet, length).to_vec();
                    sys::libssh2_free(session, packet.cast());
                    copy
                },
            )
        })
    }

    /// Queues a packet that was taken, so that the call which waits for it finds it.
    pub fn put_back(&mut self, packet: &[u8]) {
        // SAFETY: The session is locked. It gives the copy to `free`, since `ssh2` sets no allocator.
        self.call(|session| unsafe {
            let copy = libc::malloc(packet.len()).cast::<u8>();
            if !copy.is_null() {
                copy.copy_from_nonoverlapping(packet.as_ptr(), packet.len());
                ssh2_packet_add(session, copy, packet.len(), 0, 0);
            }
        });
    }

    pub fn discard(&mut self, kinds: RangeInclusive<u8>) {
        kinds.for_each(|kind| while self.take_packet(kind).is_some() {});
    }

    /// Returns false if a key exchange holds the packet up.
    pub fn send_packet(&mut self, packet: &[u8]) -> bool {
        // SAFETY: The session is locked, and the second part of a packet may be null.
        let code = self.call(|session| unsafe {
            ssh2_transport_send(session, packet.as_ptr(), packet.len(), ptr::null(), 0)
        });
        code != sys::LIBSSH2_ERROR_EAGAIN
    }
}

/// Sends a disconnect message, so that the server logs no error.
impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: The session is locked, and both strings are terminated.
        self.call(|session| unsafe {
            sys::libssh2_session_disconnect_ex(
                session,
                sys::SSH_DISCONNECT_BY_APPLICATION,
                c"closed by the client".as_ptr(),
                c"".as_ptr(),
            )
        });
        self.transport.flush_last();
        self.transport.socket.shut_down();
    }
}

/// A descriptor of our own for the socket of a session that has logged in.
pub(super) fn duplicate_socket(session: &ssh2::Session) -> io::Result<OwnedFd> {
    // SAFETY: The socket that a session was given stays open for as long as the session is in use.
    unsafe { BorrowedFd::borrow_raw(session.as_raw_fd()) }.try_clone_to_owned()
}

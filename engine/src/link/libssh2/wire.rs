//! The callbacks that put libssh2 on memory instead of a socket.
//!
//! Their state is thread-local, because `ssh2` borrows the session's own `abstract` pointer.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::slice;

use libssh2_sys::{LIBSSH2_CHANNEL, LIBSSH2_SESSION};

const CALLBACK_DISCONNECT: c_int = 2;
const CALLBACK_SEND: c_int = 5;
const CALLBACK_RECV: c_int = 6;
const CALLBACK_AUTHAGENT: c_int = 7;

unsafe extern "C" {
    fn libssh2_session_callback_set2(
        session: *mut LIBSSH2_SESSION,
        kind: c_int,
        callback: *const c_void,
    ) -> *const c_void;
}

/// What one call into libssh2 may read, and where it writes.
pub(super) struct Wire<'a> {
    pub released: Cell<&'a [u8]>,
    pub outbound: RefCell<&'a mut Vec<u8>>,
    pub agent_channels: RefCell<&'a mut Vec<RawChannel>>,
}

pub(super) struct RawChannel(pub NonNull<LIBSSH2_CHANNEL>);

// SAFETY: A channel belongs to a session, which is `Send`, and is used only under its lock.
unsafe impl Send for RawChannel {}

thread_local! {
    static WIRE: Cell<*const c_void> = const { Cell::new(ptr::null()) };
    static DISCONNECT_MESSAGE: Cell<Option<Vec<u8>>> = const { Cell::new(None) };
}

impl Wire<'_> {
    /// Lets the callbacks reach this wire while `call` runs.
    pub fn lend<T>(&self, call: impl FnOnce() -> T) -> T {
        struct Restore(*const c_void);

        impl Drop for Restore {
            fn drop(&mut self) {
                WIRE.set(self.0);
            }
        }

        let _restore = Restore(WIRE.replace(ptr::from_ref(self).cast()));
        call()
    }
}

/// Without a wire the socket looks broken, which is what lets a dropped session free itself at once.
fn with_wire(transfer: impl FnOnce(&Wire<'_>) -> isize) -> isize {
    // SAFETY: The pointer is null, or set by a `lend` further up this thread's stack.
    let wire = unsafe { WIRE.get().cast::<Wire<'_>>().as_ref() };
    wire.map_or(-libc::EPIPE as isize, transfer)
}

/// Never blocks, so no packet is ever half sent.
extern "C" fn send(_: c_int, bytes: *const u8, length: usize, _: c_int, _: *mut c_void) -> isize {
    with_wire(|wire| {
        // SAFETY: libssh2 passes `length` bytes that it has written.
        wire.outbound
            .borrow_mut()
            .extend_from_slice(unsafe { slice::from_raw_parts(bytes, length) });
        length as isize
    })
}

/// Never reports an end, after which libssh2 would withhold the output that it has queued.
extern "C" fn recv(_: c_int, buffer: *mut u8, room: usize, _: c_int, _: *mut c_void) -> isize {
    with_wire(|wire| {
        let released = wire.released.get();
        let (bytes, rest) = released.split_at(room.min(released.len()));
        wire.released.set(rest);
        // SAFETY: libssh2's buffer has `room` bytes, and is not ours.
        unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        if released.is_empty() { -libc::EAGAIN as isize } else { bytes.len() as isize }
    })
}

extern "C" fn disconnect(
    _: *mut LIBSSH2_SESSION,
    _reason: c_int,
    message: *const u8,
    length: c_int,
    _language: *const c_char,
    _: c_int,
    _: *mut c_void,
) {
    let length = usize::try_from(length).ok().filter(|_| !message.is_null());
    // SAFETY: A message that is not null has `length` bytes, inside the packet being read.
    let said = length.map(|length| unsafe { slice::from_raw_parts(message, length) }.to_vec());
    DISCONNECT_MESSAGE.set(Some(said.unwrap_or_default()));
}

/// What the server said, if the last call into libssh2 on this thread read its disconnect.
pub(super) fn take_disconnect_message() -> Option<Vec<u8>> {
    DISCONNECT_MESSAGE.take()
}

/// Has [`take_disconnect_message`] serve this session.
pub(super) fn watch_for_disconnect(session: &ssh2::Session) {
    // SAFETY: The session is locked, and the function has the signature of this callback.
    unsafe {
        libssh2_session_callback_set2(&mut *session.raw(), CALLBACK_DISCONNECT, disconnect as _)
    };
}

extern "C" fn agent_channel(
    _: *mut LIBSSH2_SESSION,
    channel: *mut LIBSSH2_CHANNEL,
    _: *mut c_void,
) {
    with_wire(|wire| {
        wire.agent_channels.borrow_mut().extend(NonNull::new(channel).map(RawChannel));
        0
    });
}

/// Whether the server may open channels to the agent, which the wire then collects.
pub(super) fn accept_agent_channels(session: &ssh2::Session, accepts: bool) {
    let callback = if accepts { agent_channel as _ } else { ptr::null() };
    // SAFETY: The session is locked, and the function has the signature of this callback.
    unsafe { libssh2_session_callback_set2(&mut *session.raw(), CALLBACK_AUTHAGENT, callback) };
}

/// From here on, the session never touches its socket.
pub(super) fn install(session: &ssh2::Session) {
    watch_for_disconnect(session);
    let mut raw = session.raw();
    // SAFETY: The session is locked, and the functions have the signatures of these callbacks.
    unsafe {
        libssh2_session_callback_set2(&mut *raw, CALLBACK_SEND, send as _);
        libssh2_session_callback_set2(&mut *raw, CALLBACK_RECV, recv as _);
    }
}

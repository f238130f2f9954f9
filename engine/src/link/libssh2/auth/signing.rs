//! libssh2's login with a key, which alone knows the session's id. Each call returns its code.
//!
//! `ssh2` has its own versions, but they leave unwiped copies of each secret behind, and its agent
//! client blocks.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use libssh2_sys::{self as sys, LIBSSH2_SESSION};

use crate::config::key_file::Secret;
use crate::link::libssh2::session::Session;

type Sign = extern "C" fn(
    *mut LIBSSH2_SESSION,
    *mut *mut u8,
    *mut usize,
    *const u8,
    usize,
    *mut c_void,
) -> c_int;

unsafe extern "C" {
    fn libssh2_userauth_publickey(
        session: *mut LIBSSH2_SESSION,
        user: *const c_char,
        key: *const u8,
        key_length: usize,
        sign: Sign,
        state: *mut c_void,
    ) -> c_int;
}

/// Logs in with a key from a file. `public` is a certificate's line, or empty.
pub(super) fn private_key(
    session: &mut Session,
    user: &CStr,
    public: &str,
    secret: &Secret,
) -> c_int {
    let (private, passphrase) = (&secret.text, secret.passphrase());
    // SAFETY: The session is locked, and each pointer is terminated or comes with its length.
    session.call(|raw| unsafe {
        sys::libssh2_userauth_publickey_frommemory(
            raw,
            user.as_ptr(),
            user.count_bytes(),
            public.as_ptr().cast(),
            public.len(),
            private.as_ptr().cast(),
            private.len(),
            passphrase.as_ptr(),
        )
    })
}

/// Where a login stands with a key that someone else signs for.
pub(super) enum Signing {
    /// The server has not said that it would take the key.
    Offered,
    /// It would, and this needs signing. The caller moves on to one of the next two.
    Wanted(Vec<u8>),
    Signed(Vec<u8>),
    Withdrawn,
}

/// Offers a public key. Returns 0 early, without having logged in, when a signature is wanted.
pub(super) fn public_key(
    session: &mut Session,
    user: &CStr,
    key: &[u8],
    signing: &mut Signing,
) -> c_int {
    let state = ptr::from_mut(signing).cast();
    // SAFETY: The session is locked, and `state` outlives the call, during which only `sign` uses it.
    let code = session.call(|raw| unsafe {
        libssh2_userauth_publickey(raw, user.as_ptr(), key.as_ptr(), key.len(), sign, state)
    });
    if matches!(signing, Signing::Wanted(_)) { 0 } else { code }
}

extern "C" fn sign(
    _: *mut LIBSSH2_SESSION,
    signature: *mut *mut u8,
    signature_length: *mut usize,
    data: *const u8,
    data_length: usize,
    state: *mut c_void,
) -> c_int {
    // SAFETY: `state` is the one from `public_key`, and `data` has `data_length` bytes. libssh2
    // takes the signature and gives it to `free`, since `ssh2` sets no allocator of its own.
    unsafe {
        let state = &mut *state.cast::<Signing>();
        match state {
            Signing::Offered | Signing::Wanted(_) => {
                *state = Signing::Wanted(slice::from_raw_parts(data, data_length).to_vec());
                sys::LIBSSH2_ERROR_EAGAIN
            }
            Signing::Signed(bytes) => {
                let copy = libc::malloc(bytes.len()).cast::<u8>();
                if copy.is_null() {
                    return sys::LIBSSH2_ERROR_ALLOC;
                }
                copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                (*signature, *signature_length) = (copy, bytes.len());
                0
            }
            Signing::Withdrawn => sys::LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED,
        }
    }
}

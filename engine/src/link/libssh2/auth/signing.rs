//! Steps of a login, on a session that still uses its socket.
//!
//! `ssh2` has its own versions, but they leave unwiped copies of each secret behind, and its agent
//! client blocks.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use libssh2_sys::{self as sys, LIBSSH2_SESSION};
use ssh2::Session;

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

fn step(
    session: &Session,
    call: impl FnOnce(*mut LIBSSH2_SESSION) -> c_int,
) -> Result<(), ssh2::Error> {
    let mut raw = session.raw();
    match call(&mut *raw) {
        0 => Ok(()),
        code => Err(ssh2::Error::from_session_error_raw(&mut *raw, code)),
    }
}

/// The methods that the server offers, separated by commas. Empty if it needs none.
pub(crate) fn methods(session: &Session, user: &CStr) -> Result<String, ssh2::Error> {
    let mut methods = String::new();
    // SAFETY: The session is locked. The list is terminated, and is copied before the next call.
    step(session, |raw| unsafe {
        let list = sys::libssh2_userauth_list(raw, user.as_ptr(), user.count_bytes() as _);
        if !list.is_null() {
            methods = CStr::from_ptr(list).to_string_lossy().into_owned();
        } else if sys::libssh2_userauth_authenticated(raw) == 0 {
            return sys::libssh2_session_last_errno(raw);
        }
        0
    })?;
    Ok(methods)
}

pub(crate) fn password(session: &Session, user: &CStr, password: &str) -> Result<(), ssh2::Error> {
    // SAFETY: The session is locked, and each pointer comes with its length.
    step(session, |raw| unsafe {
        let (name, secret) = (user.as_ptr(), password.as_ptr().cast());
        sys::libssh2_userauth_password_ex(
            raw,
            name,
            user.count_bytes() as _,
            secret,
            password.len() as _,
            None,
        )
    })
}

/// Logs in with the text of a private key file. `public` is a certificate's line, or empty.
pub(crate) fn private_key(
    session: &Session,
    user: &CStr,
    public: &str,
    private: &[u8],
    passphrase: &CStr,
) -> Result<(), ssh2::Error> {
    // SAFETY: The session is locked, and each pointer is terminated or comes with its length.
    step(session, |raw| unsafe {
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
pub(crate) enum Signing {
    /// The server has not said that it would take the key.
    Offered,
    /// It would, and this needs signing. The caller moves on to one of the next two.
    Wanted(Vec<u8>),
    Signed(Vec<u8>),
    Withdrawn,
}

/// Offers a public key. Returns `Ok` early, without having logged in, when a signature is wanted.
pub(crate) fn public_key(
    session: &Session,
    user: &CStr,
    key: &[u8],
    signing: &mut Signing,
) -> Result<(), ssh2::Error> {
    let state = ptr::from_mut(signing).cast();
    // SAFETY: The session is locked, and `state` outlives the call, during which only `sign` uses it.
    let result = step(session, |raw| unsafe {
        libssh2_userauth_publickey(raw, user.as_ptr(), key.as_ptr(), key.len(), sign, state)
    });
    if matches!(signing, Signing::Wanted(_)) { Ok(()) } else { result }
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

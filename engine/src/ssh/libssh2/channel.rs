//! The operations on one channel.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{self, NonNull};
use std::task::Poll;

use libssh2_sys::{self as sys, LIBSSH2_CHANNEL};
use verbatim_core::{Dimensions, StreamName};

use super::{Libssh2, Outcome, error};

const FLUSH_ALL: c_int = -2;

unsafe extern "C" {
    fn libssh2_channel_has_exit_status(channel: *mut LIBSSH2_CHANNEL) -> c_int;
    fn libssh2_channel_signal_ex(
        channel: *mut LIBSSH2_CHANNEL,
        name: *const c_char,
        length: usize,
    ) -> c_int;
}

/// An open channel of one [`Libssh2`]. If it is dropped unclosed, it goes with the session.
#[derive(Debug)]
pub(crate) struct Channel {
    index: usize,
    /// A window adjustment that a key exchange has held up.
    granting: Option<u32>,
    /// Whether a probe is unanswered. Its reply would stay queued if no one asked for it.
    probing: bool,
}

/// How the server says that a command ended. libssh2 discards the rest of a signal's report.
pub(crate) enum Ending {
    Status(u32),
    Signal(String),
}

/// The bytes of output that libssh2 holds for `channel`.
///
/// # Safety
/// The channel is live and its session is locked.
pub(super) unsafe fn queued(channel: *mut LIBSSH2_CHANNEL) -> usize {
    let mut queued = 0;
    // SAFETY: As above; the last argument may be null.
    unsafe { sys::libssh2_channel_window_read_ex(channel, &mut queued, ptr::null_mut()) };
    queued as usize
}

impl Channel {
    pub(super) fn new(index: usize) -> Self {
        Self { index, granting: None, probing: false }
    }

    /// Runs `call` on the live channel, with its session locked. Every block below rests on that,
    /// and passes each buffer with its own length.
    fn with<T>(&self, ssh: &mut Libssh2, call: impl FnOnce(*mut LIBSSH2_CHANNEL) -> T) -> T {
        let channel = ssh.channels[self.index].expect("a channel is live until it has closed");
        ssh.call(|_, _| call(channel.as_ptr()))
    }

    fn request(
        &self,
        ssh: &mut Libssh2,
        call: impl FnOnce(*mut LIBSSH2_CHANNEL) -> c_int,
    ) -> Outcome<usize> {
        match self.with(ssh, call) {
            sys::LIBSSH2_ERROR_EAGAIN => Poll::Pending,
            code @ ..0 => Poll::Ready(Err(ssh.call(|session, _| error(session, code)))),
            count => Poll::Ready(Ok(count as usize)),
        }
    }

    /// Asks the server to run `line`, or the login shell if that is empty. Ready with its answer.
    pub fn exec(&self, ssh: &mut Libssh2, line: &[u8]) -> Outcome<usize> {
        let (verb, text) =
            if line.is_empty() { ("shell", ptr::null()) } else { ("exec", line.as_ptr()) };
        // SAFETY: See `with`; the text may be null.
        self.request(ssh, |channel| unsafe {
            sys::libssh2_channel_process_startup(
                channel,
                verb.as_ptr().cast(),
                verb.len() as _,
                text.cast(),
                line.len() as _,
            )
        })
    }

    /// Asks for a terminal. Ready with the server's answer.
    pub fn request_pty(&self, ssh: &mut Libssh2, kind: &str, size: Dimensions) -> Outcome<usize> {
        let (columns, rows) = (size.columns.into(), size.rows.into());
        // SAFETY: See `with`. The list of modes is just its terminator.
        self.request(ssh, |channel| unsafe {
            sys::libssh2_channel_request_pty_ex(
                channel,
                kind.as_ptr().cast(),
                kind.len() as _,
                c"".as_ptr(),
                1,
                columns,
                rows,
                0,
                0,
            )
        })
    }

    pub fn resize(&self, ssh: &mut Libssh2, size: Dimensions) -> Outcome<usize> {
        // SAFETY: See `with`.
        self.request(ssh, |channel| unsafe {
            sys::libssh2_channel_request_pty_size_ex(
                channel,
                size.columns.into(),
                size.rows.into(),
                0,
                0,
            )
        })
    }

    /// Moves the queued output into `buffer`, which must hold it all, and returns each stream's.
    pub fn read<'b>(&self, ssh: &mut Libssh2, buffer: &'b mut [u8]) -> [&'b [u8]; 2] {
        // SAFETY: See `with`. Asking for no more than is queued keeps libssh2 off the window.
        let lengths = self.with(ssh, |channel| unsafe {
            let mut rest = &mut buffer[..queued(channel)];
            let lengths = StreamName::BOTH.map(|stream| {
                if rest.is_empty() {
                    return 0;
                }
                let count = sys::libssh2_channel_read_ex(
                    channel,
                    stream as c_int,
                    rest.as_mut_ptr().cast(),
                    rest.len(),
                );
                rest.split_off_mut(..count.max(0) as usize).map_or(0, |read| read.len())
            });
            if !rest.is_empty() {
                // Extended data of a kind other than stderr, which has no meaning.
                sys::libssh2_channel_flush_ex(channel, FLUSH_ALL);
            }
            lengths
        });
        let (stdout, rest) = buffer.split_at(lengths[0]);
        [stdout, &rest[..lengths[1]]]
    }

    /// How much more the server may send.
    pub fn window(&self, ssh: &mut Libssh2) -> u64 {
        // SAFETY: See `with`; the other arguments may be null.
        self.with(ssh, |channel| unsafe {
            sys::libssh2_channel_window_read_ex(channel, ptr::null_mut(), ptr::null_mut()) as _
        })
    }

    /// Tops the window up to `size`, once an eighth of that has been used.
    pub fn top_up(&mut self, ssh: &mut Libssh2, size: u32) {
        let used = u64::from(size).saturating_sub(self.window(ssh)) as u32;
        if let Some(grant) = self.granting.or((used > size / 8).then_some(used)) {
            // SAFETY: See `with`; the last argument may be null.
            let sent = self.request(ssh, |channel| unsafe {
                sys::libssh2_channel_receive_window_adjust2(
                    channel,
                    grant.into(),
                    1,
                    ptr::null_mut(),
                )
            });
            self.granting = sent.is_pending().then_some(grant);
        }
    }

    /// Sends some of `bytes`. Pending while the server's window is full.
    pub fn write(&self, ssh: &mut Libssh2, bytes: &[u8]) -> Outcome<usize> {
        // SAFETY: See `with`. After `Pending`, libssh2 sends as much as it had planned to, and
        // callers offer the same bytes again.
        self.request(ssh, |channel| unsafe {
            sys::libssh2_channel_write_ex(channel, 0, bytes.as_ptr().cast(), bytes.len()) as c_int
        })
    }

    pub fn send_eof(&self, ssh: &mut Libssh2) -> Outcome<usize> {
        // SAFETY: See `with`.
        self.request(ssh, |channel| unsafe { sys::libssh2_channel_send_eof(channel) })
    }

    pub fn signal(&self, ssh: &mut Libssh2, name: &str) -> Outcome<usize> {
        // SAFETY: See `with`.
        self.request(ssh, |channel| unsafe {
            libssh2_channel_signal_ex(channel, name.as_ptr().cast(), name.len())
        })
    }

    /// Makes a round trip on this channel. A server declines a variable once the command runs, and
    /// that is the answer.
    pub fn probe(&mut self, ssh: &mut Libssh2) -> Poll<()> {
        let name = "VERBATIM_PROBE";
        // SAFETY: See `with`.
        let answer = self.request(ssh, |channel| unsafe {
            sys::libssh2_channel_setenv_ex(
                channel,
                name.as_ptr().cast(),
                name.len() as _,
                c"".as_ptr(),
                0,
            )
        });
        self.probing = answer.is_pending();
        answer.map(drop)
    }

    pub fn ending(&self, ssh: &mut Libssh2) -> Option<Ending> {
        let channel = ssh.channels[self.index]?.as_ptr();
        // SAFETY: See `with`. Only the signal's name is asked for. It is a terminated copy, which
        // is ours to free.
        ssh.call(|session, _| unsafe {
            let mut name = ptr::null_mut();
            let (no_text, no_length) = (ptr::null_mut(), ptr::null_mut());
            sys::libssh2_channel_get_exit_signal(
                channel, &mut name, no_length, no_text, no_length, no_text, no_length,
            );
            if let Some(name) = NonNull::new(name) {
                let signal = CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned();
                sys::libssh2_free(session, name.as_ptr().cast());
                return Some(Ending::Signal(signal));
            }
            let status = sys::libssh2_channel_get_exit_status(channel).cast_unsigned();
            (libssh2_channel_has_exit_status(channel) != 0).then_some(Ending::Status(status))
        })
    }

    /// Whether the server has ended its output, or closed the channel.
    pub fn has_ended(&self, ssh: &mut Libssh2) -> bool {
        // SAFETY: See `with`.
        self.with(ssh, |channel| unsafe { sys::libssh2_channel_eof(channel) } == 1)
    }

    /// Whether the server has closed the channel.
    pub fn is_closed(&self, ssh: &mut Libssh2) -> bool {
        // SAFETY: See `with`.
        self.has_ended(ssh)
            && self.with(ssh, |channel| unsafe { sys::libssh2_channel_wait_closed(channel) } == 0)
    }

    /// Sends EOF and then a close. Ready when the server has closed its side too.
    pub fn close(&mut self, ssh: &mut Libssh2) -> Poll<()> {
        if self.probing {
            let _ = self.probe(ssh);
        }
        // SAFETY: See `with`.
        self.request(ssh, |channel| unsafe { sys::libssh2_channel_close(channel) }).map(drop)
    }

    /// Lets go of a channel whose [`close`](Self::close) is ready.
    pub fn free(self, ssh: &mut Libssh2) {
        if let Some(older) = std::mem::replace(&mut ssh.retired, ssh.channels[self.index].take()) {
            // SAFETY: The session is locked, and nothing else points to the older channel.
            ssh.call(|_, _| unsafe { sys::libssh2_channel_free(older.as_ptr()) });
        }
    }
}

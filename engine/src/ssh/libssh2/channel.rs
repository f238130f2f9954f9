//! The operations on one channel.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::task::Poll;

use libssh2_sys::{self as sys, LIBSSH2_CHANNEL};
use verbatim_core::{Dimensions, StreamName};

use super::packets::Inbox;
use super::{Ending, Libssh2, Outcome, error};
use crate::transfer::with_buffer_of;

const FLUSH_ALL: c_int = -2;

unsafe extern "C" {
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
    /// Whether a probe is unanswered.
    probing: bool,
}

/// Whether the server agreed to a request, once it has answered. Any error but its refusal is the
/// connection's, which is about to say so.
pub(crate) fn agreed(outcome: Outcome<usize>) -> Option<bool> {
    let refusal = ssh2::ErrorCode::Session(sys::LIBSSH2_ERROR_CHANNEL_REQUEST_DENIED);
    match outcome {
        Poll::Ready(Ok(_)) => Some(true),
        Poll::Ready(Err(error)) if error.code() == refusal => Some(false),
        _ => None,
    }
}

impl Channel {
    pub(super) fn new(index: usize) -> Self {
        Self { index, granting: None, probing: false }
    }

    fn inbox<'s>(&self, ssh: &'s mut Libssh2) -> &'s mut Inbox {
        ssh.channels[self.index].as_mut().expect("a channel is live until it has closed")
    }

    /// Runs `call` on the live channel, with its session locked. Every block below rests on that,
    /// and passes each buffer with its own length.
    fn with<T>(&self, ssh: &mut Libssh2, call: impl FnOnce(*mut LIBSSH2_CHANNEL) -> T) -> T {
        let channel = self.inbox(ssh).channel;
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

    pub fn has_output(&self, ssh: &mut Libssh2) -> bool {
        self.inbox(ssh).unread > 0
    }

    /// Passes the output that has arrived to `deliver`, in wire order. Its last argument is false if
    /// that order is not known.
    pub fn read(&self, ssh: &mut Libssh2, mut deliver: impl FnMut(StreamName, &[u8], bool)) {
        let inbox = self.inbox(ssh);
        let (unread, is_ordered) = (inbox.unread, inbox.is_ordered);
        if unread == 0 {
            return;
        }
        let runs = std::mem::take(&mut inbox.runs);
        (inbox.unread, inbox.is_ordered) = (0, true);
        let mut noted = [0; 2];
        runs.iter().for_each(|&(stream, length)| noted[stream] += length);
        with_buffer_of(unread, |mut buffer| {
            let mut streams = StreamName::BOTH.map(|stream| {
                // On a broken connection, what libssh2 has beyond our notes follows a gap.
                let most = if is_ordered || ssh.is_broken { noted[stream] } else { buffer.len() };
                let count = self.read_stream(ssh, stream, &mut buffer[..most]);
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
            self.with(ssh, |channel| unsafe { sys::libssh2_channel_flush_ex(channel, FLUSH_ALL) });
            let is_one_stream = streams.iter().any(|bytes| bytes.is_empty());
            StreamName::BOTH.into_iter().for_each(|it| deliver(it, streams[it], is_one_stream));
        });
    }

    fn read_stream(&self, ssh: &mut Libssh2, stream: StreamName, buffer: &mut [u8]) -> usize {
        if buffer.is_empty() {
            return 0;
        }
        // SAFETY: See `with`. Asking for no more than is queued keeps libssh2 off the window.
        let count = self.with(ssh, |channel| unsafe {
            let start = buffer.as_mut_ptr().cast();
            sys::libssh2_channel_read_ex(channel, stream as c_int, start, buffer.len())
        });
        count.max(0) as usize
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
        self.probing = agreed(answer).is_none();
        if self.probing { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Takes the answer to a probe that no one is waiting for any more, before it is discarded.
    pub fn settle_probe(&mut self, ssh: &mut Libssh2) {
        if self.probing {
            let _ = self.probe(ssh);
        }
    }

    /// The statuses and signals that have arrived since the last time, in order.
    pub fn take_endings(&self, ssh: &mut Libssh2) -> Vec<Ending> {
        std::mem::take(&mut self.inbox(ssh).endings)
    }

    /// Whether the server has ended its output, or closed the channel.
    pub fn has_ended(&self, ssh: &mut Libssh2) -> bool {
        // SAFETY: See `with`.
        !ssh.is_broken
            && self.with(ssh, |channel| unsafe { sys::libssh2_channel_eof(channel) } == 1)
    }

    /// Whether the server has closed the channel.
    pub fn is_closed(&self, ssh: &mut Libssh2) -> bool {
        // SAFETY: See `with`.
        self.has_ended(ssh)
            && self.with(ssh, |channel| unsafe { sys::libssh2_channel_wait_closed(channel) } == 0)
    }

    /// Sends EOF and then a close. Ready when the server has closed its side too.
    pub fn close(&self, ssh: &mut Libssh2) -> Poll<()> {
        // SAFETY: See `with`.
        self.request(ssh, |channel| unsafe { sys::libssh2_channel_close(channel) }).map(drop)
    }

    /// Lets go of a channel whose [`close`](Self::close) is ready.
    pub fn free(self, ssh: &mut Libssh2) {
        // SAFETY: See `with`. Nothing points to the channel once its inbox has gone.
        self.with(ssh, |channel| unsafe { sys::libssh2_channel_free(channel) });
        ssh.channels[self.index] = None;
    }
}

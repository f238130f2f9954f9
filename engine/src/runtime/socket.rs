//! A non-blocking stream socket.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::Context;

use socket2::SockRef;

use super::{Interest, Runtime, Watch, attempt};

/// A watched TCP or Unix socket. Clones share it.
#[derive(Clone)]
pub struct Socket(Arc<dyn Watch>);

impl Socket {
    /// Makes `socket` non-blocking and prompt, and has `runtime` watch it.
    pub fn new(runtime: &dyn Runtime, socket: impl Into<OwnedFd>) -> io::Result<Self> {
        let socket = socket2::Socket::from(socket.into());
        socket.set_nonblocking(true)?;
        // Not every socket is TCP.
        let _ = socket.set_tcp_nodelay(true);
        #[cfg(target_vendor = "apple")]
        socket.set_nosigpipe(true)?;
        runtime.watch(socket.into()).map(Self)
    }

    pub(crate) fn wake_when(&self, cx: &mut Context<'_>, interest: Interest) {
        self.0.wake_when(cx, interest);
    }

    /// `None` means that the owner will be polled when there is more.
    pub(crate) fn read(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> io::Result<Option<usize>> {
        attempt(&*self.0, cx, Interest::Read, || (&*SockRef::from(self)).read(buffer))
    }

    /// `None` means that the owner will be polled when there is room.
    pub(crate) fn write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> io::Result<Option<usize>> {
        let flags = if cfg!(target_vendor = "apple") { 0 } else { libc::MSG_NOSIGNAL };
        attempt(&*self.0, cx, Interest::Write, || SockRef::from(self).send_with_flags(bytes, flags))
    }

    /// Writes as much of `pending` as there is room for, and removes that.
    pub(crate) fn flush(&self, cx: &mut Context<'_>, pending: &mut Vec<u8>) -> io::Result<()> {
        let mut sent = 0;
        while sent < pending.len()
            && let Some(count) = self.write(cx, &pending[sent..])?
        {
            sent += count;
        }
        pending.drain(..sent);
        Ok(())
    }

    /// A server that uses Nagle's algorithm holds its next message until we have acknowledged the
    /// last, which the kernel would put off for 40 ms.
    pub(crate) fn acknowledge(&self) {
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(self).set_tcp_quickack(true);
    }

    /// Whether the peer has gone, and left nothing to read.
    pub(crate) fn has_ended(&self) -> bool {
        match SockRef::from(self).peek(&mut [std::mem::MaybeUninit::uninit()]) {
            Ok(count) => count == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        }
    }

    /// The other end of a TCP socket that is connected.
    pub(crate) fn peer(&self) -> Option<SocketAddr> {
        SockRef::from(self).peer_addr().ok()?.as_socket()
    }

    /// Ends the connection even if a forked process still has the descriptor.
    pub(crate) fn shut_down(&self) {
        let _ = SockRef::from(self).shutdown(Shutdown::Both);
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Socket {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

//! The stream under an `AsyncSession`.

use std::cell::Cell;
use std::io;
use std::net::TcpStream;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_ssh2_lite::{AsyncSession, AsyncSessionStream};
use smol::net::AsyncToSocketAddrs;
use ssh2::{BlockDirections, MethodType, Session};
use verbatim_engine::Socket;

use crate::tasks::Tasks;

/// A socket for an [`AsyncSession`] that a [`Client`](crate::Client) can then adopt. Unlike
/// async-ssh2-lite's own streams, it needs no second reactor and never polls on a timer.
pub struct SessionStream(Socket);

thread_local! {
    /// `Some(None)` while [`inner_session`] is asking.
    static CAUGHT: Cell<Option<Option<Session>>> = const { Cell::new(None) };
}

impl SessionStream {
    /// Connects over TCP.
    pub async fn connect(address: impl AsyncToSocketAddrs) -> io::Result<Self> {
        let stream: std::sync::Arc<smol::Async<TcpStream>> =
            smol::net::TcpStream::connect(address).await?.into();
        Self::new(stream.get_ref().try_clone()?)
    }

    /// Wraps a connected TCP or Unix socket.
    pub fn new(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        Socket::new(&Tasks, socket).map(Self)
    }
}

/// An `AsyncSession` shows its `Session` to no one but its stream, so we start an operation that
/// does no IO and have the stream pass it on.
pub(crate) fn inner_session(session: &AsyncSession<SessionStream>) -> Session {
    CAUGHT.set(Some(None));
    let _ =
        pin!(session.supported_algs(MethodType::Kex)).poll(&mut Context::from_waker(Waker::noop()));
    CAUGHT.take().flatten().expect("every operation goes through the stream")
}

#[async_trait::async_trait]
impl AsyncSessionStream for SessionStream {
    async fn x_with<R>(
        &self,
        step: impl FnMut() -> Result<R, ssh2::Error> + Send,
        session: &Session,
        _: BlockDirections,
        _: Option<Duration>,
    ) -> Result<R, async_ssh2_lite::Error> {
        CAUGHT.set(CAUGHT.take().map(|_| Some(session.clone())));
        Ok(self.0.retry(session, step).await?)
    }

    fn poll_x_with<R>(
        &self,
        cx: &mut Context<'_>,
        mut step: impl FnMut() -> io::Result<R> + Send,
        session: &Session,
        _: BlockDirections,
        _: Option<Duration>,
    ) -> Poll<io::Result<R>> {
        match step() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.0.wake_for(cx, session);
                Poll::Pending
            }
            result => Poll::Ready(result),
        }
    }
}

impl AsRawFd for SessionStream {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

//! libssh2 on a socket of its own: the key exchange, and sessions that are yet to be adopted.

use std::future::poll_fn;
use std::task::{Context, Poll};

use libssh2_sys as sys;
use ssh2::{BlockDirections, ErrorCode, Session};
use verbatim_core::{Phase, TransportError};

use super::algorithms::Algorithms;
use super::wire;
use crate::link::failure::TURNED_AWAY;
use crate::runtime::{Interest, Socket};

/// Starts a non-blocking session on `socket`, and exchanges keys.
pub(super) async fn shake_hands(
    socket: &Socket,
    algorithms: &Algorithms,
) -> Result<Session, TransportError> {
    let exchange = async {
        let mut session = Session::new()?;
        session.set_blocking(false);
        session.set_tcp_stream(socket.clone());
        wire::watch_for_disconnect(&session);
        algorithms.apply(&session)?;
        socket.retry(&session.clone(), || session.handshake()).await?;
        Ok(session)
    };
    exchange.await.map_err(explain)
}

fn explain(error: ssh2::Error) -> TransportError {
    use libssh2_sys::{
        LIBSSH2_ERROR_KEX_FAILURE as KEX_FAILURE,
        LIBSSH2_ERROR_METHOD_NOT_SUPPORTED as METHOD_NOT_SUPPORTED,
    };
    const NO_AGREEMENT: &str = "there is no algorithm in common, or the connection was lost; \
        compare KexAlgorithms, HostKeyAlgorithms, Ciphers and MACs with the server's";

    let cause = error.message();
    let (code, message) = match error.code() {
        // libssh2 has one code for both causes.
        ssh2::ErrorCode::Session(KEX_FAILURE | METHOD_NOT_SUPPORTED) => (
            "handshake_failed",
            format!("{cause}: {NO_AGREEMENT}"),
        ),
        // The words of libssh2's session.c, which has no code for this step.
        _ if cause.contains("banner") => (
            TURNED_AWAY,
            "the connection closed before the server's greeting; it may be busy (MaxStartups), or not be SSH".into(),
        ),
        _ => ("handshake_failed", format!("{cause}; see the server's log")),
    };
    TransportError::new(Phase::Handshake, code, message)
        .with_diagnostics(&wire::take_disconnect_message().unwrap_or_default())
}

impl Socket {
    /// Polls one libssh2 operation of a session that uses this socket.
    pub fn poll_step<T>(
        &self,
        cx: &mut Context<'_>,
        session: &Session,
        step: impl FnOnce() -> Result<T, ssh2::Error>,
    ) -> Poll<Result<T, ssh2::Error>> {
        match step() {
            Err(error) if error.code() == ErrorCode::Session(sys::LIBSSH2_ERROR_EAGAIN) => {
                self.wake_for(cx, session);
                Poll::Pending
            }
            result => Poll::Ready(result),
        }
    }

    /// Polls the owner again when a session that would have blocked can go on.
    pub fn wake_for(&self, cx: &mut Context<'_>, session: &Session) {
        self.acknowledge();
        let sending =
            matches!(session.block_directions(), BlockDirections::Outbound | BlockDirections::Both);
        self.wake_when(cx, if sending { Interest::Write } else { Interest::Read });
    }

    /// Repeats a libssh2 operation until it no longer would block.
    pub async fn retry<T>(
        &self,
        session: &Session,
        mut step: impl FnMut() -> Result<T, ssh2::Error>,
    ) -> Result<T, ssh2::Error> {
        poll_fn(|cx| self.poll_step(cx, session, &mut step)).await
    }
}

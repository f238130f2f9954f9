//! libssh2 on a socket of its own: the key exchange, and sessions that are yet to be adopted.

use std::future::poll_fn;
use std::task::{Context, Poll};

use libssh2_sys as sys;
use ssh2::{BlockDirections, ErrorCode, Session};
use verbatim_core::{Phase, TransportError};

use super::algorithms::Algorithms;
use super::wire;
use crate::link::failure::{Cause, Failure, turned_away};
use crate::runtime::{Interest, Socket};

/// Starts a non-blocking session on `socket`, and exchanges keys.
pub(super) async fn shake_hands(
    socket: &Socket,
    algorithms: &Algorithms,
) -> Result<Session, Failure> {
    let exchange = async {
        let mut session = Session::new()?;
        session.set_blocking(false);
        session.set_tcp_stream(socket.clone());
        wire::watch_for_disconnect(&session);
        algorithms.apply(&session)?;
        socket.retry(&session.clone(), || session.handshake()).await?;
        Ok(session)
    };
    exchange.await.map_err(|error| explain(&error, algorithms))
}

fn explain(error: &ssh2::Error, algorithms: &Algorithms) -> Failure {
    let failed =
        |message: String| TransportError::new(Phase::Handshake, "handshake_failed", message);
    let (error, cause) = match error.code() {
        // libssh2 has one code for both causes.
        ErrorCode::Session(
            sys::LIBSSH2_ERROR_KEX_FAILURE | sys::LIBSSH2_ERROR_METHOD_NOT_SUPPORTED,
        ) => {
            let message = format!(
                "libssh2 and the server have no algorithm in common, or the connection was lost; these are allowed, and need the OpenSSH link: {}",
                algorithms.lacking()
            );
            (failed(message), Cause::Lack)
        }
        // The words of libssh2's session.c, which has no code for this step.
        _ if error.message().contains("banner") => (turned_away(), Cause::Busy),
        _ => (failed(format!("{}; see the server's log", error.message())), Cause::Final),
    };
    Failure {
        error: error.with_diagnostics(&wire::take_disconnect_message().unwrap_or_default()),
        cause,
    }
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

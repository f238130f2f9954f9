//! The errors that both links report.

use std::fmt::Display;
use std::time::Duration;

use verbatim_core::{Phase, TransportError};

/// A login that failed.
pub(crate) struct Failure {
    pub error: TransportError,
    pub cause: Cause,
}

/// Whether another try may be made. Neither kind follows a refusal, or a question to a person.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Final,
    /// The server hung up before its greeting, as one does at `MaxStartups`.
    Busy,
    /// libssh2 lacks something that OpenSSH may have.
    Lack,
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        Self { error, cause: Cause::Final }
    }
}

pub(super) fn turned_away() -> TransportError {
    let message = "the connection closed before the server's greeting; it may be busy (MaxStartups), or not be SSH";
    TransportError::new(Phase::Handshake, "turned_away", message)
}

pub(super) fn lost(cause: &dyn Display) -> TransportError {
    let message =
        format!("the connection was lost: {cause}; check the network and the server's log");
    TransportError::new(Phase::Stream, "connection_lost", message)
}

pub(super) fn silent(silence: Duration) -> TransportError {
    let message =
        format!("the server has not answered for {} s; check the network", silence.as_secs());
    TransportError::new(Phase::Stream, "keepalive_timeout", message)
}

pub(super) fn disconnected(said: &[u8]) -> TransportError {
    let message = "the server ended the connection; see its log";
    TransportError::new(Phase::Stream, "disconnected", message).with_diagnostics(said)
}

pub(super) fn unreadable(cause: &str) -> TransportError {
    let message = format!("the server's messages could not be read: {cause}");
    TransportError::new(Phase::Stream, "protocol_error", message)
}

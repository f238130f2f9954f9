//! The errors that both links report.

use std::fmt::Display;
use std::time::Duration;

use verbatim_core::{Phase, TransportError};

/// The code of a server that hung up before its greeting, as one does at `MaxStartups`.
pub(crate) const TURNED_AWAY: &str = "turned_away";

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

//! The link on libssh2, driven from memory.
//!
//! `ssh2::Channel` reports status 0 when none came, loses queued output when the link drops, hides
//! the order of the streams and cannot send a signal. So channels are driven through the C API,
//! and packets are let in one at a time.

mod adopt;
mod algorithms;
mod auth;
mod channel;
mod dial;
mod forwarding;
mod handshake;
mod hop;
mod link;
mod session;
mod tunnel;
mod wire;

pub(crate) use adopt::Adoptable;
pub(super) use adopt::adopt;
pub(super) use hop::log_in;
pub(super) use session::load_in_background;

//! The link through an OpenSSH master in proxy mode (PROTOCOL.mux, "Requesting proxy mode").
//!
//! `ssh` does the key exchange, the host check, the login and the ciphers. Its control socket then
//! carries plain channel messages, so every fact reaches us, in wire order.

mod arguments;
mod askpass;
mod attend;
mod codec;
mod connect;
#[cfg(any(test, fuzzing))]
mod exercise;
mod holder;
mod link;
mod master;
mod rendezvous;
mod report;

pub(super) use connect::log_in;
#[cfg(fuzzing)]
pub use exercise::exercise_proxy_codec;

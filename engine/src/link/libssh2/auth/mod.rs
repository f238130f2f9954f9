//! Logging in (RFC 4252 and 4256). libssh2 signs, and the rest is done here, because it drops
//! banners, does not tell a partial success from a refusal, and leaves secrets unwiped.

mod authenticator;
mod keys;
mod methods;
mod questions;
mod signing;

pub(super) use authenticator::History;
pub(super) use methods::log_in;

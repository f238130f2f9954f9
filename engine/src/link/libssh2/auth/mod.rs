//! Logging in: keys, then whatever the server asks, then a password.

mod authenticator;
mod keys;
mod questions;
mod signing;

pub(super) use authenticator::log_in;

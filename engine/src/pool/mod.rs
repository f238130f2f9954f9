//! Calls that wait for a channel, and the connections that could give them one.
//!
//! A call stays here until a connection has an open channel for it. So whatever goes wrong before
//! dispatch needs no retry: the call is simply still waiting.

mod connection;
mod descriptors;
mod login;
mod policy;
mod slot;
mod state;
mod supervisor;

pub(crate) use descriptors::free_descriptors;
pub(crate) use state::Pool;
pub(crate) use supervisor::{adopt, submit};

//! Connections that carry channels: one [`Link`] trait, and what stands behind it.

mod banners;
mod connector;
mod context;
mod failure;
mod interface;
mod keepalive;
mod libssh2;
mod login;
mod messages;
mod openssh;
mod refusal;
mod server;
mod transport;

pub(crate) use connector::{Connector, LoginRequest};
pub(crate) use failure::{Cause, Failure};
pub(crate) use interface::{ChannelId, Ending, Event, Link};
pub(crate) use libssh2::Adoptable;
pub(crate) use login::Login;
pub(crate) use messages::{Asked, ChannelKind, MAX_COMMAND_LINE, Request};
#[cfg(fuzzing)]
pub use openssh::exercise_proxy_codec;
pub(crate) use server::Server;

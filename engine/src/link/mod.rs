//! Connections that carry channels: one [`Link`] trait, and what stands behind it.

mod connector;
mod failure;
mod interface;
mod keepalive;
mod libssh2;
mod login;
mod messages;
mod server;
mod transport;

pub(crate) use connector::Connector;
pub(crate) use failure::TURNED_AWAY;
pub(crate) use interface::{ChannelId, Ending, Event, Link};
pub(crate) use libssh2::Adoptable;
pub(crate) use login::Login;
pub(crate) use messages::{Asked, ChannelKind, MAX_COMMAND_LINE, Request};
pub(crate) use server::Server;

//! Calls on a connection that has logged in.

mod backlog;
mod connection;
mod exchange;
mod group;
mod keepalive;
mod libssh2;
mod server;
mod setup;
mod shell;
mod socket;
mod strings;
mod transport;
mod tunnel;
mod window;

pub(crate) use connection::{Connection, Login};
pub(crate) use libssh2::{auth, duplicate_socket, take_farewell, watch_for_farewell};
pub(crate) use setup::check_length;
pub use socket::Socket;
pub(crate) use strings::{Strings, string};
pub(crate) use transport::{KeepaliveSettings, Transport};
pub(crate) use tunnel::Tunnel;

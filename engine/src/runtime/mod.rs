//! What a frontend provides, and the sockets and wakers that owners build on it.

mod executor;
mod interface;
mod socket;
mod transfer;
mod wakers;
mod workers;

pub(crate) use executor::Executor;
pub use interface::{BoxFuture, Interest, Runtime, Timer, Watch};
pub use socket::Socket;
pub(crate) use transfer::{TURN, attempt, with_buffer, with_buffer_of};
pub(crate) use wakers::Wakers;
pub use workers::Workers;

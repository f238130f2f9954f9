//! Runs a command over SSH, or as a local helper, and returns a [`Record`] of what happened.
//!
//! ```no_run
//! # smol::block_on(async {
//! let client = verbatim_async::Client::new();
//! let record = client.run("deploy@db1", "inventory --json").await?.check()?;
//! println!("{}", record.stdout.text()?);
//! # Ok::<(), Box<dyn std::error::Error>>(()) });
//! ```
//!
//! The futures are `Send` and work under any executor. They only wait: connections and children
//! are driven by a smol executor of this crate's own, with a thread for each core, up to 8.
//! Dropping a future cancels its call.
#![forbid(unsafe_code)]

mod call;
mod client;
mod many;
mod session_stream;
mod tasks;
mod terminal;

pub use async_ssh2_lite;
pub use call::{Call, Events, Stdin};
pub use client::Client;
pub use many::Many;
pub use session_stream::SessionStream;
pub use terminal::Terminal;
pub use verbatim_engine::api::*;

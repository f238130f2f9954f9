//! Runs a command over SSH, or as a local helper, and returns a [`Record`] of what happened.
//!
//! ```no_run
//! let client = verbatim_sync::Client::new();
//! let record = client.run("deploy@db1", "inventory --json")?.check()?;
//! println!("{}", record.stdout.text()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A failed command, a timeout and a dead host are all records. `Err` is for mistakes that are
//! found before anything is sent.
//!
//! ```
//! use std::time::Duration;
//! use verbatim_sync::{Client, Command, Kind};
//!
//! let record = Client::new().run_local(
//!     Command::new("sh").args(["-c", "echo early; sleep 9"]).timeout(Duration::from_millis(500)),
//! )?;
//! assert_eq!(record.termination.kind, Kind::Timeout);
//! assert_eq!(&*record.stdout.data, b"early\n");
//! # Ok::<(), verbatim_sync::Error>(())
//! ```
#![forbid(unsafe_code)]

mod call;
mod client;
mod many;
mod terminal;
mod threads;
mod wait;

pub use call::{Call, Events, Stdin};
pub use client::Client;
pub use crossbeam_channel;
pub use many::{Many, ManyCanceller};
pub use terminal::Terminal;
pub use verbatim_engine::api::*;

/// For a binding to another language, which polls an [`Engine`](verbatim_engine::Engine)'s handles
/// in its own way.
pub mod runtime {
    pub use crate::threads::Threads;
    pub use crate::wait::within as block_on;
}

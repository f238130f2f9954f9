//! The server behind `verbatim mcp`. tokio comes in with rmcp, and stays in this crate.
//!
//! Each call has a task that gets a decision on it (`approval`, `rules`), carries it out on each host
//! (`execution`), and publishes how it stands (`calls`). A tool request (`protocol`) only watches
//! that, and passes on answers and cancels. So a request can be answered while its call goes on.
#![forbid(unsafe_code)]

mod approval;
mod calls;
mod config;
mod disclosure;
mod execution;
mod life;
mod listings;
mod log;
mod output;
mod protocol;
mod question;
mod report;
mod request;
mod rules;
mod server;
mod service;
mod tools;
mod transport;

pub use config::{Config, LOCAL};
pub use rules::{Effect, Ruling};
pub use service::Service;

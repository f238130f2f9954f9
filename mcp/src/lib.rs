//! The server behind `verbatim mcp`. tokio comes in with rmcp, and stays in this crate.
//!
//! Each call has a task that takes it through its life (`life`) and publishes how it stands
//! (`calls`). A tool request (`protocol`) only watches that, and passes on answers and cancels.
#![forbid(unsafe_code)]

mod calls;
mod config;
mod life;
mod log;
mod output;
mod protocol;
mod question;
mod report;
mod server;
mod service;
mod tools;
mod transport;

pub use service::Service;

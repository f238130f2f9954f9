//! What the caller asks for: a command, a destination and a client's options.

mod command;
mod destination;
mod error;
pub(crate) mod home;
pub mod hosts;
mod id;
mod options;
mod prompt;
mod pty;
mod setting;
pub mod units;

pub(crate) use command::Program;
pub use command::{Command, Lag};
pub use destination::Destination;
pub(crate) use destination::Pin;
pub use error::Error;
pub use id::new_id;
pub use options::{Link, Options};
pub(crate) use prompt::Prompter;
pub use prompt::{Prompt, PromptKind};
pub use pty::Pty;
pub use setting::split_setting;

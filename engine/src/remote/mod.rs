//! What runs on a channel of any link: a command or a terminal, and the shell's set-up.

mod backlog;
mod execution;
mod group;
mod setup;
mod shell;
mod window;

pub(crate) use execution::Execution;
pub(crate) use setup::check_length;
pub(crate) use shell::session_type;

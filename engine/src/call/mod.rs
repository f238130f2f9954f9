//! One call: the owner's [`Job`] and the caller's [`Handle`].

mod handle;
mod input;
mod job;
mod live;
mod mailbox;
mod overflow;
mod stamp;
mod terminal;

pub use handle::{Canceller, Handle, Progress, Reader};
pub use input::Input;
pub(crate) use input::{Sink, Source};
pub(crate) use job::{Job, Outgoing, Step};
pub use live::Live;
pub use stamp::{describe, now};
pub use terminal::TerminalHandle;

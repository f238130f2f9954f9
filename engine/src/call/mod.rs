//! One call: the owner's [`Job`] and the caller's [`Handle`].

mod handle;
mod input;
mod job;
mod live;
mod mailbox;
mod overflow;
mod stamp;

pub use handle::{Canceller, Handle, Progress, Reader};
pub use input::Input;
pub(crate) use input::{Sink, Source};
pub(crate) use job::{Job, Outgoing, Step};
pub use live::{Lag, Live};
pub use stamp::{describe, new_id, now};

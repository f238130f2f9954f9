//! One call: the owner's [`Job`] and the caller's [`Handle`].

mod handle;
mod job;
mod live;
mod stamp;

pub use handle::{Canceller, Handle, Input, Progress};
pub(crate) use job::{Job, Outgoing, Step};
pub use live::{Lag, Live};
pub use stamp::{describe, new_id, now};

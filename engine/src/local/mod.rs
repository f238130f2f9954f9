//! Child processes: the caller's, and the engine's own helpers.

mod child;
mod helper;
mod owner;
mod strays;
mod warden;

pub(crate) use child::Attachment;
pub(crate) use helper::Helper;
pub(crate) use owner::{launch, prepare};

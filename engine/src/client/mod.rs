//! A client, without the way it waits, and its fleets.

mod broadcast;
mod engine;
mod fleet;
mod tape;

pub use engine::Engine;
pub use fleet::Fleet;

//! A client, without the way it waits, and its fleets.

mod engine;
mod fleet;

pub use engine::Engine;
pub use fleet::{Attempts, Attendance, Fleet, FleetEvent, FleetPlan, Witness};

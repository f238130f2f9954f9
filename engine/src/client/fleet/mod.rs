//! Commands on many hosts.

mod attempts;
mod attendance;
mod broadcast;
mod calls;
mod host;
mod lines;
mod plan;
mod record_log;
mod tape;
mod witness;

pub use attempts::Attempts;
pub use attendance::Attendance;
pub use calls::{Fleet, FleetEvent};
pub use plan::FleetPlan;
pub use witness::Witness;

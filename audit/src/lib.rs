//! What a person needs to approve a call, and later to see exactly what was done.
#![forbid(unsafe_code)]

mod card;
pub mod home;
pub mod journal;
mod lifecycle;
mod page;

pub use card::{Action, Answer, Card, Reply, Screen};
pub use lifecycle::{Lifecycle, State};
pub use page::{ListPage, page};

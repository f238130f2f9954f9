//! A journal of calls that its writer cannot read, and that no one can change unnoticed.
//!
//! Each entry is a line that is encrypted to a public key (HPKE), holds the hash of the line before,
//! and is signed. A signed head counts the lines; it is in the folder, and also kept apart.

mod chain;
mod decision;
mod entry;
mod error;
mod files;
mod folder;
mod history;
mod key;
mod listing;
mod open_calls;
mod run;
mod scan;
mod seal;
mod verify;
mod writer;

pub use decision::{Decider, Decision};
pub use entry::{Attempt, Entry, Fact, StreamFacts};
use error::At;
pub use error::Error;
pub use folder::Folder;
pub(crate) use history::state_without_an_outcome;
pub use history::{Call, History};
pub use key::{Custody, ReadingKey};
pub(crate) use listing::host_of;
pub use listing::{Filter, Summary};
pub use run::{CallLog, Run};
pub use verify::Report;
pub use writer::Writer;

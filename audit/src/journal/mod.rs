//! A journal of calls that its writer cannot read, and that no one can change unnoticed.
//!
//! Each entry is a line that is encrypted to a public key (HPKE), holds the hash of the line before,
//! and is signed. A signed head counts the lines; it is in the folder, and also kept apart.

mod call_log;
mod chain;
mod entry;
mod error;
mod folder;
mod history;
mod run;
mod verify;
mod writer;

pub use call_log::CallLog;
pub use entry::{Decision, Entry, Fact, StreamFacts};
use error::At;
pub use error::Error;
pub use folder::Folder;
pub use history::{Call, History};
pub use run::Run;
pub use verify::Report;
pub use writer::Writer;

//! A journal of calls that its writer cannot read, and that no one can change unnoticed.
//!
//! Each entry is a line that is encrypted to a public key (HPKE), holds the hash of the line before,
//! and is signed. A signed head counts the lines; it is in the folder, and also kept apart.

mod call_log;
mod chain;
mod entry;
mod folder;
mod history;
mod verify;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use call_log::CallLog;
pub use entry::{Decision, Entry, Fact, StreamFacts};
pub use folder::Folder;
pub use history::{Call, History};
pub use verify::Report;
pub use writer::Writer;

/// Why a journal cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of its files cannot be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// It is not as its writers left it.
    #[error("the journal has been altered: {0}")]
    Altered(String),
    /// It is missing, in a later format, or not the one that a key belongs to.
    #[error("{0}")]
    Unusable(String),
}

trait At<T> {
    /// Names the file that an error is about.
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.into(), cause })
    }
}

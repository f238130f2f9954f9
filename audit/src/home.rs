//! Default locations. They depend on `HOME` alone, since MCP clients pass few other variables on.

use std::io;
use std::path::PathBuf;

/// The home directory.
pub fn dir() -> io::Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| io::Error::other("there is no home directory; set HOME"))
}

/// The directory of the other two.
pub fn state() -> io::Result<PathBuf> {
    Ok(dir()?.join(".local/state/verbatim"))
}

/// The journal.
pub fn journal() -> io::Result<PathBuf> {
    Ok(state()?.join("journal"))
}

/// Where `verbatim approve` listens.
pub fn approval_socket() -> io::Result<PathBuf> {
    Ok(state()?.join("approve.sock"))
}

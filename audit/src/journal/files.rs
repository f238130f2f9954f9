//! Small files, of keys and marks.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::{At, Error};

/// Writes a private file whole, and durably.
pub(super) fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || {
        let dir = path.parent().expect("the path is absolute");
        let mut staging = tempfile::NamedTempFile::new_in(dir)?;
        staging.write_all(contents)?;
        staging.as_file().sync_all()?;
        staging.persist(path)?;
        File::open(dir)?.sync_all()
    };
    write().at(path)
}

pub(super) fn parse_key(text: &str) -> Option<[u8; 32]> {
    hex::FromHex::from_hex(text.trim_start_matches('\u{feff}').trim()).ok()
}

pub(super) fn wrong_key(path: &Path) -> Error {
    Error::Unusable(format!("{} is not the right key for this journal", path.display()))
}

/// A path as one word of a command that we suggest.
pub(super) fn quoted(path: &Path) -> String {
    String::from_utf8_lossy(&verbatim_core::shell::quote(path.as_os_str().as_encoded_bytes()))
        .into()
}

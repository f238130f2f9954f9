//! Paths on the command line.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use verbatim_sync::secret::holds_key;

/// A key's text can be a valid path, and would then show in the names of what is created.
pub fn path_to_create() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if holds_key(path.as_os_str().as_encoded_bytes()) { Err("not a path") } else { Ok(path) }
    })
}

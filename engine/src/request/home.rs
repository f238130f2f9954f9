//! Directories that start with `~`.

use std::io;
use std::path::{Path, PathBuf};

/// The user that `dir` starts with, who is empty for a bare `~`, and the rest of it.
pub(crate) fn split(dir: &Path) -> Option<(&str, &Path)> {
    let mut parts = dir.components();
    let user = parts.next()?.as_os_str().to_str()?.strip_prefix('~')?;
    let is_plain = user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    // To some shells, `~-` and `~1` are other directories altogether.
    let is_name =
        user.is_empty() || user.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
    (is_plain && is_name).then_some((user, parts.as_path()))
}

/// `dir` on this machine.
pub(crate) fn expand(dir: &Path) -> io::Result<PathBuf> {
    let Some((user, rest)) = split(dir) else { return Ok(dir.into()) };
    let home = match user {
        "" => std::env::home_dir(),
        _ => nix::unistd::User::from_name(user)?.map(|user| user.dir),
    };
    Ok(home.ok_or_else(|| io::Error::other("there is no such home directory"))?.join(rest))
}

//! The line that the remote shell is given.

use std::os::unix::ffi::OsStrExt;

use verbatim_core::shell::join;

use crate::config::SessionType;
use crate::request::{Command, Program};

/// Runs its arguments, once `\n` and `\\` in them have been decoded.
const DECODE: &str = r#"for w do case $w in *\\*) w=$(printf %b. "$w"); w=${w%.};; esac; set -- "$@" "$w"; shift; done; exec "$@""#;

/// The command as `Match` in `ssh_config` sees it.
pub(crate) fn session_type(command: &Command) -> SessionType {
    Some(line(command))
        .filter(|line| !line.is_empty())
        .map_or(SessionType::Shell, SessionType::Exec)
}

pub(super) fn line(command: &Command) -> Vec<u8> {
    match &command.program {
        Program::Shell(line) => line.as_bytes().to_vec(),
        Program::LoginShell => Vec::new(),
        Program::Argv(words) => program(&Vec::from_iter(words.iter().map(|word| word.as_bytes()))),
    }
}

/// A line on which any shell runs `words`. No way to quote a newline suits both csh and the others,
/// so words that have one are encoded, and `/bin/sh` decodes them.
pub(super) fn program(words: &[&[u8]]) -> Vec<u8> {
    if !words.iter().any(|word| word.contains(&b'\n')) {
        return join(words.iter().copied());
    }
    let encode = |word: &&[u8]| {
        let pieces = word.iter().flat_map(|byte| match byte {
            b'\n' => br"\n",
            b'\\' => br"\\",
            byte => std::slice::from_ref(byte),
        });
        Vec::from_iter(pieces.copied())
    };
    let encoded = Vec::from_iter(words.iter().map(encode));
    let decoder = ["exec", "/bin/sh", "-c", DECODE, "sh"].map(str::as_bytes);
    join(decoder.into_iter().chain(encoded.iter().map(Vec::as_slice)))
}

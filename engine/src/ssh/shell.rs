//! The line that the remote shell is given.

use std::os::unix::ffi::OsStrExt;

use verbatim_core::shell::{always_quote, join};

use crate::command::{Command, Program};
use crate::error::Error;

/// libssh2 sends packets of up to 35,000 bytes. The rest is room for a set-up line.
const MAX_LINE: usize = 32 << 10;

pub(crate) fn line(command: &Command) -> Vec<u8> {
    match &command.program {
        Program::Shell(line) => line.as_bytes().to_vec(),
        Program::LoginShell => Vec::new(),
        Program::Argv(words) => join(words.iter().map(|word| word.as_bytes())),
    }
}

pub(crate) fn check_length(command: &Command) -> Result<(), Error> {
    let directory =
        command.cwd.as_ref().map_or(0, |dir| always_quote(dir.as_os_str().as_bytes()).len());
    match line(command).len() + directory {
        ..=MAX_LINE => Ok(()),
        length => Err(Error::Command(format!(
            "it is {length} bytes long, and SSH takes {MAX_LINE}; send a long script as input to `sh`"
        ))),
    }
}

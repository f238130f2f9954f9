//! The line that the remote shell is given.

use std::os::unix::ffi::OsStrExt;

use crate::command::{Command, Program};
use crate::error::Error;

/// libssh2 sends packets of up to 35,000 bytes. The rest is room for a set-up line.
const MAX_LINE: usize = 32 << 10;

/// Words that a shell would take for syntax at the start of a command.
const RESERVED: &[&str] = &[
    "and", "begin", "case", "coproc", "do", "done", "elif", "else", "end", "esac", "fi", "for",
    "foreach", "function", "if", "in", "not", "or", "repeat", "select", "switch", "then", "time",
    "until", "while",
];

/// Makes `word` one literal word. Plain ones stay bare, for servers without a POSIX shell.
pub(crate) fn quote(word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./,:@+".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) { word.to_vec() } else { always_quote(word) }
}

pub(super) fn always_quote(word: &[u8]) -> Vec<u8> {
    let mut quoted = vec![b'\''];
    for &byte in word {
        match byte {
            // Even between single quotes, fish acts on a backslash and csh on `!`.
            b'\'' | b'\\' | b'!' => quoted.extend([b'\'', b'\\', byte, b'\'']),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'\'');
    quoted
}

pub(crate) fn line(command: &Command) -> Vec<u8> {
    match &command.program {
        Program::Shell(line) => line.as_bytes().to_vec(),
        Program::LoginShell => Vec::new(),
        Program::Argv(words) => {
            let quoted = words.iter().enumerate().map(|(index, word)| {
                let is_syntax = index == 0
                    && (RESERVED.iter().any(|it| word == *it) || word.as_bytes().starts_with(b"-"));
                if is_syntax { always_quote(word.as_bytes()) } else { quote(word.as_bytes()) }
            });
            quoted.collect::<Vec<_>>().join(&b' ')
        }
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

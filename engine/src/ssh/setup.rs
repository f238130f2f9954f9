//! Making a directory and variables take effect, and learning the process group.
//!
//! SSH has no request for a directory, and servers drop most `env` requests. So a line of POSIX
//! shell goes ahead of the command. It reports on stderr, between markers that are unique to the
//! call and are taken out again. Values travel on stdin, and only once the shell has asked for
//! them: a forced command or another kind of shell never sees them.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use verbatim_core::shell::always_quote;
use verbatim_core::{Escaped, Phase, TransportError};
use zeroize::Zeroizing;

use super::group::{Group, LEADS_A_GROUP};
use crate::command::Command;

/// How long a shell's start-up files may take.
const PATIENCE: Duration = Duration::from_secs(60);

/// What the shell has reported.
pub(super) enum Report {
    /// The command is next.
    Done,
    /// The shell has given up without running the command.
    Failed(TransportError),
}

pub(super) struct Setup {
    /// Followed by one letter.
    marker: Vec<u8>,
    /// The end of stderr so far, which may be the start of a marker.
    held: Vec<u8>,
    values: Zeroizing<Vec<u8>>,
    values_wanted: bool,
    values_sent: usize,
    pub give_up_at: Instant,
    pub group: Option<Group>,
}

impl Setup {
    /// The set-up that `command` needs, if any, and the line to put ahead of it.
    pub fn new(command: &Command, id: &str) -> Option<(Self, Vec<u8>)> {
        if !command.needs_setup() {
            return None;
        }
        // This does nothing, but fish and csh reject it and so never reach the command.
        let mut line = b"false && _verbatim=$(:); ".to_vec();
        let say = |letter: char| format!("printf '\\036{id}{letter}' >&2");
        let or_fail = |letter: char| format!(" 2>/dev/null || {{ {}; exit 125; }}; ", say(letter));
        if let Some(dir) = &command.cwd {
            // With `./` in front, `cd` takes a relative path neither for an option nor along CDPATH.
            let dir = always_quote(Path::new(".").join(dir).as_os_str().as_bytes());
            line.extend([b"cd ", &dir[..], or_fail('D').as_bytes()].concat());
        }
        if command.kills_group {
            let describe = format!("printf '\\036{id}=%s\\n' {} >&2; ", Group::description());
            line.extend(format!("{LEADS_A_GROUP}{}{describe}", or_fail('G')).bytes());
        }
        if !command.env.is_empty() {
            let read = r#"{ IFS= read -r _verbatim && eval "$_verbatim" && unset _verbatim; }"#;
            line.extend(format!("{}; {read}{}", say('?'), or_fail('E')).bytes());
        }
        line.extend(format!("{}\n", say('.')).bytes());
        let setup = Self {
            marker: format!("\x1e{id}").into_bytes(),
            held: Vec::new(),
            values: assignments(command),
            values_wanted: false,
            values_sent: 0,
            group: None,
            give_up_at: Instant::now() + PATIENCE,
        };
        Some((setup, line))
    }

    /// Takes the markers out of stderr, and returns the rest with the final report, if it has come.
    pub fn filter(&mut self, stderr: &[u8], command: &Command) -> (Vec<u8>, Option<Report>) {
        self.held.extend_from_slice(stderr);
        while let Some(start) = memchr::memmem::find(&self.held, &self.marker)
            && let Some(&letter) = self.held.get(start + self.marker.len())
        {
            let mut end = start + self.marker.len();
            if letter == b'=' {
                let Some(length) = memchr::memchr(b'\n', &self.held[end..]) else {
                    // The description is short, so anything long is just output.
                    let keep = self.held.split_off(if self.held.len() - end < 512 {
                        start
                    } else {
                        self.held.len()
                    });
                    return (std::mem::replace(&mut self.held, keep), None);
                };
                self.group = Group::parse(&self.held[end + 1..end + length]);
                end += length;
            }
            self.held.drain(start..=end);
            let failed = |code, message: String| {
                Report::Failed(TransportError::new(Phase::Exec, code, message))
            };
            let report = match letter {
                b'?' => {
                    self.values_wanted = true;
                    continue;
                }
                b'=' => continue,
                b'.' => Report::Done,
                b'G' => failed(
                    "no_process_group",
                    "the server gave the command no process group of its own to kill".into(),
                ),
                b'D' => {
                    let dir =
                        Escaped(command.cwd.as_ref().map_or(b"", |dir| dir.as_os_str().as_bytes()));
                    failed(
                        "cwd_failed",
                        format!("cannot enter {dir}; check that it exists and is open to the user"),
                    )
                }
                _ => failed(
                    "env_failed",
                    "the shell would not set the variables; one may be read-only".into(),
                ),
            };
            return (self.take_held(), Some(report));
        }
        let start = memchr::memrchr(self.marker[0], &self.held)
            .filter(|&at| self.marker.starts_with(&self.held[at..]));
        let keep = self.held.split_off(start.unwrap_or(self.held.len()));
        (std::mem::replace(&mut self.held, keep), None)
    }

    pub fn take_held(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }

    /// What the shell is waiting to read.
    pub fn unsent(&self) -> &[u8] {
        if self.values_wanted { &self.values[self.values_sent..] } else { &[] }
    }

    pub fn sent(&mut self, count: usize) {
        self.values_sent += count;
    }

    /// The error when no final report comes.
    pub fn unconfirmed() -> TransportError {
        let message = "the directory and variables were not confirmed; they need a POSIX login shell and no forced command";
        TransportError::new(Phase::Exec, "setup_unconfirmed", message)
    }
}

/// One line for `eval`, since `read` is the only way to take part of stdin and leave the rest.
fn assignments(command: &Command) -> Zeroizing<Vec<u8>> {
    // Sized once, so that no copy of a value is left behind by growth.
    let size: usize =
        command.env.iter().map(|(name, value)| name.len() + 16 * (value.len() + 1)).sum();
    let mut line = Zeroizing::new(Vec::with_capacity(size + 96));
    if command.env.values().any(|value| value.as_bytes().contains(&b'\n')) {
        line.extend(br"_verbatim=$(printf '\n.'); _verbatim=${_verbatim%.}; ");
    }
    line.extend(b"export");
    for (name, value) in &command.env {
        line.extend(format!(" {name}='").bytes());
        for &byte in value.as_bytes() {
            match byte {
                b'\n' => line.extend(br#"'"$_verbatim"'"#),
                b'\'' => line.extend(br"'\''"),
                _ => line.push(byte),
            }
        }
        line.push(b'\'');
    }
    // In a multibyte locale, `read` may take the bytes after a broken character as part of it.
    line.extend(b"    \n");
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_removed_wherever_stderr_is_split() {
        let command = Command::shell("true").env("A", "b").clone();
        let stderr = b"rc\x1e\x1eid?a\x1ei\x1eid.own";
        for split in 0..=stderr.len() {
            let (mut setup, _) = Setup::new(&command, "id").unwrap();
            let (mut passed, mut report) = setup.filter(&stderr[..split], &command);
            if report.is_some() {
                passed.extend(&stderr[split..]);
            } else {
                let (rest, last) = setup.filter(&stderr[split..], &command);
                passed.extend(rest);
                report = last;
            }
            assert_eq!(passed, b"rc\x1ea\x1eiown");
            assert!(
                matches!(report, Some(Report::Done)) && setup.unsent().starts_with(b"export A='b'")
            );
        }
    }
}

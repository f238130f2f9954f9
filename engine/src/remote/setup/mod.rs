//! Making a directory and variables take effect, and learning the process group.
//!
//! SSH has no request for a directory, and servers drop most `env` requests. So shell code goes ahead
//! of the command, and reports how it fares. Values travel on stdin, and only once the shell has
//! asked for them: a forced command or an unknown kind of shell never sees them.

mod markers;
mod script;

use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use verbatim_core::{Escaped, Phase, StreamName, TransportError};
use zeroize::Zeroizing;

use super::group::Group;
use super::shell;
use crate::link::{MAX_COMMAND_LINE, Server};
use crate::request::{Command, Error, new_id};
use markers::{Found, Markers};
use script::{Dialect, Step};

const MAX_COMMAND: usize = 32 << 10;

/// How long a shell's start-up files may take.
const PATIENCE: Duration = Duration::from_secs(60);

/// A shell that has not asked for its script by then gets blank lines, in case a start-up file is
/// waiting for input.
const FIRST_NUDGE: Duration = Duration::from_millis(1500);
const NUDGE_INTERVAL: Duration = Duration::from_millis(500);
const NUDGES: u32 = 8;
const NUDGE: [u8; 64] = [b'\n'; 64];

/// Runs the line `$1` in a login shell that leads a process group, if there is a way to.
const IN_NEW_GROUP: &str = r#"kill -0 -$$ 2>/dev/null || { command -v setsid >/dev/null && exec setsid "$SHELL" -c "$1"; }; exec "$SHELL" -c "$1""#;

/// What is left of a stream once the shell's reports have been taken out, and what they say.
pub(super) enum Piece<'a> {
    Output(&'a [u8]),
    /// The command is next.
    Done(Option<Group>),
    /// The shell has given up without running the command.
    Failed(TransportError),
}

pub(super) struct Setup {
    id: String,
    command: Command,
    markers: Markers,
    /// `None` if the scripts went with the command.
    handshake: Option<Handshake>,
    step: Option<Step>,
    group: Option<Group>,
    is_done: bool,
}

struct Handshake {
    since: Instant,
    nudges: u32,
    was_asked: bool,
    outgoing: Zeroizing<Vec<u8>>,
    sent: usize,
}

/// Refuses a command that SSH cannot carry.
pub(crate) fn check_length(command: &Command) -> Result<(), Error> {
    let length = shell::line(command).len();
    // Quoting makes a line at most eight times as long.
    let longest = match command.needs_setup() && length > MAX_COMMAND / 16 {
        true => whole_line(command, &new_id('c'), false, Server::Other).len(),
        false => 0,
    };
    if length <= MAX_COMMAND && longest <= MAX_COMMAND_LINE {
        return Ok(());
    }
    Err(Error::Command(format!(
        "it is {} bytes long, and SSH takes {MAX_COMMAND}; send a long script as input to `sh`",
        if length > MAX_COMMAND { length } else { longest }
    )))
}

fn whole_line(command: &Command, id: &str, inline: bool, server: Server) -> Vec<u8> {
    let line = [script::prelude(command, id, inline), shell::line(command)].concat();
    if command.kills_group && !server.starts_groups() {
        return shell::program(&[b"/bin/sh", b"-c", IN_NEW_GROUP.as_bytes(), b"sh", &line]);
    }
    line
}

impl Setup {
    /// The set-up of `command`, and the whole line to send.
    pub fn new(
        command: &Command,
        id: &str,
        has_input: bool,
        server: Server,
        now: Instant,
    ) -> (Self, Vec<u8>) {
        // That saves a round trip. But values must stay off the command line, and input must not
        // go to a start-up file. Some versions of csh take no long word.
        let inline = (command.env.is_empty() && !has_input && !command.kills_group)
            .then(|| whole_line(command, id, true, server))
            .filter(|line| line.len() <= 4096);
        let handshake = inline.is_none().then(|| Handshake {
            since: now,
            nudges: 0,
            was_asked: false,
            outgoing: Zeroizing::default(),
            sent: 0,
        });
        let setup = Self {
            id: id.into(),
            command: command.clone(),
            markers: Markers::new(id),
            handshake,
            step: None,
            group: None,
            is_done: false,
        };
        (setup, inline.unwrap_or_else(|| whole_line(command, id, false, server)))
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub fn filter(&mut self, stream: StreamName, bytes: &[u8], mut emit: impl FnMut(Piece<'_>)) {
        let Self { id, command, markers, handshake, step, group, is_done } = self;
        markers.filter(stream, bytes, |found| match found {
            Found::Output(bytes) => emit(Piece::Output(bytes)),
            Found::Report(..) if *is_done => {}
            Found::Report(markers::DONE, _) => {
                (*is_done, *handshake) = (true, None);
                emit(Piece::Done(group.take()));
            }
            Found::Report(script::FAILED, _) => {
                let was_asked = handshake.as_ref().is_some_and(|it| it.was_asked);
                emit(Piece::Failed(explain(*step, was_asked, command)));
            }
            Found::Report(script::GROUP, description) => *group = Group::parse(description),
            Found::Report(letter, _) => {
                *step = Step::ALL.into_iter().find(|&it| it as u8 == letter).max(*step);
                if let Some(dialect) = Dialect::ALL.into_iter().find(|&it| it as u8 == letter)
                    && let Some(handshake) = handshake.as_mut().filter(|it| !it.was_asked)
                {
                    let script = dialect.script(command, id);
                    handshake.outgoing = [&handshake.outgoing[..], &script, b"\n"].concat().into();
                    handshake.was_asked = true;
                }
            }
        });
    }

    pub fn take_held(&mut self, stream: StreamName) -> Vec<u8> {
        self.markers.take_held(stream)
    }

    /// Whether stdin is still ours. Its end may follow the script at once, but input waits until the
    /// script has run, so that no shell can take one for the other.
    pub fn needs_stdin(&self, has_input: bool) -> bool {
        self.handshake
            .as_ref()
            .is_some_and(|it| has_input || !it.was_asked || it.sent < it.outgoing.len())
    }

    /// What the shell is waiting to read.
    pub fn unsent(&self) -> &[u8] {
        self.handshake.as_ref().map_or(&[], |it| &it.outgoing[it.sent..])
    }

    pub fn sent(&mut self, count: usize) {
        self.handshake.iter_mut().for_each(|it| it.sent += count);
    }

    /// Once the shell has its script, only its reports or its end can say what became of it.
    pub fn wake_at(&self) -> Option<Instant> {
        let Handshake { since, nudges, .. } = self.handshake.as_ref().filter(|it| !it.was_asked)?;
        Some(
            *since
                + if *nudges < NUDGES { FIRST_NUDGE + NUDGE_INTERVAL * *nudges } else { PATIENCE },
        )
    }

    /// Nudges the shell if that is due, and returns whether it is time to give up on it.
    pub fn has_stalled(&mut self, now: Instant) -> bool {
        while self.wake_at().is_some_and(|due| now >= due) {
            let Some(handshake) = self.handshake.as_mut().filter(|it| it.nudges < NUDGES) else {
                return true;
            };
            handshake.nudges += 1;
            handshake.outgoing.extend(NUDGE);
        }
        false
    }

    /// The error when no final report comes.
    pub fn unconfirmed() -> TransportError {
        let message = "the login shell did not confirm the directory and variables; look for a forced \
            command, a syntax error, or a start-up file that hangs, reads all input or discards all output";
        TransportError::new(Phase::Exec, "setup_unconfirmed", message)
    }
}

/// Why the shell gave up, when its latest report was of `step`.
fn explain(step: Option<Step>, asked_for_script: bool, command: &Command) -> TransportError {
    let dir = Escaped(command.cwd.as_ref().map_or(b"", |dir| dir.as_os_str().as_bytes()));
    let (code, message) = match step {
        Some(Step::Directory) => (
            "cwd_failed",
            &*format!("cannot enter {dir}; check that it exists and is open to the user"),
        ),
        Some(Step::Group) => (
            "no_process_group",
            "the command has no process group of its own to kill, and no `setsid`",
        ),
        Some(Step::Variables) => (
            "env_failed",
            "the shell would not set the variables; one may be read-only, or special to it",
        ),
        Some(Step::Quoting) => (
            "setup_failed",
            "csh takes no newline in a word added to a shell line; give only words",
        ),
        None if asked_for_script => (
            "setup_failed",
            "the shell did not read the directory and variables; a start-up file has redirected stdin, or a value is too long for csh",
        ),
        None => ("setup_failed", "the login shell is not a POSIX shell, fish or csh"),
    };
    TransportError::new(Phase::Exec, code, message)
}

//! What to run, and how much of it to keep.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use verbatim_core::secret::holds_key;
use verbatim_core::{Bytes, Limit, Policy, Request, StreamName, Text, shell};

use super::{Error, Pty, new_id};

/// What happens when the reader of a call's live events is 1 MiB behind. Other calls go on either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lag {
    /// The call is slowed, and the reader gets every byte. A reader that takes nothing for a second
    /// while the caller waits for the record or for stdin may be that caller, so up to 1 GiB is then
    /// set aside for it in a temporary file.
    Wait,
    /// As `Wait`, but nothing is set aside. The reader needs a thread or a task of its own.
    Block,
    /// The call goes on, and the reader is told what it missed.
    Skip,
}

#[derive(Clone, Debug)]
pub(crate) enum Program {
    Shell(OsString),
    Argv(Vec<OsString>),
    LoginShell,
}

/// A command and its limits, built like [`std::process::Command`]. A string converts to
/// [`Command::shell`].
#[derive(Clone)]
pub struct Command {
    pub(crate) program: Program,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) env: BTreeMap<String, OsString>,
    pub(crate) input: Bytes,
    pub(crate) piped: bool,
    pub(crate) policy: Policy,
    pub(crate) spool_dir: Option<PathBuf>,
    pub(crate) lag: Lag,
    pub(crate) kills_group: bool,
    pub(crate) is_tethered: bool,
    /// Whether a word with a newline in it has been added to a shell line.
    pub(crate) has_quoted_newline: bool,
    pub(crate) has_events: bool,
    pub(crate) recent: usize,
    /// Its destination, as a fleet was given it.
    pub(crate) listed_as: Option<(String, verbatim_core::FleetPlace)>,
    pub(crate) id: Option<String>,
    notes: Vec<String>,
    pub(crate) pty: Option<Pty>,
}

impl Command {
    /// A program, to which [`arg`](Self::arg) adds words. Over SSH each word is quoted for the
    /// remote shell; locally there is no shell.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self::argv([program])
    }

    /// A program and its arguments, as for [`Command::new`].
    pub fn argv(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self::of(Program::Argv(words.into_iter().map(|word| word.as_ref().into()).collect()))
    }

    /// A line for the remote login shell, sent as it is.
    pub fn shell(line: impl AsRef<OsStr>) -> Self {
        Self::of(Program::Shell(line.as_ref().into()))
    }

    /// The user's own shell, for a terminal.
    pub fn login_shell() -> Self {
        Self::of(Program::LoginShell)
    }

    fn of(program: Program) -> Self {
        let mut policy = Policy::default();
        policy.cleanup = true;
        Self {
            program,
            cwd: None,
            env: BTreeMap::new(),
            input: Bytes::default(),
            piped: false,
            policy,
            spool_dir: None,
            lag: Lag::Wait,
            kills_group: false,
            is_tethered: false,
            has_quoted_newline: false,
            has_events: true,
            recent: 0,
            listed_as: None,
            id: None,
            notes: Vec::new(),
            pty: None,
        }
    }

    /// Adds a word. On a shell line it is quoted and appended.
    pub fn arg(&mut self, word: impl AsRef<OsStr>) -> &mut Self {
        match &mut self.program {
            Program::Argv(words) => words.push(word.as_ref().into()),
            Program::LoginShell => self.program = Program::Argv(vec![word.as_ref().into()]),
            Program::Shell(line) => {
                self.has_quoted_newline |= word.as_ref().as_bytes().contains(&b'\n');
                line.push(" ");
                line.push(OsStr::from_bytes(&shell::quote(word.as_ref().as_bytes())));
            }
        }
        self
    }

    /// Adds words.
    pub fn args(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        words.into_iter().fold(self, |command, word| command.arg(word))
    }

    /// Sets a variable. Its value enters no command line and no record. Over SSH this costs
    /// one more round trip.
    pub fn env(&mut self, name: impl Into<String>, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// Sets the directory, from which a relative program is also found. If it cannot be entered,
    /// the command does not start. A leading `~` or `~user` is a home directory.
    pub fn current_dir(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.cwd = Some(dir.as_ref().into());
        self
    }

    /// Sends these bytes to stdin. By default stdin is empty.
    pub fn input(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.input = bytes.into().into();
        self
    }

    /// Keeps stdin open, after any [`input`](Self::input), for the call's `stdin` writer.
    pub fn pipe_stdin(&mut self) -> &mut Self {
        self.piped = true;
        self
    }

    /// Stops the command this long after the call begins, connecting included. The call can
    /// return a grace period and a second later.
    pub fn timeout(&mut self, timeout: Duration) -> &mut Self {
        self.policy.timeout = Some(timeout);
        self
    }

    /// The time from TERM to KILL. 5 s by default.
    pub fn grace(&mut self, grace: Duration) -> &mut Self {
        self.policy.grace = grace;
        self
    }

    /// Once the command has exited, stops reading after this much silence, even if a background
    /// process still holds its streams. By default a call reads until they end.
    pub fn linger(&mut self, silence: Duration) -> &mut Self {
        self.policy.linger = Some(silence);
        self
    }

    /// How much of a stream to keep. See [`Limit::default_for`].
    pub fn limit(&mut self, stream: StreamName, limit: Limit) -> &mut Self {
        self.policy.limits[stream] = limit;
        self
    }

    /// How many events keep their place in the order. 4,096 by default.
    pub fn max_events(&mut self, count: usize) -> &mut Self {
        self.policy.max_events = count;
        self
    }

    /// Records a SHA-256 of every byte seen on each stream, kept or not.
    pub fn digest(&mut self, digest: bool) -> &mut Self {
        self.policy.digest = digest;
        self
    }

    /// Whether to stop a local helper's process group if it still holds the streams when
    /// [`linger`](Self::linger), the deadline or a cancel ends the wait for them. True by default.
    pub fn cleanup(&mut self, cleanup: bool) -> &mut Self {
        self.policy.cleanup = cleanup;
        self
    }

    /// For a server that ignores signal requests: when the command is to be stopped, also runs
    /// `kill` on its process group, through another channel, and waits for the group to end.
    pub fn kill_group(&mut self, kill_group: bool) -> &mut Self {
        self.kills_group = kill_group;
        self
    }

    /// Keeps streams past 1 MiB as files in `dir`, to which the record's JSON then refers. It is
    /// created if its parent exists.
    pub fn spool_dir(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        // A spool is created later, when the working directory may have changed.
        self.spool_dir = Some(std::path::absolute(&dir).unwrap_or_else(|_| dir.as_ref().into()));
        self
    }

    /// What happens when the reader of live events falls behind.
    pub fn lag(&mut self, lag: Lag) -> &mut Self {
        self.lag = lag;
        self
    }

    /// Whether a started call has live events. True by default.
    pub fn events(&mut self, has_events: bool) -> &mut Self {
        self.has_events = has_events;
        self
    }

    /// How many of each stream's latest bytes a running call's [`Progress`](crate::api::Progress)
    /// has. None by default.
    pub fn recent(&mut self, size: usize) -> &mut Self {
        self.recent = size;
        self
    }

    /// Has a local helper's process group stopped even if this process is killed. One small shell
    /// then runs beside this process, to do that.
    pub fn tether(&mut self, is_tethered: bool) -> &mut Self {
        self.is_tethered = is_tethered;
        self
    }

    /// Adds a note to the record.
    pub fn note(&mut self, note: impl Into<String>) -> &mut Self {
        self.notes.push(note.into());
        self
    }

    /// Fixes the `id` of the record, so that it can be logged before the call begins. Use the
    /// command for one call only.
    pub fn reserve_id(&mut self) -> String {
        self.id.insert(new_id('c')).clone()
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let words = match &self.program {
            Program::Shell(line) => std::slice::from_ref(line),
            Program::Argv(words) => words,
            Program::LoginShell if self.pty.is_some() => &["sh".into()][..],
            Program::LoginShell => {
                return Err(Error::Command("a login shell needs a terminal".into()));
            }
        };
        let has_nul = |text: &OsStr| text.as_bytes().contains(&0);
        let problem = if words.first().is_none_or(|first| first.is_empty()) {
            "it is empty".into()
        } else if words.iter().any(|word| has_nul(word)) {
            "it contains a NUL byte".into()
        } else if self.cwd.iter().any(|dir| dir.as_os_str().is_empty() || has_nul(dir.as_os_str()))
        {
            "its directory is empty or contains a NUL byte".into()
        } else if self
            .cwd
            .iter()
            .chain(&self.spool_dir)
            .any(|dir| holds_key(dir.as_os_str().as_bytes()))
        {
            "a directory's name is the text of a private key".into()
        } else if matches!(&self.program, Program::Argv(words) if holds_key(words[0].as_bytes())) {
            "the program's name is the text of a private key".into()
        } else if self.pty.is_some() && self.has_quoted_newline {
            "a terminal's shell line takes no word with a newline; give only words".into()
        } else if self.pty.is_some() && self.needs_setup() {
            "a terminal takes no directory, variables or kill_group; put them in its command".into()
        } else if self.pty.as_ref().is_some_and(|pty| pty.kind.len() > 128) {
            "the terminal's kind is longer than 128 bytes".into()
        } else if self.env.keys().any(|name| holds_key(name.as_bytes())) {
            "a variable's name is the text of a private key".into()
        } else if let Some(name) = self.env.keys().find(|name| !is_variable_name(name)) {
            // A name with `=` in it is most likely a whole assignment, whose value is not shown.
            let name = name.split_inclusive('=').next().unwrap_or_default();
            format!("{name:?} is not a variable name: use letters, digits and _")
        } else if let Some((name, _)) = self.env.iter().find(|(_, value)| has_nul(value)) {
            format!("the value of {name} contains a NUL byte")
        } else {
            return Ok(());
        };
        Err(Error::Command(problem))
    }

    /// Whether, over SSH, a line of shell must go ahead of it.
    pub(crate) fn needs_setup(&self) -> bool {
        self.cwd.is_some() || !self.env.is_empty() || self.kills_group || self.has_quoted_newline
    }

    /// What the record says of this command.
    pub(crate) fn request(&self) -> Request {
        let text = |word: &OsStr| Text::from(word.as_bytes());
        let (command, argv) = match &self.program {
            Program::Shell(line) => (Some(text(line)), None),
            Program::LoginShell => (None, None),
            Program::Argv(words) => (None, Some(words.iter().map(|word| text(word)).collect())),
        };
        Request {
            id: self.id.clone(),
            notes: self.notes.clone(),
            command,
            argv,
            cwd: self.cwd.as_ref().map(|dir| text(dir.as_os_str())),
            env_names: Some(self.env.keys().cloned().collect()),
            ..Request::default()
        }
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Leaves out the input and the variables' values, which may be secret.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.program)
            .field("cwd", &self.cwd)
            .field("env", &self.env.keys())
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

impl From<&str> for Command {
    fn from(line: &str) -> Self {
        Self::shell(line)
    }
}

impl From<String> for Command {
    fn from(line: String) -> Self {
        Self::shell(line)
    }
}

impl From<&Command> for Command {
    fn from(command: &Command) -> Self {
        command.clone()
    }
}

impl From<&mut Command> for Command {
    fn from(command: &mut Command) -> Self {
        command.clone()
    }
}

/// What it runs, as a line for a shell, without its variables or directory.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&match &self.program {
            Program::Shell(line) => line.as_bytes().into(),
            Program::Argv(words) => shell::join(words.iter().map(|word| word.as_bytes())),
            Program::LoginShell => Vec::new(),
        }))
    }
}

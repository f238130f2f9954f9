//! How a call ended.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Escaped;
use crate::open_enum::open_enum;
use crate::secret::holds_key;

open_enum! {
    /// The first cause of an ending.
    Kind {
        /// A status arrived.
        Exit = "exit",
        /// A signal killed the command.
        Signal = "signal",
        /// The channel closed with neither a status nor a signal.
        Unknown = "unknown",
        /// The deadline passed.
        Timeout = "timeout",
        /// The call was cancelled, or stopped at a limit.
        Cancelled = "cancelled",
        /// SSH or the spawn failed.
        TransportError = "transport_error",
    }
}

/// The first cause of the ending, and the facts that arrived with or after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Termination {
    /// The first cause.
    pub kind: Kind,
    /// The status, if one arrived.
    pub exit_status: Option<u32>,
    /// The signal's name without `SIG`, if one was reported.
    pub exit_signal: Option<String>,
    /// Whether the signal dumped core, where the source says.
    pub core_dumped: Option<bool>,
    /// The server's words about the signal, where the source passes them on.
    pub signal_message: Option<String>,
}

impl Termination {
    pub(crate) const UNKNOWN: Self = Self {
        kind: Kind::Unknown,
        exit_status: None,
        exit_signal: None,
        core_dumped: None,
        signal_message: None,
    };

    /// Whether a status or a signal arrived, first or later.
    pub fn was_seen(&self) -> bool {
        self.exit_status.is_some() || self.exit_signal.is_some()
    }
}

/// The status and the signal, as words that follow "the command". Empty if neither was seen.
impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.exit_status.map(|status| format!("exited with status {status}"));
        let core = if self.core_dumped == Some(true) { " (core dumped)" } else { "" };
        let signal = self.exit_signal.as_ref().map(|name| Escaped(name.as_bytes()));
        let signal = signal.map(|name| format!("was killed by signal {name}{core}"));
        f.write_str(&Vec::from_iter(status.into_iter().chain(signal)).join(" and "))
    }
}

open_enum! {
    /// How far a request got.
    Dispatch {
        /// It never left.
        NotSent = "not_sent",
        /// The server said no.
        Refused = "refused",
        /// It left, and the command may have started.
        Sent = "sent",
        /// The command started.
        Confirmed = "confirmed",
    }
}

impl Dispatch {
    /// Whether the command certainly did not start.
    pub fn retry_safe(&self) -> bool {
        matches!(self, Self::NotSent | Self::Refused)
    }
}

open_enum! {
    /// A step of a call.
    Phase {
        /// Reading the SSH configuration.
        Config = "config",
        /// Looking up the host's addresses.
        Resolve = "resolve",
        /// Connecting.
        Connect = "connect",
        /// Exchanging versions and keys.
        Handshake = "handshake",
        /// Checking the server's key.
        HostKey = "host_key",
        /// Logging in.
        Auth = "auth",
        /// Waiting for a channel.
        Open = "open",
        /// Asking the server to run the command.
        Exec = "exec",
        /// Reading the command's output.
        Stream = "stream",
        /// Starting a local process.
        Spawn = "spawn",
    }
}

/// A failure of SSH or of the spawn. None of it enters stderr.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TransportError {
    /// The step that failed.
    pub phase: Phase,
    /// A stable name for the cause, for programs.
    pub code: String,
    /// The cause and the cure, for people.
    pub message: String,
    /// The last of what `ssh`, a proxy or the server said, its banners included.
    pub diagnostics: Option<String>,
}

impl TransportError {
    /// The most bytes of diagnostics that are kept.
    pub const DIAGNOSTICS_LIMIT: usize = 4096;

    /// An error without diagnostics.
    pub fn new(phase: Phase, code: &str, message: impl Into<String>) -> Self {
        Self { phase, code: code.into(), message: message.into(), diagnostics: None }
    }

    /// Adds the tail of what another program said, after any earlier diagnostics.
    pub fn with_diagnostics(mut self, said: &[u8]) -> Self {
        let said: &[u8] = match holds_key(said) {
            true => b"withheld: it repeats a private key, which may have been given as the configuration",
            false => said.trim_ascii(),
        };
        let all = [self.diagnostics.unwrap_or_default().as_bytes(), said].join(&b'\n');
        let tail = all[all.len().saturating_sub(Self::DIAGNOSTICS_LIMIT)..].trim_ascii();
        self.diagnostics = (!tail.is_empty()).then(|| String::from_utf8_lossy(tail).into_owned());
        self
    }
}

impl fmt::Display for TransportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed: {}", self.phase, Escaped(self.message.as_bytes()))?;
        match self.diagnostics.as_deref() {
            Some(said) => write!(f, " [{}]", Escaped(said.as_bytes())),
            None => Ok(()),
        }
    }
}

impl std::error::Error for TransportError {}

open_enum! {
    /// Who or what stopped a call.
    By {
        /// The call's deadline.
        Deadline = "deadline",
        /// The caller, or the failure of the caller's stdin source.
        Caller = "caller",
        /// The call's handle was dropped.
        Dropped = "dropped",
        /// A signal to the calling program, such as Ctrl-C.
        Interrupt = "interrupt",
        /// Whoever was to receive the output went away.
        ClientGone = "client_gone",
        /// A stream passed a limit at which the caller asked to stop.
        Limit = "limit",
        /// Processes were left over after the ending was decided.
        Cleanup = "cleanup",
        /// So many other hosts of its fleet had failed that it was not started.
        MaxFailures = "max_failures",
    }
}

/// What was done to stop a command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Intervention {
    /// Who or what asked.
    pub by: By,
    /// The step that the call was in.
    pub phase: Phase,
    /// The signals requested, in order. A server may ignore them.
    pub signals: Vec<String>,
    /// Whether the channel or the pipes really closed.
    pub closed: bool,
    /// True if each signal was also sent to the remote process group, by running `kill` there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub group_kill: bool,
}

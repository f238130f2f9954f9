//! What a person is asked to approve.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use verbatim_core::Escaped;

/// What kind of thing a call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Runs a command.
    Run,
    /// Starts a command in a terminal.
    Terminal,
    /// Types into a terminal.
    TerminalInput,
}

/// Exactly what a call would do. Its `Display` is the text to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// The call's id.
    pub call_id: String,
    /// What kind of thing it does.
    pub action: Action,
    /// The resolved target, in words.
    pub target: String,
    /// The command.
    pub command: String,
    /// Its directory, if it is given one.
    pub cwd: Option<String>,
    /// Its input, or the keys to type.
    pub stdin: Option<String>,
    /// Its deadline.
    pub timeout_seconds: Option<f64>,
}

impl Card {
    /// The `target` of a local helper.
    pub const THIS_MACHINE: &str = "this machine";

    /// What it would do, as indented lines.
    pub fn details(&self) -> String {
        // Rust's quoting leaves no invisible character, and no two texts that look the same.
        let quoted = |text: &String| format!("{text:?}");
        [
            ("target:", Some(Escaped(self.target.as_bytes()).to_string())),
            ("command:", Some(quoted(&self.command))),
            ("directory:", self.cwd.as_ref().map(quoted)),
            ("input:", self.stdin.as_ref().map(quoted)),
            ("timeout:", self.timeout_seconds.map(|seconds| format!("{seconds} s"))),
        ]
        .into_iter()
        .filter_map(|(label, text)| Some(format!("  {label:<10} {}\n", text?)))
        .collect()
    }

    /// What an answer names, so that it can approve nothing but what was shown.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(self).expect("it is JSON")))
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let question = match self.action {
            Action::Run => "Run this command?",
            Action::Terminal => "Start this command in a terminal?",
            Action::TerminalInput => "Type this into the terminal that runs this command?",
        };
        write!(f, "{question}\n{}  call:      {}", self.details(), Escaped(self.call_id.as_bytes()))
    }
}

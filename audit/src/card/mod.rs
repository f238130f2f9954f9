//! What a person is asked to approve, and their reply.

mod rows;
mod screens;

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use screens::Screen;

/// The width of a card where the reader's is unknown.
const WIDTH: usize = 80;

/// A card with more rows ends by repeating its target and command, since a form may show only its end.
const AT_A_GLANCE: usize = 16;

/// What kind of thing a call does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Runs a command.
    #[default]
    Run,
    /// Starts a command in a terminal.
    Terminal,
    /// Types into a terminal.
    TerminalInput,
}

/// Exactly what a call would do. Its `Display` is the text to show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// The call's id.
    pub call_id: String,
    /// What kind of thing it does.
    pub action: Action,
    /// The resolved target, in words.
    pub target: String,
    /// The other targets of a call on several hosts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_targets: Vec<String>,
    /// The command.
    pub command: String,
    /// Its directory, if it is given one.
    pub cwd: Option<String>,
    /// Its input, or the keys to type.
    pub stdin: Option<String>,
    /// Its deadline.
    pub timeout_seconds: Option<f64>,
    /// What the agent's client calls itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// What else the person should know, such as why no rule allows it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// What came of showing a card.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Yes, to the card with this digest.
    Approve(String),
    /// No.
    Deny,
    /// The card was closed without a choice.
    Dismiss,
}

/// What a person, or their client, gave back for a card.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// Yes, no or neither.
    pub answer: Answer,
    /// Whether a yes also holds for the same call again, for the rest of the run.
    pub remember: bool,
    /// Why not.
    pub reason: Option<String>,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self { answer, remember: false, reason: None }
    }
}

impl Card {
    /// The `target` of a local helper.
    pub const THIS_MACHINE: &str = "this machine";

    /// What it would do, as indented lines.
    pub fn details(&self) -> String {
        self.fields(WIDTH).concat().iter().map(|row| format!("{row}\n")).collect()
    }

    /// What an answer names, so that it can approve nothing but what was shown.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(self).expect("it is JSON")))
    }

    /// Whether a yes can be [remembered](Reply::remember). What keys do depends on the moment.
    pub fn can_be_remembered(&self) -> bool {
        self.action == Action::Run
    }

    fn question(&self) -> String {
        let on = match self.more_targets.len() {
            0 => String::new(),
            more => format!(" on {} hosts", more + 1),
        };
        match self.action {
            Action::Run => format!("Run this command{on}?"),
            Action::Terminal => "Start this in a terminal?".into(),
            Action::TerminalInput => "Type this into a terminal?".into(),
        }
    }

    /// The rows up to the end of what it runs, and the rest.
    fn fields(&self, width: usize) -> [Vec<String>; 2] {
        let field = |label, text: &str| rows::field(label, text, width);
        let mut first = Vec::from_iter(self.client.iter().flat_map(|name| field("client", name)));
        for target in [&self.target].into_iter().chain(&self.more_targets) {
            first.extend(field("target", target));
        }
        first.extend(self.cwd.iter().flat_map(|dir| field("directory", dir)));
        first.extend(field("command", &self.command));
        let timeout =
            self.timeout_seconds.and_then(|it| std::time::Duration::try_from_secs_f64(it).ok());
        let timeout = timeout.map(|it| humantime::format_duration(it).to_string());
        first.extend(timeout.iter().flat_map(|it| field("timeout", it)));
        first.extend(self.notes.iter().flat_map(|note| field("note", note)));
        let input = self.stdin.iter().flat_map(|input| rows::input(input, width));
        [first, input.collect()]
    }

    /// One row each for the target and the command.
    fn reminder(&self, width: usize) -> [String; 2] {
        [rows::start("target", &self.target, width), rows::start("command", &self.command, width)]
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = self.fields(WIDTH - 2).concat();
        rows.extend(rows::field("call", &self.call_id, WIDTH - 2));
        // A client that takes this for Markdown shows lines with four spaces as they are.
        let write = |f: &mut fmt::Formatter<'_>, rows: &[String]| {
            writeln!(f).and_then(|()| rows.iter().try_for_each(|row| write!(f, "\n  {row}")))
        };
        f.write_str(&self.question())?;
        write(f, &rows)?;
        if rows.len() > AT_A_GLANCE {
            write!(f, "\n\nThat was one card of {} rows. Read them all. They begin:", rows.len())?;
            write(f, &self.reminder(WIDTH - 2))?;
        }
        Ok(())
    }
}

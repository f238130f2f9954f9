//! Whether a call may run, and on whose word.

use std::fmt;

use nix::unistd::{User, gethostname, getuid};
use serde::{Deserialize, Serialize};

/// Whether a call may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The configuration allows it, or a person ran it.
    Allowed,
    /// It was approved in the agent's client.
    ApprovedInClient,
    /// A person approved it at a terminal.
    ApprovedAtTerminal,
    /// A rule, a person or their client said no.
    Denied,
    /// Its card got no yes or no in time.
    Unanswered,
    /// It was invalid, or no one could be asked.
    Rejected,
}

impl Decision {
    /// Whether the call may have run.
    pub fn permits(self) -> bool {
        matches!(self, Self::Allowed | Self::ApprovedInClient | Self::ApprovedAtTerminal)
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Who made a decision, or which rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Decider {
    /// The account that ran the server or the command line. Only it can answer a card.
    pub account: String,
    /// The name of its machine.
    pub machine: String,
    /// What the agent's client calls itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// The rule that decided, if no one was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Whether the client gave an answer that no person could have given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub automatic: bool,
}

impl Decider {
    /// This account, on this machine.
    pub fn here() -> Self {
        let user = User::from_uid(getuid()).ok().flatten();
        Self {
            account: user.map_or_else(|| getuid().to_string(), |user| user.name),
            machine: gethostname().unwrap_or_default().to_string_lossy().into(),
            ..Self::default()
        }
    }
}

impl fmt::Display for Decider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            Some(rule) => write!(f, "{rule}, for ")?,
            None if self.automatic => f.write_str("the client itself and no person, for ")?,
            None => {}
        }
        write!(f, "{} on {}", self.account, self.machine)?;
        self.client.iter().try_for_each(|client| write!(f, " ({client})"))
    }
}

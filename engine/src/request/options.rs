//! The settings of a client.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use verbatim_core::StreamName;

use super::setting::{refuse_keys, refuse_meaningless};
use super::{Error, Prompt, Prompter};
use crate::store::Budget;

/// What carries a client's connections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Link {
    /// libssh2, unless the configuration or the server needs OpenSSH.
    #[default]
    Auto,
    /// libssh2, inside this process.
    Libssh2,
    /// OpenSSH's `ssh`, as a master.
    OpenSsh,
}

impl FromStr for Link {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match &*name.to_lowercase() {
            "auto" => Ok(Self::Auto),
            "libssh2" => Ok(Self::Libssh2),
            "openssh" => Ok(Self::OpenSsh),
            _ => Err("a link is auto, libssh2 or openssh"),
        }
    }
}

/// The settings of a client. The defaults read the same configuration as `ssh`, and ask no one but
/// `SSH_ASKPASS`.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) ssh_config: Option<PathBuf>,
    pub(crate) ssh_options: Vec<String>,
    pub(crate) link: Link,
    pub(crate) reuse: Option<Duration>,
    pub(crate) prompter: Option<Prompter>,
    pub(crate) budgets: [Budget; 2],
    pub(crate) max_channels: usize,
    pub(crate) max_connections: usize,
    pub(crate) idle_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            ssh_config: None,
            ssh_options: Vec::new(),
            link: Link::Auto,
            reuse: None,
            prompter: None,
            budgets: [Budget::process(), Budget::process()],
            max_channels: 10,
            max_connections: 128,
            idle_timeout: Duration::from_secs(60),
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads this file instead of the user's and the system's, as `ssh -F`. `none` reads no file.
    pub fn ssh_config(mut self, path: impl AsRef<Path>) -> Self {
        self.ssh_config = Some(path.as_ref().into());
        self
    }

    /// Adds an `ssh_config` setting for every destination, as `ssh -o`.
    pub fn option(mut self, setting: impl Into<String>) -> Self {
        self.ssh_options.push(setting.into());
        self
    }

    /// Chooses the link.
    pub fn link(mut self, link: Link) -> Self {
        self.link = link;
        self
    }

    /// Leaves each login open until it has been unused for `time`, for any later client that also
    /// sets this. Zero closes a login that is open, after this use. It needs OpenSSH.
    pub fn reuse(mut self, time: Duration) -> Self {
        self.reuse = Some(time);
        self
    }

    /// Answers questions while logging in; `None` declines. It may block, and is asked one
    /// question at a time.
    pub fn prompt(
        self,
        mut answer: impl FnMut(&Prompt) -> Option<String> + Send + 'static,
    ) -> Self {
        self.try_prompt(move |prompt| Ok(answer(prompt)))
    }

    /// As [`prompt`](Self::prompt). An error ends the login, and its text enters the record.
    pub fn try_prompt(
        mut self,
        answer: impl FnMut(&Prompt) -> Result<Option<String>, String> + Send + 'static,
    ) -> Self {
        self.prompter = Some(Prompter::new(answer));
        self
    }

    /// Charges one stream of every call to `budget` instead of the process's.
    pub fn budget(mut self, stream: StreamName, budget: Budget) -> Self {
        self.budgets[stream] = budget;
        self
    }

    /// The most calls on one connection, from 1 to 64. 10 by default; a server's lower limit is
    /// learnt.
    pub fn max_channels(mut self, count: usize) -> Self {
        self.max_channels = count.clamp(1, 64);
        self
    }

    /// The most connections to one destination. 128 by default. Further calls wait their turn.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.max_connections = count.max(1);
        self
    }

    /// How long an unused connection stays open. 60 s by default.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        if self.reuse.is_some() && self.link == Link::Libssh2 {
            return Err(Error::Destination("reuse needs the OpenSSH link, not libssh2".into()));
        }
        let options = self.ssh_options.iter().map(AsRef::as_ref);
        refuse_keys(options.chain(self.ssh_config.iter().map(AsRef::as_ref)))?;
        refuse_meaningless(&self.ssh_options)
    }
}

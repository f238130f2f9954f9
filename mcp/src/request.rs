//! What any of the tools that act asks for.

use anyhow::{bail, ensure};
use verbatim_async::secret::holds_key;
use verbatim_audit::Action;

use crate::rules::Setting;
use crate::tools::{Run, TerminalSend, TerminalStart};

const MAX_HOSTS: usize = 100;

#[derive(Default)]
pub struct Request {
    pub action: Action,
    pub hosts: Vec<String>,
    /// Whether they were given as a list.
    pub is_group: bool,
    pub command: String,
    pub cwd: Option<String>,
    pub stdin: Option<String>,
    pub timeout_seconds: Option<f64>,
    /// The terminal to type into.
    pub session: Option<String>,
}

impl Request {
    pub fn run(
        Run { host, hosts, command, timeout_seconds, stdin, cwd, .. }: Run,
    ) -> anyhow::Result<Self> {
        let (hosts, is_group) = match (host, hosts) {
            (Some(host), None) => (vec![host], false),
            (None, Some(hosts)) => (hosts, true),
            _ => bail!("give either `host` or `hosts`"),
        };
        Self { hosts, is_group, command, cwd, stdin, timeout_seconds, ..Self::default() }.checked()
    }

    pub fn terminal(
        TerminalStart { host, command, timeout_seconds }: TerminalStart,
    ) -> anyhow::Result<Self> {
        let (action, hosts) = (Action::Terminal, vec![host]);
        Self { action, hosts, command, timeout_seconds, ..Self::default() }.checked()
    }

    /// Its host and command are the terminal's, and are filled in later.
    pub fn typing(TerminalSend { call_id, input }: TerminalSend) -> anyhow::Result<Self> {
        let (action, hosts) = (Action::TerminalInput, vec![String::new()]);
        Self { action, hosts, stdin: Some(input), session: Some(call_id), ..Self::default() }
            .checked()
    }

    pub fn setting(&self) -> Setting {
        match self.action {
            Action::Run if self.cwd.is_none() && self.stdin.is_none() => Setting::Plain,
            Action::Run | Action::Terminal => Setting::Altered,
            Action::TerminalInput => Setting::Keys,
        }
    }

    /// Refuses what is too large to be shown on a card.
    fn checked(self) -> anyhow::Result<Self> {
        ensure!((1..=MAX_HOSTS).contains(&self.hosts.len()), "give from 1 to {MAX_HOSTS} hosts");
        let most_input = if self.session.is_some() { 4 << 10 } else { 128 << 10 };
        for (name, text, most) in [
            ("host", self.hosts.iter().max_by_key(|host| host.len()), 255),
            ("command", Some(&self.command), 32 << 10),
            ("directory", self.cwd.as_ref(), 4 << 10),
            ("input", self.stdin.as_ref(), most_input),
        ] {
            ensure!(text.is_none_or(|it| it.len() <= most), "the {name} is over {most} bytes");
        }
        for name in self.hosts.iter().chain(&self.cwd) {
            ensure!(
                !holds_key(name.as_bytes()),
                "the host or directory is the text of a private key"
            );
        }
        for (index, host) in self.hosts.iter().enumerate() {
            ensure!(!self.hosts[..index].contains(host), "the host {host:?} is given twice");
        }
        ensure!(self.session.is_some() || !self.command.trim().is_empty(), "the command is empty");
        Ok(self)
    }
}

//! The server's TOML file.

mod file;
mod values;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use verbatim_async::view::{Budgets, Masker, Pattern};
use verbatim_async::{Amounts, Limit, Link, Options, StreamName};
use verbatim_audit::home;

use crate::rules::{Approval, Policy, Rules, Ruling, Setting};

/// The name among the hosts that stands for this machine.
pub const LOCAL: &str = "local";

const LONGEST_DEBUG: Duration = Duration::from_secs(3600);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const CARD_LIFETIME: Duration = Duration::from_secs(600);

/// The official clients give up on a request after 60 s.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(45);

/// How many times more of stderr is kept and shown in debug mode.
const DEBUG_SCALE: u64 = 4;

/// Where cards go.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approver {
    /// To the client if it can show them, and else to the terminal.
    #[default]
    Client,
    Terminal,
}

/// The settings of a server.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(skip)]
    path: PathBuf,
    hosts: Vec<String>,
    ssh_config: Option<PathBuf>,
    #[serde(deserialize_with = "values::link")]
    link: Option<Link>,
    journal: Option<PathBuf>,
    pub(crate) terminal: bool,
    pub(crate) approver: Approver,
    approval: Approval,
    commands: BTreeMap<String, Approval>,
    rules: Rules,
    host: BTreeMap<String, HostRules>,
    #[serde(skip)]
    policies: BTreeMap<String, Policy>,
    secrets: Secrets,
    #[serde(deserialize_with = "values::time")]
    card_lifetime: Option<Duration>,
    #[serde(deserialize_with = "values::time")]
    answer_within: Option<Duration>,
    #[serde(deserialize_with = "values::time")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "values::time")]
    max_timeout: Option<Duration>,
    #[serde(deserialize_with = "values::time")]
    pub(crate) grace: Option<Duration>,
    #[serde(deserialize_with = "values::moment")]
    debug_until: Option<SystemTime>,
    stdout: Sizes,
    stderr: Sizes,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HostRules {
    approval: Option<Approval>,
    commands: BTreeMap<String, Approval>,
    rules: Rules,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Secrets {
    mask: Option<bool>,
    #[serde(deserialize_with = "values::patterns")]
    patterns: Vec<Pattern>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sizes {
    #[serde(deserialize_with = "values::size")]
    keep: Option<u64>,
    #[serde(deserialize_with = "values::size")]
    total: Option<u64>,
    #[serde(deserialize_with = "values::size")]
    show: Option<u64>,
}

impl Config {
    /// Reads `path`, or else the default file, which is written if it is missing.
    pub fn load(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = path.map_or_else(file::default, |path| Ok(std::path::absolute(path)?))?;
        Self::read(&path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = fs::read_to_string(path)?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|&byte| byte == b'\n').count();
            anyhow!("line {line}: {}", error.message())
        })?;
        let ssh_config = config.ssh_config.as_mut().filter(|file| *file != Path::new("none"));
        for file in ssh_config.into_iter().chain(&mut config.journal) {
            *file = match file.strip_prefix("~") {
                Ok(rest) => home::dir()?.join(rest),
                Err(_) => path.with_file_name(&*file),
            };
        }
        config.path = path.into();
        config.policies =
            config.hosts.iter().map(|host| (host.clone(), config.merge(host))).collect();
        config.check().map(|()| config)
    }

    fn merge(&self, host: &str) -> Policy {
        let none = HostRules::default();
        let own = self.host.get(host).unwrap_or(&none);
        Policy {
            approval: own.approval.unwrap_or(self.approval),
            commands: self.commands.clone().into_iter().chain(own.commands.clone()).collect(),
            rules: self.rules.with(&own.rules),
        }
    }

    fn check(&self) -> anyhow::Result<()> {
        let mut tables = self.host.values().map(|host| &host.rules).chain([&self.rules]);
        tables.try_for_each(Rules::check).map_err(anyhow::Error::msg)?;
        ensure!(
            self.secrets.mask != Some(false) || self.secrets.patterns.is_empty(),
            "[secrets] has `patterns`, but `mask` is false"
        );
        ensure!(
            self.answer_within() >= Duration::from_secs(1),
            "`answer_within` must be 1s or more"
        );
        ensure!(!self.card_lifetime().is_zero(), "`card_lifetime` must be over 0");
        if let Some(name) = self.host.keys().find(|name| !self.hosts.contains(name)) {
            bail!("[host.{name}] is for a host that is not in `hosts`");
        }
        ensure!(
            self.debug_until.is_none_or(|until| until <= SystemTime::now() + LONGEST_DEBUG),
            "`debug_until` may be at most an hour ahead"
        );
        for stream in StreamName::BOTH {
            let [keep, total, show] = self.sizes(stream);
            ensure!(keep <= total, "[{stream}] `keep` is more than `total`");
            ensure!((64..=1 << 20).contains(&show), "[{stream}] `show` must be from 64 to 1MiB");
        }
        self.timeout(None).map(drop)
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The hosts that an agent may use.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// The `ssh_config` file that takes the place of the usual ones.
    pub fn ssh_config(&self) -> Option<&Path> {
        self.ssh_config.as_deref()
    }

    /// How the server connects.
    pub fn options(&self) -> Options {
        let options = Options::new().link(self.link.unwrap_or_default());
        self.ssh_config.iter().fold(options, Options::ssh_config)
    }

    /// The journal's folder.
    pub fn journal(&self) -> anyhow::Result<PathBuf> {
        Ok(self.journal.clone().map_or_else(home::journal, Ok)?)
    }

    /// What would become of `command` on `host`. It is `plain` without input, a directory or a terminal.
    pub fn judge(&self, host: &str, command: &str, plain: bool) -> anyhow::Result<Ruling> {
        Ok(self.policy(host)?.judge(command, if plain { Setting::Plain } else { Setting::Altered }))
    }

    /// Settings that are valid, but probably not what was meant.
    pub fn warnings(&self) -> Vec<String> {
        let exact =
            self.host.values().flat_map(|host| host.commands.keys()).chain(self.commands.keys());
        let warn = |line| {
            format!(
                "{line:?} under [commands] is that exact text, and no pattern; patterns go under [rules]"
            )
        };
        exact.filter(|line| line.contains('*')).map(warn).collect()
    }

    pub(crate) fn policy(&self, host: &str) -> anyhow::Result<&Policy> {
        self.policies.get(host).with_context(|| {
            format!(
                "{host:?} is not among the hosts; a person can add it in {}",
                self.path.display()
            )
        })
    }

    pub(crate) fn masker(&self) -> Masker {
        match self.secrets.mask {
            Some(false) => Masker::OFF,
            _ => Masker::with(self.secrets.patterns.clone()),
        }
    }

    pub(crate) fn card_lifetime(&self) -> Duration {
        self.card_lifetime.unwrap_or(CARD_LIFETIME)
    }

    pub(crate) fn answer_within(&self) -> Duration {
        self.answer_within.unwrap_or(ANSWER_WITHIN)
    }

    /// The deadline of a call that asks for `seconds`.
    pub(crate) fn timeout(&self, seconds: Option<f64>) -> anyhow::Result<Duration> {
        let most = self.max_timeout.unwrap_or(Duration::from_secs(86_400));
        let default = self.timeout.unwrap_or(DEFAULT_TIMEOUT.min(most));
        seconds
            .map_or(Some(default), |seconds| Duration::try_from_secs_f64(seconds).ok())
            .filter(|timeout| !timeout.is_zero() && *timeout <= most)
            .with_context(|| format!("a timeout must be over 0 and at most {} s", most.as_secs()))
    }

    /// What to note on a record, while debug mode lasts.
    pub(crate) fn debug_note(&self) -> Option<String> {
        let until = self.debug_until.filter(|&until| SystemTime::now() < until)?;
        Some(format!("debug mode, until {}", humantime::format_rfc3339_seconds(until)))
    }

    fn stderr_scale(&self) -> u64 {
        self.debug_note().map_or(1, |_| DEBUG_SCALE)
    }

    /// What is kept a call, what is kept in all, and what is shown.
    fn sizes(&self, stream: StreamName) -> [u64; 3] {
        let (set, [keep, total, show]) = match stream {
            StreamName::Stdout => (&self.stdout, [16 << 20, 256 << 20, 16 << 10]),
            StreamName::Stderr => (&self.stderr, [16 << 10, 256 << 10, 4 << 10]),
        };
        let total = set.total.unwrap_or(total);
        [set.keep.unwrap_or(keep.min(total)), total, set.show.unwrap_or(show)]
    }

    pub(crate) fn limit(&self, stream: StreamName) -> Limit {
        let [keep, total, _] = self.sizes(stream);
        let tail = (keep / 4).min(64 << 10);
        match stream {
            StreamName::Stdout => Limit::new(keep - tail, tail),
            StreamName::Stderr => {
                Limit::new(0, keep.saturating_mul(self.stderr_scale()).min(total))
            }
        }
    }

    pub(crate) fn total(&self, stream: StreamName) -> Amounts {
        let [_, total, _] = self.sizes(stream);
        let memory = if stream == StreamName::Stderr { total } else { total / 32 };
        Amounts { memory, spool: total - memory }
    }

    pub(crate) fn shown(&self) -> Budgets {
        let [stdout, stderr] = StreamName::BOTH.map(|stream| self.sizes(stream)[2]);
        Budgets { stdout: stdout as usize, stderr: (stderr * self.stderr_scale()) as usize }
    }
}

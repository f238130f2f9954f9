//! The server's TOML file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use verbatim_async::view::Budgets;
use verbatim_async::{Amounts, Limit, Link, StreamName};

use verbatim_audit::home;
use verbatim_engine::units;

/// The name in `hosts` that stands for this machine.
pub const LOCAL: &str = "local";

const TEMPLATE: &str = include_str!("template.toml");
const LONGEST_DEBUG: Duration = Duration::from_secs(3600);
const LONGEST_TIME: Duration = Duration::from_secs(365 * 86_400);

/// How many times more of stderr is kept and shown in debug mode.
const DEBUG_SCALE: u64 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    #[default]
    Ask,
    Allow,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(skip)]
    pub path: PathBuf,
    pub hosts: Vec<String>,
    pub ssh_config: Option<PathBuf>,
    #[serde(deserialize_with = "link")]
    pub link: Option<Link>,
    journal: Option<PathBuf>,
    pub terminal: bool,
    approval: Approval,
    commands: BTreeMap<String, Approval>,
    host: BTreeMap<String, HostRules>,
    #[serde(deserialize_with = "time")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "time")]
    max_timeout: Option<Duration>,
    #[serde(deserialize_with = "time")]
    pub grace: Option<Duration>,
    #[serde(deserialize_with = "moment")]
    debug_until: Option<SystemTime>,
    stdout: Sizes,
    stderr: Sizes,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HostRules {
    approval: Option<Approval>,
    commands: BTreeMap<String, Approval>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sizes {
    #[serde(deserialize_with = "size")]
    keep: Option<u64>,
    #[serde(deserialize_with = "size")]
    total: Option<u64>,
    #[serde(deserialize_with = "size")]
    show: Option<u64>,
}

impl Config {
    /// Reads `path`, or else the default file, which is written if it is missing.
    pub fn load(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = path.map_or_else(default_file, |path| Ok(std::path::absolute(path)?))?;
        Self::read(&path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = fs::read_to_string(path)?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|&byte| byte == b'\n').count();
            anyhow::anyhow!("line {line}: {}", error.message())
        })?;
        let ssh_config = config.ssh_config.as_mut().filter(|file| *file != Path::new("none"));
        for file in ssh_config.into_iter().chain(&mut config.journal) {
            *file = match file.strip_prefix("~") {
                Ok(rest) => home::dir()?.join(rest),
                Err(_) => path.with_file_name(&*file),
            };
        }
        config.path = path.into();
        config.check().map(|()| config)
    }

    fn check(&self) -> anyhow::Result<()> {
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

    pub fn journal(&self) -> anyhow::Result<PathBuf> {
        Ok(self.journal.clone().map_or_else(home::journal, Ok)?)
    }

    /// The rule for a host, whatever the command.
    pub fn host_approval(&self, host: &str) -> Approval {
        self.host.get(host).and_then(|rules| rules.approval).unwrap_or(self.approval)
    }

    /// The rules for exact commands on a host.
    pub fn command_approvals(&self, host: &str) -> BTreeMap<&str, Approval> {
        let own = self.host.get(host).into_iter().flat_map(|rules| &rules.commands);
        self.commands.iter().chain(own).map(|(command, rule)| (&**command, *rule)).collect()
    }

    /// The rule for a call. Input, a directory or a terminal can change what a command does, so
    /// allowing an exact command allows it only when it is `plain`.
    pub fn approval(&self, host: &str, command: &str, plain: bool) -> Approval {
        let exact = self.command_approvals(host).remove(command);
        exact.filter(|&rule| plain || rule == Approval::Ask).unwrap_or(self.host_approval(host))
    }

    /// The deadline of a call that asks for `seconds`.
    pub fn timeout(&self, seconds: Option<f64>) -> anyhow::Result<Duration> {
        let most = self.max_timeout.unwrap_or(Duration::from_secs(86_400));
        let default = self.timeout.unwrap_or(Duration::from_secs(60).min(most));
        seconds
            .map_or(Some(default), |seconds| Duration::try_from_secs_f64(seconds).ok())
            .filter(|timeout| !timeout.is_zero() && *timeout <= most)
            .with_context(|| format!("a timeout must be over 0 and at most {} s", most.as_secs()))
    }

    /// What to note on a record, while debug mode lasts.
    pub fn debug_note(&self) -> Option<String> {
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

    pub fn limit(&self, stream: StreamName) -> Limit {
        let [keep, total, _] = self.sizes(stream);
        let tail = (keep / 4).min(64 << 10);
        match stream {
            StreamName::Stdout => Limit::new(keep - tail, tail),
            StreamName::Stderr => {
                Limit::new(0, keep.saturating_mul(self.stderr_scale()).min(total))
            }
        }
    }

    pub fn total(&self, stream: StreamName) -> Amounts {
        let [_, total, _] = self.sizes(stream);
        let memory = if stream == StreamName::Stderr { total } else { total / 32 };
        Amounts { memory, spool: total - memory }
    }

    pub fn shown(&self) -> Budgets {
        let [stdout, stderr] = StreamName::BOTH.map(|stream| self.sizes(stream)[2]);
        Budgets { stdout: stdout as usize, stderr: (stderr * self.stderr_scale()) as usize }
    }
}

fn default_file() -> anyhow::Result<PathBuf> {
    let path = home::dir()?.join(".config/verbatim/mcp.toml");
    if !path.exists() {
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, TEMPLATE))
            .with_context(|| format!("cannot create {}", path.display()))?;
    }
    Ok(path)
}

/// Reads a value as the command line would, whether or not it is in quotes.
fn parsed<'de, D: Deserializer<'de>, T>(
    value: D,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let value = toml::Value::deserialize(value)?;
    parse(value.as_str().unwrap_or(&value.to_string())).map(Some).map_err(de::Error::custom)
}

fn link<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Link>, D::Error> {
    parsed(value, |text| Ok(text.parse()?))
}

fn size<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u64>, D::Error> {
    parsed(value, units::size)
}

fn time<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Duration>, D::Error> {
    parsed(value, |text| units::duration(text).map(|time| time.min(LONGEST_TIME)))
}

fn moment<'de, D: Deserializer<'de>>(value: D) -> Result<Option<SystemTime>, D::Error> {
    parsed(value, |text| {
        humantime::parse_rfc3339(text)
            .map_err(|_| "use a time in UTC, such as 2030-01-31T14:30:00Z".into())
    })
}

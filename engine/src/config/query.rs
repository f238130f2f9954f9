//! Asking `ssh -G` what a destination means. It alone knows `Include`, `Match` and the rest.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use verbatim_core::{Kind, Limit, StreamName, TransportError};

use super::tokens::{LocalUser, error};
use super::values::Values;
use crate::local::Helper;
use crate::request::{Command, Destination, split_setting};
use crate::runtime::Executor;

/// `Match exec` can run anything.
const TIME_LIMIT: Duration = Duration::from_secs(15);

const OUTPUT_LIMIT: u64 = 1 << 20;

/// What a connection is for, as `Match` can see it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SessionType {
    /// That of a jump host, or a master.
    None,
    Shell,
    Exec(Vec<u8>),
}

/// What of a [`SessionType`] the configuration looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sensitivity {
    Nothing,
    Type,
    Command,
}

impl SessionType {
    /// With only what matters under this `sensitivity`.
    pub fn reduced(self, sensitivity: Sensitivity) -> Self {
        match (self, sensitivity) {
            (_, Sensitivity::Nothing) => Self::Shell,
            (Self::Exec(_), Sensitivity::Type) => Self::Exec(b"true".into()),
            (other, _) => other,
        }
    }
}

/// A question for `ssh -G`.
#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub destination: Destination,
    /// As `ssh -F`.
    pub file: Option<PathBuf>,
    /// As `ssh -o`.
    pub options: Vec<String>,
    pub session: SessionType,
}

pub(crate) struct Answer {
    pub values: Values,
    /// Whom they are for.
    pub user: LocalUser,
    pub ssh_version: Option<(u32, u32)>,
    pub sensitivity: Sensitivity,
}

impl Query {
    /// Adds what `ssh` must be told, from the flags to the command.
    pub fn add_arguments(&self, command: &mut Command) {
        let Self { destination, file, options, session } = self;
        match session {
            SessionType::None => command.arg("-N"),
            SessionType::Shell => &mut *command,
            SessionType::Exec(_) => command.args(["-o", "RemoteCommand=none"]),
        };
        let port = destination.port.map(|it| it.to_string());
        for (flag, value) in [("-l", &destination.user), ("-p", &port), ("-J", &destination.jump)] {
            value.iter().for_each(|value| _ = command.args([flag, value]));
        }
        file.iter().for_each(|path| _ = command.arg("-F").arg(path));
        options.iter().for_each(|option| _ = command.args(["-o", option]));
        destination.identities.iter().for_each(|path| _ = command.arg("-i").arg(path));
        command.args(["-T", "--", &destination.name]);
        if let SessionType::Exec(line) = session {
            command.arg(OsStr::from_bytes(line));
        }
    }

    /// Whether the caller has given the setting `name`, and not a file.
    pub fn gives(&self, name: &str) -> bool {
        self.options.iter().any(|option| split_setting(option).0.eq_ignore_ascii_case(name))
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = Command::argv(["ssh", flags]);
        self.add_arguments(&mut command);
        command
            .timeout(TIME_LIMIT)
            .limit(StreamName::Stdout, Limit::new(OUTPUT_LIMIT, 0).then_stop());
        command.limit(StreamName::Stderr, Limit::new(OUTPUT_LIMIT, OUTPUT_LIMIT));
        // A `Match exec` may start something that is meant to stay, such as a tunnel.
        command.linger(Duration::from_millis(200)).cleanup(false);
        command
    }

    pub async fn ask(&self, executor: &Executor) -> Result<Answer, TransportError> {
        // Only its log shows its version, and which `Match` lines it has read.
        let helper = Helper::start(executor, self.command("-Gvv"))
            .map_err(|it| error("bad_config", it.to_string()))?;
        let user = executor.unblock(LocalUser::get).await;
        let record = helper.record().await;
        let tail = record.stderr.tail.as_ref().map_or(&[][..], |tail| &tail.data);
        let log = String::from_utf8_lossy(&[&record.stderr.data, tail].concat()).into_owned();
        match (&record.transport_error, record.stdout.bytes()) {
            // A program that ignores SIGCHLD sees no status, and `ssh` prints nothing if it fails.
            (None, Ok(printed @ [_, ..]))
                if record.success() || record.termination.kind == Kind::Unknown =>
            {
                let values = Values::parse(String::from_utf8_lossy(printed).lines());
                let version = version(&log).unwrap_or_default();
                let sensitivity = match record.stderr.truncated {
                    _ if version < (10, 0) => Sensitivity::Nothing,
                    true => Sensitivity::Command,
                    false => sensitivity(&log),
                };
                Ok(Answer { values, user, ssh_version: Some(version), sensitivity })
            }
            (Some(failure), _) if failure.code == "not_found" => {
                let values = self.without_ssh(&user)?;
                Ok(Answer { values, user, ssh_version: None, sensitivity: Sensitivity::Nothing })
            }
            _ => {
                let message = format!("`ssh -G` {record}; check the SSH configuration and options");
                let said = log
                    .lines()
                    .filter(|it| !it.starts_with("debug") && !it.starts_with("OpenSSH_"));
                Err(error("bad_config", message)
                    .with_diagnostics(Vec::from_iter(said).join("\n").as_bytes()))
            }
        }
    }

    async fn values(executor: &Executor, command: Command) -> Values {
        let Ok(helper) = Helper::start(executor, command) else {
            return Values::parse([].into_iter());
        };
        Values::parse(String::from_utf8_lossy(&helper.record().await.stdout.data).lines())
    }

    /// Whether `LogLevel` hides banners. [`ask`](Self::ask) cannot tell, since it sets its own.
    pub async fn is_quiet(&self, executor: &Executor) -> bool {
        let values = Self::values(executor, self.command("-G")).await;
        matches!(values.text("loglevel"), Some("QUIET" | "SILENT" | "FATAL" | "ERROR"))
    }

    /// Whether the configuration sets `ServerAliveInterval 0`. `ssh -G` prints that by default too, so it
    /// is asked again, with a last line that sets another interval if nothing has set one.
    pub async fn turns_off_keepalives(self: Arc<Self>, executor: Executor) -> bool {
        let is_zero = |values: Values| values.text("serveraliveinterval") == Some("0");
        if is_zero(Values::parse(self.options.iter().map(String::as_str))) {
            return true;
        }
        let file = self.file.clone();
        let text = executor.unblock(move || {
            let system = if file.is_none() { "Include /etc/ssh/ssh_config" } else { "" };
            let own =
                std::fs::read(file.unwrap_or_else(|| LocalUser::get().home.join(".ssh/config")));
            let last = format!("\nHost *\n{system}\nHost *\nServerAliveInterval 1\n");
            [own.unwrap_or_default(), last.into()].concat()
        });
        let mut command =
            Self { file: Some("/dev/stdin".into()), ..Self::clone(&self) }.command("-G");
        command.input(text.await);
        is_zero(Self::values(&executor, command).await)
    }

    /// Explicit settings are enough on a machine without `ssh`, unless a file might say otherwise.
    fn without_ssh(&self, user: &LocalUser) -> Result<Values, TransportError> {
        let Self { destination, options, .. } = self;
        let file = self.file.clone().unwrap_or_else(|| user.home.join(".ssh/config"));
        if file.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            let message = format!(
                "reading {} needs the `ssh` program; install it, or use the config `none`",
                file.display()
            );
            return Err(error("ssh_not_found", message));
        }
        let explicit = [
            destination.user.as_ref().map(|user| format!("user {user}")),
            destination.port.map(|port| format!("port {port}")),
            destination.jump.as_ref().map(|hops| format!("proxyjump {hops}")),
        ];
        let identities =
            destination.identities.iter().map(|path| format!("identityfile {}", path.display()));
        let lines: Vec<String> = explicit
            .into_iter()
            .flatten()
            .chain(identities)
            .chain(options.iter().cloned())
            .collect();
        let values = Values::parse(lines.iter().map(String::as_str));
        match values.first_unknown() {
            Some(name) => Err(error(
                "ssh_not_found",
                format!("the setting {name} needs the `ssh` program; install it"),
            )),
            None => Ok(values),
        }
    }
}

fn version(log: &str) -> Option<(u32, u32)> {
    let mut numbers = log.split_once("OpenSSH_")?.1.split(|it: char| !it.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn sensitivity(log: &str) -> Sensitivity {
    let criteria = log.lines().filter_map(|line| line.strip_prefix("debug2: checking match for "));
    let words = criteria.flat_map(|line| line.split(|it: char| !it.is_ascii_alphabetic()));
    let seen = words.map(|word| match &*word.to_lowercase() {
        "command" => Sensitivity::Command,
        "sessiontype" => Sensitivity::Type,
        _ => Sensitivity::Nothing,
    });
    seen.max().unwrap_or(Sensitivity::Nothing)
}

//! Asking `ssh -G` what a destination means. It alone knows `Include`, `Match` and the rest.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use verbatim_core::{Kind, Limit, StreamName, TransportError};

use super::tokens::{LocalUser, error};
use super::values::Values;
use crate::local::Helper;
use crate::request::{Command, Destination};
use crate::runtime::Executor;

/// `Match exec` can run anything.
const TIME_LIMIT: Duration = Duration::from_secs(15);

const OUTPUT_LIMIT: u64 = 1 << 20;

/// A question for `ssh -G`.
#[derive(Debug)]
pub(crate) struct Query {
    pub destination: Destination,
    /// As `ssh -F`.
    pub file: Option<PathBuf>,
    /// As `ssh -o`.
    pub options: Vec<String>,
}

impl Query {
    fn command(&self, file: Option<&Path>) -> Command {
        let Self { destination, options, .. } = self;
        let mut command = Command::argv(["ssh", "-G", "-T"]);
        let flags = [
            ("-l", destination.user.clone()),
            ("-p", destination.port.map(|it| it.to_string())),
            ("-J", destination.jump.clone()),
        ];
        flags
            .iter()
            .filter_map(|(flag, value)| Some([*flag, value.as_deref()?]))
            .for_each(|flag| _ = command.args(flag));
        file.iter().for_each(|path| _ = command.arg("-F").arg(path));
        options.iter().for_each(|option| _ = command.args(["-o", option]));
        destination.identities.iter().for_each(|path| _ = command.arg("-i").arg(path));
        command
            .args(["--", &destination.name])
            .timeout(TIME_LIMIT)
            .limit(StreamName::Stdout, Limit::new(OUTPUT_LIMIT, 0).then_stop());
        // A `Match exec` may start something that is meant to stay, such as a tunnel.
        command.linger(Duration::from_millis(200)).cleanup(false);
        command
    }

    /// The settings, and whom they are for.
    pub async fn ask(&self, executor: &Executor) -> Result<(Values, LocalUser), TransportError> {
        let helper = Helper::start(executor, self.command(self.file.as_deref()), None)
            .map_err(|problem| error("bad_config", problem.to_string()))?;
        let user = executor.unblock(LocalUser::get).await;
        let record = helper.record().await;
        let values = match (&record.transport_error, record.stdout.bytes()) {
            // A program that ignores SIGCHLD sees no status, and `ssh` prints nothing if it fails.
            (None, Ok(printed @ [_, ..]))
                if record.success() || record.termination.kind == Kind::Unknown =>
            {
                Values::parse(String::from_utf8_lossy(printed).lines())
            }
            (Some(failure), _) if failure.code == "not_found" => self.without_ssh(&user)?,
            _ => {
                let message = format!("`ssh -G` {record}; check the SSH configuration and options");
                return Err(helper.explain(error("bad_config", message)).await);
            }
        };
        Ok((values, user))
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
        let mut command = self.command(Some(Path::new("/dev/stdin")));
        command.input(text.await);
        let Ok(helper) = Helper::start(&executor, command, None) else { return false };
        is_zero(Values::parse(String::from_utf8_lossy(&helper.record().await.stdout.data).lines()))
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

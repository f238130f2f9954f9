//! Asking `ssh -G` what a destination means. It alone knows `Include`, `Match` and the rest.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use verbatim_core::{Kind, Limit, Phase, StreamName, TransportError};

use super::settings::Settings;
use super::tokens::LocalUser;
use super::values::Values;
use crate::command::Command;
use crate::destination::Destination;
use crate::engine::Shared;
use crate::local::Helper;

/// `Match exec` can run anything.
const TIME_LIMIT: Duration = Duration::from_secs(15);

const OUTPUT_LIMIT: u64 = 1 << 20;

/// How long an answer is reused, and so how long a change of configuration can go unnoticed.
const FRESH: Duration = Duration::from_secs(60);

const MAX_JUMPS: usize = 8;

/// The hosts to log in to, in order. The last is the destination.
#[derive(Clone, Debug)]
pub(crate) struct Route(pub(super) Arc<[Settings]>);

impl Route {
    fn digests(&self) -> impl Iterator<Item = [u8; 32]> {
        self.0.iter().map(|settings| settings.digest)
    }
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        self.digests().eq(other.digests())
    }
}

impl Eq for Route {}

impl Hash for Route {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digests().for_each(|digest| digest.hash(hasher));
    }
}

#[derive(Default)]
pub(super) struct Routes(Mutex<HashMap<Destination, (Instant, Route)>>);

pub(super) fn error(code: &str, message: impl Into<String>) -> TransportError {
    TransportError::new(Phase::Config, code, message)
}

pub(super) async fn route(
    shared: &Arc<Shared>,
    destination: &Destination,
) -> Result<Route, TransportError> {
    if let Some(route) = &destination.route {
        return Ok(route.clone());
    }
    let is_fresh = |(resolved, _): &(Instant, Route)| resolved.elapsed() < FRESH;
    if let Some((_, route)) =
        shared.memory.routes.0.lock().get(destination).filter(|it| is_fresh(it))
    {
        return Ok(route.clone());
    }
    let mut route = vec![resolve(shared, destination, &shared.options.ssh_options).await?];
    // As with `ssh`, a jump host gets the same file, but not the destination's own options.
    while let Some(hops) = &route[0].proxy_jump {
        if route.len() > MAX_JUMPS {
            return Err(error(
                "jump_loop",
                format!("more than {MAX_JUMPS} jump hosts; ProxyJump may refer to itself"),
            ));
        }
        let (earlier, last) =
            hops.rsplit_once(',').map_or((None, &**hops), |(earlier, last)| (Some(earlier), last));
        let mut hop = Destination::new(format!("ssh://{}", last.trim_start_matches("ssh://")))
            .normalized()
            .map_err(|problem| error("bad_config", format!("ProxyJump has an {problem}")))?;
        hop.jump = earlier.map(Into::into);
        route.insert(0, resolve(shared, &hop, &[]).await?);
    }
    let mut routes = shared.memory.routes.0.lock();
    if routes.len() == routes.capacity() {
        routes.retain(|_, known| is_fresh(known));
    }
    let route = Route(route.into());
    routes.insert(destination.clone(), (Instant::now(), route.clone()));
    Ok(route)
}

/// A question for `ssh -G`.
#[derive(Debug)]
pub(super) struct Query {
    pub destination: Destination,
    options: Vec<String>,
}

impl Query {
    fn command(&self, file: Option<&Path>) -> Command {
        let Self { destination, options } = self;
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
}

/// Whether the configuration sets `ServerAliveInterval 0`. `ssh -G` prints that by default too, so it
/// is asked again, with a last line that sets another interval if nothing has set one.
pub(super) async fn turns_off_keepalives(shared: Arc<Shared>, query: Arc<Query>) -> bool {
    let is_zero = |values: Values| values.text("serveraliveinterval") == Some("0");
    if is_zero(Values::parse(query.options.iter().map(String::as_str))) {
        return true;
    }
    let file = shared.options.ssh_config.clone();
    let text = shared.runtime.unblock(move || {
        let system = if file.is_none() { "Include /etc/ssh/ssh_config" } else { "" };
        let own = std::fs::read(file.unwrap_or_else(|| LocalUser::get().home.join(".ssh/config")));
        let last = format!("\nHost *\n{system}\nHost *\nServerAliveInterval 1\n");
        [own.unwrap_or_default(), last.into()].concat()
    });
    let mut command = query.command(Some(Path::new("/dev/stdin")));
    command.input(text.await);
    let Ok(helper) = Helper::start(&shared, command, None) else { return false };
    is_zero(Values::parse(String::from_utf8_lossy(&helper.record().await.stdout.data).lines()))
}

async fn resolve(
    shared: &Arc<Shared>,
    destination: &Destination,
    common: &[String],
) -> Result<Settings, TransportError> {
    let file = shared.options.ssh_config.as_deref();
    let options = [&destination.options, common].concat();
    let query = Arc::new(Query { destination: destination.clone(), options });
    let command = query.command(file);
    let helper = Helper::start(shared, command, None)
        .map_err(|problem| error("bad_config", problem.to_string()))?;
    // Loading the crypto library takes about as long as `ssh` does, so both go at once.
    let user = shared.runtime.unblock(|| {
        ssh2::init();
        LocalUser::get()
    });
    let user = user.await;
    let record = helper.record().await;

    let values = match (&record.transport_error, record.stdout.bytes()) {
        // A program that ignores SIGCHLD sees no status, and `ssh` prints nothing if it fails.
        (None, Ok(printed @ [_, ..]))
            if record.success() || record.termination.kind == Kind::Unknown =>
        {
            Values::parse(String::from_utf8_lossy(printed).lines())
        }
        (Some(failure), _) if failure.code == "not_found" => {
            without_ssh(destination, &query.options, file, &user)?
        }
        _ => {
            let message = format!("`ssh -G` {record}; check the SSH configuration and options");
            return Err(helper.explain(error("bad_config", message)).await);
        }
    };
    let mut settings = Settings::new(&query, &values, &user)?;
    // `ssh` drops a key that it cannot find, with a warning that no one would see here.
    if let Some(missing) =
        destination.identities.iter().find(|path| !settings.names_identity(path, &user))
    {
        settings.missing_identity = Some(missing.clone());
    }
    Ok(settings)
}

/// Explicit settings are enough on a machine without `ssh`, unless a file might say otherwise.
fn without_ssh(
    destination: &Destination,
    options: &[String],
    file: Option<&Path>,
    user: &LocalUser,
) -> Result<Values, TransportError> {
    let file = file.map_or_else(|| user.home.join(".ssh/config"), Into::into);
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
    let lines: Vec<String> =
        explicit.into_iter().flatten().chain(identities).chain(options.iter().cloned()).collect();
    let values = Values::parse(lines.iter().map(String::as_str));
    match values.first_unknown() {
        Some(name) => Err(error(
            "ssh_not_found",
            format!("the setting {name} needs the `ssh` program; install it"),
        )),
        None => Ok(values),
    }
}

//! From a destination to a session that has logged in.

mod agent;
mod algorithms;
mod auth;
mod config;
mod dial;
mod host_key;
mod identities;
mod key_file;
mod known_hosts;
mod pattern;
mod settings;
mod tokens;

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use verbatim_core::{Phase, Target, TransportError};

pub use algorithms::Algorithms;
pub(crate) use config::Route;

use crate::command::Command;
use crate::destination::{Destination, Resolved};
use crate::engine::Shared;
use crate::error::Error;
use crate::local::Helper;
use crate::runtime::Runtime;
use crate::ssh::{self, Keepalive, Login, Socket, Transport, Tunnel};
use host_key::Trust;
use settings::Settings;

/// The code of a server that hung up before its greeting, as one does at `MaxStartups`.
pub(crate) const TURNED_AWAY: &str = "turned_away";

/// What a client remembers from one login to the next.
#[derive(Default)]
pub(crate) struct Memory {
    routes: config::Routes,
    keys: key_file::Unlocked,
}

/// Hears each step as it begins, with what is known of the target by then.
type Progress<'a> = &'a (dyn Fn(Phase, &Target) + Sync);

/// Logs in to `destination`, through each of its jump hosts in turn.
pub(crate) async fn log_in(
    shared: &Arc<Shared>,
    destination: &Destination,
    progress: Progress<'_>,
) -> Result<Login, TransportError> {
    if destination.adopted.is_some() {
        let message = "the adopted session has ended; log in again and adopt the new one";
        return Err(TransportError::new(Phase::Connect, "session_ended", message));
    }
    progress(Phase::Config, &destination.target());
    let Route(route) = config::route(shared, destination).await?;
    let mut targets: Vec<Target> = route.iter().map(Settings::target).collect();
    let mut previous = None;
    for (index, settings) in route.iter().enumerate() {
        let mut report = |phase: Phase, host_key: Option<&str>| {
            targets[index].host_key = host_key.map(Into::into);
            progress(phase, &whole(&targets));
        };
        let mut hop = Hop { shared, settings, report: &mut report, proxy: None };
        let result = hop.log_in(previous).await;
        previous = Some(match (result, hop.proxy) {
            (Ok(transport), proxy) => Login { transport, proxy, target: whole(&targets) },
            (Err(mut error), proxy) => {
                if index + 1 < route.len() {
                    error.message = format!("jump host {}: {}", settings.alias, error.message);
                }
                return Err(match proxy {
                    Some(proxy) => proxy.explain(error).await,
                    None => error,
                });
            }
        });
    }
    Ok(previous.expect("a route ends at its destination"))
}

/// The last of a route's targets, with the others as its jumps.
fn whole(targets: &[Target]) -> Target {
    let (last, jumps) = targets.split_last().expect("a route ends at its destination");
    let mut target = last.clone();
    target.jumps = jumps.to_vec();
    target
}

pub(crate) async fn resolve(
    shared: &Arc<Shared>,
    destination: Destination,
) -> Result<Resolved, TransportError> {
    let mut destination =
        destination.normalized().map_err(|error| config::error("bad_config", error.to_string()))?;
    if destination.adopted.is_some() {
        return Ok(Resolved { target: destination.target(), proxy_command: None, destination });
    }
    let route = config::route(shared, &destination).await?;
    let Route(hops) = destination.route.insert(route);
    let target = whole(&hops.iter().map(Settings::target).collect::<Vec<_>>());
    Ok(Resolved { target, proxy_command: hops[0].proxy_command.clone(), destination })
}

/// One host of a route.
struct Hop<'a> {
    shared: &'a Arc<Shared>,
    settings: &'a Settings,
    report: &'a mut (dyn FnMut(Phase, Option<&str>) + Send),
    proxy: Option<Helper>,
}

impl Hop<'_> {
    async fn log_in(&mut self, via: Option<Login>) -> Result<Transport, TransportError> {
        let (shared, settings) = (self.shared, self.settings);
        let runtime = &*shared.runtime;
        let mut phase = Phase::Resolve;
        let greeting = async {
            let socket = self.reach(via, &mut phase).await?;
            phase = Phase::Handshake;
            (self.report)(Phase::Handshake, None);
            let trust = Trust::load(runtime, settings, &socket).await?;
            let algorithms = Algorithms::new(settings, &trust);
            let session =
                runtime.handshake(socket.clone(), algorithms).await.map_err(handshake_error)?;
            Ok((socket, session, trust))
        };
        let Some(greeted) = runtime.within(settings.connect_timeout, greeting).await else {
            let message = format!(
                "{} did not answer within {} s; check the address, or raise ConnectTimeout",
                settings.endpoint(),
                settings.connect_timeout.as_secs()
            );
            return Err(TransportError::new(phase, "connect_timeout", message));
        };
        let (socket, session, trust) = greeted?;

        let offered = host_key::Offered::by(&session)?;
        (self.report)(Phase::HostKey, Some(&offered.fingerprint));
        trust.check(shared, settings, &offered).await?;
        (self.report)(Phase::Auth, Some(&offered.fingerprint));
        auth::log_in(shared, settings, &session, &socket).await?;
        Ok(Transport::new(session, socket, settings.keepalive.clone()))
    }

    /// A socket whose other end is the host.
    async fn reach(
        &mut self,
        via: Option<Login>,
        phase: &mut Phase,
    ) -> Result<Socket, TransportError> {
        let (runtime, settings) = (&*self.shared.runtime, self.settings);
        let direct = via.is_none() && settings.proxy_command.is_none();
        let mut addresses = Vec::new();
        if direct {
            (self.report)(Phase::Resolve, None);
            addresses = dial::look_up(runtime, settings).await?;
        }
        *phase = Phase::Connect;
        (self.report)(Phase::Connect, None);
        if direct {
            return dial::connect(runtime, settings, addresses).await;
        }

        let failed = |cause: &dyn std::fmt::Display| {
            TransportError::new(
                Phase::Connect,
                "proxy_failed",
                format!("cannot start the proxy: {cause}"),
            )
        };
        let (near, far) = UnixStream::pair().map_err(|error| failed(&error))?;
        if let Some(via) = via {
            let far = Socket::new(runtime, far).map_err(|error| failed(&error))?;
            let tunnel =
                Tunnel::open(via, &settings.host, settings.port, far).await.map_err(|error| {
                    let message = format!(
                        "the jump host did not reach {}: {}",
                        settings.endpoint(),
                        error.message
                    );
                    TransportError::new(Phase::Connect, "jump_failed", message)
                })?;
            self.shared.spawn(tunnel.carry(runtime.timer()));
        } else if let Some(line) = &settings.proxy_command {
            let command = Command::argv(["/bin/sh", "-c", &format!("exec {line}")]);
            self.proxy = Some(
                Helper::start(self.shared, command, Some(far.into()))
                    .map_err(|error| failed(&error))?,
            );
        }
        Socket::new(runtime, near).map_err(|error| failed(&error))
    }
}

fn handshake_error(error: ssh2::Error) -> TransportError {
    use libssh2_sys::{
        LIBSSH2_ERROR_KEX_FAILURE as KEX_FAILURE,
        LIBSSH2_ERROR_METHOD_NOT_SUPPORTED as METHOD_NOT_SUPPORTED,
    };
    const NO_AGREEMENT: &str = "there is no algorithm in common, or the connection was lost; \
        compare KexAlgorithms, HostKeyAlgorithms, Ciphers and MACs with the server's";

    let cause = error.message();
    let (code, message) = match error.code() {
        // libssh2 has one code for both causes.
        ssh2::ErrorCode::Session(KEX_FAILURE | METHOD_NOT_SUPPORTED) => (
            "handshake_failed",
            format!("{cause}: {NO_AGREEMENT}"),
        ),
        // The words of libssh2's session.c, which has no code for this step.
        _ if cause.contains("banner") => (
            TURNED_AWAY,
            "the connection closed before the server's greeting; it may be busy (MaxStartups), or not be SSH".into(),
        ),
        _ => ("handshake_failed", format!("{cause}; see the server's log")),
    };
    TransportError::new(Phase::Handshake, code, message)
        .with_diagnostics(&ssh::take_farewell().unwrap_or_default())
}

/// Takes over a session that someone else has logged in with.
pub(crate) fn adopt(
    runtime: &dyn Runtime,
    session: ssh2::Session,
    mut target: Target,
) -> Result<Login, Error> {
    if !session.authenticated() {
        return Err(Error::Adoption("it has not logged in".into()));
    }
    let socket = ssh::duplicate_socket(&session)
        .and_then(|socket| Socket::new(runtime, socket))
        .map_err(|error| Error::Adoption(format!("its socket cannot be used: {error}")))?;
    let peer = dial::peer(&socket);
    (target.host, target.port) = peer.map(|peer| (peer.ip().to_string(), peer.port())).unzip();
    target.host_key = host_key::Offered::by(&session).ok().map(|offered| offered.fingerprint);
    Ok(Login {
        transport: Transport::new(session, socket, Keepalive::default()),
        target,
        proxy: None,
    })
}

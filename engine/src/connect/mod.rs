//! From a destination to a session that has logged in.

mod agent;
mod algorithms;
mod auth;
mod config;
mod dial;
mod hop;
mod host_key;
mod identities;
mod key_file;
mod known_hosts;
mod pattern;
mod settings;
mod tokens;
mod values;

use std::sync::Arc;

use verbatim_core::{Phase, Target, TransportError};

pub use algorithms::Algorithms;
pub(crate) use config::Route;

use crate::destination::{Destination, Resolved};
use crate::engine::Shared;
use crate::error::Error;
use crate::runtime::Runtime;
use crate::ssh::{self, KeepaliveSettings, Login, Socket, Transport};
use hop::Hop;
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
    let checked = shared.options.validate().and_then(|()| destination.normalized());
    let mut destination =
        checked.map_err(|error| config::error("bad_config", error.to_string()))?;
    if destination.adopted.is_some() {
        return Ok(Resolved { target: destination.target(), proxy_command: None, destination });
    }
    let route = config::route(shared, &destination).await?;
    let Route(hops) = destination.route.insert(route);
    let target = whole(&hops.iter().map(Settings::target).collect::<Vec<_>>());
    Ok(Resolved { target, proxy_command: hops[0].proxy_command.clone(), destination })
}

/// Takes over a session that someone else has logged in with.
pub(crate) fn adopt(
    runtime: &Arc<dyn Runtime>,
    session: ssh2::Session,
    mut target: Target,
) -> Result<Login, Error> {
    if !session.authenticated() {
        return Err(Error::Adoption("it has not logged in".into()));
    }
    let socket = ssh::duplicate_socket(&session)
        .and_then(|socket| Socket::new(&**runtime, socket))
        .map_err(|error| Error::Adoption(format!("its socket cannot be used: {error}")))?;
    let peer = dial::peer(&socket);
    (target.host, target.port) = peer.map(|peer| (peer.ip().to_string(), peer.port())).unzip();
    target.host_key = host_key::Offered::by(&session).ok().map(|offered| offered.fingerprint);
    let keepalive = KeepaliveSettings { interval: None, count_max: 3, are_off: None };
    Ok(Login {
        transport: Transport::new(runtime.clone(), session, socket, keepalive),
        target,
        proxy: None,
    })
}

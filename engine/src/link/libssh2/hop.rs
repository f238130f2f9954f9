//! Reaching each host of a route in turn, and logging in to it.

use std::os::unix::net::UnixStream;

use verbatim_core::{Phase, Target, TransportError};

use super::algorithms::Algorithms;
use super::handshake::shake_hands;
use super::link::Libssh2Link;
use super::session::Session;
use super::tunnel::Tunnel;
use super::{Context, auth, dial};
use crate::config::{Offered, Route, Settings, Trust};
use crate::link::login::{Login, Progress};
use crate::local::Helper;
use crate::request::Command;
use crate::runtime::Socket;

pub(crate) async fn log_in(
    context: Context<'_>,
    route: &Route,
    progress: Progress<'_>,
) -> Result<Login, TransportError> {
    let (mut target, mut previous) = (route.target(), None);
    for (index, settings) in route.hops.iter().enumerate() {
        let mut hop = Hop { context, settings, index, target: &mut target, progress, proxy: None };
        let (outcome, proxy) = (hop.log_in(previous).await, hop.proxy);
        let mut error = match outcome {
            Ok(session) => {
                let link = Libssh2Link::new(session, proxy);
                previous = Some(Login::new(context.executor, link, target.clone(), Some(settings)));
                continue;
            }
            Err(error) => error,
        };
        if index < target.jumps.len() {
            error.message = format!("jump host {}: {}", settings.alias, error.message);
        }
        return Err(match proxy {
            Some(proxy) => proxy.explain(error).await,
            None => error,
        });
    }
    Ok(previous.expect("a route ends at its destination"))
}

/// One host of a route.
struct Hop<'a> {
    context: Context<'a>,
    settings: &'a Settings,
    index: usize,
    /// The whole route's.
    target: &'a mut Target,
    progress: Progress<'a>,
    proxy: Option<Helper>,
}

impl Hop<'_> {
    fn report(&self, phase: Phase) {
        (self.progress)(phase, self.target);
    }

    async fn log_in(&mut self, via: Option<Login>) -> Result<Session, TransportError> {
        let (runtime, settings) = (&**self.context.executor, self.settings);
        let mut phase = Phase::Resolve;
        let greeting = async {
            let socket = self.reach(via, &mut phase).await?;
            phase = Phase::Handshake;
            self.report(Phase::Handshake);
            let trust = Trust::load(runtime, settings, socket.peer().map(|it| it.ip())).await?;
            let algorithms = Algorithms::new(settings, &trust);
            let session = shake_hands(&socket, &algorithms).await?;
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

        let offered = Offered::parse(session.host_key().map(|(blob, _)| blob).unwrap_or_default())?;
        let own = if self.index < self.target.jumps.len() {
            &mut self.target.jumps[self.index]
        } else {
            &mut *self.target
        };
        own.host_key = Some(offered.fingerprint.clone());
        self.report(Phase::HostKey);
        trust.check(runtime, self.context.prompter, settings, &offered).await?;
        self.report(Phase::Auth);
        auth::log_in(self.context, settings, &session, &socket).await?;
        Ok(Session::new(session, socket))
    }

    /// A socket whose other end is the host.
    async fn reach(
        &mut self,
        via: Option<Login>,
        phase: &mut Phase,
    ) -> Result<Socket, TransportError> {
        let (runtime, settings) = (&**self.context.executor, self.settings);
        let direct = via.is_none() && settings.proxy_command.is_none();
        let mut addresses = Vec::new();
        if direct {
            self.report(Phase::Resolve);
            addresses = dial::look_up(runtime, settings).await?;
        }
        *phase = Phase::Connect;
        self.report(Phase::Connect);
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
            self.context.executor.start(tunnel.carry(runtime.timer()));
        } else if let Some(line) = &settings.proxy_command {
            let command = Command::argv(["/bin/sh", "-c", &format!("exec {line}")]);
            self.proxy = Some(
                Helper::start(self.context.executor, command, Some(far.into()))
                    .map_err(|error| failed(&error))?,
            );
        }
        Socket::new(runtime, near).map_err(|error| failed(&error))
    }
}

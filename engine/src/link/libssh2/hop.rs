//! Reaching each host of a route in turn, and logging in to it.

use std::future::{pending, poll_fn};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_lite::future::or;
use verbatim_core::{LinkKind, Phase, Target, TransportError};

use super::algorithms::Algorithms;
use super::auth::{self, History};
use super::dial;
use super::forwarding::Forwarder;
use super::handshake::shake_hands;
use super::link::Libssh2Link;
use super::session::Session;
use super::tunnel::Tunnel;
use crate::call::Live;
use crate::config::{Offered, Route, Settings, Trust};
use crate::link::banners::{Banners, HUMAN_PATIENCE};
use crate::link::context::{Context, trace};
use crate::link::failure::{Cause, Failure};
use crate::link::login::Login;
use crate::local::Helper;
use crate::request::Command;
use crate::runtime::Socket;

/// If the login `may_switch` to OpenSSH, it gives up as soon as it meets something that it lacks.
pub(in crate::link) async fn log_in(
    context: Context<'_>,
    route: &Route,
    may_switch: bool,
) -> Result<Login, Failure> {
    let (mut target, mut previous, mut history) = (route.target(), None, History::new(may_switch));
    target.link = Some(LinkKind::Libssh2);
    for (index, settings) in route.hops.iter().enumerate() {
        let (is_jump, history) = (index + 1 < route.hops.len(), &mut history);
        let mut hop = Hop { context, settings, index, target: &mut target, history, proxy: None };
        let (outcome, proxy) = (hop.log_in(previous).await, hop.proxy);
        let Failure { mut error, mut cause } = match outcome {
            Ok(session) => {
                let agent = settings.forwarded_agent.clone().filter(|_| !is_jump);
                let forwarder = agent.map(|path| Forwarder::new(context.executor.runtime(), path));
                let link = Libssh2Link::new(session, proxy, forwarder);
                previous = Some(Login::new(context.executor, link, target.clone(), Some(settings)));
                continue;
            }
            Err(failure) => failure,
        };
        if is_jump {
            error.message = format!("jump host {}: {}", settings.alias, error.message);
        }
        if let Some(proxy) = proxy {
            error = proxy.explain(error).await;
            // A proxy that has given up with words of its own may have had a password refused.
            if cause == Cause::Busy && error.diagnostics.is_some() {
                cause = Cause::Final;
            }
        }
        return Err(Failure {
            error,
            cause: if history.is_repeatable { cause } else { Cause::Final },
        });
    }
    (context.progress)(Phase::Open, &target);
    Ok(previous.expect("a route ends at its destination"))
}

/// One host of a route.
struct Hop<'a> {
    context: Context<'a>,
    settings: &'a Settings,
    index: usize,
    /// The whole route's.
    target: &'a mut Target,
    history: &'a mut History,
    proxy: Option<Helper>,
}

impl Hop<'_> {
    fn report(&self, phase: Phase) {
        (self.context.progress)(phase, self.target);
    }

    async fn log_in(&mut self, via: Option<Login>) -> Result<Session, Failure> {
        let (runtime, settings) = (&**self.context.executor, self.settings);
        let (mut phase, has_spoken) = (Phase::Resolve, AtomicBool::new(false));
        let greeting = async {
            let socket = self.reach(via, &mut phase).await?;
            phase = Phase::Handshake;
            self.report(Phase::Handshake);
            let trust = Trust::load(runtime, settings, socket.peer().map(|it| it.ip())).await?;
            if trust.needs_openssh() {
                let message = "the host is known only by a kind of key that needs the OpenSSH link";
                let error = TransportError::new(Phase::HostKey, "host_key_invalid", message);
                return Err(Failure { error, cause: Cause::Lack });
            }
            let algorithms = Algorithms::new(settings, &trust);
            let session =
                or(shake_hands(&socket, &algorithms), self.relay_proxy(&has_spoken)).await?;
            Ok::<_, Failure>((Session::new(session, socket), trust))
        };
        let expiry = async {
            runtime.sleep(settings.connect_timeout).await;
            // The proxy may have shown a sign-in link.
            if has_spoken.load(Relaxed) && settings.values.text("connecttimeout").is_none() {
                runtime.sleep(HUMAN_PATIENCE).await;
            }
            None
        };
        let Some(greeted) = or(expiry, async { Some(greeting.await) }).await else {
            let message = format!(
                "{} did not answer within {} s; check the address, or raise ConnectTimeout",
                settings.endpoint(),
                settings.connect_timeout.as_secs()
            );
            return Err(TransportError::new(phase, "connect_timeout", message).into());
        };
        let (mut session, trust) = greeted?;

        let offered = Offered::parse(session.host_key())?;
        trace!(settings, "{}; its key is {}", session.describe(), offered.fingerprint);
        let own = if self.index < self.target.jumps.len() {
            &mut self.target.jumps[self.index]
        } else {
            &mut *self.target
        };
        own.host_key = Some(offered.fingerprint.clone());
        self.report(Phase::HostKey);
        let would_ask_again =
            trust.check(runtime, self.context.prompter, settings, &offered).await?;
        self.history.is_repeatable &= !would_ask_again;
        self.report(Phase::Auth);
        auth::log_in(self.context, settings, &mut session, self.history).await.map(|()| session)
    }

    /// Shows what the proxy says, for as long as it is polled.
    async fn relay_proxy<T>(&self, has_spoken: &AtomicBool) -> T {
        let (reader, mut banners) = (self.proxy.as_ref().map(Helper::reader), Banners::default());
        while let Some(reader) = &reader
            && let Some(event) = poll_fn(|cx| reader.poll_next(cx)).await
        {
            if let Live::Output { bytes, .. } = event {
                has_spoken.store(true, Relaxed);
                banners.display(self.context.executor, self.settings, &bytes).await;
            }
        }
        pending().await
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
            trace!(settings, "connecting to {} through the jump host", settings.endpoint());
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
            trace!(settings, "connecting to {} through the ProxyCommand", settings.endpoint());
            let shell = std::env::var_os("SHELL").filter(|it| !it.is_empty());
            let mut command = Command::new(shell.unwrap_or("/bin/sh".into()));
            command.args(["-c", &format!("exec {line}")]);
            let proxy = Helper::start_carrier(self.context.executor, command, far.into());
            self.proxy = Some(proxy.map_err(|error| failed(&error))?);
        }
        Socket::new(runtime, near).map_err(|error| failed(&error))
    }
}

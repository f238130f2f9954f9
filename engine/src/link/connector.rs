//! Choosing a link, and logging in with it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use verbatim_core::{Phase, TransportError};

use super::context::{Context, Progress, trace};
use super::failure::{Cause, Failure};
use super::libssh2::{self, Adoptable};
use super::login::Login;
use super::messages::ChannelKind;
use super::openssh;
use crate::config::{Keyring, Resolver, Route, Settings, askpass_prompter};
use crate::request::{Destination, Error, Link, Options, Prompter};
use crate::runtime::Executor;

pub(crate) struct LoginRequest {
    pub route: Route,
    /// A route that was read before this may be out of date.
    pub began: Instant,
    /// Whether the route may not follow a change of the configuration.
    pub is_fixed: bool,
    /// Whether the connection is wanted because the others are full.
    pub is_additional: bool,
}

/// What a client needs for its logins, and remembers from one to the next.
pub(crate) struct Connector {
    pub resolver: Resolver,
    executor: Executor,
    options: Arc<Options>,
    prompter: Option<Prompter>,
    keyring: Arc<Keyring>,
    /// The digests of the routes on which libssh2 has lacked something.
    lacking: Mutex<HashSet<[u8; 32]>>,
}

impl Connector {
    pub fn new(executor: Executor, options: Arc<Options>) -> Self {
        let resolver = Resolver::new(executor.clone(), options.clone());
        let prompter = options.prompter.clone().or_else(askpass_prompter);
        Self {
            resolver,
            executor,
            options,
            prompter,
            keyring: Arc::default(),
            lacking: Mutex::default(),
        }
    }

    /// As [`Resolver::route`], for a login that is to follow.
    pub async fn route(&self, destination: &Destination) -> Result<Route, TransportError> {
        if destination.is_adopted() {
            let message = "the adopted session has ended; log in again and adopt the new one";
            return Err(TransportError::new(Phase::Connect, "session_ended", message));
        }
        if self.options.link != Link::OpenSsh && self.options.reuse.is_none() {
            libssh2::load_in_background(&*self.executor);
        }
        self.resolver.route(destination).await
    }

    /// Logs in, and opens the first channel.
    pub async fn connect(
        &self,
        request: LoginRequest,
        progress: Progress<'_>,
    ) -> Result<Login, Failure> {
        let LoginRequest { route, began, is_fixed, is_additional } = request;
        let (executor, prompter, keyring) = (&self.executor, self.prompter.as_ref(), &self.keyring);
        let (context, settings) = (Context { executor, prompter, keyring, progress }, route.last());
        let has_ssh = settings.ssh_version.is_some();
        let reason = match self.reason_for_openssh(&route)? {
            Some(reason) => reason,
            None => {
                trace!(settings, "link: libssh2");
                let may_switch = has_ssh && self.options.link == Link::Auto;
                match libssh2::log_in(context, &route, may_switch).await {
                    Ok(login) => return Ok(Self::open(login).await?),
                    Err(Failure { error, cause: Cause::Lack }) if may_switch => {
                        self.lacking.lock().insert(route.digest);
                        error.message
                    }
                    Err(mut failure) => {
                        if failure.cause == Cause::Lack && !has_ssh {
                            failure.error.message +=
                                "; that link needs OpenSSH's `ssh`, which is not installed";
                        }
                        return Err(failure);
                    }
                }
            }
        };
        trace!(settings, "link: openssh, because {reason}");
        if !has_ssh {
            let message =
                format!("OpenSSH's `ssh` is not installed, and is needed because {reason}");
            return Err(TransportError::new(Phase::Config, "ssh_not_found", message).into());
        }
        let current = if route.read_at >= began {
            route.clone()
        } else {
            self.resolver.refresh(&route).await?
        };
        if current != route && (is_fixed || current.last().sensitivity != settings.sensitivity) {
            let message = "the SSH configuration has changed since the destination was resolved, and `ssh` would follow the new one";
            return Err(TransportError::new(Phase::Config, "config_changed", message).into());
        }
        openssh::log_in(context, &current, self.options.reuse, !is_additional).await
    }

    /// Fails if libssh2 was chosen, and cannot do what must be done.
    fn reason_for_openssh(&self, route: &Route) -> Result<Option<String>, TransportError> {
        let mut beyond =
            route.hops.iter().flat_map(|hop| hop.beyond_libssh2().map(move |it| (hop, it)));
        match self.options.link {
            Link::OpenSsh => Ok(Some("it was chosen".into())),
            Link::Libssh2 => beyond
                .try_for_each(|(hop, (name, is_vital))| {
                    trace!(hop, "libssh2 cannot honour {name}");
                    if !is_vital && !hop.query.gives(name) {
                        return Ok(());
                    }
                    let message = format!(
                        "{name} needs the OpenSSH link; use that, or unset it for {}",
                        hop.alias
                    );
                    Err(TransportError::new(Phase::Config, "unsupported_setting", message))
                })
                .map(|()| None),
            Link::Auto if self.options.reuse.is_some() => {
                Ok(Some("the login is to be reused".into()))
            }
            Link::Auto if self.lacking.lock().contains(&route.digest) => {
                Ok(Some("libssh2 has failed here before".into()))
            }
            // It asks out of our sight, so we could not tell whether starting again would ask twice.
            Link::Auto
                if self.prompter.is_some()
                    && route.last().ssh_version.is_some()
                    && route.hops.iter().any(|hop| hop.proxy_command.is_some()) =>
            {
                Ok(Some("a ProxyCommand might ask a person".into()))
            }
            Link::Auto => {
                let shares = |hop: &Settings| {
                    hop.sharing.as_ref().is_some_and(|it| it.starts || it.path.exists())
                };
                let needed = beyond.find(|&(hop, (name, _))| name != "ControlPath" || shares(hop));
                // Only OpenSSH can tell an agent which host it is being used from.
                let last = route.last();
                let forwards = (last.forwarded_agent.is_some() && last.ssh_version.is_some())
                    .then_some("ForwardAgent");
                Ok(needed
                    .map(|(_, (name, _))| name)
                    .or(forwards)
                    .map(|name| format!("{name} is set")))
            }
        }
    }

    /// Takes over a session that someone else has logged in with. It has yet to be [opened](Self::open).
    pub fn adopt(&self, session: Adoptable, destination: &Destination) -> Result<Login, Error> {
        libssh2::adopt(&self.executor, session, destination.target())
    }

    /// Opens the first channel.
    pub async fn open(mut login: Login) -> Result<Login, TransportError> {
        login.open_first(ChannelKind::SESSION).await.map(|_| login)
    }
}

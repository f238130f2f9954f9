//! From a destination to its route.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use verbatim_core::TransportError;

use super::tokens::error;
use super::{Query, Resolved, Route, SessionType, Settings};
use crate::request::{Destination, Error, Options};
use crate::runtime::Executor;

/// How long an answer is reused, and so how long a change of configuration can go unnoticed.
const FRESH: Duration = Duration::from_secs(60);

/// Past so many, answers are kept only briefly, since a long fleet would fill memory with them.
const MANY: usize = 512;
const BRIEFLY: Duration = Duration::from_secs(1);

const MAX_JUMPS: usize = 8;

pub(crate) struct Resolver {
    executor: Executor,
    options: Arc<Options>,
    routes: Mutex<HashMap<(Destination, SessionType), Route>>,
}

impl Resolver {
    pub fn new(executor: Executor, options: Arc<Options>) -> Self {
        Self { executor, options, routes: Mutex::default() }
    }

    /// Where a caller's `destination` leads, for a `session`.
    pub async fn resolve(
        &self,
        destination: Destination,
        session: SessionType,
    ) -> Result<Resolved, TransportError> {
        let checked = self.options.validate().and_then(|()| destination.normalized());
        let destination = checked.map_err(|problem| error("bad_config", problem.to_string()))?;
        if destination.is_adopted() {
            return Ok(Resolved { target: destination.target(), proxy_command: None, destination });
        }
        Ok(self.route_for(&destination, session).await?.resolved(destination))
    }

    /// The route of every call to `destination`, unless its settings are sensitive to the session.
    pub async fn route(&self, destination: &Destination) -> Result<Route, TransportError> {
        match Route::pinned_in(destination) {
            Some(route) => Ok(route.clone()),
            None => self.recent(destination, SessionType::Shell).await,
        }
    }

    pub async fn route_for(
        &self,
        destination: &Destination,
        session: SessionType,
    ) -> Result<Route, TransportError> {
        let general = self.route(destination).await?;
        let session = session.reduced(general.last().sensitivity);
        if session == general.last().query.session {
            return Ok(general);
        }
        let route = self.recent(destination, session).await?;
        if destination.pin.is_some() && route != general {
            let message = "Match gives this command other settings than the destination was resolved with; resolve it for the command";
            return Err(error("config_changed", message));
        }
        Ok(route)
    }

    /// `route` as the files have it now, which is how `ssh` is about to read them.
    pub async fn refresh(&self, route: &Route) -> Result<Route, TransportError> {
        let Query { destination, session, .. } = &*route.last().query;
        self.read(destination, session.clone()).await
    }

    async fn recent(
        &self,
        destination: &Destination,
        session: SessionType,
    ) -> Result<Route, TransportError> {
        let known = self.routes.lock().get(&(destination.clone(), session.clone())).cloned();
        match known.filter(|route| route.read_at.elapsed() < FRESH) {
            Some(route) => Ok(route),
            None => self.read(destination, session).await,
        }
    }

    async fn read(
        &self,
        destination: &Destination,
        session: SessionType,
    ) -> Result<Route, TransportError> {
        let mut hops =
            vec![self.settings(destination, &self.options.ssh_options, session.clone()).await?];
        // As with `ssh`, a jump host gets the same file, but not the destination's own options.
        while let Some(jumps) = &hops[0].proxy_jump {
            if hops.len() > MAX_JUMPS {
                let message =
                    format!("more than {MAX_JUMPS} jump hosts; ProxyJump may refer to itself");
                return Err(error("jump_loop", message));
            }
            let hop = last_jump(jumps)
                .map_err(|it| error("bad_config", format!("ProxyJump has an {it}")))?;
            hops.insert(0, self.settings(&hop, &[], SessionType::None).await?);
        }
        let (route, mut routes) = (Route::new(hops), self.routes.lock());
        if routes.len() == routes.capacity() {
            let age = if routes.len() > MANY { BRIEFLY } else { FRESH };
            routes.retain(|_, known| known.read_at.elapsed() < age);
        }
        routes.insert((destination.clone(), session), route.clone());
        Ok(route)
    }

    async fn settings(
        &self,
        destination: &Destination,
        common: &[String],
        session: SessionType,
    ) -> Result<Settings, TransportError> {
        let (file, options) =
            (self.options.ssh_config.clone(), [&destination.options, common].concat());
        let mut query = Query { destination: destination.clone(), file, options, session };
        let mut answer = query.ask(&self.executor).await;
        // Older versions do not know the setting, so it is given only where a file has turned it on.
        let wants_to_fork = |said: &String| said.contains("Cannot fork into background");
        if answer.as_ref().is_err_and(|error| error.diagnostics.iter().any(wants_to_fork)) {
            query.options.insert(0, "ForkAfterAuthentication=no".into());
            answer = query.ask(&self.executor).await;
        }
        Settings::new(&Arc::new(query), answer?)
    }
}

/// The last of a list of `[user@]host[:port]`, which is reached through the others.
fn last_jump(jumps: &str) -> Result<Destination, Error> {
    let (earlier, last) =
        jumps.rsplit_once(',').map_or((None, jumps), |(earlier, last)| (Some(earlier), last));
    // Outside a URL, a user's name may have a colon in it.
    let mut hop = match last.rsplit_once('@') {
        _ if last.starts_with("ssh://") => Destination::new(last),
        Some((user, host)) => Destination::new(format!("ssh://{host}")).user(user),
        None => Destination::new(format!("ssh://{last}")),
    };
    hop.jump = earlier.map(Into::into);
    hop.normalized()
}

//! From a destination to its route.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use verbatim_core::TransportError;

use super::query::Query;
use super::tokens::error;
use super::{Resolved, Route, Settings};
use crate::request::{Destination, Options};
use crate::runtime::Executor;

/// How long an answer is reused, and so how long a change of configuration can go unnoticed.
const FRESH: Duration = Duration::from_secs(60);

const MAX_JUMPS: usize = 8;

pub(crate) struct Resolver {
    executor: Executor,
    options: Arc<Options>,
    routes: Mutex<HashMap<Destination, (Instant, Route)>>,
}

impl Resolver {
    pub fn new(executor: Executor, options: Arc<Options>) -> Self {
        Self { executor, options, routes: Mutex::default() }
    }

    /// Where a caller's `destination` leads.
    pub async fn resolve(&self, destination: Destination) -> Result<Resolved, TransportError> {
        let checked = self.options.validate().and_then(|()| destination.normalized());
        let destination = checked.map_err(|problem| error("bad_config", problem.to_string()))?;
        if destination.is_adopted() {
            return Ok(Resolved { target: destination.target(), proxy_command: None, destination });
        }
        Ok(self.route(&destination).await?.resolved(destination))
    }

    pub async fn route(&self, destination: &Destination) -> Result<Route, TransportError> {
        if let Some(route) = Route::pinned_in(destination) {
            return Ok(route.clone());
        }
        let is_fresh = |(resolved, _): &(Instant, Route)| resolved.elapsed() < FRESH;
        if let Some((_, route)) = self.routes.lock().get(destination).filter(|it| is_fresh(it)) {
            return Ok(route.clone());
        }
        let mut route = vec![self.settings(destination, &self.options.ssh_options).await?];
        // As with `ssh`, a jump host gets the same file, but not the destination's own options.
        while let Some(hops) = &route[0].proxy_jump {
            if route.len() > MAX_JUMPS {
                return Err(error(
                    "jump_loop",
                    format!("more than {MAX_JUMPS} jump hosts; ProxyJump may refer to itself"),
                ));
            }
            let (earlier, last) = hops
                .rsplit_once(',')
                .map_or((None, &**hops), |(earlier, last)| (Some(earlier), last));
            let mut hop = Destination::new(format!("ssh://{}", last.trim_start_matches("ssh://")))
                .normalized()
                .map_err(|problem| error("bad_config", format!("ProxyJump has an {problem}")))?;
            hop.jump = earlier.map(Into::into);
            route.insert(0, self.settings(&hop, &[]).await?);
        }
        let mut routes = self.routes.lock();
        if routes.len() == routes.capacity() {
            routes.retain(|_, known| is_fresh(known));
        }
        let route = Route::new(route);
        routes.insert(destination.clone(), (Instant::now(), route.clone()));
        Ok(route)
    }

    async fn settings(
        &self,
        destination: &Destination,
        common: &[String],
    ) -> Result<Settings, TransportError> {
        let (file, options) =
            (self.options.ssh_config.clone(), [&destination.options, common].concat());
        let query = Arc::new(Query { destination: destination.clone(), file, options });
        let (values, user) = query.ask(&self.executor).await?;
        let mut settings = Settings::new(&query, &values, &user)?;
        // `ssh` drops a key that it cannot find, with a warning that no one would see here.
        if let Some(missing) =
            destination.identities.iter().find(|path| !settings.names_identity(path, &user))
        {
            settings.missing_identity = Some(missing.clone());
        }
        Ok(settings)
    }
}

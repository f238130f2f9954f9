//! One try at adding a connection to the pool.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_lite::future::or;
use verbatim_core::{Phase, Target, TransportError};

use super::connection::Connection;
use super::free_descriptors;
use super::slot::Slot;
use super::state::{Host, Key, Pool};
use crate::call::Job;
use crate::config::{Route, Sensitivity};
use crate::link::{Cause, Connector, Failure, Login, LoginRequest};
use crate::remote::session_type;

/// After a failed login, calls keep waiting while the open connections take one this often.
const STALLED: Duration = Duration::from_secs(5);

/// Stops counting as a login when dropped, and then fails the waiting calls if it has a `failure`.
pub(super) struct Attempt {
    pool: Arc<Pool>,
    key: Key,
    failure: Option<TransportError>,
}

impl Attempt {
    /// The host already counts it as logging in.
    pub fn new(pool: &Arc<Pool>, key: Key) -> Self {
        let message = "no thread could be started for a connection";
        let failure = Some(TransportError::new(Phase::Connect, "internal", message));
        Self { pool: pool.clone(), key, failure }
    }

    /// Starts the owner of the new connection.
    pub fn start(self, adopted: Option<Login>) {
        self.pool.executor.clone().start(async move {
            let login = match or(self.connect(adopted), self.until_unwanted()).await {
                Ok(login) => login,
                Err(failure) => return self.end(failure),
            };
            let slot = Slot::take(&self.pool, &self.key, &login.target);
            let connection = Connection::new(login, self.pool.executor.timer());
            self.end(None);
            connection.serve(slot).await;
        });
    }

    fn end(mut self, failure: Option<TransportError>) {
        self.failure = failure;
    }

    fn host<T>(&self, change: impl FnOnce(&mut Host) -> T) -> T {
        self.pool.update(&self.key, change)
    }

    async fn connect(&self, mut adopted: Option<Login>) -> Result<Login, Option<TransportError>> {
        let runtime = &*self.pool.executor;
        let mut tries = 0;
        let error = loop {
            let error = match self.log_in(adopted.take()).await {
                Ok(login) => return login.ok_or(None),
                Err(Failure { error, cause: Cause::Busy }) => error,
                Err(Failure { error, .. }) => break error,
            };
            let (others, pause) = self.host(|host| {
                (host.logging_in > 1, host.limits.turned_away(host.logging_in, tries))
            });
            match pause {
                // Another login is in progress, and we will be asked again if we are needed.
                Some(_) if others => return Err(None),
                Some(pause) => runtime.sleep(pause).await,
                None => break error,
            }
            tries += 1;
        };
        let (alone, taken) = self.host(|host| {
            host.limits.failed();
            (host.connections.is_empty(), host.calls_taken)
        });
        if !alone {
            runtime.sleep(STALLED).await;
        }
        Err(self.host(|host| host.calls_taken == taken).then_some(error))
    }

    /// `None` if the waiting calls have been moved to other keys instead.
    async fn log_in(&self, adopted: Option<Login>) -> Result<Option<Login>, Failure> {
        let progress = |phase: Phase, target: &Target| {
            self.host(|host| {
                if host.connections.is_empty() {
                    host.progress = (phase, target.clone());
                }
            });
        };
        let (Key { destination, route }, connector) = (&self.key, &self.pool.connector);
        if let Some(login) = adopted {
            return Ok(Some(Connector::open(login).await?));
        }
        free_descriptors(&self.pool).await;
        progress(Phase::Config, &destination.target());
        let (began, is_fixed) = (Instant::now(), route.is_some() || destination.pin.is_some());
        let route = match route.clone() {
            Some(route) => route,
            None => match connector.route(destination).await? {
                route if route.last().sensitivity == Sensitivity::Nothing => route,
                route => {
                    self.sort_by_route(&route).await;
                    return Ok(None);
                }
            },
        };
        let is_additional = self.host(|host| !host.connections.is_empty());
        connector
            .connect(LoginRequest { route, began, is_fixed, is_additional }, &progress)
            .await
            .map(Some)
    }

    /// Moves each waiting call to the key of the route that its own command has.
    async fn sort_by_route(&self, general: &Route) {
        let session_of = |job: &Job| session_type(&job.command).reduced(general.last().sensitivity);
        while let Some(session) = self.host(|host| host.waiting.front().map(session_of)) {
            let destination = &self.key.destination;
            let route = self.pool.connector.resolver.route_for(destination, session.clone()).await;
            let alike = self.host(|host| {
                let alike: VecDeque<_>;
                (alike, host.waiting) =
                    host.waiting.drain(..).partition(|job| session_of(job) == session);
                alike
            });
            for mut job in alike {
                match &route {
                    Ok(route) => {
                        let key =
                            Key { destination: destination.clone(), route: Some(route.clone()) };
                        self.pool.enqueue(&key, job, VecDeque::push_back);
                    }
                    Err(error) => job.fail(error.clone()),
                }
            }
        }
    }

    /// Ready when no call is left to log in for. Beside open connections a login is finished
    /// anyway, since servers penalise clients that hang up half-way.
    async fn until_unwanted(&self) -> Result<Login, Option<TransportError>> {
        poll_fn(|cx| {
            let mut state = self.pool.state.lock();
            let closed = state.is_closed;
            let host = state.hosts.get_mut(&self.key).expect("a login keeps its host");
            let alone = host.connections.is_empty() && !self.key.destination.is_adopted();
            if host.waiting.is_empty() && (closed || alone) {
                Poll::Ready(Err(None))
            } else {
                host.logins.park(cx)
            }
        })
        .await
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.host(|host| {
            host.logging_in -= 1;
            self.failure.as_ref().map(|error| host.turn_away(error))
        });
    }
}

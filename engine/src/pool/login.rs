//! One try at adding a connection to the pool.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_lite::future::or;
use verbatim_core::{Phase, Target, TransportError};

use super::connection::Connection;
use super::free_descriptors;
use super::slot::Slot;
use super::state::{Host, Pool};
use crate::link::{Connector, Login, TURNED_AWAY};
use crate::request::Destination;

/// After a failed login, calls keep waiting while the open connections take one this often.
const STALLED: Duration = Duration::from_secs(5);

/// Stops counting as a login when dropped, and then fails the waiting calls if it has a `failure`.
pub(super) struct Attempt {
    pool: Arc<Pool>,
    destination: Destination,
    failure: Option<TransportError>,
}

impl Attempt {
    /// The host already counts it as logging in.
    pub fn new(pool: &Arc<Pool>, destination: Destination) -> Self {
        let message = "no thread could be started for a connection";
        let failure = Some(TransportError::new(Phase::Connect, "internal", message));
        Self { pool: pool.clone(), destination, failure }
    }

    /// Starts the owner of the new connection.
    pub fn start(self, adopted: Option<Login>) {
        self.pool.executor.clone().start(async move {
            let login = match or(self.connect(adopted), self.until_unwanted()).await {
                Ok(login) => login,
                Err(failure) => return self.end(failure),
            };
            let slot = Slot::take(&self.pool, &self.destination, &login.target);
            let connection = Connection::new(login, self.pool.executor.timer());
            self.end(None);
            connection.serve(slot).await;
        });
    }

    fn end(mut self, failure: Option<TransportError>) {
        self.failure = failure;
    }

    fn host<T>(&self, change: impl FnOnce(&mut Host) -> T) -> T {
        self.pool.update(&self.destination, change)
    }

    async fn connect(&self, mut adopted: Option<Login>) -> Result<Login, Option<TransportError>> {
        let runtime = &*self.pool.executor;
        let mut tries = 0;
        let error = loop {
            let error = match self.log_in(adopted.take()).await {
                Ok(login) => return Ok(login),
                Err(error) if error.code == TURNED_AWAY => error,
                Err(error) => break error,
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

    async fn log_in(&self, adopted: Option<Login>) -> Result<Login, TransportError> {
        let progress = |phase: Phase, target: &Target| {
            self.host(|host| {
                if host.connections.is_empty() {
                    host.progress = (phase, target.clone());
                }
            });
        };
        if let Some(login) = adopted {
            return Connector::open(login).await;
        }
        free_descriptors(&self.pool).await;
        self.pool.connector.connect(&self.destination, &progress).await
    }

    /// Ready when no call is left to log in for. Beside open connections a login is finished
    /// anyway, since servers penalise clients that hang up half-way.
    async fn until_unwanted(&self) -> Result<Login, Option<TransportError>> {
        poll_fn(|cx| {
            let mut state = self.pool.state.lock();
            let closed = state.is_closed;
            let host = state.hosts.get_mut(&self.destination).expect("a login keeps its host");
            let alone = host.connections.is_empty() && !self.destination.is_adopted();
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

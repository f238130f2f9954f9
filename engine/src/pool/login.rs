//! One try at adding a connection to the pool.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_lite::future::or;
use verbatim_core::{Phase, Target, TransportError};

use super::{Host, Seat, free_descriptors, update};
use crate::connect::{self, TURNED_AWAY};
use crate::destination::Destination;
use crate::engine::Shared;
use crate::ssh::{Connection, Login};

/// After a failed login, calls keep waiting while the open connections take one this often.
const STALLED: Duration = Duration::from_secs(5);

/// How long a server may take over the first channel.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

/// Starts the owner of a new connection. The host already counts it as logging in.
pub(super) fn start(shared: &Arc<Shared>, destination: Destination, adopted: Option<Login>) {
    let message = "no thread could be started for a connection";
    let failure = Some(TransportError::new(Phase::Connect, "internal", message));
    let attempt = Attempt { shared: shared.clone(), destination, failure };
    shared.spawn(async move {
        let outcome = or(attempt.connect(adopted), attempt.until_unwanted()).await;
        let connection = match outcome {
            Ok(connection) => connection,
            Err(failure) => return attempt.end(failure),
        };
        let seat = Seat::take(&attempt.shared, &attempt.destination, connection.target());
        attempt.end(None);
        connection.serve(seat).await;
    });
}

/// Stops counting as a login when dropped, and then fails the waiting calls if it has a `failure`.
struct Attempt {
    shared: Arc<Shared>,
    destination: Destination,
    failure: Option<TransportError>,
}

impl Attempt {
    fn end(mut self, failure: Option<TransportError>) {
        self.failure = failure;
    }

    fn host<T>(&self, change: impl FnOnce(&mut Host) -> T) -> T {
        update(&self.shared, &self.destination, change)
    }

    async fn connect(
        &self,
        mut adopted: Option<Login>,
    ) -> Result<Connection, Option<TransportError>> {
        let runtime = &*self.shared.runtime;
        let mut tries = 0;
        let error = loop {
            let error = match self.log_in(adopted.take()).await {
                Ok(connection) => return Ok(connection),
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

    async fn log_in(&self, adopted: Option<Login>) -> Result<Connection, TransportError> {
        let progress = |phase: Phase, target: &Target| {
            self.host(|host| {
                if host.connections.is_empty() {
                    host.progress = (phase, target.clone());
                }
            });
        };
        let login = match adopted {
            Some(login) => login,
            None => {
                free_descriptors(&self.shared).await;
                connect::log_in(&self.shared, &self.destination, &progress).await?
            }
        };
        progress(Phase::Open, &login.target);
        let runtime = &*self.shared.runtime;
        runtime.within(OPEN_TIMEOUT, Connection::open(login, runtime.timer())).await.unwrap_or_else(
            || {
                Err(TransportError::new(
                    Phase::Open,
                    "open_timeout",
                    "the server did not answer the request for a channel",
                ))
            },
        )
    }

    /// Ready when no call is left to log in for. Beside open connections a login is finished
    /// anyway, since servers penalise clients that hang up half-way.
    async fn until_unwanted(&self) -> Result<Connection, Option<TransportError>> {
        poll_fn(|cx| {
            let mut pool = self.shared.pool.lock();
            let closed = pool.closed;
            let host = pool.hosts.get_mut(&self.destination).expect("a login keeps its host");
            let alone = host.connections.is_empty() && self.destination.adopted.is_none();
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

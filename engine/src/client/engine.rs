//! Starting calls, and ending them when the client closes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{By, Message, Target, TargetKind, TransportError};

use crate::call::{Canceller, Handle, Job, TerminalHandle};
use crate::config::{Resolved, SessionType};
use crate::link::Adoptable;
use crate::pool::{self, Pool};
use crate::request::{Command, Destination, Error, Options, Pin, Pty};
use crate::runtime::{BoxFuture, Executor, Runtime};
use crate::{local, remote};

/// Starts calls, and keeps connections for the next ones. Dropping it closes each connection once
/// its calls have ended.
pub struct Engine {
    pool: Arc<Pool>,
    activity: Mutex<Activity>,
}

#[derive(Default)]
struct Activity {
    calls: Vec<Canceller>,
    is_closed: bool,
}

impl Engine {
    /// An engine whose owners run on `runtime`.
    pub fn new(runtime: Arc<dyn Runtime>, options: Options) -> Self {
        Self {
            pool: Arc::new(Pool::new(Executor::new(runtime), options)),
            activity: Mutex::default(),
        }
    }

    /// Starts a call over SSH, with live events if `live`. It does not block.
    pub fn start(
        &self,
        destination: Destination,
        command: Command,
        live: bool,
    ) -> Result<Handle, Error> {
        let destination = destination.normalized()?;
        let (job, handle) = self.job(&destination, command, live)?;
        pool::submit(&self.pool, &destination, job);
        Ok(handle)
    }

    fn job(
        &self,
        destination: &Destination,
        mut command: Command,
        live: bool,
    ) -> Result<(Job, Handle), Error> {
        self.check(&command)?;
        command.policy.cleanup = false;
        let (job, handle) = self.pool.job(command, destination.target(), live);
        self.admit(&handle).map(|()| (job, handle))
    }

    /// Starts a call of a fleet, which is sent only once any `clearance` has been given.
    pub(super) fn submit(
        &self,
        destination: &Destination,
        command: Command,
        live: bool,
        keeps_connection: bool,
        clearance: Option<BoxFuture<Result<(), TransportError>>>,
    ) -> Result<Handle, Error> {
        let (mut job, handle) = self.job(destination, command, live)?;
        job.keeps_connection = keeps_connection;
        let Some(clearance) = clearance else {
            pool::submit(&self.pool, destination, job);
            return Ok(handle);
        };
        let (pool, destination) = (self.pool.clone(), destination.clone());
        self.pool.executor.start(async move {
            match clearance.await {
                Ok(()) => pool::submit(&pool, &destination, job),
                Err(error) => job.fail(error),
            }
        });
        Ok(handle)
    }

    /// Starts a session with a terminal. It does not block.
    pub fn start_terminal(
        &self,
        destination: Destination,
        mut command: Command,
        pty: Pty,
    ) -> Result<TerminalHandle, Error> {
        (command.pty, command.piped) = (Some(pty.clone()), true);
        Ok(TerminalHandle::new(self.start(destination, command, true)?, pty))
    }

    /// Whether [`start`](Self::start) would accept `command`.
    pub(super) fn check(&self, command: &Command) -> Result<(), Error> {
        self.pool.options.validate()?;
        command.validate()?;
        remote::check_length(command)?;
        if self.activity.lock().is_closed { Err(Error::Closed) } else { Ok(()) }
    }

    /// The finished call of a command that was cancelled before its turn.
    pub(super) fn withhold(&self, destination: &Destination, command: Command, by: By) -> Handle {
        let (mut job, handle) = self.pool.job(command, destination.target(), false);
        job.tell(Message::Cancel(by));
        handle
    }

    /// Starts a local helper, with live events if `live`. It does not block.
    pub fn start_local(&self, mut command: Command, live: bool) -> Result<Handle, Error> {
        local::prepare(&mut command)?;
        let (job, handle) = self.pool.job(command, Target::new(TargetKind::Local), live);
        self.admit(&handle)?;
        let pool = self.pool.clone();
        local::launch(&self.pool.executor, job, local::Attachment::default(), async move {
            pool::free_descriptors(&pool).await
        });
        Ok(handle)
    }

    /// Reads the configuration for `destination`, as it applies to `command` or else to any command
    /// that it does not single out. The future needs no particular executor.
    pub async fn resolve(
        &self,
        destination: Destination,
        command: Option<&Command>,
    ) -> Result<Resolved, TransportError> {
        let session = command.map_or(SessionType::Exec(b"true".into()), remote::session_type);
        self.pool.connector.resolver.resolve(destination, session).await
    }

    /// Takes over a session that has logged in. Calls to the returned destination use it.
    pub fn adopt(&self, session: Adoptable, name: &str) -> Result<Destination, Error> {
        static ADOPTED: AtomicU64 = AtomicU64::new(0);
        let pin = Some(Pin::Session(ADOPTED.fetch_add(1, Ordering::Relaxed)));
        let destination = Destination { pin, ..Destination::new(name) };
        let login = self.pool.connector.adopt(session, &destination)?;
        pool::adopt(&self.pool, destination.clone(), login);
        Ok(destination)
    }

    pub(super) fn executor(&self) -> &Executor {
        &self.pool.executor
    }

    /// Cancels every running call, even those that a stopped fleet has left to finish.
    pub fn cancel_all(&self, by: &By) {
        let calls = self.activity.lock().calls.clone();
        calls.iter().for_each(|call| call.cancel(by.clone()));
    }

    /// Refuses new calls and cancels those that are running, unless a stopped fleet has left them to
    /// finish. Ready when every child and connection is gone.
    pub fn poll_close(&self, cx: &mut Context<'_>) -> Poll<()> {
        let calls = {
            let mut activity = self.activity.lock();
            let was_closed = std::mem::replace(&mut activity.is_closed, true);
            if was_closed { Vec::new() } else { activity.calls.clone() }
        };
        calls.iter().filter(|it| !it.is_left_to_finish()).for_each(|it| it.cancel(By::Dropped));
        self.pool.close();
        self.pool.executor.poll_idle(cx)
    }

    /// Counts a call among those that closing the client cancels.
    fn admit(&self, handle: &Handle) -> Result<(), Error> {
        let mut activity = self.activity.lock();
        if activity.is_closed {
            return Err(Error::Closed);
        }
        if activity.calls.len() == activity.calls.capacity() {
            activity.calls.retain(|call| !call.is_stale());
            let running = activity.calls.len();
            activity.calls.reserve(running);
        }
        activity.calls.push(handle.canceller());
        Ok(())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.pool.close();
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}

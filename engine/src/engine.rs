//! A client, without the way it waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{By, Message, Target, TransportError};

use crate::budget::Budget;
use crate::call::{Canceller, Handle, Job};
use crate::command::Command;
use crate::connect::Memory;
use crate::destination::{Destination, Resolved};
use crate::error::Error;
use crate::options::Options;
use crate::pool::{self, Pool};
use crate::runtime::Runtime;
use crate::store::Packer;
use crate::terminal::{Pty, TerminalHandle};
use crate::wakers::Wakers;
use crate::{local, ssh};

/// Starts calls, and keeps connections for the next ones. Dropping it closes each connection once
/// its calls have ended.
pub struct Engine(Arc<Shared>);

/// What a client shares with its owners, which outlive it.
pub(crate) struct Shared {
    pub runtime: Arc<dyn Runtime>,
    pub options: Options,
    pub pool: Mutex<Pool>,
    pub memory: Memory,
    packer: Arc<Packer>,
    activity: Mutex<Activity>,
}

#[derive(Default)]
struct Activity {
    calls: Vec<Canceller>,
    owners: usize,
    closed: bool,
    closers: Wakers,
}

impl Engine {
    /// An engine whose owners run on `runtime`.
    pub fn new(runtime: Arc<dyn Runtime>, options: Options) -> Self {
        let (pool, memory, packer, activity) = Default::default();
        Self(Arc::new(Shared { runtime, options, pool, memory, packer, activity }))
    }

    /// Starts a call over SSH, with live events if `live`. It does not block.
    pub fn start(
        &self,
        destination: Destination,
        mut command: Command,
        live: bool,
    ) -> Result<Handle, Error> {
        let destination = destination.normalized()?;
        self.check(&command)?;
        command.policy.cleanup = false;
        let (job, handle) =
            self.0.job(command, &self.0.options.budgets, destination.target(), live);
        self.0.admit(&handle)?;
        pool::submit(&self.0, destination, job, VecDeque::push_back);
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
    pub(crate) fn check(&self, command: &Command) -> Result<(), Error> {
        self.0.options.validate()?;
        command.validate()?;
        ssh::check_length(command)?;
        if self.0.activity.lock().closed { Err(Error::Closed) } else { Ok(()) }
    }

    /// The finished call of a command that was cancelled before its turn.
    pub(crate) fn withhold(&self, destination: &Destination, command: Command, by: By) -> Handle {
        let (mut job, handle) =
            self.0.job(command, &self.0.options.budgets, destination.target(), false);
        job.tell(Message::Cancel(by));
        handle
    }

    /// Starts a local helper, with live events if `live`. It does not block.
    pub fn start_local(&self, command: Command, live: bool) -> Result<Handle, Error> {
        local::start(&self.0, command, live)
    }

    /// Reads the configuration for `destination`. The future needs no particular executor.
    pub async fn resolve(&self, destination: Destination) -> Result<Resolved, TransportError> {
        crate::connect::resolve(&self.0, destination).await
    }

    /// Takes over a session that has logged in. Calls to the returned destination use it.
    pub fn adopt(&self, session: ssh2::Session, name: &str) -> Result<Destination, Error> {
        static ADOPTED: AtomicU64 = AtomicU64::new(0);
        let adopted = Some(ADOPTED.fetch_add(1, Ordering::Relaxed));
        let destination = Destination { adopted, ..Destination::new(name) };
        let login = crate::connect::adopt(&self.0.runtime, session, destination.target())?;
        pool::adopt(&self.0, destination.clone(), login);
        Ok(destination)
    }

    pub(crate) fn runtime(&self) -> &dyn Runtime {
        &*self.0.runtime
    }

    /// Cancels every running call, even those that a [stopped](crate::Fleet::stop) fleet has left to
    /// finish.
    pub fn cancel_all(&self, by: &By) {
        let calls = self.0.activity.lock().calls.clone();
        calls.iter().for_each(|call| call.cancel(by.clone()));
    }

    /// Refuses new calls and cancels those that are running, unless a stopped fleet has left them to
    /// finish. Ready when every child and connection is gone.
    pub fn poll_close(&self, cx: &mut Context<'_>) -> Poll<()> {
        let calls = {
            let mut activity = self.0.activity.lock();
            let was_closed = std::mem::replace(&mut activity.closed, true);
            if was_closed { Vec::new() } else { activity.calls.clone() }
        };
        calls.iter().filter(|it| !it.is_left_to_finish()).for_each(|it| it.cancel(By::Dropped));
        pool::close(&self.0);
        let mut activity = self.0.activity.lock();
        if activity.owners == 0 { Poll::Ready(()) } else { activity.closers.park(cx) }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        pool::close(&self.0);
    }
}

impl Shared {
    pub fn job(
        &self,
        command: Command,
        budgets: &[Budget; 2],
        target: Target,
        live: bool,
    ) -> (Job, Handle) {
        Job::new(self.runtime.clone(), budgets, &self.packer, command, target, live)
    }

    /// Counts a call among those that closing the client cancels.
    pub fn admit(&self, handle: &Handle) -> Result<(), Error> {
        let mut activity = self.activity.lock();
        if activity.closed {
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

    /// Starts an owner, which closing the client waits for.
    pub fn spawn(self: &Arc<Self>, owner: impl Future<Output = ()> + Send + 'static) {
        struct Counted(Arc<Shared>);

        impl Drop for Counted {
            fn drop(&mut self) {
                let mut activity = self.0.activity.lock();
                activity.owners -= 1;
                activity.closers.wake();
            }
        }

        self.activity.lock().owners += 1;
        let counted = Counted(self.clone());
        self.runtime.spawn(Box::pin(async move {
            owner.await;
            drop(counted);
        }));
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}

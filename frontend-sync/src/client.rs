use std::pin::pin;
use std::sync::Arc;

use verbatim_engine::{Engine, Fleet};

use crate::threads::Threads;
use crate::{
    Call, Command, Destination, Error, FleetPlan, Many, Options, Pty, Record, Resolved, Terminal,
    TransportError, wait,
};

/// Runs commands, and keeps connections open for the next ones. Clones share those connections.
///
/// Dropping the last clone does not block, and leaves running calls to finish.
#[derive(Clone, Debug)]
pub struct Client(Arc<Engine>);

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl Client {
    /// A client that reads the same configuration as `ssh`.
    pub fn new() -> Self {
        Self::with_options(Options::new())
    }

    /// A client with other settings.
    pub fn with_options(options: Options) -> Self {
        Self(Arc::new(Engine::new(Arc::new(Threads::default()), options)))
    }

    /// Runs a command over SSH and waits for its record.
    pub fn run(
        &self,
        destination: impl Into<Destination>,
        command: impl Into<Command>,
    ) -> Result<Record, Error> {
        Ok(Call::new(self.0.start(destination.into(), command.into(), false)?).wait())
    }

    /// Starts a command over SSH, and returns at once.
    pub fn start(
        &self,
        destination: impl Into<Destination>,
        command: impl Into<Command>,
    ) -> Result<Call, Error> {
        self.0.start(destination.into(), command.into(), true).map(Call::new)
    }

    /// Runs a local helper, in a process group of its own and without a shell, and waits for its
    /// record.
    pub fn run_local(&self, command: impl Into<Command>) -> Result<Record, Error> {
        Ok(Call::new(self.0.start_local(command.into(), false)?).wait())
    }

    /// Starts a local helper, and returns at once.
    pub fn start_local(&self, command: impl Into<Command>) -> Result<Call, Error> {
        self.0.start_local(command.into(), true).map(Call::new)
    }

    /// Runs a command on every destination, `parallel` at a time. Nothing starts if any
    /// destination is invalid. Each call's timeout counts from its own start.
    pub fn run_many(
        &self,
        destinations: impl IntoIterator<Item = impl Into<Destination>>,
        command: impl Into<Command>,
        parallel: usize,
    ) -> Result<Many, Error> {
        self.run_fleet(FleetPlan::new(destinations, command).parallel(parallel))
    }

    /// As [`run_many`](Self::run_many), with all that a plan can ask for: a command for each host, a
    /// limit on failures, live lines, and a file of records.
    pub fn run_fleet(&self, plan: FleetPlan) -> Result<Many, Error> {
        Fleet::start(self.0.clone(), plan).map(Many)
    }

    /// Starts a command, or a [login shell](Command::login_shell), in a remote terminal.
    pub fn terminal(
        &self,
        destination: impl Into<Destination>,
        command: impl Into<Command>,
        pty: Pty,
    ) -> Result<Terminal, Error> {
        self.0.start_terminal(destination.into(), command.into(), pty).map(Terminal)
    }

    /// Finds out where a destination leads, without connecting.
    pub fn resolve(&self, destination: impl Into<Destination>) -> Result<Resolved, TransportError> {
        let mut resolving = pin!(self.0.resolve(destination.into(), None));
        wait::until(|cx| resolving.as_mut().poll(cx))
    }

    /// As [`resolve`](Self::resolve), where `Match` in the configuration may single `command` out.
    pub fn resolve_for(
        &self,
        destination: impl Into<Destination>,
        command: &Command,
    ) -> Result<Resolved, TransportError> {
        let mut resolving = pin!(self.0.resolve(destination.into(), Some(command)));
        wait::until(|cx| resolving.as_mut().poll(cx))
    }

    /// Takes over a session that has logged in, and returns the destination whose calls use it.
    /// Records show `name` as the alias. Other clones of the session stop working.
    pub fn adopt(&self, session: ssh2::Session, name: &str) -> Result<Destination, Error> {
        self.0.adopt(session, name)
    }

    /// Cancels the running calls, and waits until they have been stopped and every connection is
    /// closed. A program that exits without this may leave the commands of dropped calls running.
    pub fn close(&self) {
        wait::until(|cx| self.0.poll_close(cx));
    }
}

use std::future::poll_fn;
use std::sync::Arc;

use async_ssh2_lite::AsyncSession;
use verbatim_engine::{Engine, Fleet};

use crate::session_stream::inner_session;
use crate::tasks::Tasks;
use crate::{
    Call, Command, Destination, Error, FleetPlan, Many, Options, Pty, Record, Resolved,
    SessionStream, Terminal, TransportError,
};

/// Runs commands, and keeps connections open for the next ones. Clones share those connections.
///
/// Dropping the last clone leaves running calls to finish.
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
        Self(Arc::new(Engine::new(Arc::new(Tasks), options)))
    }

    /// Runs a command over SSH. The call begins when the future is first polled, and is cancelled
    /// if the future is dropped.
    pub fn run<D: Into<Destination>, C: Into<Command>>(
        &self,
        destination: D,
        command: C,
    ) -> impl Future<Output = Result<Record, Error>> + Send + use<D, C> {
        let (engine, destination, command) = (self.0.clone(), destination.into(), command.into());
        async move { Ok(Call::new(engine.start(destination, command, false)?).wait().await) }
    }

    /// Starts a command over SSH, and returns at once.
    pub fn start(
        &self,
        destination: impl Into<Destination>,
        command: impl Into<Command>,
    ) -> Result<Call, Error> {
        self.0.start(destination.into(), command.into(), true).map(Call::new)
    }

    /// Runs a local helper, in a process group of its own and without a shell.
    pub fn run_local<C: Into<Command>>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<Record, Error>> + Send + use<C> {
        let (engine, command) = (self.0.clone(), command.into());
        async move { Ok(Call::new(engine.start_local(command, false)?).wait().await) }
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
    pub async fn resolve(
        &self,
        destination: impl Into<Destination>,
    ) -> Result<Resolved, TransportError> {
        self.0.resolve(destination.into(), None).await
    }

    /// As [`resolve`](Self::resolve), where `Match` in the configuration may single `command` out.
    pub async fn resolve_for(
        &self,
        destination: impl Into<Destination>,
        command: &Command,
    ) -> Result<Resolved, TransportError> {
        self.0.resolve(destination.into(), Some(command)).await
    }

    /// Takes over a session that has logged in, and returns the destination whose calls use it.
    /// Records show `name` as the alias. Other clones of the session stop working.
    pub fn adopt(
        &self,
        session: AsyncSession<SessionStream>,
        name: &str,
    ) -> Result<Destination, Error> {
        self.0.adopt(inner_session(&session), name)
    }

    /// Cancels the running calls, and waits until they have been stopped and every connection is
    /// closed. A program that exits without this may leave the commands of dropped calls running.
    pub async fn close(&self) {
        poll_fn(|cx| self.0.poll_close(cx)).await;
    }
}

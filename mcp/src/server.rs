//! What every request of one server shares.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;
use verbatim_async::view::Masker;
use verbatim_async::{Budget, Client, StreamName};
use verbatim_audit::State;
use verbatim_audit::journal::{Decider, Run};

use crate::approval::Grants;
use crate::calls::{Calls, HostStatus, Tracked};
use crate::config::Config;
use crate::log::Log;

const LEFT_OPEN: &str = "an earlier server was killed before this call had an outcome. It may have run, \
                         and may be running still. `verbatim journal show` has its host and command";

pub struct Server {
    pub config: Config,
    pub client: Client,
    pub masker: Arc<Masker>,
    pub here: Decider,
    pub grants: Grants,
    pub calls: Arc<Calls>,
    pub log: Log,
    journal: Run,
    journal_turn: tokio::sync::Mutex<()>,
    /// Why the journal does not verify, once it has been checked.
    journal_fault: watch::Receiver<Option<Option<String>>>,
    notes: Vec<String>,
}

impl Server {
    pub fn new(config: Option<PathBuf>, log: Log) -> anyhow::Result<Self> {
        let (config, calls) = (Config::load(config)?, Arc::<Calls>::default());
        let masker = Arc::new(config.masker());
        let mut journal =
            Run::begin(&config.journal()?, &verbatim_engine::new_id('r'), masker.clone())?;
        let mut notes =
            Vec::from_iter(config.warnings().into_iter().chain(journal.folder().warning()));
        for id in journal.note_open_calls()? {
            notes.push(format!("{id}: {LEFT_OPEN}"));
            let (state, reason) = (State::OutcomeUnknown, Some(LEFT_OPEN.into()));
            let status = HostStatus { state, reason, ..HostStatus::new("", id.clone()) };
            calls.retire(Tracked::new(id, "", false, vec![status]).0);
        }
        notes.iter().for_each(|note| log.say(note));

        let mut options = config.options();
        for stream in StreamName::BOTH {
            let calls = calls.clone();
            let budget = Budget::with_eviction(config.total(stream), move || calls.evict(stream));
            options = options.budget(stream, budget);
        }
        Ok(Self {
            client: Client::with_options(options),
            journal_fault: verify_meanwhile(journal.clone(), masker.clone(), log.clone()),
            journal_turn: Default::default(),
            here: Decider::here(),
            grants: Grants::default(),
            config,
            masker,
            calls,
            log,
            journal,
            notes,
        })
    }

    /// What a person should know, whatever the agent is doing.
    pub async fn notes(&self, by: tokio::time::Instant) -> Vec<String> {
        let _ =
            tokio::time::timeout_at(by, self.journal_fault.clone().wait_for(Option::is_some)).await;
        self.journal_fault().into_iter().chain(self.notes.clone()).collect()
    }

    pub fn journal_fault(&self) -> Option<String> {
        self.journal_fault.borrow().clone().flatten()
    }

    /// Moves `call` to `state`, on the host at `index`.
    pub fn publish(&self, call: &Tracked, index: usize, state: State) {
        call.status.send_modify(|status| status.hosts[index].state = state);
        if self.config.debug_note().is_some() {
            self.log.say(format_args!("{}: {state}", call.id));
        }
    }

    /// Writes take turns, so that a stuck journal holds up one thread and not all of them.
    pub async fn journalling<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Run) -> T + Send + 'static,
    ) -> T {
        let (_turn, journal) = (self.journal_turn.lock().await, self.journal.clone());
        blocking(move || write(&journal)).await
    }
}

/// A long journal takes a while to verify, and no call need wait for that.
fn verify_meanwhile(
    journal: Run,
    masker: Arc<Masker>,
    log: Log,
) -> watch::Receiver<Option<Option<String>>> {
    let (verified, fault) = watch::channel(None);
    std::thread::spawn(move || {
        // The first use compiles its patterns.
        masker.text(" ");
        let fault = journal.folder().verify(None).err().map(|fault| fault.to_string());
        fault.iter().for_each(|fault| log.say(fault));
        verified.send_replace(Some(fault));
    });
    fault
}

/// Keeps a wait for the disk off the thread that serves every call.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("it neither panics nor is cancelled")
}

/// A server, or why there is none yet. A client shows little of a server that exits, so we stay, and
/// each request tries again and is answered with the cause.
pub struct Startup {
    config: Option<PathBuf>,
    log: Log,
    server: std::sync::OnceLock<Arc<Server>>,
    starting: std::sync::Mutex<()>,
}

impl Startup {
    pub fn new(config: Option<PathBuf>, log: Log) -> Self {
        Self { config, log, server: Default::default(), starting: Default::default() }
    }

    pub fn started(&self) -> Option<&Arc<Server>> {
        self.server.get()
    }

    /// Blocks.
    pub fn start(&self) -> anyhow::Result<Arc<Server>> {
        let _alone = self.starting.lock();
        if self.started().is_none() {
            let _ = self.server.set(Server::new(self.config.clone(), self.log.clone())?.into());
        }
        Ok(self.server.wait().clone())
    }
}

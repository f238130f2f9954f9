//! What every request of one server shares.

use std::path::PathBuf;
use std::sync::Arc;

use verbatim_async::{Budget, Client, Options, StreamName};
use verbatim_audit::journal::Run;

use crate::calls::Calls;
use crate::config::Config;
use crate::log::Log;

pub struct Server {
    pub config: Config,
    pub client: Client,
    pub journal: Run,
    journal_turn: tokio::sync::Mutex<()>,
    pub calls: Arc<Calls>,
    pub log: Log,
}

impl Server {
    pub fn new(config: Option<PathBuf>, log: Log) -> anyhow::Result<Self> {
        let (config, calls) = (Config::load(config)?, Arc::<Calls>::default());
        let run_id = verbatim_engine::new_id('r');
        let journal = Run::begin(&config.journal()?, run_id, |notice| log.say(notice))?;
        let mut options = config
            .ssh_config
            .iter()
            .fold(Options::new().link(config.link.unwrap_or_default()), Options::ssh_config);
        for stream in StreamName::BOTH {
            let calls = calls.clone();
            let budget = Budget::with_eviction(config.total(stream), move || calls.evict(stream));
            options = options.budget(stream, budget);
        }
        let client = Client::with_options(options);
        Ok(Self { client, config, journal, journal_turn: Default::default(), calls, log })
    }

    /// Writes take turns, so that a stuck journal holds up one thread and not all of them.
    pub async fn journalling<T: Send + 'static>(
        &self,
        write: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let _turn = self.journal_turn.lock().await;
        blocking(write).await
    }
}

/// Keeps a wait for the disk off the thread that serves every call.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("it neither panics nor is cancelled")
}

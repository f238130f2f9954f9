//! `verbatim mcp`.
//!
//! Each call has a task that takes it through its life (`life`) and publishes how it stands
//! (`calls`). A tool request (`protocol`) only watches that, and passes on answers and cancels.

mod calls;
mod config;
mod life;
mod log;
mod output;
mod protocol;
mod question;
mod report;
mod tools;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use rmcp::ServiceExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use verbatim_async::{Budget, By, Client, Options, StreamName};

use crate::interrupt::Interrupts;
use crate::journal::Journal;
use calls::{Calls, Order};
use config::Config;
use log::Log;

/// A client kills a server that is slow to leave, so commands get this long in place of the grace.
const LAST_GRACE: Duration = Duration::from_millis(1500);

#[derive(Args)]
pub struct McpArgs {
    /// The settings [default: ~/.config/verbatim/mcp.toml, which the first start creates]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

struct Server {
    config: Config,
    client: Client,
    journal: Journal,
    journal_turn: tokio::sync::Mutex<()>,
    calls: Arc<Calls>,
    log: Log,
}

pub fn serve(args: McpArgs) -> anyhow::Result<u8> {
    let (config, calls, log) = (Config::load(args.config)?, Arc::<Calls>::default(), Log::start());
    let journal = Journal::open(&config.journal()?, |news| log.say(news))?;
    let mut options = config.ssh_config.iter().fold(Options::new(), Options::ssh_config);
    for stream in StreamName::BOTH {
        let calls = calls.clone();
        let budget = Budget::with_eviction(config.total(stream), move || calls.evict(stream));
        options = options.budget(stream, budget);
    }
    let server = Server {
        client: Client::with_options(options),
        config,
        journal,
        journal_turn: Default::default(),
        calls,
        log,
    };

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(6)
        .build()?;
    let served = runtime.block_on(Arc::new(server).run());
    // A read of stdin may never return.
    runtime.shutdown_background();
    served.map(|()| 0)
}

impl Server {
    /// Writes take turns, so that a stuck journal holds up one thread and not all of them.
    async fn journalling<T: Send + 'static>(
        &self,
        write: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let _turn = self.journal_turn.lock().await;
        blocking(write).await
    }

    async fn run(self: Arc<Self>) -> anyhow::Result<()> {
        let ended = CancellationToken::new();
        let (interrupted, hung_up) = (ended.clone(), ended.clone());
        Interrupts::catch()?.handle(move || interrupted.cancel());
        let stdio = transport::stdio(hung_up);
        let serving = async {
            protocol::Handler(self.clone()).serve(stdio).await?.waiting().await?;
            anyhow::Ok(())
        };
        tokio::pin!(serving);
        let served = tokio::select! {
            () = ended.cancelled() => Ok(()),
            served = &mut serving => if ended.is_cancelled() { Ok(()) } else { served },
        };

        for order in [Order::Cancel(By::ClientGone), Order::Hurry] {
            self.calls.close(&order);
            let _ = timeout(LAST_GRACE, self.calls.all_ended()).await;
        }
        let _ = timeout(LAST_GRACE, self.client.close()).await;
        served.context("cannot talk to the MCP client")
    }
}

/// Keeps a wait for the disk off the thread that serves every call.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("it neither panics nor is cancelled")
}

//! Serving one client on stdin and stdout, until it leaves.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rmcp::ServiceExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use verbatim_async::By;

use crate::calls::Order;
use crate::log::Log;
use crate::protocol::Handler;
use crate::server::Startup;
use crate::transport;

/// A client kills a server that is slow to leave, so commands get this long in place of the grace.
const LAST_GRACE: Duration = Duration::from_millis(1500);

/// An MCP server.
pub struct Service {
    startup: Arc<Startup>,
    log: Log,
    ended: CancellationToken,
}

impl Service {
    /// One that reads `config`, or else the default file. Lines for the operator go to `say`, which
    /// may block.
    pub fn new(config: Option<PathBuf>, say: fn(String)) -> Self {
        let log = Log::start(say);
        log.take_banners();
        Self {
            startup: Startup::new(config, log.clone()).into(),
            log,
            ended: CancellationToken::new(),
        }
    }

    /// Reads the settings and opens the journal. Until that has worked, tools answer with the cause.
    pub fn start(&self) -> anyhow::Result<()> {
        self.startup.start().map(drop)
    }

    /// A function that ends the service, as the client's leaving would.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let ended = self.ended.clone();
        move || ended.cancel()
    }

    /// Blocks until the client has left and its calls have been stopped.
    pub fn serve(self) -> anyhow::Result<()> {
        let log = self.log.clone();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(6)
            .build()?;
        let served = runtime.block_on(self.run());
        // A read of stdin may never return.
        runtime.shutdown_background();
        log.drain();
        served
    }

    async fn run(self) -> anyhow::Result<()> {
        let Self { startup, ended, .. } = self;
        let stdio = transport::stdio(ended.clone());
        let serving = async {
            Handler(startup.clone()).serve(stdio).await?.waiting().await?;
            anyhow::Ok(())
        };
        tokio::pin!(serving);
        let served = tokio::select! {
            () = ended.cancelled() => Ok(()),
            served = &mut serving => if ended.is_cancelled() { Ok(()) } else { served },
        };

        if let Some(server) = startup.started() {
            for order in [Order::Cancel(By::ClientGone), Order::Hurry] {
                server.calls.close(&order);
                let _ = timeout(LAST_GRACE, server.calls.all_ended()).await;
            }
            let _ = timeout(LAST_GRACE, server.client.close()).await;
        }
        served.context("cannot talk to the MCP client")
    }
}

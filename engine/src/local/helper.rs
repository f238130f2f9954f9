use std::future::poll_fn;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use verbatim_core::secret::holds_key;
use verbatim_core::{By, Limit, Record, StreamName, Target, TargetKind, TransportError};

use super::{launch, prepare};
use crate::call::{Handle, Job};
use crate::request::{Command, Error};
use crate::runtime::Executor;
use crate::store::{Amounts, Budget};

/// A process that the engine itself needs. It is stopped on drop.
pub(crate) struct Helper(Handle);

impl Helper {
    /// With a `socket`, that is its stdin and stdout.
    pub fn start(
        executor: &Executor,
        mut command: Command,
        socket: Option<OwnedFd>,
    ) -> Result<Self, Error> {
        command
            .limit(StreamName::Stderr, Limit::new(0, TransportError::DIAGNOSTICS_LIMIT as u64))
            .grace(Duration::from_millis(200));
        // Its output is bounded on its own, so that a spent budget fails no call.
        let budget = Budget::new(Amounts { memory: u64::MAX, spool: 0 });
        // Closing the client leaves it alone, since a call may need its proxy in order to stop.
        prepare(&mut command)?;
        let (budgets, target) = ([budget.clone(), budget], Target::new(TargetKind::Local));
        let (job, handle) =
            Job::new(executor.runtime(), &budgets, &Arc::default(), command, target, false);
        launch(executor, job, socket, async {});
        Ok(Self(handle))
    }

    pub async fn record(&self) -> Record {
        poll_fn(|cx| self.0.poll_record(cx)).await
    }

    /// Stops it, and adds what it said on stderr to `error`.
    pub async fn explain(self, error: TransportError) -> TransportError {
        self.0.cancel(By::Cleanup);
        let stderr = self.record().await.stderr;
        let said = stderr.tail.map_or(stderr.data, |tail| tail.data);
        match &*said {
            [] => error,
            _ if holds_key(&said) => error.with_diagnostics(b"withheld: it repeats a private key, which may have been given as the configuration"),
            _ => error.with_diagnostics(&said),
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.cancel(By::Dropped);
    }
}

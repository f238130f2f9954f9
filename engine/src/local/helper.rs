use std::fs::File;
use std::future::poll_fn;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::process::getpgrp;
use rustix::termios::tcgetpgrp;
use verbatim_core::{By, Limit, Record, StreamName, Target, TargetKind, TransportError};

use super::{Attachment, launch, prepare};
use crate::call::{Handle, Job, Reader};
use crate::request::{Command, Error, Lag, Program};
use crate::runtime::Executor;
use crate::store::{Amounts, Budget};

/// A process that the engine itself needs. It is stopped on drop.
pub(crate) struct Helper(Handle);

impl Helper {
    pub fn start(executor: &Executor, command: Command) -> Result<Self, Error> {
        Self::attach(executor, command, Attachment::default())
    }

    /// Starts one that carries a connection, with `socket` as its stdin and stdout. While we are in
    /// a terminal's foreground, so is it, since it may have to ask for a password. It then ignores
    /// that terminal's signals, because we need the connection in order to stop a command.
    pub fn start_carrier(
        executor: &Executor,
        mut command: Command,
        socket: OwnedFd,
    ) -> Result<Self, Error> {
        let terminal = File::open("/dev/tty");
        let shares_group = terminal.is_ok_and(|it| tcgetpgrp(it) == Ok(getpgrp()));
        if let Program::Argv(words) = &mut command.program
            && shares_group
        {
            let shield = ["/bin/sh", "-c", r#"trap '' HUP INT QUIT; exec "$@""#, "sh"];
            words.splice(..0, shield.map(Into::into));
        }
        command.limit(StreamName::Stderr, Limit::new(0, TransportError::DIAGNOSTICS_LIMIT as u64));
        Self::attach(executor, command, Attachment { socket: Some(socket), shares_group })
    }

    fn attach(
        executor: &Executor,
        mut command: Command,
        attachment: Attachment,
    ) -> Result<Self, Error> {
        command.grace(Duration::from_millis(200)).lag(Lag::Skip);
        // Its output is bounded on its own, so that a spent budget fails no call.
        let budget = Budget::new(Amounts { memory: u64::MAX, spool: 0 });
        // Closing the client leaves it alone, since a call may need its proxy in order to stop.
        prepare(&mut command)?;
        let (budgets, target) = ([budget.clone(), budget], Target::new(TargetKind::Local));
        let (job, handle) = Job::new(
            executor.runtime(),
            &budgets,
            &Arc::default(),
            command,
            target,
            attachment.socket.is_some(),
        );
        launch(executor, job, attachment, async {});
        Ok(Self(handle))
    }

    pub fn poll_record(&self, cx: &mut Context<'_>) -> Poll<Record> {
        self.0.poll_record(cx)
    }

    pub async fn record(&self) -> Record {
        poll_fn(|cx| self.poll_record(cx)).await
    }

    /// Passes on what a carrier writes to its stderr. Without a reader, that is not waited for.
    pub fn reader(&self) -> Reader {
        self.0.reader()
    }

    pub fn stop(&self) {
        self.0.cancel(By::Cleanup);
    }

    /// Stops it, and adds what it said on stderr to `error`.
    pub async fn explain(self, error: TransportError) -> TransportError {
        self.stop();
        let stderr = self.record().await.stderr;
        let said = stderr.tail.map_or(stderr.data, |tail| tail.data);
        error.with_diagnostics(&said)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.cancel(By::Dropped);
    }
}

//! A call on one host, from the decision on it to its outcome in the journal.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use tokio::sync::watch;
use verbatim_async::view::Masker;
use verbatim_async::{AnyRecord, By, Command, Destination, Pty, StreamName};
use verbatim_audit::journal::{Attempt, CallLog};
use verbatim_audit::{Action, Card, Lifecycle, State};

use crate::calls::{Handle, HostStatus, Order, Running, Tracked};
use crate::report::LATEST;
use crate::rules::Ruling;
use crate::server::Server;

/// What a call would do on one host.
pub struct Plan {
    pub host: String,
    pub card: Card,
    pub command: Command,
    pub ruling: Ruling,
    /// Once it has been located.
    pub recipient: Option<Recipient>,
}

pub enum Recipient {
    Local,
    Remote(Destination),
    Terminal(Arc<Running>),
}

/// How a call has been told to stop, so far.
#[derive(Clone, Default)]
pub struct Stop {
    pub by: Option<By>,
    hurry: bool,
}

impl Stop {
    pub fn add(&mut self, order: Order) {
        match order {
            Order::Cancel(by) => _ = self.by.get_or_insert(by),
            Order::Hurry => self.hurry = true,
            Order::Heard(_) => {}
        }
    }
}

pub struct Execution {
    pub server: Arc<Server>,
    pub call: Arc<Tracked>,
    /// Of its host, in the call's status.
    pub index: usize,
    pub lifecycle: Lifecycle,
    pub stop: watch::Receiver<Stop>,
}

impl Execution {
    /// Journals the `attempt`, and runs it if it was permitted. If not, `reason` says why.
    pub async fn carry_out(mut self, plan: Plan, attempt: Attempt, mut reason: Option<String>) {
        let (decided, may_run) = (Instant::now(), attempt.decision.permits());
        let (mut log, mut record) = (None, None);
        if may_run {
            self.server.publish(&self.call, self.index, self.lifecycle.state());
        }
        match self.server.journalling(move |journal| journal.attempt(attempt)).await {
            Ok(attempt) => log = Some(attempt),
            Err(error) => reason = Some(error.to_string()),
        }
        if may_run && log.is_some() {
            match self.act(plan, decided, &mut log).await {
                Ok(ended) => record = ended.map(Arc::new),
                Err(error) => reason = Some(format!("{error:#}")),
            }
        }
        self.lifecycle.fail();

        let state = self.lifecycle.state();
        if let Some(log) = log {
            let (why, record, shown) = (reason.clone(), record.clone(), self.server.config.shown());
            let write =
                move |_: &_| log.outcome(state, why, record.as_deref().map(AnyRecord::view), shown);
            if let Err(error) = self.server.journalling(write).await {
                let loss = format!("the outcome is missing from the journal: {error}");
                self.server.log.say(format_args!("{}: {loss}", self.call.id));
                reason = Some(reason.map_or(loss.clone(), |reason| format!("{reason}; {loss}")));
            }
        }
        self.update(|status| {
            (status.reason, status.running) = (reason, None);
            record.into_iter().for_each(|record| status.keep(record.view()));
        });
        self.server.publish(&self.call, self.index, state);
    }

    fn update(&self, change: impl FnOnce(&mut HostStatus)) {
        self.call.status.send_modify(|status| change(&mut status.hosts[self.index]));
    }

    /// Does what the card says, and returns the record if there is one.
    async fn act(
        &mut self,
        plan: Plan,
        decided: Instant,
        log: &mut Option<CallLog>,
    ) -> anyhow::Result<Option<AnyRecord>> {
        if self.stop.borrow().by.is_some() {
            self.lifecycle.withdraw();
            return Ok(None);
        }
        let Plan { host, card, mut command, recipient, .. } = plan;
        let deadline = decided + Duration::from_secs_f64(card.timeout_seconds.unwrap_or_default());
        self.configure(command.timeout(deadline.saturating_duration_since(Instant::now())), &card);
        let client = &self.server.client;
        let handle = match recipient.expect("nothing is permitted before it is located") {
            Recipient::Terminal(session) => {
                return self.type_into(&session, &card).await.map(|()| None);
            }
            Recipient::Local => Handle::Command(client.start_local(command.tether(true))?),
            Recipient::Remote(destination) if card.action == Action::Terminal => {
                Handle::Terminal(client.terminal(destination, command, Pty::default())?)
            }
            Recipient::Remote(destination) => Handle::Command(client.start(destination, command)?),
        };
        let running = Arc::new(Running { card, host, handle, deadline });
        self.update(|status| status.running = Some(running.clone()));
        let record = self.follow(&running.handle, log).await;
        self.lifecycle.end(record.view());
        Ok(Some(record))
    }

    fn configure(&self, command: &mut Command, card: &Card) {
        let config = &self.server.config;
        command.digest(true).events(false).max_events(128).recent(LATEST + Masker::CONTEXT);
        for stream in StreamName::BOTH {
            command.limit(stream, config.limit(stream));
        }
        config.grace.into_iter().fold(&mut *command, Command::grace);
        config.debug_note().into_iter().fold(&mut *command, Command::note);
        card.cwd.iter().fold(&mut *command, Command::current_dir);
        card.stdin.clone().into_iter().fold(command, Command::input);
    }

    /// Waits for the record, and passes cancels on even while the journal is being written.
    async fn follow(&mut self, handle: &Handle, log: &mut Option<CallLog>) -> AnyRecord {
        let mut stop = self.stop.clone();
        let watch = async {
            if handle.wait_started().await {
                self.lifecycle.dispatch();
                let mut entry = log.take().expect("nothing runs without its attempt");
                // If this write fails, the dispatch entry is written later, with the outcome.
                *log = Some(self.server.journalling(move |_| (entry.dispatch(), entry).1).await);
                self.server.publish(&self.call, self.index, State::Dispatched);
            }
            if let Some(ending) = handle.wait_held_open().await {
                self.update(|status| status.held_open = Some(ending));
            }
            handle.record().await
        };
        tokio::pin!(watch);
        loop {
            tokio::select! {
                record = &mut watch => return record,
                Ok(()) = stop.changed() => {
                    let Stop { by, hurry } = stop.borrow_and_update().clone();
                    by.into_iter().for_each(|by| handle.canceller().cancel(by));
                    if hurry {
                        handle.canceller().hurry();
                    }
                }
            }
        }
    }

    async fn type_into(&mut self, session: &Running, card: &Card) -> anyhow::Result<()> {
        let Handle::Terminal(terminal) = &session.handle else { bail!("it is not a terminal") };
        let call = self.server.calls.get(&session.card.call_id)?;
        ensure!(call.status.borrow().hosts[0].running.is_some(), "the terminal has closed");
        let sent = terminal.send(card.stdin.as_deref().unwrap_or_default()).await;
        if !sent.as_ref().is_err_and(|error| error.kind() == ErrorKind::QuotaExceeded) {
            self.lifecycle.dispatch();
        }
        sent.context("the terminal did not take the input")?;
        self.lifecycle.deliver();
        Ok(())
    }
}

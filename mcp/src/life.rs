//! One call, from its request to its outcome in the journal.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow, bail, ensure};
use tokio::sync::mpsc::UnboundedReceiver;
use verbatim_async::{AnyRecord, Command, Destination, Pty, StreamName};
use verbatim_audit::journal::{CallLog, Decision};
use verbatim_audit::{Action, Card, Lifecycle, State};

use crate::calls::{Handle, Order, Running, Tracked};
use crate::config::{Approval, LOCAL};
use crate::question;
use crate::server::Server;
use crate::tools::ToolCall;

/// How much of the latest output of a running call is held for `poll`.
const RECENT: usize = 4 << 10;

/// How often a waiting card looks at the wall clock, which timers do not follow.
const TICK: Duration = Duration::from_secs(1);

/// Takes on a request. `asks_client` says whether the client can show a card.
pub fn begin(
    server: &Arc<Server>,
    request: ToolCall,
    asks_client: bool,
) -> anyhow::Result<Arc<Tracked>> {
    request.check()?;
    let (line, is_local) = (&request.command, request.host == LOCAL);
    let mut command =
        if is_local { Command::argv(["sh", "-c", line]) } else { Command::shell(line) };
    let (call, orders) = server.calls.add(command.reserve_id())?;
    let card = Card {
        call_id: call.id.clone(),
        action: request.action,
        target: request.host.clone(),
        command: request.command.clone(),
        cwd: request.cwd.clone(),
        stdin: request.stdin.clone(),
        timeout_seconds: request.timeout_seconds,
    };
    let lifecycle = Lifecycle::default();
    let life =
        Life { server: server.clone(), call: call.clone(), orders, lifecycle, request, card };
    tokio::spawn(life.live(command, asks_client));
    Ok(call)
}

struct Life {
    server: Arc<Server>,
    call: Arc<Tracked>,
    orders: UnboundedReceiver<Order>,
    lifecycle: Lifecycle,
    request: ToolCall,
    card: Card,
}

/// Where an approved call goes.
enum Recipient {
    Local,
    Remote(Destination),
    Terminal(Arc<Running>),
}

impl Life {
    async fn live(mut self, command: Command, asks_client: bool) {
        let (decision, recipient, mut failure) = match self.authorize(&command, asks_client).await {
            Ok((decision, recipient)) => (decision, recipient, None),
            Err(error) => (Decision::Rejected, None, Some(error)),
        };
        let authorized = Instant::now();
        let (server, card) = (self.server.clone(), self.card.clone());
        let (mut log, mut record) = (None, None);
        match self.server.journalling(move || server.journal.attempt(card, decision)).await {
            Ok(attempt) => log = Some(attempt),
            Err(error) => failure = Some(error.into()),
        }
        if let Some(recipient) = recipient.filter(|_| failure.is_none()) {
            match self.act(recipient, command, authorized, &mut log).await {
                Ok(ended) => record = ended.map(Arc::new),
                Err(error) => failure = Some(error),
            }
        }
        self.lifecycle.fail();

        let (state, mut reason) =
            (self.lifecycle.state(), failure.map(|error| format!("{error:#}")));
        if let Some(log) = log {
            let (why, record) = (reason.clone(), record.clone());
            let write = move || log.outcome(state, why, record.as_deref().map(AnyRecord::view));
            if let Err(error) = self.server.journalling(write).await {
                let loss = format!("the outcome is missing from the journal: {error}");
                self.server.log.say(format_args!("{}: {loss}", self.call.id));
                reason = Some(reason.map_or(loss.clone(), |reason| format!("{reason}; {loss}")));
            }
        }
        self.call.status.send_modify(|status| {
            (status.reason, status.running) = (reason, None);
            record.into_iter().for_each(|record| status.keep(record.view()));
        });
        self.publish();
        self.server.calls.retire(self.call);
        tokio::task::spawn_blocking(move || self.server.journal.prepare());
    }

    fn publish(&self) {
        let state = self.lifecycle.state();
        self.call.status.send_modify(|status| status.state = state);
        if self.server.config.debug_note().is_some() {
            self.server.log.say(format_args!("{}: {state}", self.call.id));
        }
    }

    /// Completes the card, and gets a decision on it. There is a recipient only if it may run.
    async fn authorize(
        &mut self,
        command: &Command,
        asks_client: bool,
    ) -> anyhow::Result<(Decision, Option<Recipient>)> {
        let recipient = tokio::select! {
            recipient = locate(&self.server, &self.request, command, &mut self.card) => recipient?,
            _ = self.orders.recv() => {
                self.lifecycle.withdraw();
                return Ok((Decision::Unanswered, None));
            }
        };
        self.lifecycle.validate();
        let Card { action, command, cwd, stdin, .. } = &self.card;
        let is_plain = *action == Action::Run && cwd.is_none() && stdin.is_none();
        let host = if let Recipient::Terminal(session) = &recipient {
            &session.host
        } else {
            &self.request.host
        };
        if self.server.config.approval(host, command, is_plain) == Approval::Allow {
            self.lifecycle.allow();
            return Ok((Decision::Allowed, Some(recipient)));
        }
        let asked = self.ask(asks_client).await;
        self.call.status.send_modify(|status| status.question = None);
        asked.map(|in_client| match self.lifecycle.state() {
            State::Authorized if in_client => (Decision::ApprovedInClient, Some(recipient)),
            State::Authorized => (Decision::ApprovedAtTerminal, Some(recipient)),
            State::Denied => (Decision::Denied, None),
            _ => (Decision::Unanswered, None),
        })
    }

    /// Returns whether it was the client that was asked in the end.
    async fn ask(&mut self, mut asks_client: bool) -> anyhow::Result<bool> {
        let card = self.card.clone();
        self.lifecycle.ask(&card, SystemTime::now());
        self.publish();
        let question = asks_client.then(|| Arc::new((card.clone(), self.request.clone())));
        self.call.status.send_modify(|status| status.question = question);
        let at_terminal = question::at_terminal(&card);
        tokio::pin!(at_terminal);
        while self.lifecycle.state() == State::AwaitingApproval {
            tokio::select! {
                answer = &mut at_terminal, if !asks_client => {
                    self.lifecycle.answer(&answer?, SystemTime::now());
                }
                Some(order) = self.orders.recv() => match order {
                    Order::Answer(answer) => self.lifecycle.answer(&answer, SystemTime::now()),
                    Order::Unasked => asks_client = false,
                    Order::Cancel(_) | Order::Hurry => self.lifecycle.withdraw(),
                },
                () = tokio::time::sleep(TICK) => self.lifecycle.tick(SystemTime::now()),
            }
        }
        Ok(asks_client)
    }

    /// Does what the card says, and returns the record if there is one.
    async fn act(
        &mut self,
        recipient: Recipient,
        mut command: Command,
        authorized: Instant,
        log: &mut Option<CallLog>,
    ) -> anyhow::Result<Option<AnyRecord>> {
        while let Ok(order) = self.orders.try_recv() {
            if let Order::Cancel(_) = order {
                self.lifecycle.withdraw();
                return Ok(None);
            }
        }
        self.publish();
        self.configure(&mut command, authorized);
        let client = &self.server.client;
        let handle = match recipient {
            Recipient::Terminal(session) => return self.type_into(&session).await.map(|()| None),
            Recipient::Local => Handle::Command(client.start_local(command)?),
            Recipient::Remote(destination) if self.card.action == Action::Terminal => {
                Handle::Terminal(client.terminal(destination, command, Pty::default())?)
            }
            Recipient::Remote(destination) => Handle::Command(client.start(destination, command)?),
        };
        let running =
            Arc::new(Running { card: self.card.clone(), host: self.request.host.clone(), handle });
        self.call.status.send_modify(|status| status.running = Some(running.clone()));
        let record = self.follow(&running.handle, log).await;
        self.lifecycle.end(record.view());
        Ok(Some(record))
    }

    fn configure(&self, command: &mut Command, authorized: Instant) {
        let (config, card) = (&self.server.config, &self.card);
        let timeout = Duration::from_secs_f64(card.timeout_seconds.unwrap_or_default());
        command.timeout(timeout.saturating_sub(authorized.elapsed()));
        command.digest(true).events(false).max_events(128);
        command.recent(RECENT);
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
        let watch = async {
            if handle.wait_started().await {
                self.lifecycle.dispatch();
                let mut entry = log.take().expect("nothing runs without its attempt");
                // If this write fails, the dispatch entry is written later, with the outcome.
                *log = Some(self.server.journalling(move || (entry.dispatch(), entry).1).await);
                self.call.status.send_modify(|status| status.state = State::Dispatched);
            }
            if let Some(ending) = handle.wait_held_open().await {
                self.call.status.send_modify(|status| status.held_open = Some(ending));
            }
            handle.record().await
        };
        tokio::pin!(watch);
        loop {
            tokio::select! {
                record = &mut watch => return record,
                Some(order) = self.orders.recv() => match order {
                    Order::Cancel(by) => handle.canceller().cancel(by),
                    Order::Hurry => handle.canceller().hurry(),
                    Order::Answer(_) | Order::Unasked => {}
                },
            }
        }
    }

    async fn type_into(&mut self, session: &Running) -> anyhow::Result<()> {
        let Handle::Terminal(terminal) = &session.handle else { bail!("it is not a terminal") };
        let is_open =
            self.server.calls.get(&session.card.call_id)?.status.borrow().running.is_some();
        ensure!(is_open, "the terminal has closed");
        let sent = terminal.send(self.card.stdin.as_deref().unwrap_or_default()).await;
        if !sent.as_ref().is_err_and(|error| error.kind() == ErrorKind::QuotaExceeded) {
            self.lifecycle.dispatch();
        }
        sent.context("the terminal did not take the input")?;
        self.lifecycle.deliver();
        Ok(())
    }
}

/// Finds out where a request leads, and puts that on its card. It runs no action.
async fn locate(
    server: &Server,
    request: &ToolCall,
    command: &Command,
    card: &mut Card,
) -> anyhow::Result<Recipient> {
    let config = &server.config;
    if let Some(id) = &request.session {
        let session = server.calls.get(id)?.status.borrow().running.clone();
        let session = session.filter(|it| it.card.action == Action::Terminal);
        let session = session.context("that call is not a running terminal")?;
        (card.target, card.command) = (session.card.target.clone(), session.card.command.clone());
        return Ok(Recipient::Terminal(session));
    }
    ensure!(
        config.hosts.contains(&request.host),
        "{:?} is not among the hosts that list_hosts gives; a person can add it in {}",
        request.host,
        config.path.display()
    );
    card.timeout_seconds = Some(config.timeout(request.timeout_seconds)?.as_secs_f64());
    if request.host == LOCAL {
        ensure!(card.action == Action::Run, "a terminal needs a remote host");
        card.target = Card::THIS_MACHINE.into();
        return Ok(Recipient::Local);
    }
    let resolved = server.client.resolve_for(&*request.host, command).await;
    let resolved =
        resolved.map_err(|error| anyhow!("cannot resolve the host: {}", error.message))?;
    card.target = resolved.to_string();
    Ok(Recipient::Remote(resolved.destination))
}

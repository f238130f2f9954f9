//! One call, from its request to the decision on it. That is one decision for all of its hosts.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, anyhow, ensure};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::task::JoinSet;
use verbatim_async::Command;
use verbatim_audit::journal::{Attempt, Decider, Decision};
use verbatim_audit::{Action, Card, Lifecycle};

use crate::approval::Asking;
use crate::calls::{HostStatus, Order, Tracked};
use crate::config::{Approver, LOCAL};
use crate::execution::{Execution, Plan, Recipient, Stop};
use crate::question::Forms;
use crate::request::Request;
use crate::rules::{Effect, Policy, Ruling};
use crate::server::Server;

/// The client that a request came from.
pub struct Caller {
    pub name: Option<String>,
    pub forms: Forms,
}

/// Takes on a request.
pub fn begin(
    server: &Arc<Server>,
    mut request: Request,
    caller: Caller,
) -> anyhow::Result<Arc<Tracked>> {
    let session = request.session.as_deref().and_then(|id| server.calls.get(id).ok());
    let session = session.and_then(|call| call.status.borrow().hosts[0].running.clone());
    let session = session.filter(|running| running.card.action == Action::Terminal);
    if let Some(terminal) = &session {
        (request.hosts[0], request.command) =
            (terminal.host.clone(), terminal.card.command.clone());
    }
    let mut plans =
        Vec::from_iter(request.hosts.iter().map(|host| plan(server, &request, host, &caller)));
    plans[0].recipient = session.map(Recipient::Terminal);
    let id =
        if request.is_group { verbatim_engine::new_id('c') } else { plans[0].card.call_id.clone() };
    let hosts = plans.iter().map(|plan| HostStatus::new(&plan.host, plan.card.call_id.clone()));
    let (call, orders) = Tracked::new(id, &request.command, request.is_group, hosts.collect());
    server.calls.add(call.clone())?;
    let life = Life {
        server: server.clone(),
        call: call.clone(),
        orders,
        lifecycle: Lifecycle::default(),
        plans,
    };
    tokio::spawn(life.live(request, caller));
    Ok(call)
}

fn plan(server: &Server, request: &Request, host: &str, caller: &Caller) -> Plan {
    let line = &request.command;
    let ruling = server.config.policy(host).map(|policy| policy.judge(line, request.setting()));
    let ruling = ruling.unwrap_or(Ruling::new(Effect::Deny, "it is not among the hosts"));
    let mut command = match host {
        LOCAL => Command::argv(["sh", "-c", line]),
        _ if ruling.needs_sh => Command::argv(["/bin/sh", "-c", line]),
        _ => Command::shell(line),
    };
    let card = Card {
        call_id: command.reserve_id(),
        action: request.action,
        target: host.into(),
        command: line.clone(),
        cwd: request.cwd.clone(),
        stdin: request.stdin.clone(),
        client: caller.name.clone(),
        ..Card::default()
    };
    Plan { host: host.into(), card, command, ruling, recipient: None }
}

struct Life {
    server: Arc<Server>,
    call: Arc<Tracked>,
    orders: UnboundedReceiver<Order>,
    lifecycle: Lifecycle,
    plans: Vec<Plan>,
}

/// The decision, for the journal and the agent.
struct Decided {
    decision: Decision,
    /// Whether it was the rules that decided.
    by_rule: bool,
    is_automatic: bool,
    reason: Option<String>,
}

impl Life {
    async fn live(mut self, request: Request, caller: Caller) {
        let Decided { decision, by_rule, is_automatic, reason } =
            self.decide(&request, caller.forms).await.unwrap_or_else(|error| {
                self.lifecycle.fail();
                let reason = Some(format!("{error:#}"));
                Decided {
                    decision: Decision::Rejected,
                    by_rule: false,
                    is_automatic: false,
                    reason,
                }
            });
        let Self { server, call, mut orders, lifecycle, plans } = self;
        let (stop, mut executions) = (watch::Sender::new(Stop::default()), JoinSet::new());
        let strictest = plans.iter().map(|plan| &plan.ruling).max_by_key(|it| it.effect).cloned();
        for (index, plan) in plans.into_iter().enumerate() {
            let ruling = strictest
                .as_ref()
                .filter(|it| it.effect > plan.ruling.effect)
                .unwrap_or(&plan.ruling);
            let mut by = server.here.clone();
            (by.client, by.rule, by.automatic) =
                (caller.name.clone(), by_rule.then(|| ruling.why.clone()), is_automatic);
            let by: Option<Decider> =
                (decision.permits() || decision == Decision::Denied || is_automatic).then_some(by);
            let (host, group) = (Some(plan.host.clone()), call.is_group.then(|| call.id.clone()));
            let attempt = Attempt { card: plan.card.clone(), decision, by, host, group };
            let (server, call, lifecycle) = (server.clone(), call.clone(), lifecycle.clone());
            let execution = Execution { server, call, index, lifecycle, stop: stop.subscribe() };
            executions.spawn(execution.carry_out(plan, attempt, reason.clone()));
        }
        while !executions.is_empty() {
            tokio::select! {
                biased;
                Some(order) = orders.recv() => {
                    stop.send_modify(|stop| stop.add(order));
                    let is_stopping = stop.borrow().by.is_some();
                    call.status.send_modify(|it| it.hosts.iter_mut().for_each(|host| host.is_stopping = is_stopping));
                }
                _ = executions.join_next() => {}
            }
        }
        server.calls.retire(call);
    }

    async fn decide(&mut self, request: &Request, forms: Forms) -> anyhow::Result<Decided> {
        let decided =
            |decision, by_rule, reason| Decided { decision, by_rule, is_automatic: false, reason };
        tokio::select! {
            located = locate(&self.server, request, &mut self.plans) => located?,
            _ = self.orders.recv() => {
                self.lifecycle.withdraw();
                return Ok(decided(Decision::Unanswered, false, None));
            }
        };
        self.lifecycle.validate();
        if let Some(Plan { host, ruling, .. }) =
            self.plans.iter().find(|it| it.ruling.effect == Effect::Deny)
        {
            self.lifecycle.deny();
            return Ok(decided(
                Decision::Denied,
                true,
                Some(format!("{} forbids it on {host}", ruling.why)),
            ));
        }
        for plan in self.plans.iter_mut().filter(|plan| plan.ruling.effect == Effect::Ask) {
            if let Some(call) = self.server.grants.find(&plan.card) {
                plan.ruling =
                    Ruling::new(Effect::Allow, format!("the standing approval of call {call}"));
            }
        }
        if self.plans.iter().all(|plan| plan.ruling.effect == Effect::Allow) {
            self.lifecycle.allow();
            return Ok(decided(Decision::Allowed, true, None));
        }

        let (card, config) = (self.card(), &self.server.config);
        self.lifecycle.ask(&card, SystemTime::now(), config.card_lifetime());
        (0..self.plans.len())
            .for_each(|index| self.server.publish(&self.call, index, self.lifecycle.state()));
        let forms = if config.approver == Approver::Terminal { Forms::None } else { forms };
        let asking = Asking {
            call: &self.call,
            card: &card,
            lifecycle: &mut self.lifecycle,
            orders: &mut self.orders,
        };
        let verdict = asking.ask(forms).await?;
        for plan in self.plans.iter().filter(|_| verdict.remember) {
            self.server.grants.add(&plan.card, &self.call.id);
        }
        Ok(Decided {
            is_automatic: verdict.is_automatic,
            ..decided(verdict.decision, false, verdict.reason)
        })
    }

    /// The one card for all hosts. Its notes also go on each host's card, for the journal.
    fn card(&mut self) -> Card {
        let asks = |it: &&Ruling| it.effect == Effect::Ask && it.why != Policy::BY_DEFAULT;
        let why = self
            .plans
            .iter()
            .map(|plan| &plan.ruling)
            .find(asks)
            .map(|it| it.why.chars().take(120).collect());
        let notes = Vec::from_iter(why.into_iter().chain(self.server.journal_fault()));
        self.plans.iter_mut().for_each(|plan| plan.card.notes = notes.clone());
        let more_targets = self.plans[1..].iter().map(|plan| plan.card.target.clone()).collect();
        Card { call_id: self.call.id.clone(), more_targets, ..self.plans[0].card.clone() }
    }
}

/// Finds out where a request leads, and puts that on its cards. It runs no action.
async fn locate(server: &Arc<Server>, request: &Request, plans: &mut [Plan]) -> anyhow::Result<()> {
    if request.session.is_some() {
        let Some(Recipient::Terminal(terminal)) = &plans[0].recipient else {
            return Err(anyhow!("that call is not a running terminal"));
        };
        plans[0].card.target = terminal.card.target.clone();
        return Ok(());
    }
    let (timeout, mut resolving) =
        (server.config.timeout(request.timeout_seconds)?, JoinSet::new());
    for (index, plan) in plans.iter_mut().enumerate() {
        server.config.policy(&plan.host)?;
        plan.card.timeout_seconds = Some(timeout.as_secs_f64());
        if plan.host == LOCAL {
            ensure!(request.action == Action::Run, "a terminal needs a remote host");
            (plan.card.target, plan.recipient) =
                (Card::THIS_MACHINE.into(), Some(Recipient::Local));
        } else {
            let (server, host, command) = (server.clone(), plan.host.clone(), plan.command.clone());
            resolving
                .spawn(async move { (index, server.client.resolve_for(&*host, &command).await) });
        }
    }
    while let Some(resolved) = resolving.join_next().await {
        let (index, resolved) = resolved?;
        let plan = &mut plans[index];
        let resolved = resolved.map_err(|error| anyhow!(error.message));
        let resolved = resolved.with_context(|| format!("cannot resolve {}", plan.host))?;
        plan.card.target = resolved.to_string();
        plan.recipient = Some(Recipient::Remote(resolved.destination));
    }
    Ok(())
}

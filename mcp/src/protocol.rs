//! Tool requests, in both eras of the protocol. Each is answered in time, whatever its call is doing.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    InputRequest, InputRequiredResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, timeout, timeout_at};
use verbatim_async::By;
use verbatim_async::view::Budgets;
use verbatim_audit::State;

use crate::calls::{HostStatus, Order, Status, Tracked};
use crate::config::ANSWER_WITHIN;
use crate::disclosure;
use crate::life::{self, Caller};
use crate::listings::{CallList, Hosts};
use crate::question::{self, Forms};
use crate::report::{clipped, state_name};
use crate::request::Request;
use crate::server::{Server, Startup, blocking};
use crate::tools::{self, Cancel, ListCalls, Nothing, Poll, ReadOutput, Run};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const APPROVAL_KEY: &str = "approval";

type Context = RequestContext<RoleServer>;

pub struct Handler(pub Arc<Startup>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("verbatim", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let with_terminal = self.0.started().is_some_and(|server| server.config.terminal);
        Ok(ListToolsResult::with_all_items(tools::list(with_terminal)))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let arrived = Instant::now();
        let answer =
            async { Exchange::new(self.server().await?, params, context, arrived).answer().await };
        match answer.await {
            Ok(Some(response)) => Ok(response),
            Ok(None) => Err(ErrorData::invalid_params("there is no such tool", None)),
            // An error inside a result reaches the model, which can correct its request.
            Err(error) => {
                let text = ContentBlock::text(clipped(&format!("{error:#}"), 1024));
                Ok(CallToolResult::error(vec![text]).into())
            }
        }
    }
}

impl Handler {
    async fn server(&self) -> anyhow::Result<Arc<Server>> {
        if let Some(server) = self.0.started() {
            return Ok(server.clone());
        }
        let startup = self.0.clone();
        let started = timeout(ANSWER_WITHIN.mul_f32(0.8), blocking(move || startup.start())).await;
        let started = started.unwrap_or_else(|_| Err(anyhow!("its journal is busy")));
        started.context("nothing was done, since the server is not set up. Tell the user this")
    }
}

/// One tool request.
struct Exchange {
    server: Arc<Server>,
    context: Context,
    /// Its tool and arguments.
    asked: Arc<(String, Value)>,
    /// The call whose card the client has come back with, and its answer.
    returned: Option<(String, Option<Value>)>,
    /// When we stop waiting for the call, and then for the journal.
    wait_until: Instant,
    answer_by: Instant,
}

impl Exchange {
    fn new(
        server: Arc<Server>,
        params: CallToolRequestParams,
        context: Context,
        arrived: Instant,
    ) -> Self {
        let answer = params.input_responses.and_then(|mut it| it.remove(APPROVAL_KEY));
        let [wait_until, answer_by] =
            [0.9, 0.96].map(|it| arrived + server.config.answer_within().mul_f32(it));
        Self {
            asked: Arc::new((params.name.into(), params.arguments.unwrap_or_default().into())),
            returned: params.request_state.map(|id| (id, answer)),
            server,
            context,
            wait_until,
            answer_by,
        }
    }

    async fn answer(&self) -> anyhow::Result<Option<CallToolResponse>> {
        let Server { config, calls, .. } = &*self.server;
        Ok(Some(match &*self.asked.0 {
            tool @ ("run" | "start") => {
                let run: Run = self.arguments()?;
                let max_bytes = run.max_bytes;
                self.act(Request::run(run)?, tool == "run", max_bytes).await?
            }
            "terminal_start" if config.terminal => {
                self.act(Request::terminal(self.arguments()?)?, false, None).await?
            }
            "terminal_send" if config.terminal => {
                self.act(Request::typing(self.arguments()?)?, true, None).await?
            }
            "poll" => self.poll(self.arguments()?).await?,
            "cancel" => {
                let Cancel { call_id, max_bytes } = self.arguments()?;
                let call = calls.get(&call_id)?;
                let mut status = call.status.subscribe();
                call.tell(Order::Cancel(By::Caller));
                self.wait(&mut status, self.wait_until, Status::is_final).await;
                result(
                    &disclosure::report(&self.server, &call, self.shown(max_bytes), self.answer_by)
                        .await,
                )
                .into()
            }
            "read_output" => self.read_output(self.arguments()?).await?,
            "list_hosts" => {
                let Nothing {} = self.arguments()?;
                result(&Hosts::of(config, self.server.notes(self.wait_until).await)?).into()
            }
            "list_calls" => {
                let ListCalls { limit } = self.arguments()?;
                result(&CallList::of(&calls.latest(limit.unwrap_or(20)))).into()
            }
            _ => return Ok(None),
        }))
    }

    fn arguments<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        T::deserialize(&self.asked.1).context("invalid arguments, so nothing was done")
    }

    fn shown(&self, max_bytes: Option<usize>) -> Budgets {
        let (Budgets { stdout, stderr }, most) =
            (self.server.config.shown(), max_bytes.unwrap_or(usize::MAX));
        Budgets { stdout: stdout.min(most), stderr: stderr.min(most) }
    }

    /// Begins a call, or takes up the one whose card the client has come back with. Cancelling this
    /// request cancels the call.
    async fn act(
        &self,
        request: Request,
        waits: bool,
        max_bytes: Option<usize>,
    ) -> anyhow::Result<CallToolResponse> {
        let call = match self.resume()? {
            Some(call) => call,
            None => life::begin(&self.server, request, self.caller())?,
        };
        // While this lives, the call's output is not evicted.
        let mut status = call.status.subscribe();
        let is_ready = |it: &HostStatus| {
            it.state.is_final()
                || it.held_open.is_some()
                || (!waits && it.state == State::Dispatched)
        };
        let has_news = |it: &Status| it.hosts.iter().all(is_ready) || it.question.is_some();
        self.wait(&mut status, self.wait_until, has_news).await;
        if self.context.ct.is_cancelled() {
            call.tell(Order::Cancel(By::Caller));
            return Err(anyhow!("the request was cancelled"));
        }
        if let Some(form) = self.offer(&call, true) {
            return Ok(form);
        }
        let mut report =
            disclosure::report(&self.server, &call, self.shown(max_bytes), self.answer_by).await;
        let has_failed =
            report.results().iter().any(|it| it.state.is_final() && it.state != State::Completed);
        let mut result = result(&report);
        result.is_error = Some(has_failed);
        Ok(result.into())
    }

    async fn poll(
        &self,
        Poll { call_id, wait_seconds, max_bytes }: Poll,
    ) -> anyhow::Result<CallToolResponse> {
        ensure!(wait_seconds >= 0.0, "wait_seconds must not be negative");
        let call = self.resume()?.map_or_else(|| self.server.calls.get(&call_id), Ok)?;
        let mut status = call.status.subscribe();
        // A command's exit is news once. After that, only the end of its output is.
        let held = |it: &Status| it.hosts.iter().filter(|host| host.held_open.is_some()).count();
        let known = held(&status.borrow());
        let has_card = |it: &Status| it.question.as_ref().is_some_and(|it| it.offered.is_none());
        let has_news = |it: &Status| it.is_final() || held(it) > known || has_card(it);
        let patience = Duration::from_secs_f64(
            wait_seconds.min(self.server.config.answer_within().as_secs_f64()),
        );
        self.wait(&mut status, self.wait_until.min(Instant::now() + patience), has_news).await;
        if let Some(form) = self.offer(&call, false) {
            return Ok(form);
        }
        Ok(result(
            &disclosure::report(&self.server, &call, self.shown(max_bytes), self.answer_by).await,
        )
        .into())
    }

    async fn read_output(&self, asked: ReadOutput) -> anyhow::Result<CallToolResponse> {
        let call = self.server.calls.get(&asked.call_id)?;
        let index = asked.index(&call.status.borrow())?;
        let status = call.status.borrow().hosts[index].clone();
        let (masker, shown) = (self.server.masker.clone(), self.shown(asked.max_bytes));
        let read =
            blocking(move || asked.read(&status, &masker, shown).inspect(|_| status.release()));
        let reading = timeout_at(self.wait_until, read)
            .await
            .context("the search took too long; use a simpler pattern")??;
        disclosure::enter(&self.server, &call, index, reading.to_string(), self.answer_by).await?;
        Ok(result(&reading).into())
    }

    fn caller(&self) -> Caller {
        let context = &self.context;
        let elicitation = context.client_capabilities().and_then(|it| it.elicitation);
        let forms = match context.protocol_version() {
            _ if !elicitation.is_some_and(|it| it.form.is_some() || it.url.is_none()) => {
                Forms::None
            }
            Some(version) if version >= ProtocolVersion::V_2026_07_28 => Forms::ByResult,
            _ => Forms::ByRequest(context.peer.clone()),
        };
        let name = context
            .client_info()
            .map(|it| clipped(format!("{} {}", it.name, it.version).trim(), 48));
        Caller { name, forms }
    }

    /// The call's card as this request's result, if it has one that has not been offered, or is to be
    /// offered `again`.
    fn offer(&self, call: &Tracked, again: bool) -> Option<CallToolResponse> {
        let mut card = None;
        call.status.send_if_modified(|status| {
            for question in status.question.iter_mut().filter(|it| again || it.offered.is_none()) {
                question.offered = Some((self.asked.clone(), std::time::Instant::now()));
                card = Some(question.card.clone());
            }
            false
        });
        let form = (APPROVAL_KEY.into(), InputRequest::Elicitation(question::form(&*card?)));
        Some(InputRequiredResult::new(Some([form].into()), Some(call.id.clone())).into())
    }

    /// Hands an answer to its call. A card takes one answer, and only with the request that it was for.
    fn resume(&self) -> anyhow::Result<Option<Arc<Tracked>>> {
        let Some((id, answer)) = &self.returned else { return Ok(None) };
        let call = self.server.calls.get(id)?;
        let status = call.status.borrow().clone();
        let Some(question) = &status.question else {
            ensure!(
                status.state().is_some_and(State::retry_safe),
                "that approval has been used, by call {id}"
            );
            return Ok(Some(call));
        };
        let offered = question.offered.as_ref().filter(|(asked, _)| *asked == self.asked);
        let (_, when) = offered.context("that approval is for another request")?;
        // Without an answer, the card is offered again.
        if let Some(answer) = answer {
            let heard = serde_json::from_value(answer.clone())
                .map(|it| question::hear(&question.card, &it, *when));
            call.status.send_modify(|status| status.question = None);
            call.tell(Order::Heard(heard.unwrap_or_default()));
        }
        Ok(Some(call))
    }

    /// Waits until the call is `ready`, the time has come or the request is cancelled. Meanwhile it
    /// sends progress, if the request asked for that.
    async fn wait(
        &self,
        status: &mut Receiver<Status>,
        until: Instant,
        ready: impl Fn(&Status) -> bool,
    ) {
        let watch = async {
            for tick in 1.. {
                if timeout(PROGRESS_INTERVAL, status.wait_for(&ready)).await.is_ok() {
                    return;
                }
                let Some(token) = self.context.meta.get_progress_token() else { continue };
                let counts = counts(&status.borrow());
                let progress =
                    ProgressNotificationParam::new(token, f64::from(tick)).with_message(counts);
                let _ = self.context.peer.notify_progress(progress).await;
            }
        };
        // A timer takes a millisecond even if it is due.
        if until > Instant::now() {
            let _ = self.context.ct.run_until_cancelled(timeout_at(until, watch)).await;
        }
    }
}

fn counts(status: &Status) -> String {
    let running = status.hosts.iter().flat_map(|host| &host.running);
    let seen = running.map(|it| it.handle.progress().bytes_seen);
    let [stdout, stderr] = seen.fold([0, 0], |sum, seen| [sum[0] + seen[0], sum[1] + seen[1]]);
    format!("{}: {stdout} bytes of stdout, {stderr} of stderr", state_name(status))
}

fn result(value: &(impl Serialize + Display)) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(value.to_string())]);
    result.structured_content = Some(json!(value));
    result
}

//! Tool requests, in both eras of the protocol.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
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
use verbatim_async::By;
use verbatim_audit::State;

use crate::calls::{Order, Status, Tracked};
use crate::output::ReadOutput;
use crate::report::{Hosts, Report, clipped};
use crate::server::{Server, blocking};
use crate::tools::{self, Cancel, Nothing, Poll, ToolCall};
use crate::{life, question};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const APPROVAL_KEY: &str = "approval";

type Context = RequestContext<RoleServer>;

pub struct Handler(pub Arc<Server>);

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
        Ok(ListToolsResult::with_all_items(tools::list(self.0.config.terminal)))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        match self.call(params, &context).await {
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
    async fn call(
        &self,
        mut params: CallToolRequestParams,
        context: &Context,
    ) -> anyhow::Result<Option<CallToolResponse>> {
        let Server { config, calls, .. } = &*self.0;
        let given = params.arguments.take().unwrap_or_default().into();
        let request = match &*params.name {
            "run" => ToolCall::run(arguments(given)?, true),
            "start" => ToolCall::run(arguments(given)?, false),
            "terminal_start" if config.terminal => ToolCall::terminal(arguments(given)?),
            "terminal_send" if config.terminal => ToolCall::typing(arguments(given)?),
            "list_hosts" => {
                let Nothing {} = arguments(given)?;
                return Ok(Some(result(&Hosts::of(config)?).into()));
            }
            "poll" => {
                let Poll { call_id, wait_seconds } = arguments(given)?;
                ensure!((0.0..=60.0).contains(&wait_seconds), "wait_seconds must be from 0 to 60");
                let (call, patience) =
                    (calls.get(&call_id)?, Duration::from_secs_f64(wait_seconds));
                return Ok(Some(self.poll(&call, patience, false, context).await));
            }
            "cancel" => {
                let call = calls.get(&arguments::<Cancel>(given)?.call_id)?;
                call.tell(Order::Cancel(By::Caller));
                return Ok(Some(self.poll(&call, Duration::from_secs(60), true, context).await));
            }
            "read_output" => {
                let (asked, shown): (ReadOutput, _) = (arguments(given)?, config.shown());
                let status = calls.get(&asked.call_id)?.status.borrow().clone();
                let reading =
                    blocking(move || asked.read(&status, shown).inspect(|_| status.release()))
                        .await?;
                return Ok(Some(result(&reading).into()));
            }
            _ => return Ok(None),
        };
        self.act(request, params, context).await.map(Some)
    }

    async fn poll(
        &self,
        call: &Tracked,
        patience: Duration,
        stopping: bool,
        context: &Context,
    ) -> CallToolResponse {
        let mut status = call.status.subscribe();
        // A command's exit is news once. After that, only the end of its output is.
        let knew = stopping || status.borrow().held_open.is_some();
        let has_news = |it: &Status| it.state.is_final() || (!knew && it.held_open.is_some());
        let ended = wait(&mut status, context, has_news);
        let _ = context.ct.run_until_cancelled(tokio::time::timeout(patience, ended)).await;
        result(&self.report(call)).into()
    }

    fn report(&self, call: &Tracked) -> Report {
        let status = call.status.borrow().clone();
        let report = Report::of(&call.id, &status, self.0.config.shown());
        status.release();
        report
    }

    /// Begins a call, or takes up the one whose card the client has come back with.
    async fn act(
        &self,
        request: ToolCall,
        params: CallToolRequestParams,
        context: &Context,
    ) -> anyhow::Result<CallToolResponse> {
        let waits = request.waits;
        let call = match &params.request_state {
            Some(id) => self.resume(id, &request, &params)?,
            None => {
                let elicitation = context.client_capabilities().and_then(|it| it.elicitation);
                let has_forms = elicitation.is_some_and(|it| it.form.is_some() || it.url.is_none());
                life::begin(&self.0, request, has_forms)?
            }
        };
        let attend = self.attend(&call, waits, context);
        tokio::pin!(attend);
        tokio::select! {
            response = &mut attend => Ok(response),
            () = context.ct.cancelled() => {
                call.tell(Order::Cancel(By::Caller));
                Ok(attend.await)
            }
        }
    }

    /// Shows the call's card if it has one, and reports once it is over, or running.
    async fn attend(&self, call: &Tracked, waits: bool, context: &Context) -> CallToolResponse {
        // While this lives, the call's output is not evicted.
        let mut status = call.status.subscribe();
        let is_ready = |it: &Status| {
            it.state.is_final()
                || it.held_open.is_some()
                || (!waits && it.state == State::Dispatched)
        };
        wait(&mut status, context, |it| is_ready(it) || it.question.is_some()).await;
        let question = status.borrow().question.clone();
        if let Some((card, _)) = question.as_deref() {
            if context.protocol_version().is_some_and(|it| it >= ProtocolVersion::V_2026_07_28) {
                let form = (APPROVAL_KEY.into(), InputRequest::Elicitation(question::form(card)));
                return InputRequiredResult::new(Some([form].into()), Some(call.id.clone())).into();
            }
            let order = question::by_request(&context.peer, card, call.ended()).await;
            order.into_iter().for_each(|order| call.tell(order));
            wait(&mut status, context, is_ready).await;
        }
        let report = self.report(call);
        let mut result = result(&report);
        result.is_error = Some(!matches!(report.state, State::Completed | State::Dispatched));
        result.into()
    }

    /// Hands an answer to its call. A card takes one answer, and only with the request it was for.
    fn resume(
        &self,
        id: &str,
        request: &ToolCall,
        params: &CallToolRequestParams,
    ) -> anyhow::Result<Arc<Tracked>> {
        let call = self.0.calls.get(id)?;
        let Status { question, state, .. } = call.status.borrow().clone();
        let Some((card, asked)) = question.as_deref() else {
            ensure!(state.retry_safe(), "that approval has been used, by call {id}");
            return Ok(call);
        };
        ensure!(asked == request, "that approval is for another request");
        // Without an answer, the card is offered again.
        if let Some(reply) = params.input_responses.as_ref().and_then(|it| it.get(APPROVAL_KEY)) {
            let reply = serde_json::from_value(reply.clone()).context("the reply is no answer")?;
            call.status.send_modify(|status| status.question = None);
            call.tell(Order::Answer(question::answer(card, &reply)));
        }
        Ok(call)
    }
}

/// Waits for a call to be `ready`, with progress if the request asked for it.
async fn wait(status: &mut Receiver<Status>, context: &Context, ready: impl Fn(&Status) -> bool) {
    for tick in 1.. {
        if tokio::time::timeout(PROGRESS_INTERVAL, status.wait_for(&ready)).await.is_ok() {
            return;
        }
        let Some(token) = context.meta.get_progress_token() else { continue };
        let Status { state, running, .. } = status.borrow().clone();
        let [stdout, stderr] = running.map_or([0, 0], |it| it.handle.progress().bytes_seen);
        let counts = format!("{state}: {stdout} bytes of stdout, {stderr} of stderr");
        let progress = ProgressNotificationParam::new(token, f64::from(tick)).with_message(counts);
        let _ = context.peer.notify_progress(progress).await;
    }
}

fn arguments<T: DeserializeOwned>(given: Value) -> anyhow::Result<T> {
    serde_json::from_value(given).context("invalid arguments, so nothing was done")
}

fn result(value: &(impl Serialize + Display)) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(value.to_string())]);
    result.structured_content = Some(json!(value));
    result
}

//! Showing a card to a person, in the client or at a terminal.

use std::time::{Duration, Instant};

use anyhow::Context;
use rmcp::model::{ClientResult, ElicitRequest, ElicitResult, ElicitationAction, ServerRequest};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use verbatim_audit::{Answer, Card, Reply, home};

/// No one reads a card and answers it sooner.
const QUICKEST_PERSON: Duration = Duration::from_millis(500);

const LONGEST_REASON: usize = 500;

/// How a client can show a card.
#[derive(Clone)]
pub enum Forms {
    None,
    /// We send it a request, as in the revisions with `initialize`.
    ByRequest(Peer<RoleServer>),
    /// It gets the form as a tool's result, and repeats its request with the answer.
    ByResult,
}

/// What a client made of a card.
#[derive(Clone, Default)]
pub struct Heard {
    /// `None` if it failed to show the form, or sent it back without the one field that it requires.
    pub reply: Option<Reply>,
    /// Whether it came too soon to be a person's.
    pub is_automatic: bool,
}

/// The form requires a field, so that a client that accepts empty forms by itself approves nothing.
pub fn form(card: &Card) -> ElicitRequest {
    let tick = |title| json!({"type": "boolean", "title": title, "default": false});
    let mut fields = json!({"approve": tick("Approve")});
    if card.can_be_remembered() {
        fields["remember"] = tick("Also allow exactly this for the rest of the run");
    }
    fields["reason"] = json!({"type": "string", "title": "If not, why not? The agent is told"});
    let schema = json!({"type": "object", "properties": fields, "required": ["approve"]});
    let params = json!({"mode": "form", "message": card.to_string(), "requestedSchema": schema});
    ElicitRequest::new(serde_json::from_value(params).expect("it is a form"))
}

pub fn hear(card: &Card, result: &ElicitResult, asked: Instant) -> Heard {
    let form = result.content.clone().unwrap_or_default();
    let answer = match (&result.action, form["approve"].as_bool()) {
        (ElicitationAction::Accept, None) => return Heard::default(),
        (ElicitationAction::Accept, Some(true)) => Answer::Approve(card.digest()),
        (ElicitationAction::Cancel, _) => Answer::Dismiss,
        _ => Answer::Deny,
    };
    let reason = form["reason"].as_str().map(str::trim).filter(|it| !it.is_empty());
    let reason = reason.map(|it| it.chars().take(LONGEST_REASON).collect());
    Heard {
        reply: Some(Reply { answer, remember: form["remember"] == true, reason }),
        is_automatic: asked.elapsed() < QUICKEST_PERSON,
    }
}

/// Asks by a request of our own. The card is taken down if it becomes `moot` first.
pub async fn by_request(peer: &Peer<RoleServer>, card: &Card, moot: impl Future) -> Heard {
    let (request, asked) = (ServerRequest::ElicitRequest(form(card)), Instant::now());
    let Ok(mut sent) =
        peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
    else {
        return Heard::default();
    };
    tokio::select! {
        reply = &mut sent.rx => return match reply {
            Ok(Ok(ClientResult::ElicitResult(result))) => hear(card, &result, asked),
            _ => Heard::default(),
        },
        _ = moot => {}
    }
    let _ = sent.cancel(None).await;
    Heard::default()
}

/// Asks `verbatim approve`. Dropping the future takes the card down.
pub async fn at_terminal(card: &Card) -> anyhow::Result<Reply> {
    let approver = UnixStream::connect(home::approval_socket()?).await;
    let mut approver = approver.ok().context(
        "a person can run `verbatim approve` in another terminal to be shown cards there",
    )?;
    let mut reply = Vec::new();
    if approver.write_all(format!("{}\n", json!(card)).as_bytes()).await.is_ok() {
        let _ = approver.take(64 << 10).read_to_end(&mut reply).await;
    }
    Ok(serde_json::from_slice(&reply).unwrap_or(Answer::Dismiss.into()))
}

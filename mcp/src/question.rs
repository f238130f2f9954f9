//! Showing a card to a person, in the client or at a terminal.

use anyhow::Context;
use rmcp::model::{ClientResult, ElicitRequest, ElicitResult, ElicitationAction, ServerRequest};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use verbatim_audit::{Answer, Card};

use crate::calls::Order;
use verbatim_audit::home;

/// The form has a field, so that a client that accepts empty forms by itself approves nothing.
pub fn form(card: &Card) -> ElicitRequest {
    let approve = json!({"type": "boolean", "title": "Approve", "default": false});
    let schema =
        json!({"type": "object", "properties": {"approve": approve}, "required": ["approve"]});
    let params = json!({"mode": "form", "message": card.to_string(), "requestedSchema": schema});
    ElicitRequest::new(serde_json::from_value(params).expect("it is a form"))
}

pub fn answer(card: &Card, result: &ElicitResult) -> Answer {
    let is_ticked = result.content.as_ref().is_some_and(|form| form["approve"] == true);
    match result.action {
        ElicitationAction::Accept if is_ticked => Answer::Approve(card.digest()),
        ElicitationAction::Cancel => Answer::Dismiss,
        _ => Answer::Deny,
    }
}

/// Asks by a request of our own, as revisions with `initialize` do. The card is taken down if it
/// becomes `moot` first.
pub async fn by_request(peer: &Peer<RoleServer>, card: &Card, moot: impl Future) -> Option<Order> {
    let request = ServerRequest::ElicitRequest(form(card));
    let Ok(mut sent) =
        peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
    else {
        return Some(Order::Unasked);
    };
    tokio::select! {
        reply = &mut sent.rx => return Some(match reply {
            Ok(Ok(ClientResult::ElicitResult(result))) => Order::Answer(answer(card, &result)),
            _ => Order::Unasked,
        }),
        _ = moot => {}
    }
    let _ = sent.cancel(None).await;
    None
}

/// Asks `verbatim approve`. Dropping the future takes the card down.
pub async fn at_terminal(card: &Card) -> anyhow::Result<Answer> {
    let mut approver = UnixStream::connect(home::approval_socket()?).await.ok().context(
        "this call needs approval, and no one can be asked, since the client cannot show a form. \
         A person can run `verbatim approve` in another terminal, and then it can be tried again",
    )?;
    let mut reply = Vec::new();
    if approver.write_all(format!("{}\n", json!(card)).as_bytes()).await.is_ok() {
        let _ = approver.take(1024).read_to_end(&mut reply).await;
    }
    Ok(serde_json::from_slice(&reply).unwrap_or(Answer::Dismiss))
}

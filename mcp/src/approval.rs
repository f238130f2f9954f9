//! Getting an answer to a card, and remembering those that hold for the rest of the run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::anyhow;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use verbatim_audit::journal::Decision;
use verbatim_audit::{Answer, Card, Lifecycle, Reply, State};

use crate::calls::{Order, Question, Tracked};
use crate::question::{self, Forms, Heard};

/// How often a waiting card looks at the wall clock, which timers do not follow.
const TICK: Duration = Duration::from_secs(1);

/// The calls that a person has allowed for the rest of the run, each with the call that asked.
#[derive(Default)]
pub struct Grants(Mutex<HashMap<String, String>>);

impl Grants {
    /// The digest of all that decides what a call on one host does.
    fn key(Card { action, target, command, cwd, stdin, .. }: &Card) -> String {
        let (target, command, cwd, stdin) =
            (target.clone(), command.clone(), cwd.clone(), stdin.clone());
        Card { action: *action, target, command, cwd, stdin, ..Card::default() }.digest()
    }

    pub fn add(&self, card: &Card, call_id: &str) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(Self::key(card), call_id.into());
    }

    pub fn find(&self, card: &Card) -> Option<String> {
        let grants = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (!grants.is_empty()).then(|| grants.get(&Self::key(card)).cloned()).flatten()
    }
}

/// What came of a card.
pub struct Verdict {
    pub decision: Decision,
    /// Whether the answer was the client's own, and no person's.
    pub is_automatic: bool,
    pub remember: bool,
    /// For the agent, if the call does not run.
    pub reason: Option<String>,
}

pub struct Asking<'a> {
    pub call: &'a Arc<Tracked>,
    pub card: &'a Card,
    pub lifecycle: &'a mut Lifecycle,
    pub orders: &'a mut UnboundedReceiver<Order>,
}

impl Asking<'_> {
    /// Shows the card until it is answered, is withdrawn or expires. Fails if no one can be shown it.
    pub async fn ask(mut self, forms: Forms) -> anyhow::Result<Verdict> {
        let mut unseen = None;
        if let Some(_shown) = self.show_in_client(forms) {
            let heard = self.wait(std::future::pending()).await;
            self.call.status.send_modify(|status| status.question = None);
            match heard {
                None => return Ok(self.verdict(None, Decision::Unanswered, false)),
                Some(Heard { reply: Some(reply), is_automatic })
                    if !is_automatic || shows_intent(&reply) =>
                {
                    return Ok(self.verdict(Some(reply), Decision::ApprovedInClient, is_automatic));
                }
                Some(Heard { reply, .. }) => unseen = reply,
            }
        }
        let (card, mut failure) = (self.card, None);
        let at_terminal = async {
            let reply = question::at_terminal(card).await.map_err(|error| failure = Some(error));
            Heard { reply: reply.ok(), is_automatic: false }
        };
        let reply = self.wait(at_terminal).await.and_then(|heard| heard.reply);
        match (failure, unseen) {
            (None, _) => Ok(self.verdict(reply, Decision::ApprovedAtTerminal, false)),
            (Some(cure), None) => {
                Err(anyhow!("this call needs approval, and no one could be shown its card; {cure}"))
            }
            (Some(cure), unseen) => {
                let reason = format!(
                    "the client turned the card down by itself, too soon for a person to have seen it; {cure}"
                );
                Ok(Verdict {
                    reason: Some(reason),
                    ..self.verdict(unseen, Decision::Unanswered, true)
                })
            }
        }
    }

    /// The card is up while the result lives.
    fn show_in_client(&self, forms: Forms) -> Option<oneshot::Sender<()>> {
        let (card, (shown, moot)) = (Arc::new(self.card.clone()), oneshot::channel());
        match forms {
            Forms::None => return None,
            Forms::ByResult => {
                self.call
                    .status
                    .send_modify(|it| it.question = Some(Question { card, offered: None }));
            }
            Forms::ByRequest(peer) => {
                let call = self.call.clone();
                tokio::spawn(async move {
                    call.tell(Order::Heard(question::by_request(&peer, &card, moot).await))
                });
            }
        }
        Some(shown)
    }

    /// What is heard from the client or from `elsewhere`, unless the card ends first.
    async fn wait(&mut self, elsewhere: impl Future<Output = Heard>) -> Option<Heard> {
        tokio::pin!(elsewhere);
        while self.lifecycle.state() == State::AwaitingApproval {
            tokio::select! {
                heard = &mut elsewhere => return Some(heard),
                Some(order) = self.orders.recv() => match order {
                    Order::Heard(heard) => return Some(heard),
                    Order::Cancel(_) | Order::Hurry => self.lifecycle.withdraw(),
                },
                () = tokio::time::sleep(TICK) => self.lifecycle.tick(SystemTime::now()),
            }
        }
        None
    }

    fn verdict(
        &mut self,
        reply: Option<Reply>,
        if_approved: Decision,
        is_automatic: bool,
    ) -> Verdict {
        reply.iter().for_each(|reply| self.lifecycle.answer(&reply.answer, SystemTime::now()));
        let decision = match self.lifecycle.state() {
            State::Authorized => if_approved,
            State::Denied => Decision::Denied,
            _ => Decision::Unanswered,
        };
        let remember = decision.permits()
            && self.card.can_be_remembered()
            && reply.as_ref().is_some_and(|it| it.remember);
        let reason = (decision == Decision::Denied).then(|| {
            let who = if is_automatic {
                "the client declined it by itself"
            } else {
                "a person declined it"
            };
            reply
                .and_then(|it| it.reason)
                .map_or(who.into(), |reason| format!("{who}, saying: {reason}"))
        });
        Verdict { decision, is_automatic, remember, reason }
    }
}

/// A client that cannot show a form sends back a bare no. It takes a policy to send anything else.
fn shows_intent(reply: &Reply) -> bool {
    matches!(reply.answer, Answer::Approve(_)) || reply.reason.is_some()
}

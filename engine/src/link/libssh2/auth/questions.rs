//! Logging in with what a person answers: a password, or the server's own questions.

use verbatim_core::{Escaped, TransportError};
use zeroize::Zeroizing;

use super::authenticator::{Authenticator, METHOD_REPLY, Outcome};
use crate::config::{encode, split, split_string};
use crate::link::refusal::password_expired;
use crate::request::{Prompt, PromptKind};

const INFO_RESPONSE: u8 = 61;

/// The most questions in one request, and the most requests in one try.
const MAX_QUESTIONS: u32 = 100;

type Answer = Zeroizing<String>;

/// The `answers` as strings, after `start`. It is sized once, so that growth leaves no copy behind.
fn with_answers(start: &[u8], answers: &[Answer]) -> Zeroizing<Vec<u8>> {
    let size = start.len() + answers.iter().map(|it| 4 + it.len()).sum::<usize>();
    let mut fields = Zeroizing::new(Vec::with_capacity(size));
    fields.extend(start);
    answers.iter().for_each(|it| fields.extend(&*Zeroizing::new(encode![it.as_str()])));
    fields
}

impl Authenticator<'_> {
    async fn ask(&mut self, prompt: Prompt) -> Result<Option<Answer>, TransportError> {
        let Some(prompter) = self.context.prompter_under(self.settings) else { return Ok(None) };
        self.history.is_repeatable = false;
        self.context.executor.unblock(move || prompter.ask(&prompt)).await
    }

    async fn ask_password(&mut self, what: &str) -> Result<Option<Answer>, TransportError> {
        let text = format!("{what} for {}@{}: ", self.settings.user, self.settings.host);
        self.ask(self.prompt(PromptKind::Password, text)).await
    }

    fn judge_answer(&mut self, method: &str, reply: &[u8]) -> Outcome {
        let outcome = self.outcome(method, reply);
        self.tried.answer_was_refused = outcome == Outcome::Refused;
        outcome
    }

    pub(super) async fn try_password(&mut self) -> Result<Outcome, TransportError> {
        for _ in 0..self.settings.prompts {
            let Some(password) = self.ask_password("Password").await? else { break };
            self.request("password", &with_answers(&[0], std::slice::from_ref(&password))).await?;
            let mut reply = self.reply(false).await?;
            if reply[0] == METHOD_REPLY {
                reply = self.change_password(password, reply).await?;
            }
            match self.judge_answer("password", &reply) {
                Outcome::Refused if self.tried.is_offered("password") => {}
                outcome => return Ok(outcome),
            }
        }
        Ok(Outcome::Refused)
    }

    /// Meets the server's `demand` for a new password, and returns its last reply.
    async fn change_password(
        &mut self,
        old: Answer,
        mut demand: Vec<u8>,
    ) -> Result<Vec<u8>, TransportError> {
        for _ in 0..self.settings.prompts {
            let text = split_string(&mut &demand[1..]).unwrap_or_default();
            self.banners.show(self.context.executor, self.settings, text).await;
            // A callback that has just one password to give must not set it as the new one.
            let Some(new) = self.ask_password("New password").await?.filter(|new| *new != old)
            else {
                break;
            };
            if self.ask_password("New password again").await?.as_ref() != Some(&new) {
                continue;
            }
            self.request("password", &with_answers(&[1], &[old.clone(), new])).await?;
            demand = self.reply(false).await?;
            if demand[0] != METHOD_REPLY {
                return Ok(demand);
            }
        }
        Err(password_expired(self.settings))
    }

    pub(super) async fn try_challenges(&mut self) -> Result<Outcome, TransportError> {
        const METHOD: &str = "keyboard-interactive";
        for _ in 0..self.settings.prompts {
            self.request(METHOD, &encode!["", ""]).await?;
            let (mut reply, mut has_answered) = (self.reply(true).await?, false);
            for _ in 0..MAX_QUESTIONS {
                if reply[0] != METHOD_REPLY {
                    break;
                }
                // A request for another method ends this one, with no wrong answer on the account.
                let Some(answers) = self.answer(&reply[1..]).await? else {
                    return Ok(Outcome::Refused);
                };
                has_answered |= !answers.is_empty();
                self.send(&with_answers(&encode![INFO_RESPONSE, answers.len()], &answers)).await?;
                reply = self.reply(true).await?;
            }
            let outcome = if has_answered {
                self.judge_answer(METHOD, &reply)
            } else {
                self.outcome(METHOD, &reply)
            };
            if outcome != Outcome::Refused || !has_answered || !self.tried.is_offered(METHOD) {
                return Ok(outcome);
            }
        }
        Ok(Outcome::Refused)
    }

    /// `None` if a question got no answer.
    async fn answer(&mut self, mut fields: &[u8]) -> Result<Option<Vec<Answer>>, TransportError> {
        let [title, instructions, _language] =
            [(); 3].map(|()| split_string(&mut fields).unwrap_or_default());
        let count = split(&mut fields).unwrap_or(0).min(MAX_QUESTIONS);
        let mut preamble = String::new();
        for text in [title, instructions] {
            if count == 0 {
                self.banners.show(self.context.executor, self.settings, text).await;
            } else {
                self.banners.keep(text);
            }
            preamble.extend(
                String::from_utf8_lossy(text)
                    .lines()
                    .map(|it| format!("{}\n", Escaped(it.as_bytes()))),
            );
        }
        let mut answers = Vec::new();
        for _ in 0..count {
            let question = Escaped(split_string(&mut fields).unwrap_or_default());
            // The host's name shows whose question it is, so that it cannot pose as one of ours.
            let (user, host) = (&self.settings.user, &self.settings.host);
            let text = format!("{}({user}@{host}) {question}", std::mem::take(&mut preamble));
            let echo = split(&mut fields).is_some_and(|it: u8| it != 0);
            let Some(answer) =
                self.ask(Prompt { echo, ..self.prompt(PromptKind::Challenge, text) }).await?
            else {
                return Ok(None);
            };
            answers.push(answer);
        }
        Ok(Some(answers))
    }
}

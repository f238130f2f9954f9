//! Logging in with what a person answers: a password, or the server's own questions.

use std::future::poll_fn;
use std::task::Poll;

use libssh2_sys as sys;
use verbatim_core::{Escaped, TransportError};

use super::authenticator::{Authenticator, HUMAN_PATIENCE};
use super::signing;
use crate::link::libssh2::wire::take_disconnect_message;
use crate::request::{Prompt, PromptKind, Prompter};

impl Authenticator<'_> {
    pub(super) async fn try_password(&mut self) -> Result<(), TransportError> {
        let Some(prompter) = self.prompter.clone() else { return Ok(()) };
        for _ in 0..self.settings.prompts {
            let text = format!("Password for {}@{}: ", self.settings.user, self.settings.host);
            let (prompter, prompt) = (prompter.clone(), self.prompt(PromptKind::Password, text));
            let Some(password) = self.context.executor.unblock(move || prompter.ask(&prompt)).await
            else {
                break;
            };
            self.has_answered = true;
            if self.step(|| signing::password(self.session, &self.user, &password)).await?.is_ok() {
                break;
            }
        }
        self.list_methods().await
    }

    pub(super) async fn try_challenges(&mut self) -> Result<(), TransportError> {
        let Some(prompter) = self.prompter.clone() else { return Ok(()) };
        let template = self.prompt(PromptKind::Challenge, String::new());
        for _ in 0..self.settings.prompts {
            let mut answerer = Answerer {
                prompter: prompter.clone(),
                template: template.clone(),
                answered: false,
            };
            // libssh2 asks from inside its own call, so each call goes where it may block.
            let outcome = loop {
                let session = self.session.clone();
                let attempt = move || {
                    let result = session.userauth_keyboard_interactive(
                        &answerer.template.user.clone(),
                        &mut answerer,
                    );
                    (answerer, result, take_disconnect_message())
                };
                let (returned, result, said) = self.context.executor.unblock(attempt).await;
                answerer = returned;
                match self.judge(result, said)? {
                    Err(sys::LIBSSH2_ERROR_EAGAIN) => {
                        self.bounded(HUMAN_PATIENCE, "the server", self.until_socket_is_ready())
                            .await?
                    }
                    outcome => break outcome,
                }
            };
            self.has_answered |= answerer.answered;
            if outcome.is_ok() || !answerer.answered {
                break;
            }
        }
        self.list_methods().await
    }

    async fn until_socket_is_ready(&self) {
        let mut waited = false;
        poll_fn(|cx| {
            if std::mem::replace(&mut waited, true) {
                return Poll::Ready(());
            }
            self.socket.wake_for(cx, self.session);
            Poll::Pending
        })
        .await;
    }
}

struct Answerer {
    prompter: Prompter,
    template: Prompt,
    /// Whether the latest question got an answer, so that another round is worth trying.
    answered: bool,
}

impl ssh2::KeyboardInteractivePrompt for Answerer {
    fn prompt(
        &mut self,
        title: &str,
        instructions: &str,
        questions: &[ssh2::Prompt<'_>],
    ) -> Vec<String> {
        let Prompt { user, host, .. } = &self.template;
        let preamble = title.lines().chain(instructions.lines());
        let mut preamble: String =
            preamble.map(|line| format!("{}\n", Escaped(line.as_bytes()))).collect();
        let answer = |question: &ssh2::Prompt<'_>| {
            // The host's name shows whose question it is, so that it cannot pose as one of ours.
            let text = format!(
                "{}({user}@{host}) {}",
                std::mem::take(&mut preamble),
                Escaped(question.text.as_bytes())
            );
            let answer =
                self.prompter.ask(&Prompt { text, echo: question.echo, ..self.template.clone() });
            self.answered = answer.is_some();
            answer.map(|it| it.to_string()).unwrap_or_default()
        };
        questions.iter().map(answer).collect()
    }
}

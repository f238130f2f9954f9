//! A master's questions. It takes them to a script, which passes them on to us through named pipes.

use std::path::Path;

use verbatim_core::{Escaped, Phase, TransportError};
use zeroize::Zeroizing;

use crate::config::{Passphrase, Settings};
use crate::link::context::Context;
use crate::link::refusal::password_expired;
use crate::request::{Prompt, PromptKind};

/// The pipe of answers is opened first, so that the script ends if we do.
pub(super) const SCRIPT: &str = r#"#!/bin/sh
exec 3< "${0%/*}/answers" || exit
printf '%s:%s\0' "${SSH_ASKPASS_PROMPT-}" "$1" > "${0%/*}/questions"
[ "${SSH_ASKPASS_PROMPT-}" = none ] || { IFS= read -r answer <&3 && printf '%s\n' "$answer"; }
"#;

/// The questions of one login.
#[derive(Default)]
pub(super) struct Interview {
    pub has_asked: bool,
    /// Each passphrase that has been given, by its key. A second question means that it was wrong.
    passphrases: Vec<(String, Passphrase)>,
    pub was_passphrase_wrong: bool,
    /// The latest, which `ssh` wants again in order to change it.
    password: Option<Zeroizing<String>>,
    pub has_answered: bool,
}

impl Interview {
    pub fn has_given_passphrase(&self) -> bool {
        !self.passphrases.is_empty()
    }

    /// Each may have been the last that `ssh` would ask for, and wrong.
    pub async fn forget_passphrases(&mut self, context: Context<'_>) {
        let (keyring, given) = (context.keyring.clone(), std::mem::take(&mut self.passphrases));
        context.executor.unblock(move || given.iter().for_each(|(_, it)| keyring.forget(it))).await;
    }

    /// The line to send back. An answer that is not given ends the login, because `ssh` would send
    /// an empty one again and again, and so could get the account locked.
    pub async fn answer(
        &mut self,
        context: Context<'_>,
        settings: &Settings,
        preamble: &str,
        question: &str,
        wants_yes_or_no: bool,
    ) -> Result<Zeroizing<String>, TransportError> {
        let mut prompt = prompt(settings, preamble, question);
        prompt.echo |= wants_yes_or_no;
        let (kind, prompter) = (prompt.kind, context.prompter.cloned());
        let key = question
            .strip_prefix("Enter passphrase for key '")
            .and_then(|it| it.strip_suffix("': "));
        let is_password = |which: &str| {
            kind == PromptKind::Password && question.ends_with(&format!("'s {which} password: "))
        };
        self.has_asked = true;
        let answer = match (prompter, key.map(String::from)) {
            (None, _) => None,
            _ if is_password("old") && self.password.is_some() => self.password.clone(),
            (Some(prompter), None) => {
                context.executor.unblock(move || prompter.ask(&prompt)).await?
            }
            (Some(prompter), Some(key)) => {
                let wrong =
                    self.passphrases.iter().rfind(|(path, _)| *path == key).map(|it| it.1.clone());
                self.was_passphrase_wrong |= wrong.is_some();
                let (keyring, path) = (context.keyring.clone(), key.clone());
                let recall = move || {
                    wrong.iter().for_each(|it| keyring.forget(it));
                    keyring.passphrase(Path::new(&path), &prompter, &prompt)
                };
                let passphrase = context.executor.unblock(recall).await?.map(|it| it.0);
                self.passphrases.extend(passphrase.clone().map(|it| (key, it)));
                passphrase.map(|it| Zeroizing::clone(&it))
            }
        };
        // A callback that has just one password to give must not set it as the new one.
        if is_password("new") && (answer.is_none() || answer == self.password) {
            return Err(password_expired(settings));
        } else if kind == PromptKind::Password && !is_password("new") {
            self.password.clone_from(&answer);
        }
        self.has_answered |=
            !wants_yes_or_no && matches!(kind, PromptKind::Password | PromptKind::Challenge);
        let is_yes = |it: &Zeroizing<String>| {
            it.trim().eq_ignore_ascii_case("yes")
                || it.trim().len() > 40 && question.contains(it.trim())
        };
        let line = |answer: &str| Zeroizing::new([answer, "\n"].concat());
        match (kind, answer) {
            (_, answer) if wants_yes_or_no || kind == PromptKind::HostKey => {
                Ok(line(if answer.as_ref().is_some_and(is_yes) { "yes" } else { "no" }))
            }
            (_, Some(answer)) if answer.contains(['\r', '\n', '\0']) || answer.len() > 1000 => {
                let message = "OpenSSH takes an answer of one line, of up to 1,000 bytes";
                Err(TransportError::new(Phase::Auth, "prompt_failed", message))
            }
            (_, Some(answer)) => Ok(line(&answer)),
            (PromptKind::Passphrase, None) => Ok(line("")),
            (_, None) => {
                let (Settings { user, host, .. }, why) =
                    (settings, settings.unanswered(context.prompter.is_some()));
                let message =
                    format!("{user}@{host} was not let in; no password or answer was given: {why}");
                Err(TransportError::new(Phase::Auth, "auth_failed", message))
            }
        }
    }
}

/// `ssh` puts the account ahead of a server's own question, so that it cannot pose as one of ssh's.
fn prompt(settings: &Settings, preamble: &str, question: &str) -> Prompt {
    let challenged = question.strip_prefix('(').and_then(|it| it.split_once(") "));
    let (kind, account) = match (challenged, question.split_once("'s ")) {
        (Some((account, _)), _) => (PromptKind::Challenge, account),
        _ if question.starts_with("Enter passphrase") || question.starts_with("Enter PIN") => {
            (PromptKind::Passphrase, "")
        }
        _ if question.contains("(yes/no") => (PromptKind::HostKey, ""),
        (_, Some((before, _))) if question.ends_with("password: ") => (
            PromptKind::Password,
            ["Enter ", "Retype "].iter().fold(before, |it, verb| it.trim_start_matches(verb)),
        ),
        _ => (PromptKind::Challenge, ""),
    };
    let named =
        question.strip_prefix("The authenticity of host '").and_then(|it| it.split(' ').next());
    let named = named
        .map(|name| name.strip_prefix('[').and_then(|it| it.split(']').next()).unwrap_or(name));
    let (user, host) =
        account.rsplit_once('@').unwrap_or((&settings.user, named.unwrap_or(&settings.host)));
    let lines =
        preamble.lines().chain(question.split('\n')).map(|it| Escaped(it.as_bytes()).to_string());
    let text = Vec::from_iter(lines).join("\n");
    Prompt { kind, host: host.into(), user: user.into(), text, echo: kind == PromptKind::HostKey }
}

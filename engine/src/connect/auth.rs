//! Logging in: keys, then whatever the server asks, then a password.

use std::ffi::CString;
use std::future::poll_fn;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use libssh2_sys as sys;
use ssh2::{ErrorCode, Session};
use verbatim_core::{Escaped, Phase, TransportError};

use super::agent::Agent;
use super::identities::{self, Identity};
use super::key_file::{KeyFile, Problem, Secret};
use super::settings::Settings;
use crate::engine::Shared;
use crate::options::{Prompt, PromptKind, Prompter};
use crate::ssh::auth::{self, Signing};
use crate::ssh::{Socket, take_farewell};

/// A server delays its refusals on purpose, so a short `ConnectTimeout` is not held against it.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

/// For an answer that may wait on a person, as a second factor or a security key does.
const HUMAN_PATIENCE: Duration = Duration::from_secs(120);

/// How a step went, if the connection survived it: `Err` holds libssh2's code.
type Step<T = ()> = Result<Result<T, i32>, TransportError>;

pub(super) async fn log_in(
    shared: &Arc<Shared>,
    settings: &Settings,
    session: &Session,
    socket: &Socket,
) -> Result<(), TransportError> {
    let user = CString::new(settings.user.replace('\0', "")).expect("it has no NUL");
    let prompter = shared.options.prompter.clone().filter(|_| settings.prompts > 0);
    let (offered, problems) = Default::default();
    let mut login = Login {
        shared,
        settings,
        session,
        socket,
        user,
        prompter,
        offered,
        keys_tried: 0,
        problems,
    };
    login.list_methods().await?;
    let mut untried: Vec<&str> = settings.methods.iter().map(String::as_str).collect();
    while !session.authenticated() {
        match untried
            .iter()
            .position(|method| login.is_offered(method))
            .map(|index| untried.remove(index))
        {
            Some("publickey") => login.try_keys().await?,
            Some("password") => login.try_password().await?,
            Some(_) => login.try_challenges().await?,
            None => return Err(login.failure()),
        }
    }
    Ok(())
}

struct Login<'a> {
    shared: &'a Arc<Shared>,
    settings: &'a Settings,
    session: &'a Session,
    socket: &'a Socket,
    user: CString,
    prompter: Option<Prompter>,
    /// The methods that the server will go on with.
    offered: String,
    keys_tried: usize,
    problems: Vec<(PathBuf, Problem)>,
}

impl Login<'_> {
    async fn step<T>(&self, step: impl FnMut() -> Result<T, ssh2::Error>) -> Step<T> {
        let patience = self.settings.connect_timeout.max(LEAST_PATIENCE);
        let result =
            self.bounded(patience, "the server", self.socket.retry(self.session, step)).await?;
        self.judge(result, take_farewell())
    }

    /// A login that stalled for ever would keep every later call to its host waiting.
    async fn bounded<T>(
        &self,
        patience: Duration,
        who: &str,
        wait: impl Future<Output = T>,
    ) -> Result<T, TransportError> {
        self.shared.runtime.within(patience, wait).await.ok_or_else(|| {
            let message =
                format!("{who} did not answer within {} s while logging in", patience.as_secs());
            TransportError::new(Phase::Auth, "connect_timeout", message)
        })
    }

    /// libssh2 reports a lost connection as a rejected credential.
    fn judge<T>(&self, result: Result<T, ssh2::Error>, farewell: Option<Vec<u8>>) -> Step<T> {
        if result.is_err() && (farewell.is_some() || self.socket.has_ended()) {
            let message = format!(
                "the server hung up on {} while logging in; if too many keys were tried, set IdentityFile and IdentitiesOnly",
                self.settings.user
            );
            let error = TransportError::new(Phase::Auth, "disconnected", message);
            return Err(error.with_diagnostics(&farewell.unwrap_or_default()));
        }
        Ok(result
            .map_err(|error| if let ErrorCode::Session(code) = error.code() { code } else { 0 }))
    }

    async fn list_methods(&mut self) -> Result<(), TransportError> {
        if !self.session.authenticated() {
            self.offered =
                self.step(|| auth::methods(self.session, &self.user)).await?.unwrap_or_default();
        }
        Ok(())
    }

    fn is_offered(&self, method: &str) -> bool {
        self.offered.split(',').any(|offered| offered == method)
    }

    fn prompt(&self, kind: PromptKind, text: String) -> Prompt {
        Prompt {
            kind,
            host: self.settings.host.clone(),
            user: self.settings.user.clone(),
            text,
            echo: false,
        }
    }

    async fn try_keys(&mut self) -> Result<(), TransportError> {
        let runtime = &*self.shared.runtime;
        let (mut agent, mut in_agent) = (None, Vec::new());
        // Like `ssh`, we go on without an agent that is not there.
        if let Some(path) = &self.settings.agent
            && let Ok(connected) = Agent::connect(runtime, path).await
        {
            in_agent = self
                .bounded(HUMAN_PATIENCE, "the agent", connected.identities())
                .await?
                .unwrap_or_default();
            agent = Some(connected);
        }
        let settings = self.settings.clone();
        let identities;
        (identities, self.problems) =
            runtime.unblock(move || identities::gather(&settings, in_agent)).await;
        for identity in identities {
            self.keys_tried += 1;
            let outcome = match (&identity, &agent) {
                (Identity::Agent(key), Some(agent)) => self.try_agent_key(agent, key).await?,
                (Identity::File(file, certificate), _) => {
                    let public = certificate
                        .as_ref()
                        .and_then(|it| it.to_openssh().ok())
                        .unwrap_or_default();
                    self.try_key_file(file, &public, identity.public_blob()).await?
                }
                (Identity::Agent(_), None) => continue,
            };
            // A good signature that does not end the login: the server wants a second factor.
            if outcome == Err(sys::LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED) {
                self.list_methods().await?;
            }
            if self.session.authenticated() || !self.is_offered("publickey") {
                break;
            }
        }
        Ok(())
    }

    async fn sign_step(&self, key: &[u8], mut signing: Signing) -> Step<Signing> {
        let outcome =
            self.step(|| auth::public_key(self.session, &self.user, key, &mut signing)).await?;
        Ok(outcome.map(|()| signing))
    }

    async fn try_agent_key(&mut self, agent: &Agent, key: &[u8]) -> Step {
        let Ok(Signing::Wanted(request)) = self.sign_step(key, Signing::Offered).await? else {
            return Ok(Err(0));
        };
        match self.bounded(HUMAN_PATIENCE, "the agent", agent.sign(key, &request)).await? {
            Ok(signature) => Ok(self.sign_step(key, Signing::Signed(signature)).await?.map(drop)),
            Err(error) => {
                let path = self.settings.agent.clone().unwrap_or_default();
                self.problems.push((path, ("agent_failed", format!("would not sign: {error}"))));
                self.sign_step(key, Signing::Withdrawn).await.map(|_| Err(0))
            }
        }
    }

    async fn try_key_file(
        &mut self,
        file: &Arc<KeyFile>,
        certificate: &str,
        public: Option<Vec<u8>>,
    ) -> Step {
        // No one is asked for the passphrase of a key that the server would not take.
        if let Some(key) = public.filter(|_| file.is_encrypted) {
            let Ok(Signing::Wanted(_)) = self.sign_step(&key, Signing::Offered).await? else {
                return Ok(Err(0));
            };
            let _ = self.sign_step(&key, Signing::Withdrawn).await?;
        }
        let mut problem =
            ("passphrase_needed", "is encrypted; add it to the agent, or give a passphrase".into());
        for _ in 0..self.settings.prompts.max(1) {
            let Some(secret) = self.unlock(file).await else { break };
            if let Some(secret) = secret {
                let sign = || {
                    auth::private_key(
                        self.session,
                        &self.user,
                        certificate,
                        secret.text.as_bytes(),
                        secret.passphrase(),
                    )
                };
                match self.step(sign).await? {
                    Err(sys::LIBSSH2_ERROR_FILE | sys::LIBSSH2_ERROR_KEYFILE_AUTH_FAILED) => {}
                    outcome => return Ok(outcome),
                }
            }
            if !file.is_encrypted {
                problem = ("key_invalid", "is damaged, or of a type that needs the agent".into());
                break;
            }
            problem = ("passphrase_wrong", "was given the wrong passphrase".into());
            let (shared, path) = (self.shared.clone(), file.path.clone());
            self.shared.runtime.unblock(move || shared.memory.keys.0.lock().remove(&path)).await;
        }
        self.problems.push((file.path.clone(), problem));
        Ok(Err(0))
    }

    /// `None` if there is no passphrase to try, and `Some(None)` if it was wrong.
    async fn unlock(&self, file: &Arc<KeyFile>) -> Option<Option<Arc<Secret>>> {
        if !file.is_encrypted {
            return Some(file.unlock("").map(Arc::new));
        }
        let prompt = self
            .prompt(PromptKind::Passphrase, format!("Passphrase for {}: ", file.path.display()));
        let (shared, file, prompter) = (self.shared.clone(), file.clone(), self.prompter.clone()?);
        let unlock = move || {
            // Held while asking, so that logins in parallel wait for the one answer.
            let mut unlocked = shared.memory.keys.0.lock();
            if !unlocked.contains_key(&file.path) {
                let passphrase = prompter.ask(&prompt).filter(|it| !it.is_empty())?;
                unlocked.extend(
                    file.unlock(&passphrase).map(|secret| (file.path.clone(), Arc::new(secret))),
                );
            }
            Some(unlocked.get(&file.path).cloned())
        };
        self.shared.runtime.unblock(unlock).await
    }

    async fn try_password(&mut self) -> Result<(), TransportError> {
        let Some(prompter) = self.prompter.clone() else { return Ok(()) };
        for _ in 0..self.settings.prompts {
            let text = format!("Password for {}@{}: ", self.settings.user, self.settings.host);
            let (prompter, prompt) = (prompter.clone(), self.prompt(PromptKind::Password, text));
            let Some(password) = self.shared.runtime.unblock(move || prompter.ask(&prompt)).await
            else {
                break;
            };
            if self.step(|| auth::password(self.session, &self.user, &password)).await?.is_ok() {
                break;
            }
        }
        self.list_methods().await
    }

    async fn try_challenges(&mut self) -> Result<(), TransportError> {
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
                    (answerer, result, take_farewell())
                };
                let (returned, result, farewell) = self.shared.runtime.unblock(attempt).await;
                answerer = returned;
                match self.judge(result, farewell)? {
                    Err(sys::LIBSSH2_ERROR_EAGAIN) => {
                        self.bounded(HUMAN_PATIENCE, "the server", self.until_socket_is_ready())
                            .await?
                    }
                    outcome => break outcome,
                }
            };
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

    fn failure(&self) -> TransportError {
        let Settings { user, host, .. } = self.settings;
        let mut message =
            format!("{user}@{host} was not let in; the server takes {}, and ", self.offered);
        message += &match (self.keys_tried, self.problems.is_empty()) {
            (_, false) => {
                let problems = self
                    .problems
                    .iter()
                    .map(|(path, (_, words))| format!("{} {words}", path.display()));
                problems.collect::<Vec<_>>().join(", and ")
            }
            (0, _) => "no key was offered; set IdentityFile or add one to the agent".into(),
            (count, _) => {
                format!("it accepted none of {count} keys; check the user and authorized_keys")
            }
        };
        // A key that is merely absent says less than the server's refusal of the others.
        let mut codes = self.problems.iter().map(|(_, (code, _))| *code);
        let code = codes
            .find(|&code| code != "key_not_found" || self.keys_tried == 0)
            .unwrap_or("auth_failed");
        TransportError::new(Phase::Auth, code, message)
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

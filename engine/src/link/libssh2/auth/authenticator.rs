//! Going through the methods that the server offers.

use std::ffi::CString;
use std::path::PathBuf;
use std::time::Duration;

use ssh2::{ErrorCode, Session};
use verbatim_core::{Phase, TransportError};

use super::signing;
use crate::config::Settings;
use crate::config::key_file::Problem;
use crate::link::libssh2::Context;
use crate::link::libssh2::wire::take_disconnect_message;
use crate::request::{Prompt, PromptKind, Prompter};
use crate::runtime::Socket;

/// A server delays its refusals on purpose, so a short `ConnectTimeout` is not held against it.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

/// For an answer that may wait on a person, as a second factor or a security key does.
pub(super) const HUMAN_PATIENCE: Duration = Duration::from_secs(120);

/// How a step went, if the connection survived it: `Err` holds libssh2's code.
pub(super) type Step<T = ()> = Result<Result<T, i32>, TransportError>;

pub(crate) async fn log_in(
    context: Context<'_>,
    settings: &Settings,
    session: &Session,
    socket: &Socket,
) -> Result<(), TransportError> {
    let user = CString::new(settings.user.replace('\0', "")).expect("it has no NUL");
    let prompter = context.prompter.cloned().filter(|_| settings.prompts > 0);
    let (offered, problems) = Default::default();
    let mut login = Authenticator {
        context,
        settings,
        session,
        socket,
        user,
        prompter,
        offered,
        keys_tried: 0,
        has_answered: false,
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

pub(super) struct Authenticator<'a> {
    pub context: Context<'a>,
    pub settings: &'a Settings,
    pub session: &'a Session,
    pub socket: &'a Socket,
    pub user: CString,
    pub prompter: Option<Prompter>,
    /// The methods that the server will go on with.
    pub offered: String,
    pub keys_tried: usize,
    /// Whether a password or an answer to a question was sent.
    pub has_answered: bool,
    pub problems: Vec<(PathBuf, Problem)>,
}

impl Authenticator<'_> {
    pub async fn step<T>(&self, step: impl FnMut() -> Result<T, ssh2::Error>) -> Step<T> {
        let patience = self.settings.connect_timeout.max(LEAST_PATIENCE);
        let result =
            self.bounded(patience, "the server", self.socket.retry(self.session, step)).await?;
        self.judge(result, take_disconnect_message())
    }

    /// A login that stalled for ever would keep every later call to its host waiting.
    pub async fn bounded<T>(
        &self,
        patience: Duration,
        who: &str,
        wait: impl Future<Output = T>,
    ) -> Result<T, TransportError> {
        self.context.executor.within(patience, wait).await.ok_or_else(|| {
            let message =
                format!("{who} did not answer within {} s while logging in", patience.as_secs());
            TransportError::new(Phase::Auth, "connect_timeout", message)
        })
    }

    /// libssh2 reports a lost connection as a rejected credential.
    pub fn judge<T>(&self, result: Result<T, ssh2::Error>, said: Option<Vec<u8>>) -> Step<T> {
        if result.is_err() && (said.is_some() || self.socket.has_ended()) {
            let message = format!(
                "the server hung up on {} while logging in; if too many keys were tried, set IdentityFile and IdentitiesOnly",
                self.settings.user
            );
            let error = TransportError::new(Phase::Auth, "disconnected", message);
            return Err(error.with_diagnostics(&said.unwrap_or_default()));
        }
        Ok(result
            .map_err(|error| if let ErrorCode::Session(code) = error.code() { code } else { 0 }))
    }

    pub async fn list_methods(&mut self) -> Result<(), TransportError> {
        if !self.session.authenticated() {
            self.offered =
                self.step(|| signing::methods(self.session, &self.user)).await?.unwrap_or_default();
        }
        Ok(())
    }

    pub fn is_offered(&self, method: &str) -> bool {
        self.offered.split(',').any(|offered| offered == method)
    }

    pub fn prompt(&self, kind: PromptKind, text: String) -> Prompt {
        Prompt {
            kind,
            host: self.settings.host.clone(),
            user: self.settings.user.clone(),
            text,
            echo: false,
        }
    }

    pub fn failure(&self) -> TransportError {
        let Settings { user, host, .. } = self.settings;
        let mut message =
            format!("{user}@{host} was not let in; the server takes {}, and ", self.offered);
        message += &match (self.keys_tried, self.problems.is_empty()) {
            _ if self.has_answered => "it refused the password or answers given".into(),
            _ if !self.is_offered("publickey") => {
                "no password or answer was given; that needs a terminal, or a prompt callback"
                    .into()
            }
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

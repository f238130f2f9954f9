//! Logging in with keys, from files or the agent.

use std::ffi::CString;
use std::path::Path;
use std::sync::Arc;

use libssh2_sys as sys;
use verbatim_core::TransportError;

use super::authenticator::{Authenticator, METHOD_REPLY, Outcome, late};
use super::signing::{self, Signing};
use crate::config::identities::{self, Identity, signature_algorithms};
use crate::config::key_file::{self, KeyFile, Secret};
use crate::config::{Agent, encode};
use crate::link::banners::HUMAN_PATIENCE;
use crate::link::context::trace;
use crate::link::failure::Failure;
use crate::link::libssh2::session::Session;
use crate::link::refusal::passphrase_problem;
use crate::request::PromptKind;

/// How a step of libssh2's went.
enum Step {
    /// The server has had the last word.
    Judged(Outcome),
    /// libssh2 has stopped by itself, with this code. The server may have `accepted` the key so far.
    Stopped { code: i32, accepted: bool },
}

impl Authenticator<'_> {
    pub(super) async fn try_keys(&mut self) -> Result<Outcome, Failure> {
        let runtime = &**self.context.executor;
        let (mut agent, mut in_agent) = (None, Vec::new());
        // Like `ssh`, we go on without an agent that is not there.
        if let Some(path) = &self.settings.agent
            && let Ok(connected) = Agent::connect(runtime, path).await
        {
            let listed = runtime.within(HUMAN_PATIENCE, connected.identities()).await;
            in_agent = listed.ok_or_else(|| late("the agent"))?.unwrap_or_default();
            agent = Some(connected);
        }
        let settings = self.settings.clone();
        let identities;
        (identities, self.tried.problems) =
            runtime.unblock(move || identities::gather(&settings, in_agent)).await;
        for (path, (code, words)) in &self.tried.problems {
            trace!(self.settings, "{} {words}", path.display());
            if *code == key_file::UNSUPPORTED {
                self.switch_for(&format!("{} {words}", path.display()))?;
            }
        }
        for identity in identities {
            let public = identity.public_blob();
            if public.as_ref().is_some_and(|key| self.keys_used.contains(key)) {
                continue;
            }
            self.tried.keys += 1;
            trace!(self.settings, "offering {identity}");
            let algorithms = signature_algorithms(
                public.as_deref().unwrap_or(&encode!["ssh-rsa"]),
                self.settings,
            );
            self.session
                .allow_rsa_signatures(&algorithms.join(",").replace("-cert-v01@openssh.com", ""));
            let outcome = match (&identity, &agent) {
                (Identity::Agent(key), Some(agent)) => {
                    self.try_agent_key(agent, key, &algorithms).await?
                }
                (Identity::File(file, certificate), _) => {
                    let certificate = certificate.as_ref().and_then(|it| it.to_openssh().ok());
                    self.try_key_file(file, &certificate.unwrap_or_default(), public.as_deref())
                        .await?
                }
                (Identity::Agent(_), None) => continue,
            };
            if outcome != Outcome::Refused || !self.tried.is_offered("publickey") {
                self.keys_used.extend(public);
                return Ok(outcome);
            }
        }
        Ok(Outcome::Refused)
    }

    /// Repeats a call of libssh2's, and shows it each reply once we have read that ourselves.
    async fn step(
        &mut self,
        mut call: impl FnMut(&mut Session, &CString) -> i32,
    ) -> Result<Step, TransportError> {
        let user = CString::new(self.settings.user.replace('\0', "")).expect("it has no NUL");
        let (mut code, mut accepted) = (call(self.session, &user), false);
        while code == sys::LIBSSH2_ERROR_EAGAIN {
            let reply = self.reply(false).await?;
            self.session.put_back(&reply);
            code = call(self.session, &user);
            self.session.discard(reply[0]..=reply[0]);
            if reply[0] != METHOD_REPLY {
                let outcome = self.outcome("publickey", &reply);
                // A key that was only offered has proved nothing, and so has not been refused.
                self.history.is_repeatable &= !(accepted && outcome == Outcome::Refused);
                return Ok(Step::Judged(outcome));
            }
            accepted = true;
        }
        Ok(Step::Stopped { code, accepted })
    }

    async fn sign_step(
        &mut self,
        key: &[u8],
        signing: &mut Signing,
    ) -> Result<Step, TransportError> {
        self.step(|session, user| signing::public_key(session, user, key, signing)).await
    }

    /// Notes why a key was of no use, where OpenSSH might do better.
    fn lack(&mut self, path: &Path, code: &'static str, words: &str) -> Result<Outcome, Failure> {
        self.switch_for(&format!("{} {words}", path.display()))?;
        self.tried.problems.push((path.into(), (code, format!("{words}; try the OpenSSH link"))));
        Ok(Outcome::Refused)
    }

    async fn try_agent_key(
        &mut self,
        agent: &Agent,
        key: &[u8],
        algorithms: &[String],
    ) -> Result<Outcome, Failure> {
        let (runtime, path) =
            (&**self.context.executor, self.settings.agent.clone().unwrap_or_default());
        let mut signing = Signing::Offered;
        let request = match (self.sign_step(key, &mut signing).await?, signing) {
            (Step::Judged(outcome), _) => return Ok(outcome),
            (_, Signing::Wanted(request)) => request,
            _ if algorithms.iter().any(|it| it.starts_with("ssh-rsa")) => {
                return self.lack(
                    &path,
                    key_file::UNSUPPORTED,
                    "has an RSA key for which the server wants SHA-1",
                );
            }
            _ => return Ok(Outcome::Refused),
        };
        // libssh2 falls back to SHA-1 with a server that does not say what it takes.
        if !algorithms.iter().any(|name| request.ends_with(&encode![name, key])) {
            self.sign_step(key, &mut Signing::Withdrawn).await?;
            let words = "has a key for which the server takes no signature that PubkeyAcceptedAlgorithms allows";
            self.tried.problems.push((path, ("auth_failed", words.into())));
            return Ok(Outcome::Refused);
        }
        let signature = runtime.within(HUMAN_PATIENCE, agent.sign(key, &request)).await;
        match signature.ok_or_else(|| late("the agent"))? {
            Ok(signature) => {
                let step = self.sign_step(key, &mut Signing::Signed(signature)).await?;
                let outcome =
                    if let Step::Judged(outcome) = step { outcome } else { Outcome::Refused };
                self.history.is_repeatable &= outcome != Outcome::Refused;
                Ok(outcome)
            }
            Err(error) => {
                self.sign_step(key, &mut Signing::Withdrawn).await?;
                let is_constrained =
                    async { Agent::connect(runtime, &path).await?.is_constrained(key).await };
                if let Some(Ok(true)) = runtime.within(HUMAN_PATIENCE, is_constrained).await {
                    return self.lack(
                        &path,
                        "agent_failed",
                        "has a key that is limited to certain hosts",
                    );
                }
                // A person may have declined to confirm it.
                self.history.is_repeatable = false;
                self.tried
                    .problems
                    .push((path, ("agent_failed", format!("would not sign: {error}"))));
                Ok(Outcome::Refused)
            }
        }
    }

    async fn try_key_file(
        &mut self,
        file: &Arc<KeyFile>,
        certificate: &str,
        public: Option<&[u8]>,
    ) -> Result<Outcome, Failure> {
        const CANNOT_SIGN: &str = "is damaged, or needs a signature that libssh2 cannot make";
        let sign = async |this: &mut Self, secret: &Secret| {
            this.step(|session, user| signing::private_key(session, user, certificate, secret))
                .await
        };
        if !file.is_encrypted {
            let secret = file.unlock("").expect("it needs no passphrase");
            return match sign(self, &secret).await? {
                Step::Judged(outcome) => Ok(outcome),
                Step::Stopped { .. } => self.lack(&file.path, "key_invalid", CANNOT_SIGN),
            };
        }
        // No one is asked for the passphrase of a key that the server would not take.
        if let Some(key) = public {
            match self.sign_step(key, &mut Signing::Offered).await? {
                Step::Judged(outcome) => return Ok(outcome),
                Step::Stopped { accepted: true, .. } => {
                    self.sign_step(key, &mut Signing::Withdrawn).await?
                }
                Step::Stopped { .. } => return self.lack(&file.path, "key_invalid", CANNOT_SIGN),
            };
        }
        let prompt = self
            .prompt(PromptKind::Passphrase, format!("Passphrase for {}: ", file.path.display()));
        let (executor, mut asked) = (self.context.executor, 0);
        while let Some(prompter) =
            self.context.prompter_under(self.settings).filter(|_| asked < self.settings.prompts)
        {
            let (keyring, key, prompt) =
                (self.context.keyring.clone(), file.clone(), prompt.clone());
            let unlock = move || {
                let given = keyring.passphrase(&key.path, &prompter, &prompt)?;
                Ok::<_, TransportError>(
                    given.map(|(it, is_new)| (keyring.unlock(&key, &it), it, is_new)),
                )
            };
            let Some((secret, passphrase, is_new)) = executor.unblock(unlock).await? else {
                self.history.is_repeatable = false;
                break;
            };
            if let Some(secret) = secret {
                match sign(self, &secret).await? {
                    Step::Judged(outcome) => return Ok(outcome),
                    Step::Stopped {
                        code: sys::LIBSSH2_ERROR_FILE | sys::LIBSSH2_ERROR_KEYFILE_AUTH_FAILED,
                        ..
                    } => {}
                    Step::Stopped { .. } => {
                        return self.lack(&file.path, "key_invalid", CANNOT_SIGN);
                    }
                }
            }
            asked += u32::from(is_new);
            let keyring = self.context.keyring.clone();
            executor.unblock(move || keyring.forget(&passphrase)).await;
        }
        self.history.is_repeatable &= asked == 0;
        let problem = passphrase_problem(self.settings, self.context.prompter.is_some(), asked > 0);
        self.tried.problems.push((file.path.clone(), problem));
        Ok(Outcome::Refused)
    }
}

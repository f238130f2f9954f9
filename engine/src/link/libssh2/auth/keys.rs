//! Logging in with keys, from files or the agent.

use std::sync::Arc;

use libssh2_sys as sys;
use verbatim_core::TransportError;

use super::authenticator::{Authenticator, HUMAN_PATIENCE, Step};
use super::signing::{self, Signing};
use crate::config::Agent;
use crate::config::identities::{self, Identity};
use crate::config::key_file::{KeyFile, Secret};
use crate::request::PromptKind;

impl Authenticator<'_> {
    pub(super) async fn try_keys(&mut self) -> Result<(), TransportError> {
        let runtime = &**self.context.executor;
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
            self.step(|| signing::public_key(self.session, &self.user, key, &mut signing)).await?;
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
            if let Some(secret) = &secret {
                let sign = || {
                    signing::private_key(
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
            let (shared, path) = (self.context.unlocked.clone(), file.path.clone());
            let forget = move || {
                // By now, another login may have been given the right one.
                let mut unlocked = shared.0.lock();
                if unlocked.get(&path).map(Arc::as_ptr) == secret.as_ref().map(Arc::as_ptr) {
                    unlocked.remove(&path);
                }
            };
            self.context.executor.unblock(forget).await;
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
        let (shared, file, prompter) =
            (self.context.unlocked.clone(), file.clone(), self.prompter.clone()?);
        let unlock = move || {
            // Held while asking, so that logins in parallel wait for the one answer.
            let mut unlocked = shared.0.lock();
            if !unlocked.contains_key(&file.path) {
                let passphrase = prompter.ask(&prompt).filter(|it| !it.is_empty())?;
                unlocked.extend(
                    file.unlock(&passphrase).map(|secret| (file.path.clone(), Arc::new(secret))),
                );
            }
            Some(unlocked.get(&file.path).cloned())
        };
        self.context.executor.unblock(unlock).await
    }
}

//! Going through the methods that the server offers.

use super::authenticator::{Authenticator, History, Outcome};
use crate::config::Settings;
use crate::link::banners::Banners;
use crate::link::context::Context;
use crate::link::failure::Failure;
use crate::link::libssh2::session::Session;
use crate::link::refusal::{GSSAPI, Tried};

/// The most methods that a server may want, one after another.
const MAX_FACTORS: usize = 16;

pub(in crate::link::libssh2) async fn log_in(
    context: Context<'_>,
    settings: &Settings,
    session: &mut Session,
    history: &mut History,
) -> Result<(), Failure> {
    let mut authenticator = Authenticator {
        context,
        settings,
        session,
        history,
        banners: Banners::default(),
        tried: Tried::default(),
        keys_used: Vec::new(),
    };
    let outcome = authenticator.try_methods().await;
    outcome.map_err(|it| Failure { error: authenticator.banners.explain(it.error), ..it })
}

impl Authenticator<'_> {
    async fn try_methods(&mut self) -> Result<(), Failure> {
        self.request("none", &[]).await?;
        let reply = self.reply(false).await?;
        let mut outcome = self.outcome("none", &reply);
        let (all, mut factors) =
            (Vec::from_iter(self.settings.methods.iter().map(String::as_str)), 0);
        let mut untried = all.clone();
        while outcome != Outcome::Success {
            if outcome == Outcome::Partial && factors < MAX_FACTORS {
                (untried, factors) = (all.clone(), factors + 1);
            }
            let next = untried.iter().position(|method| self.tried.is_offered(method));
            outcome = match next.map(|index| untried.remove(index)) {
                Some("publickey") => self.try_keys().await?,
                Some("password") => self.try_password().await?,
                Some(GSSAPI) => {
                    self.switch_for("the server offers GSSAPI").map(|()| Outcome::Refused)?
                }
                Some(_) => self.try_challenges().await?,
                None => {
                    return Err(self
                        .tried
                        .refusal(self.settings, self.context.prompter.is_some())
                        .into());
                }
            };
        }
        Ok(())
    }
}

//! From a destination to a link that has logged in.

use std::sync::Arc;

use verbatim_core::{Phase, TransportError};

use super::libssh2::{self, Adoptable};
use super::login::{Login, Progress};
use super::messages::ChannelKind;
use crate::config::Resolver;
use crate::config::key_file::Unlocked;
use crate::request::{Destination, Error, Options};
use crate::runtime::Executor;

/// What a client needs for its logins, and remembers from one to the next.
pub(crate) struct Connector {
    pub resolver: Resolver,
    executor: Executor,
    options: Arc<Options>,
    unlocked: Arc<Unlocked>,
}

impl Connector {
    pub fn new(executor: Executor, options: Arc<Options>) -> Self {
        let resolver = Resolver::new(executor.clone(), options.clone());
        Self { resolver, executor, options, unlocked: Arc::default() }
    }

    /// Logs in, and opens the first channel.
    pub async fn connect(
        &self,
        destination: &Destination,
        progress: Progress<'_>,
    ) -> Result<Login, TransportError> {
        if destination.is_adopted() {
            let message = "the adopted session has ended; log in again and adopt the new one";
            return Err(TransportError::new(Phase::Connect, "session_ended", message));
        }
        progress(Phase::Config, &destination.target());
        libssh2::load_in_background(&*self.executor);
        let route = self.resolver.route(destination).await?;
        let context = libssh2::Context {
            executor: &self.executor,
            prompter: self.options.prompter.as_ref(),
            unlocked: &self.unlocked,
        };
        let login = libssh2::log_in(context, &route, progress).await?;
        progress(Phase::Open, &login.target);
        Self::open(login).await
    }

    /// Takes over a session that someone else has logged in with. It has yet to be [opened](Self::open).
    pub fn adopt(&self, session: Adoptable, destination: &Destination) -> Result<Login, Error> {
        libssh2::adopt(&self.executor, session, destination.target())
    }

    /// Opens the first channel.
    pub async fn open(mut login: Login) -> Result<Login, TransportError> {
        login.open_first(ChannelKind::SESSION).await.map(|_| login)
    }
}

//! A link with what its owner needs besides: where it leads, and whether it is still alive.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use verbatim_core::{Phase, Target, TransportError};

use super::failure::silent;
use super::interface::{ChannelId, Deliver, Event, Link};
use super::keepalive::{Advice, Keepalive};
use super::messages::{ChannelKind, Request};
use crate::config::Settings;
use crate::runtime::{BoxFuture, Executor, Runtime};

/// How long a server may take over the first channel.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Login {
    pub link: Box<dyn Link>,
    pub target: Target,
    /// The first channel, until it is taken, and how long it took to open.
    pub first: Option<(ChannelId, Duration)>,
    /// `SendEnv` and `SetEnv`.
    variables: Vec<(String, Vec<u8>)>,
    forwards_agent: bool,
    runtime: Arc<dyn Runtime>,
    keepalive: Option<Keepalive>,
    /// Finds out whether an interval of 0 was asked for. It is polled when the first is due.
    keepalives_are_off: Option<BoxFuture<bool>>,
}

impl Login {
    /// An adopted session has no `settings`.
    pub(super) fn new(
        executor: &Executor,
        link: impl Link + 'static,
        target: Target,
        settings: Option<&Settings>,
    ) -> Self {
        let (interval, patience) =
            settings.map_or((None, 3), |it| (it.alive_interval, it.alive_count_max));
        let query = settings.filter(|_| interval.is_none()).map(|it| it.query.clone());
        Self {
            link: Box::new(link),
            target,
            first: None,
            variables: settings.map(Settings::variables).unwrap_or_default(),
            forwards_agent: settings.is_some_and(|it| it.forwarded_agent.is_some()),
            runtime: executor.runtime(),
            keepalive: Some(Keepalive::new(interval, patience, executor.now())),
            keepalives_are_off: query
                .map(|it| Box::pin(it.turns_off_keepalives(executor.clone())) as _),
        }
    }

    pub fn now(&self) -> Instant {
        self.runtime.now()
    }

    /// Opens the [`first`](Self::first) channel.
    pub(super) async fn open_first(
        &mut self,
        kind: ChannelKind,
    ) -> Result<ChannelId, TransportError> {
        let (runtime, since, channel) = (self.runtime.clone(), self.now(), self.link.open(kind));
        let error = |code, message: &str| TransportError::new(Phase::Open, code, message);
        let answer = poll_fn(|cx| {
            let mut answer = Poll::Pending;
            self.link.flush(cx);
            self.receive(cx, &mut |_, event| match event {
                Event::Opened => answer = Poll::Ready(Ok(())),
                Event::OpenRefused(reason) => answer = Poll::Ready(Err(reason)),
                Event::Eof | Event::Closed => {
                    answer = Poll::Ready(Err("it closed it at once".into()))
                }
                _ => {}
            })?;
            self.link.flush(cx);
            answer.map_err(|reason| {
                error("channel_refused", &format!("the server would not open a channel: {reason}"))
            })
        });
        let late =
            || Err(error("open_timeout", "the server did not answer the request for a channel"));
        runtime.within(OPEN_TIMEOUT, answer).await.unwrap_or_else(late).map_err(|mut error| {
            error.phase = Phase::Open;
            error
        })?;
        self.first = Some((channel, self.now() - since));
        Ok(channel)
    }

    /// Asks for what the configuration gives every command. As for `ssh`, the server may decline.
    pub fn prepare(&mut self, channel: ChannelId) {
        if self.forwards_agent {
            self.link.request(channel, Request::ForwardAgent);
        }
        for (name, value) in &self.variables {
            self.link.request(channel, Request::Variable { name, value });
        }
    }

    pub fn receive(
        &mut self,
        cx: &mut Context<'_>,
        deliver: Deliver<'_>,
    ) -> Result<(), TransportError> {
        if self.link.receive(cx, deliver)?
            && let Some(keepalive) = &mut self.keepalive
        {
            keepalive.heard(self.runtime.now());
        }
        Ok(())
    }

    /// Sends a keepalive if one is due, and returns when the next will be.
    pub fn keep_alive(&mut self, cx: &mut Context<'_>) -> Result<Option<Instant>, TransportError> {
        let now = self.now();
        if self.keepalive.as_ref().is_some_and(|keepalive| now >= keepalive.due())
            && let Some(are_off) = &mut self.keepalives_are_off
        {
            let Poll::Ready(are_off) = are_off.as_mut().poll(cx) else { return Ok(None) };
            self.keepalives_are_off = None;
            self.keepalive.take_if(|_| are_off);
        }
        let Some(keepalive) = &mut self.keepalive else { return Ok(None) };
        if now >= keepalive.due() {
            let answers =
                self.link.has_answered_keepalive() || self.link.server().answers_keepalives();
            match keepalive.step(now, answers) {
                Advice::GiveUp(silence) => return Err(silent(silence)),
                advice if self.link.keepalive(advice == Advice::Ask) => {}
                _ => keepalive.heard(now),
            }
        }
        Ok(Some(keepalive.due()))
    }
}

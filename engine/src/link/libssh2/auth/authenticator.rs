//! One login's requests, and the server's replies.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use verbatim_core::{Phase, TransportError};
use zeroize::Zeroizing;

use crate::config::{Settings, encode, split, split_string};
use crate::link::banners::{Banners, HUMAN_PATIENCE};
use crate::link::context::{Context, trace};
use crate::link::failure::{Cause, Failure};
use crate::link::libssh2::session::Session;
use crate::link::refusal::{Tried, hung_up};
use crate::request::{Prompt, PromptKind};
use crate::runtime::with_buffer;

const REQUEST: u8 = 50;
const FAILURE: u8 = 51;
const SUCCESS: u8 = 52;
const BANNER: u8 = 53;

/// Each method gives this type a meaning of its own.
pub(super) const METHOD_REPLY: u8 = 60;

/// A server delays its refusals on purpose, so a short `ConnectTimeout` is not held against it.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

/// What the logins of a route have done so far.
pub(in crate::link::libssh2) struct History {
    may_switch: bool,
    /// No credential has been refused, and no person has given an answer that would be needed again.
    pub is_repeatable: bool,
}

impl History {
    pub fn new(may_switch: bool) -> Self {
        Self { may_switch, is_repeatable: true }
    }
}

/// How a try at a method went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Success,
    /// It was accepted, and the server wants more.
    Partial,
    Refused,
}

pub(super) struct Authenticator<'a> {
    pub context: Context<'a>,
    pub settings: &'a Settings,
    pub session: &'a mut Session,
    pub history: &'a mut History,
    pub banners: Banners,
    pub tried: Tried,
    /// Keys that have been accepted, which a server takes only once.
    pub keys_used: Vec<Vec<u8>>,
}

impl Authenticator<'_> {
    /// Sends a request whose `fields` may be secret.
    pub async fn request(&mut self, method: &str, fields: &[u8]) -> Result<(), TransportError> {
        let start = encode![REQUEST, self.settings.user, "ssh-connection", method];
        self.send(&Zeroizing::new([&start, fields].concat())).await
    }

    pub async fn send(&mut self, packet: &[u8]) -> Result<(), TransportError> {
        while !self.session.send_packet(packet) {
            self.receive(LEAST_PATIENCE).await?;
        }
        Ok(())
    }

    /// The next reply. It `may_await_a_person`, as may any once there has been a banner.
    pub async fn reply(&mut self, may_await_a_person: bool) -> Result<Vec<u8>, TransportError> {
        let (executor, since) = (self.context.executor, self.context.executor.now());
        loop {
            let is_human = may_await_a_person || !self.banners.is_empty();
            let least = if is_human { HUMAN_PATIENCE } else { LEAST_PATIENCE };
            let left =
                self.settings.connect_timeout.max(least).saturating_sub(executor.now() - since);
            let received = self.receive(left).await;
            while let Some(banner) = self.session.take_packet(BANNER) {
                let text = split_string(&mut &banner[1..]).unwrap_or_default();
                self.banners.show(executor, self.settings, text).await;
            }
            received?;
            let reply = [SUCCESS, FAILURE, METHOD_REPLY]
                .into_iter()
                .find_map(|it| self.session.take_packet(it));
            self.session.discard(0..=u8::MAX);
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
    }

    /// Sends what is queued, and reads once.
    async fn receive(&mut self, patience: Duration) -> Result<(), TransportError> {
        let session = &mut *self.session;
        let read = poll_fn(|cx| {
            with_buffer(|buffer| {
                session.transport.flush(cx);
                match session.transport.read(cx, buffer)? {
                    0 => Poll::Pending,
                    count => Poll::Ready(session.take_in(&buffer[..count], |_, _| {})),
                }
            })
        });
        let read =
            self.context.executor.within(patience, read).await.ok_or_else(|| late("the server"))?;
        read.map_err(|mut error| {
            if error.code != "protocol_error" {
                return hung_up(
                    self.settings,
                    self.tried.keys,
                    &error.diagnostics.unwrap_or_default(),
                );
            }
            error.phase = Phase::Auth;
            error
        })
    }

    /// What a reply to `what` comes to.
    pub fn outcome(&mut self, what: &str, reply: &[u8]) -> Outcome {
        let (mut fields, mut outcome) = (&reply[1..], Outcome::Refused);
        if reply[0] == SUCCESS {
            trace!(self.settings, "{what}: logged in as {}", self.settings.user);
            return Outcome::Success;
        }
        if reply[0] == FAILURE {
            self.tried.offered =
                String::from_utf8_lossy(split_string(&mut fields).unwrap_or_default()).into();
            outcome = if split(&mut fields).is_some_and(|it: u8| it != 0) {
                Outcome::Partial
            } else {
                outcome
            };
        }
        let verdict = if outcome == Outcome::Partial { "accepted in part" } else { "refused" };
        trace!(self.settings, "{what}: {verdict}; the server takes {}", self.tried.offered);
        outcome
    }

    /// Gives up for `what` libssh2 lacks, if OpenSSH may take over.
    pub fn switch_for(&self, what: &str) -> Result<(), Failure> {
        if !(self.history.may_switch && self.history.is_repeatable) {
            return Ok(());
        }
        Err(Failure {
            error: TransportError::new(Phase::Auth, "auth_failed", what),
            cause: Cause::Lack,
        })
    }

    pub fn prompt(&self, kind: PromptKind, text: String) -> Prompt {
        let Settings { host, user, .. } = self.settings;
        Prompt { kind, host: host.clone(), user: user.clone(), text, echo: false }
    }
}

/// A login that stalled for ever would keep every later call to its host waiting.
pub(super) fn late(who: &str) -> TransportError {
    let message = format!(
        "{who} did not answer in time while logging in; raise ConnectTimeout if it is just slow"
    );
    TransportError::new(Phase::Auth, "connect_timeout", message)
}

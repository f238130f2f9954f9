//! Seeing a master through its login.

use std::future::poll_fn;
use std::task::Poll;

use futures_lite::future::or;
use verbatim_core::{Phase, Target, TransportError};

use super::askpass::Interview;
use super::link::OpenSshLink;
use super::master::{Master, Output};
use crate::config::identities::{self, Identity};
use crate::config::{Settings, key_file};
use crate::link::banners::{Banners, HUMAN_PATIENCE};
use crate::link::context::{Context, trace};
use crate::link::failure::{Cause, Failure};
use crate::link::refusal::{Tried, passphrase_problem};

/// Returns once `master` has logged in: with its link, unless it `is_shared`.
pub(super) async fn attend(
    context: Context<'_>,
    settings: &Settings,
    master: &mut Master,
    target: &mut Target,
    is_shared: bool,
) -> Result<Option<OpenSshLink>, Failure> {
    let (banners, interview) = Default::default();
    let mut attendant =
        Attendant { context, settings, master, target, is_shared, banners, interview };
    let error = match attendant.run().await {
        Ok(link) => return Ok(link),
        Err(error) => attendant.banners.explain(error),
    };
    // A proxy that has given up may have had a password refused.
    let is_busy =
        error.code == "turned_away" && settings.is_direct() && !attendant.interview.has_asked;
    Err(Failure { error, cause: if is_busy { Cause::Busy } else { Cause::Final } })
}

struct Attendant<'a> {
    context: Context<'a>,
    settings: &'a Settings,
    master: &'a mut Master,
    target: &'a mut Target,
    is_shared: bool,
    banners: Banners,
    interview: Interview,
}

impl Attendant<'_> {
    async fn run(&mut self) -> Result<Option<OpenSshLink>, TransportError> {
        let runtime = &**self.context.executor;
        loop {
            let Output { stderr, log, question, has_exited } = self.next_output().await?;
            self.take_in(&log, &stderr).await;
            if self.master.report.is_too_lax(self.settings) {
                let failure = self.master.report.failure(self.settings);
                self.master.stop().await;
                if self.is_shared {
                    // It may be in the background by now, where only its socket reaches it.
                    let last_use = OpenSshLink::join(runtime, &self.master.socket, true);
                    runtime.within(self.settings.connect_timeout, last_use).await;
                }
                return Err(failure);
            }
            if let Some(question) = question {
                self.answer(&question).await.map_err(|it| self.master.report.with_words(it))?;
            }
            let listens = self.master.report.phase() == Phase::Open && self.master.socket.exists();
            if self.is_shared && listens && (has_exited || self.master.report.was_beaten) {
                return Ok(None);
            } else if has_exited {
                return Err(self.failure().await);
            } else if !self.is_shared && listens {
                let socket = self.master.socket.clone();
                // It must not stop on a full pipe while we wait for it.
                let drain = poll_fn(|cx| {
                    self.master.read_output(cx);
                    Poll::Pending
                });
                let joined = or(OpenSshLink::join(runtime, &socket, false), drain).await;
                return joined.map(Some).map_err(|_| self.master.report.failure(self.settings));
            }
        }
    }

    async fn next_output(&mut self) -> Result<Output, TransportError> {
        let (phase, timeout) = (self.master.report.phase(), self.settings.connect_timeout);
        let is_human = matches!(phase, Phase::Auth | Phase::Open)
            || !self.banners.is_empty()
            || self.interview.has_asked;
        // `ssh` keeps the timeout itself, but not on every step.
        let patience = if is_human { HUMAN_PATIENCE.max(timeout) } else { timeout + timeout / 10 };
        let output =
            self.context.executor.within(patience, poll_fn(|cx| self.master.poll_output(cx)));
        output.await.ok_or_else(|| {
            let message = format!(
                "{} did not answer in time; check the address, or raise ConnectTimeout",
                self.settings.endpoint()
            );
            self.master.report.with_words(TransportError::new(phase, "connect_timeout", message))
        })
    }

    async fn take_in(&mut self, log: &[String], stderr: &[u8]) {
        let (executor, settings, report) =
            (self.context.executor, self.settings, &mut self.master.report);
        // A jump host or a proxy speaks before the keys have been exchanged, and the server after.
        if settings.is_direct() && report.phase() != Phase::Resolve
            || matches!(report.phase(), Phase::Auth | Phase::Open)
        {
            self.banners.keep(stderr);
        } else {
            report.hear(stderr);
        }
        self.banners.display(executor, settings, stderr).await;
        for line in log {
            // A proxy's command line may hold a password.
            if !line.starts_with("debug2") && !line.starts_with("debug1: Executing proxy") {
                trace!(settings, "ssh: {}", line.trim_start_matches("debug1: "));
            }
            if report.take_line(line) {
                let instructions = std::mem::take(&mut report.instructions);
                self.banners.show(executor, settings, instructions.as_bytes()).await;
            }
        }
        self.target.host_key.clone_from(&report.host_key);
        (self.context.progress)(report.phase(), self.target);
    }

    async fn answer(&mut self, question: &str) -> Result<(), TransportError> {
        let (hint, question) = question.split_once(':').unwrap_or_default();
        if hint == "none" {
            self.banners.show(self.context.executor, self.settings, question.as_bytes()).await;
            return Ok(());
        }
        let preamble = std::mem::take(&mut self.master.report.instructions);
        self.banners.keep(preamble.as_bytes());
        let answer = self
            .interview
            .answer(self.context, self.settings, &preamble, question, hint == "confirm")
            .await?;
        self.master.answer(&answer);
        Ok(())
    }

    /// `ssh` says little of why it was not let in, so we look at the keys ourselves.
    async fn failure(&mut self) -> TransportError {
        let (report, is_anyone) = (&self.master.report, self.context.prompter.is_some());
        if !report.was_denied() {
            return report.failure(self.settings);
        }
        let settings = self.settings.clone();
        let gather = move || identities::gather(&settings, Vec::new());
        let (identities, mut problems) = self.context.executor.unblock(gather).await;
        problems.retain(|(path, (code, _))| {
            *code != key_file::UNSUPPORTED && path.extension().is_none_or(|it| it != "pub")
        });
        let was_wrong = self.interview.was_passphrase_wrong;
        for identity in
            identities.iter().filter(|_| was_wrong || !self.interview.has_given_passphrase())
        {
            if let Identity::File(file, None) = identity
                && file.is_encrypted
                && report.keys_wanted.iter().any(|it| {
                    it.starts_with(&*file.path.to_string_lossy()) && !it.ends_with(" agent")
                })
            {
                problems.push((
                    file.path.clone(),
                    passphrase_problem(self.settings, is_anyone, was_wrong),
                ));
            }
        }
        if was_wrong {
            self.interview.forget_passphrases(self.context).await;
        }
        let (offered, answer_was_refused) = (report.offered.clone(), self.interview.has_answered);
        let tried = Tried { offered, keys: report.keys_tried, problems, answer_was_refused };
        report.with_words(tried.refusal(self.settings, is_anyone))
    }
}

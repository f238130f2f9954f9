//! What a server says to the person who logs in.

use std::time::Duration;

use log::Level;
use verbatim_core::{Escaped, Ring, TransportError};

use crate::config::Settings;
use crate::runtime::Executor;

/// How long a login waits for something that may wait on a person, such as a sign-in link.
pub(super) const HUMAN_PATIENCE: Duration = Duration::from_secs(300);

/// The most that is shown of one login's banners.
const MAX_SHOWN: usize = 64 << 10;

const TARGET: &str = "verbatim::banner";

#[derive(Default)]
pub(super) struct Banners {
    has_any: bool,
    kept: Ring,
    shown: usize,
    is_quiet: Option<bool>,
}

impl Banners {
    pub fn is_empty(&self) -> bool {
        !self.has_any
    }

    /// Keeps `text` for the diagnostics of a failure.
    pub fn keep(&mut self, text: &[u8]) {
        if !text.trim_ascii().is_empty() {
            self.kept
                .push(&[text.trim_ascii_end(), b"\n"].concat(), TransportError::DIAGNOSTICS_LIMIT);
        }
    }

    /// Keeps `text`, and logs it unless `LogLevel` says not to.
    pub async fn show(&mut self, executor: &Executor, settings: &Settings, text: &[u8]) {
        self.keep(text);
        self.display(executor, settings, text).await;
    }

    /// Only logs `text`.
    pub async fn display(&mut self, executor: &Executor, settings: &Settings, text: &[u8]) {
        self.has_any |= !text.is_empty();
        if text.is_empty()
            || self.shown == MAX_SHOWN
            || !log::log_enabled!(target: TARGET, Level::Info)
        {
            return;
        }
        if self.is_quiet.is_none() {
            self.is_quiet = Some(settings.query.is_quiet(executor).await);
        }
        let text = &text[..text.len().min(MAX_SHOWN - self.shown)];
        self.shown += text.len();
        for line in String::from_utf8_lossy(text).lines().filter(|_| self.is_quiet == Some(false)) {
            log::info!(target: TARGET, "{}: {}", settings.alias, Escaped(line.as_bytes()));
        }
    }

    /// Puts what was kept ahead of the error's own diagnostics.
    pub fn explain(&self, mut error: TransportError) -> TransportError {
        let own = error.diagnostics.take().unwrap_or_default();
        error.with_diagnostics(&self.kept.clone().into_vec()).with_diagnostics(own.as_bytes())
    }
}

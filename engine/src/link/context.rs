//! What a login needs of its client, on either link.

use std::sync::Arc;

use verbatim_core::{Phase, Target};

use crate::config::{Keyring, Settings};
use crate::request::Prompter;
use crate::runtime::Executor;

/// Hears each step of a login as it begins, with what is known of the target by then.
pub(super) type Progress<'a> = &'a (dyn Fn(Phase, &Target) + Sync);

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub executor: &'a Executor,
    pub prompter: Option<&'a Prompter>,
    pub keyring: &'a Arc<Keyring>,
    pub progress: Progress<'a>,
}

impl Context<'_> {
    /// Who may be asked for a secret under these `settings`.
    pub fn prompter_under(&self, settings: &Settings) -> Option<Prompter> {
        self.prompter.filter(|_| settings.prompts > 0).cloned()
    }
}

/// Adds a line to the trace of the connection to a host. Give it no secret.
macro_rules! trace {
    ($settings:expr, $($text:tt)+) => {
        log::debug!(target: "verbatim", "{}: {}", $settings.alias, verbatim_core::Escaped(format!($($text)+).as_bytes()))
    };
}

pub(super) use trace;

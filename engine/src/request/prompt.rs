//! Questions that come up while logging in.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use verbatim_core::{Phase, TransportError};
use zeroize::Zeroizing;

/// What a [`Prompt`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PromptKind {
    /// Whether to trust and remember an unknown host key. Only the answer `yes` does.
    HostKey,
    /// The passphrase of a key file.
    Passphrase,
    /// The account's password.
    Password,
    /// A keyboard-interactive question from the server.
    Challenge,
}

/// A question that comes up while logging in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prompt {
    /// What it asks for.
    pub kind: PromptKind,
    /// The host that is being logged in to, which may be a jump host.
    pub host: String,
    /// The login name on that host.
    pub user: String,
    /// The question. Whatever came from the server has been escaped.
    pub text: String,
    /// Whether the answer may be shown as it is typed.
    pub echo: bool,
}

type Answer = dyn FnMut(&Prompt) -> Result<Option<String>, String> + Send;

/// Asks one question at a time.
#[derive(Clone)]
pub(crate) struct Prompter(Arc<Mutex<Answer>>);

impl Prompter {
    pub fn new(
        answer: impl FnMut(&Prompt) -> Result<Option<String>, String> + Send + 'static,
    ) -> Self {
        Self(Arc::new(Mutex::new(answer)))
    }

    /// Blocks until there is an answer.
    pub fn ask(&self, prompt: &Prompt) -> Result<Option<Zeroizing<String>>, TransportError> {
        let answer = catch_unwind(AssertUnwindSafe(|| self.0.lock()(prompt)));
        answer
            .unwrap_or_else(|_| Err("it panicked".into()))
            .map(|it| it.map(Zeroizing::new))
            .map_err(|cause| {
                let phase =
                    if prompt.kind == PromptKind::HostKey { Phase::HostKey } else { Phase::Auth };
                TransportError::new(phase, "prompt_failed", format!("the prompt failed: {cause}"))
            })
    }
}

impl fmt::Debug for Prompter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prompter")
    }
}

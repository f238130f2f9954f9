//! Why a server has not let us in.

use std::path::PathBuf;

use verbatim_core::{Phase, TransportError};

use crate::config::Settings;
use crate::config::key_file::Problem;

pub(super) const GSSAPI: &str = "gssapi-with-mic";

/// What a login has tried.
#[derive(Default)]
pub(super) struct Tried {
    /// The methods that the server will go on with, separated by commas.
    pub offered: String,
    pub keys: usize,
    /// Keys that were of no use.
    pub problems: Vec<(PathBuf, Problem)>,
    /// Whether the latest password or answers were refused.
    pub answer_was_refused: bool,
}

impl Tried {
    pub fn is_offered(&self, method: &str) -> bool {
        self.offered.split(',').any(|offered| offered == method)
    }

    /// The error once nothing is left to try, where there `is_anyone` to ask.
    pub fn refusal(&self, settings: &Settings, is_anyone: bool) -> TransportError {
        let Settings { user, host, methods, .. } = settings;
        let may_use =
            |method: &str| self.is_offered(method) && methods.iter().any(|it| it == method);
        let mut causes = Vec::new();
        if may_use("publickey") {
            causes.extend(
                self.problems
                    .iter()
                    .map(|(path, (_, words))| format!("{} {words}", path.display())),
            );
            causes.extend(causes.is_empty().then(|| match self.keys {
                0 => "no key was offered; set IdentityFile or add one to the agent".into(),
                count => {
                    format!("it accepted none of {count} keys; check the user and authorized_keys")
                }
            }));
        }
        if self.answer_was_refused {
            causes.push("it refused the password or answers given".into());
        } else if may_use("password") || may_use("keyboard-interactive") {
            let why = settings.unanswered(is_anyone);
            causes.push(format!("no password or answer was given: {why}"));
        }
        causes
            .extend(may_use(GSSAPI).then(|| "GSSAPI needs a ticket, and the OpenSSH link".into()));
        causes.extend(causes.is_empty().then(|| "the configuration allows none of those".into()));
        let message = format!(
            "{user}@{host} was not let in; the server takes {}, and {}",
            self.offered,
            causes.join(", and ")
        );
        // A key that is merely absent says less than the server's refusal of the others.
        let mut codes = self.problems.iter().map(|(_, (code, _))| *code);
        let code = codes.find(|&code| code != "key_not_found" || self.keys == 0);
        TransportError::new(Phase::Auth, code.unwrap_or("auth_failed"), message)
    }
}

pub(super) fn passphrase_problem(settings: &Settings, is_anyone: bool, was_wrong: bool) -> Problem {
    if was_wrong {
        return ("passphrase_wrong", "was given the wrong passphrase".into());
    }
    let why = settings.unanswered(is_anyone);
    (
        "passphrase_needed",
        format!("is encrypted and not in the agent, and no passphrase was given: {why}"),
    )
}

pub(super) fn password_expired(settings: &Settings) -> TransportError {
    let message = format!("the password of {} has expired, and was not changed", settings.user);
    TransportError::new(Phase::Auth, "password_expired", message)
}

/// The server has ended the connection, and may have `said` why.
pub(super) fn hung_up(settings: &Settings, keys_tried: usize, said: &str) -> TransportError {
    let cure = if keys_tried > 1 {
        "; if too many keys were tried, set IdentityFile and IdentitiesOnly"
    } else {
        ""
    };
    let message = format!("the server hung up on {} while logging in{cure}", settings.user);
    TransportError::new(Phase::Auth, "disconnected", message).with_diagnostics(said.as_bytes())
}

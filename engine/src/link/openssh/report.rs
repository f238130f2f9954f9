//! What a master's log says. No IO and no clock.

use verbatim_core::{Phase, Ring, TransportError};

use crate::config::{Settings, Unknown};
use crate::link::failure::{disconnected, turned_away};
use crate::link::refusal::hung_up;

/// Words of OpenSSH's, and what each comes to. The first that is found counts.
const FAILURES: &[(&str, Phase, &str, &str)] = &[
    (
        CHANGED,
        Phase::HostKey,
        "host_key_changed",
        "a host key has changed; someone may be intercepting the connection",
    ),
    ("REVOKED HOST KEY", Phase::HostKey, "host_key_revoked", "a host key is revoked"),
    ("revoked by file", Phase::HostKey, "host_key_revoked", "a host key is revoked"),
    (
        "Bad server host key",
        Phase::HostKey,
        "host_key_weak",
        "the server's key is too short or cannot be read",
    ),
    (
        UNWRITABLE,
        Phase::HostKey,
        "known_hosts_unwritable",
        "the key cannot be added to known_hosts",
    ),
    (
        "Permission denied (",
        Phase::Auth,
        "auth_failed",
        "the jump host did not let us in; check the user and the keys",
    ),
    (
        "Unable to negotiate",
        Phase::Handshake,
        "handshake_failed",
        "there is no algorithm in common; compare KexAlgorithms, HostKeyAlgorithms, Ciphers and MACs with the server's offer",
    ),
    (
        UNVERIFIED,
        Phase::HostKey,
        "host_key_unknown",
        "the host is not known; check the fingerprint and add the key to known_hosts, or set StrictHostKeyChecking=accept-new",
    ),
    (
        "stdio forwarding failed",
        Phase::Connect,
        "jump_failed",
        "the jump host did not reach the next",
    ),
    (
        "Could not resolve hostname",
        Phase::Resolve,
        "name_not_found",
        "the name was not found; check it",
    ),
    (
        "Connection refused",
        Phase::Connect,
        "connection_refused",
        "the connection was refused; check the port, and that the server is running",
    ),
    (
        "timed out",
        Phase::Connect,
        "connect_timeout",
        "there was no answer in time; check the address, or raise ConnectTimeout",
    ),
    (
        "connect to host",
        Phase::Connect,
        "unreachable",
        "there is no way there; check the address and the network",
    ),
];

const MAX_INSTRUCTIONS: usize = 16 << 10;

const CHANGED: &str = "REMOTE HOST IDENTIFICATION HAS CHANGED";
const UNWRITABLE: &str = "Failed to add the host to the list of known hosts";
const UNVERIFIED: &str = "Host key verification failed";

/// The steps of a login, by the lines that show them to have begun.
const STEPS: &[(&str, Phase)] = &[
    ("debug2: resolving", Phase::Resolve),
    ("debug1: Connecting to", Phase::Connect),
    ("debug1: Executing proxy", Phase::Connect),
    ("debug1: Local version string", Phase::Handshake),
    ("debug1: Server host ", Phase::HostKey),
    ("debug1: SSH2_MSG_NEWKEYS sent", Phase::Auth),
    ("Authenticated to", Phase::Open),
];

#[derive(Default)]
pub(super) struct Report {
    /// An index of [`STEPS`].
    step: Option<usize>,
    pub host_key: Option<String>,
    /// The methods that the server went on with last, and how many keys it has been offered.
    pub offered: String,
    pub keys_tried: usize,
    /// The keys that it would have taken, or that had to be read to tell.
    pub keys_wanted: Vec<String>,
    /// Whether another master has taken the socket's name meanwhile. That one is as good.
    pub was_beaten: bool,
    has_principal: bool,
    /// It has trusted a certificate that names no host, as versions before 10.3 do.
    trusts_any_host: bool,
    /// A jump host may have gone on past it.
    has_changed_key: bool,
    /// Whether the lines that follow are the server's instructions.
    is_quoting: bool,
    /// Instructions that have not been shown yet.
    pub instructions: String,
    /// The lines that are meant for a person.
    said: Ring,
}

impl Report {
    pub fn phase(&self) -> Phase {
        self.step.map_or(Phase::Resolve, |step| STEPS[step].1.clone())
    }

    /// Returns whether the line has ended instructions that no question will follow.
    pub fn take_line(&mut self, line: &str) -> bool {
        self.step = self.step.max(STEPS.iter().position(|(start, _)| line.starts_with(start)));
        if line.starts_with("debug1: Server host ") && self.host_key.is_none() {
            let fingerprint = line.split([' ', ',']).find(|word| word.starts_with("SHA256:"));
            self.host_key = fingerprint.map(Into::into);
        }
        if let Some(methods) = line.strip_prefix("debug1: Authentications that can continue: ") {
            self.offered = methods.into();
        }
        self.keys_tried += usize::from(line.starts_with("debug1: Offering public key: "));
        let wanted = ["debug1: Server accepts key: ", "debug1: Trying private key: "]
            .iter()
            .find_map(|it| line.strip_prefix(it));
        self.keys_wanted.extend(wanted.filter(|_| self.keys_wanted.len() < 100).map(String::from));
        self.was_beaten |= line.ends_with("already exists, disabling multiplexing");
        self.has_principal |= line.starts_with("debug2: Server host certificate hostname: ");
        self.trusts_any_host |= !self.has_principal
            && line.starts_with("debug1: Host '")
            && line.ends_with("host certificate.");
        self.trusts_any_host &=
            !(line.ends_with("Retry with plain key") && self.phase() == Phase::HostKey);
        if line.starts_with("debug") {
            self.is_quoting = line.contains("input_userauth_");
            return !self.instructions.is_empty() && line.ends_with("num_prompts 0");
        }
        if self.is_quoting {
            if self.instructions.len() < MAX_INSTRUCTIONS {
                self.instructions.extend([line, "\n"]);
            }
        } else if !["Authenticated ", "OpenSSH_", "Transferred: ", "Bytes per second", "@@@@"]
            .iter()
            .any(|it| line.starts_with(it))
        {
            self.hear(format!("{line}\n").as_bytes());
        }
        false
    }

    /// Takes what a jump host's `ssh` or a proxy has said.
    pub fn hear(&mut self, text: &[u8]) {
        self.has_changed_key |= memchr::memmem::find(text, CHANGED.as_bytes()).is_some();
        self.said.push(text, TransportError::DIAGNOSTICS_LIMIT);
    }

    fn said(&self) -> String {
        String::from_utf8_lossy(&self.said.clone().into_vec()).replace('\r', "")
    }

    /// Whether `ssh` is going on where we would not.
    pub fn is_too_lax(&self, settings: &Settings) -> bool {
        let must_remember = settings.unknown != Unknown::Accept && settings.is_direct();
        let has_gone_on = matches!(self.phase(), Phase::Auth | Phase::Open);
        has_gone_on
            && (self.trusts_any_host
                || self.has_changed_key
                || must_remember && self.said().contains(UNWRITABLE))
    }

    /// Whether the host itself, and not a jump host, has refused every method.
    pub fn was_denied(&self) -> bool {
        self.phase() == Phase::Auth
            && self.said().contains(&format!("Permission denied ({})", self.offered))
    }

    /// Why the login has failed.
    pub fn failure(&self, settings: &Settings) -> TransportError {
        let (said, reached) = (self.said(), self.phase());
        // Until the host has shown its key, what is said of keys is said of a jump host's.
        let is_on_the_way = !settings.is_direct()
            && (self.host_key.is_none() || self.has_changed_key && reached != Phase::HostKey);
        let place = if is_on_the_way { "on the way to " } else { "" };
        let error = |phase, code, cause: &str| {
            TransportError::new(
                phase,
                code,
                format!("{place}{}@{}: {cause}", settings.user, settings.endpoint()),
            )
        };
        let may_go_on = reached == Phase::Auth && !self.is_too_lax(settings);
        let known = FAILURES
            .iter()
            .find(|&&(words, ..)| said.contains(words) && !(words == UNWRITABLE && may_go_on));
        let error = match known {
            _ if self.trusts_any_host => error(
                Phase::HostKey,
                "host_certificate_invalid",
                "its certificate names no host; have it reissued",
            ),
            Some((UNVERIFIED, ..))
                if said.contains("Certificate invalid") || said.contains("Certificate lacks") =>
            {
                error(
                    Phase::HostKey,
                    "host_certificate_invalid",
                    "its certificate is not valid; have it reissued",
                )
            }
            Some((_, _, code @ "connect_timeout", cause)) => error(reached, code, cause),
            Some((_, phase, code, cause)) => error(phase.clone(), code, cause),
            None if reached == Phase::Auth => {
                return hung_up(
                    settings,
                    self.keys_tried,
                    disconnect_words(&said).unwrap_or(&said),
                );
            }
            None if said.contains("kex_exchange_identification")
                || said.contains("banner exchange") =>
            {
                turned_away()
            }
            None if reached == Phase::Handshake => {
                error(reached, "handshake_failed", "the key exchange failed; see the server's log")
            }
            None => error(reached, "ssh_failed", "`ssh` did not log in"),
        };
        error.with_diagnostics(said.as_bytes())
    }

    pub fn with_words(&self, error: TransportError) -> TransportError {
        error.with_diagnostics(self.said().as_bytes())
    }

    /// Forgets what was said of the login.
    pub fn logged_in(&mut self) {
        self.said = Ring::default();
    }

    /// Why a master that had logged in has ended. `lost` is all that its socket shows.
    pub fn ending(&self, lost: TransportError) -> TransportError {
        let said = self.said();
        match disconnect_words(&said) {
            Some(words) => disconnected(words.as_bytes()),
            None if said.contains("not responding") => TransportError::new(
                Phase::Stream,
                "keepalive_timeout",
                "the server has stopped answering; check the network",
            ),
            None => lost.with_diagnostics(said.as_bytes()),
        }
    }
}

fn disconnect_words(said: &str) -> Option<&str> {
    // The line goes on with the address, the reason's number, and then the server's words.
    let line = said.lines().find_map(|line| line.strip_prefix("Received disconnect from "))?;
    Some(line.split_once(": ").unwrap_or_default().1)
}

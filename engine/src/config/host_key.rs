//! Whether to trust a server.

use std::net::IpAddr;
use std::path::Path;

use ssh_key::{Certificate, HashAlg, PublicKey};
use verbatim_core::{Phase, TransportError};

use super::identities::libssh2_has;
use super::known_hosts::{self, Entry, Role};
use super::pattern;
use super::settings::{Settings, Unknown};
use crate::request::{Prompt, PromptKind, Prompter};
use crate::runtime::Runtime;

fn refuse(code: &str, message: String) -> TransportError {
    TransportError::new(Phase::HostKey, code, message)
}

fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// The key with which a server has signed the key exchange.
pub(crate) struct Offered {
    key: PublicKey,
    certificate: Option<Certificate>,
    pub fingerprint: String,
}

impl Offered {
    pub fn parse(blob: &[u8]) -> Result<Self, TransportError> {
        let certificate = Certificate::from_bytes(blob).ok();
        let key = match &certificate {
            Some(certificate) => certificate.public_key().clone().into(),
            None => PublicKey::from_bytes(blob).map_err(|error| {
                refuse("host_key_invalid", format!("the server's key cannot be read: {error}"))
            })?,
        };
        Ok(Self { fingerprint: fingerprint(&key), key, certificate })
    }
}

/// What the known_hosts files say about one host.
pub(crate) struct Trust {
    /// The name that its lines are under.
    name: String,
    pub entries: Vec<Entry>,
    /// Lines for its name without the port. They can vouch for a key, but not contradict one.
    portless: Vec<Entry>,
    /// Lines for its address, under `CheckHostIP`. They can only contradict.
    by_address: Vec<Entry>,
    address: Option<IpAddr>,
}

impl Trust {
    pub async fn load(
        runtime: &dyn Runtime,
        settings: &Settings,
        address: Option<IpAddr>,
    ) -> Result<Self, TransportError> {
        let paths = [&settings.user_known_hosts[..], &settings.global_known_hosts].concat();
        let with_port = |host: &str| match settings.port {
            22 => host.to_lowercase(),
            port => format!("[{}]:{port}", host.to_lowercase()),
        };
        let name = settings
            .key_alias
            .as_ref()
            .map_or_else(|| with_port(&settings.host), |alias| alias.to_lowercase());
        let portless = (settings.key_alias.is_none() && settings.port != 22)
            .then(|| settings.host.to_lowercase());
        let by_address = address
            .filter(|it| settings.check_host_ip && !it.is_loopback())
            .map(|it| with_port(&it.to_string()));
        let load = move || {
            let find = |name: Option<String>| {
                name.map_or(Ok(Vec::new()), |name| known_hosts::find(&paths, &name))
            };
            let entries = known_hosts::find(&paths, &name)?;
            let has_key = entries.iter().any(|entry| entry.role == Role::HostKey);
            let portless = find(portless.filter(|_| !has_key))?;
            Ok(Self { name, entries, portless, by_address: find(by_address)?, address })
        };
        runtime.unblock(load).await.map_err(|message| refuse("known_hosts_unreadable", message))
    }

    /// The lines that could make a key acceptable.
    pub fn vouchers(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().chain(&self.portless)
    }

    /// Whether the host is known, but only by kinds of key that libssh2 cannot ask for.
    pub fn needs_openssh(&self) -> bool {
        let is_usable = |it: &Entry| it.role == Role::Authority || libssh2_has(&it.key.algorithm());
        let mut known = self.vouchers().filter(|entry| entry.role != Role::Revoked).peekable();
        known.peek().is_some() && !known.any(is_usable)
    }

    /// Returns whether a person accepted the key and would be asked again, as no file has kept it.
    pub async fn check(
        self,
        runtime: &dyn Runtime,
        prompter: Option<&Prompter>,
        settings: &Settings,
        offered: &Offered,
    ) -> Result<bool, TransportError> {
        if self.verdict(settings, offered)? {
            return Ok(false);
        }
        let (name, key) = (self.name, offered.key.clone());
        let described = format!("{name}, whose {} key is {}", key.algorithm(), offered.fingerprint);
        let prompter = prompter.cloned().filter(|_| settings.unknown == Unknown::Ask);
        let asks = prompter.is_some();
        let accepted = match prompter {
            Some(prompter) => {
                let prompt = Prompt {
                    kind: PromptKind::HostKey,
                    host: settings.host.clone(),
                    user: settings.user.clone(),
                    text: format!(
                        "{described}, is not a known host. Trust it from now on (yes/no)? "
                    ),
                    echo: true,
                };
                let answer = runtime.unblock(move || prompter.ask(&prompt)).await?;
                answer.is_some_and(|it| {
                    it.trim().eq_ignore_ascii_case("yes") || it.trim() == offered.fingerprint
                })
            }
            None => matches!(settings.unknown, Unknown::Remember | Unknown::Accept),
        };
        if !accepted {
            let dns = if settings.verify_by_dns {
                " (VerifyHostKeyDNS needs the OpenSSH link)"
            } else {
                ""
            };
            let message = format!(
                "{described}, is not a known host{dns}; check the fingerprint and add the key to known_hosts, \
                 or set StrictHostKeyChecking=accept-new"
            );
            return Err(refuse("host_key_unknown", message));
        }
        let Some(path) = settings.user_known_hosts.first().cloned() else { return Ok(asks) };
        let is_kept = path != Path::new("/dev/null");
        let hashed = settings.hash_known_hosts;
        let remember = move || {
            known_hosts::remember(&path, &name, &key, hashed).map_err(|error| {
                refuse(
                    "known_hosts_unwritable",
                    format!("cannot add the key to {}: {error}", path.display()),
                )
            })
        };
        let remembered = runtime.unblock(remember).await;
        if settings.unknown == Unknown::Accept {
            Ok(false)
        } else {
            remembered.map(|()| asks && !is_kept)
        }
    }

    /// Whether the key is known to be the host's. Fails if it is known not to be.
    fn verdict(&self, settings: &Settings, offered: &Offered) -> Result<bool, TransportError> {
        let is_offered = |entry: &&Entry| entry.key.key_data() == offered.key.key_data();
        let is_signer = |entry: &&Entry| {
            offered
                .certificate
                .as_ref()
                .is_some_and(|it| it.signature_key() == entry.key.key_data())
        };
        let all = || self.vouchers().chain(&self.by_address);
        if let Some(entry) =
            all().filter(|it| it.role == Role::Revoked).find(|it| is_offered(it) || is_signer(it))
        {
            let message = format!(
                "the key {} of {} is revoked at {}",
                offered.fingerprint,
                self.name,
                entry.place()
            );
            return Err(refuse("host_key_revoked", message));
        }
        if let Some(bits) = offered
            .key
            .key_data()
            .rsa()
            .map(|rsa| rsa.key_size() as usize)
            .filter(|&it| it < settings.min_rsa_bits)
        {
            return Err(refuse(
                "host_key_weak",
                format!("the server's RSA key has {bits} bits, fewer than RequiredRSASize"),
            ));
        }
        if settings.trust_localhost
            && settings.key_alias.is_none()
            && self.address.is_some_and(|it| it.is_loopback())
        {
            return Ok(true);
        }
        let has_authority =
            self.vouchers().any(|entry| entry.role == Role::Authority && is_signer(&entry));
        let certified = offered
            .certificate
            .as_ref()
            .filter(|_| has_authority)
            .map(|it| check_certificate(it, settings));
        if let Some(Ok(())) = certified {
            return Ok(true);
        }
        for entries in [&self.entries, &self.by_address] {
            let keys = || entries.iter().filter(|entry| entry.role == Role::HostKey);
            let same_kind = keys().rfind(|entry| entry.key.algorithm() == offered.key.algorithm());
            if let Some(known) =
                same_kind.or(keys().next_back()).filter(|_| !keys().any(|it| is_offered(&it)))
            {
                let message = format!(
                    "the key of {} has changed from {} to {}; someone may be intercepting the connection, \
                     and if the change is expected, remove line {} of {}",
                    self.name,
                    fingerprint(&known.key),
                    offered.fingerprint,
                    known.line,
                    known.path.display()
                );
                return Err(refuse("host_key_changed", message));
            }
        }
        let is_known =
            self.vouchers().any(|entry| entry.role == Role::HostKey && is_offered(&entry));
        match certified {
            Some(Err(problem))
                if !is_known && matches!(settings.unknown, Unknown::Refuse | Unknown::Ask) =>
            {
                Err(refuse(
                    "host_certificate_invalid",
                    format!("the certificate of {} {problem}; have it reissued", self.name),
                ))
            }
            _ => Ok(is_known),
        }
    }
}

/// Checks a certificate whose signer is a known authority.
fn check_certificate(certificate: &Certificate, settings: &Settings) -> Result<(), &'static str> {
    let name = settings.key_alias.as_ref().unwrap_or(&settings.host);
    let principals = certificate.valid_principals();
    // OpenSSH takes wildcards from 10.3 on.
    let has_wildcards = settings.ssh_version.is_none_or(|version| version >= (10, 3));
    let names_it = |principal: &String| match has_wildcards {
        true => pattern::matches(&principal.to_lowercase(), &name.to_lowercase()),
        false => principal.eq_ignore_ascii_case(name),
    };
    let algorithm = certificate.signature().algorithm();
    let allowed = settings.allowed.ca_signatures.as_ref();
    if !certificate.cert_type().is_host() {
        Err("is not a host's")
    } else if principals.is_empty() {
        Err("names no host")
    } else if !principals.iter().any(names_it) {
        Err("is for other names")
    } else if !certificate.critical_options().is_empty() {
        Err("has critical options")
    } else if allowed.map_or(algorithm.as_str() == "ssh-rsa", |list| {
        !pattern::matches_list(list, algorithm.as_str())
    }) {
        Err("is signed with an algorithm outside CASignatureAlgorithms")
    } else if certificate.verify_signature().is_err() {
        Err("has a bad signature")
    } else {
        certificate
            .validate([&certificate.signature_key().fingerprint(HashAlg::Sha256)])
            .map_err(|_| "has expired or is not yet valid")
    }
}

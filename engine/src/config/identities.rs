//! Which keys to offer, and in what order.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use ssh_key::public::KeyData;
use ssh_key::{Algorithm, Certificate, HashAlg, PublicKey};

use super::key_file::{self, KeyFile, Problem, sibling};
use super::pattern;
use super::settings::Settings;
use super::split_string;

pub(crate) enum Identity {
    /// A public key or a certificate that the agent signs for.
    Agent(Vec<u8>),
    File(Arc<KeyFile>, Option<Box<Certificate>>),
}

/// Configured keys go first, so that a full agent cannot use up `MaxAuthTries` before them. A key
/// that is both in a file and in the agent is the agent's to sign with, which needs no passphrase.
///
/// Also returns what is wrong with the configured files that are left out. Blocks.
pub(crate) fn gather(
    settings: &Settings,
    mut in_agent: Vec<Vec<u8>>,
) -> (Vec<Identity>, Vec<(PathBuf, Problem)>) {
    let (mut first, mut last, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    let configured: Vec<_> =
        settings.certificates.iter().filter_map(|path| key_file::read_certificate(path)).collect();
    for path in settings.missing_identity.iter().chain(&settings.identities) {
        let file = KeyFile::read(path).map(Arc::new);
        let public = file.as_ref().ok().and_then(|file| file.public.clone());
        let public = public
            .or_else(|| key_file::read_public(path))
            .or_else(|| key_file::read_public(&sibling(path, ".pub")));
        let is_this_key =
            |key: &KeyData| public.as_ref().is_some_and(|public| public.key_data() == key);
        let beside =
            configured.is_empty().then(|| key_file::read_certificate(&sibling(path, "-cert.pub")));
        let certificates = configured
            .iter()
            .filter(|it| is_this_key(it.public_key()))
            .cloned()
            .chain(beside.flatten());

        let held: Vec<_> = in_agent
            .extract_if(.., |blob| key_of(blob).is_some_and(|key| is_this_key(&key)))
            .collect();
        match file {
            _ if !held.is_empty() => {
                let certificates = certificates
                    .filter_map(|it| it.to_bytes().ok())
                    .filter(|it| !held.contains(it));
                first.extend(certificates.chain(held.clone()).map(Identity::Agent));
            }
            Ok(_) if public.as_ref().is_some_and(|it| !libssh2_has(&it.algorithm())) => {
                let blob = public.as_ref().and_then(|it| it.to_bytes().ok()).unwrap_or_default();
                if is_allowed(&blob, settings) {
                    let words = "is of a kind that libssh2 can use only through the agent";
                    problems.push((path.clone(), (key_file::UNSUPPORTED, words.into())));
                }
            }
            Ok(file) => {
                let forms = certificates.map(|it| Some(Box::new(it))).chain([None]);
                let group = if settings.identities_are_default { &mut last } else { &mut first };
                group.extend(forms.map(|certificate| Identity::File(file.clone(), certificate)));
            }
            Err(("key_not_found", _))
                if settings.identities_are_default
                    && settings.missing_identity.as_ref() != Some(path) => {}
            Err(problem) => problems.push((path.clone(), problem)),
        }
    }
    for certificate in &configured {
        if in_agent.iter().any(|blob| key_of(blob).as_ref() == Some(certificate.public_key())) {
            first.extend(certificate.to_bytes().map(Identity::Agent));
        }
    }
    if !settings.identities_only {
        first.extend(in_agent.into_iter().map(Identity::Agent));
    }
    first.append(&mut last);
    first.retain(|identity| identity.public_blob().is_none_or(|blob| is_allowed(&blob, settings)));
    (first, problems)
}

impl Identity {
    /// What the server is shown, if that is known without a passphrase.
    pub fn public_blob(&self) -> Option<Vec<u8>> {
        match self {
            Self::Agent(blob) => Some(blob.clone()),
            Self::File(_, Some(certificate)) => certificate.to_bytes().ok(),
            Self::File(file, None) => file.public.as_ref()?.to_bytes().ok(),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(_) => f.write_str("the agent's key"),
            Self::File(file, None) => write!(f, "{}", file.path.display()),
            Self::File(file, Some(_)) => write!(f, "the certificate of {}", file.path.display()),
        }?;
        let key = self.public_blob().and_then(|blob| key_of(&blob));
        key.iter().try_for_each(|key| {
            write!(f, " {} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
        })
    }
}

pub(super) fn libssh2_has(algorithm: &Algorithm) -> bool {
    matches!(algorithm, Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. })
}

fn key_of(blob: &[u8]) -> Option<KeyData> {
    let certified =
        Certificate::from_bytes(blob).map(|certificate| certificate.public_key().clone());
    certified.or_else(|_| PublicKey::from_bytes(blob).map(Into::into)).ok()
}

fn is_allowed(blob: &[u8], settings: &Settings) -> bool {
    !signature_algorithms(blob, settings).is_empty()
}

/// The algorithms that `PubkeyAcceptedAlgorithms` allows this key to sign with, best first.
pub(crate) fn signature_algorithms(blob: &[u8], settings: &Settings) -> Vec<String> {
    let key_type = String::from_utf8_lossy(split_string(&mut &*blob).unwrap_or_default());
    let mut names = Vec::from(
        ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"].map(|it| key_type.replace("ssh-rsa", it)),
    );
    names.dedup();
    let allowed = settings.allowed.user_keys.as_deref().unwrap_or("*,!ssh-rsa*,!ssh-dss*");
    names.retain(|name| pattern::matches_list(allowed, name));
    names
}

//! Private key files. Everything here blocks.

use std::ffi::CStr;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use ssh_key::{Certificate, LineEnding, PrivateKey, PublicKey};
use zeroize::Zeroizing;

/// Why a key is of no use: a stable code, and words that follow its path.
pub(crate) type Problem = (&'static str, String);

/// The code of a key that OpenSSH may be able to use.
pub(crate) const UNSUPPORTED: &str = "key_unsupported";

pub(crate) struct KeyFile {
    pub path: PathBuf,
    /// Known without the passphrase, except for a PEM key with no `.pub` beside it.
    pub public: Option<PublicKey>,
    pub is_encrypted: bool,
    text: Zeroizing<String>,
}

/// What libssh2 needs to sign with a key.
pub(crate) struct Secret {
    pub text: Zeroizing<String>,
    /// For a PEM key, which libssh2 decrypts itself. Ends with a NUL.
    passphrase: Zeroizing<Vec<u8>>,
}

impl Secret {
    pub fn passphrase(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.passphrase).unwrap_or_default()
    }
}

/// `path` with `suffix` added to its name.
pub(crate) fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn read_text(path: &Path) -> io::Result<Zeroizing<String>> {
    let saved = Zeroizing::new(std::fs::read_to_string(path)?);
    let mut text = Zeroizing::new(String::with_capacity(saved.len() + 1));
    let lines = saved.trim_start_matches('\u{feff}').lines().map(str::trim);
    // Whatever follows the key, such as its public half or a note, is no part of it.
    let last =
        lines.clone().position(|it| it.starts_with("-----END") && it.contains("PRIVATE KEY"));
    let lines = lines.take(last.map_or(usize::MAX, |last| last + 1));
    text.extend(
        lines
            .filter(|line| !line.is_empty() || saved.contains("Proc-Type"))
            .flat_map(|line| [line, "\n"]),
    );
    Ok(text)
}

pub(crate) fn read_public(path: &Path) -> Option<PublicKey> {
    PublicKey::from_openssh(&read_text(path).ok()?).ok()
}

pub(crate) fn read_certificate(path: &Path) -> Option<Certificate> {
    Certificate::from_openssh(&read_text(path).ok()?).ok()
}

impl KeyFile {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => ("key_not_found", "does not exist".into()),
            _ => ("key_unreadable", format!("cannot be read: {error}")),
        };
        let metadata = path.metadata().map_err(unreadable)?;
        let text = read_text(path).map_err(unreadable)?;
        if !text.contains("PRIVATE KEY-----") {
            return Err(("key_invalid", "is not a private key in OpenSSH or PEM format".into()));
        }
        if metadata.uid() == rustix::process::getuid().as_raw() && metadata.mode() & 0o077 != 0 {
            return Err(("key_exposed", "is open to other users; run `chmod 600` on it".into()));
        }
        let (public, is_encrypted) = if text.contains("BEGIN OPENSSH") {
            let key = PrivateKey::from_openssh(&*text).map_err(|error| match error {
                ssh_key::Error::Encoding(ssh_encoding::Error::Pem(_)) => {
                    ("key_invalid", format!("is damaged: {error}"))
                }
                _ => (UNSUPPORTED, format!("is damaged, or of a kind that libssh2 lacks: {error}")),
            })?;
            (Some(key.public_key().clone()), key.is_encrypted())
        } else {
            (read_public(&sibling(path, ".pub")), text.contains("ENCRYPTED"))
        };
        Ok(Self { path: path.into(), public, is_encrypted, text })
    }

    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(&*self.text).into()
    }

    /// `None` if the passphrase is wrong. For a PEM key, that shows only when it is used.
    pub fn unlock(&self, passphrase: &str) -> Option<Secret> {
        Some(match PrivateKey::from_openssh(&*self.text) {
            Ok(key) if key.is_encrypted() => {
                let text = key.decrypt(passphrase).ok()?.to_openssh(LineEnding::LF).ok()?;
                Secret { text, passphrase: Zeroizing::default() }
            }
            _ => Secret {
                text: self.text.clone(),
                passphrase: [passphrase.as_bytes(), b"\0"].concat().into(),
            },
        })
    }
}

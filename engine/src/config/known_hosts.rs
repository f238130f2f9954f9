//! Reading and adding to known_hosts files, as OpenSSH does.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use ssh_key::known_hosts::{HostPatterns, Marker};
use ssh_key::{Certificate, PublicKey};

use super::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    HostKey,
    Authority,
    Revoked,
}

/// A line that applies to a name.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub role: Role,
    pub key: PublicKey,
    pub path: PathBuf,
    pub line: usize,
}

impl Entry {
    pub fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.line)
    }
}

/// The lines of `paths` that apply to `name`. Like `ssh`, it passes over lines that make no sense.
pub(crate) fn find(paths: &[PathBuf], name: &str) -> Result<Vec<Entry>, String> {
    let mut entries = Vec::new();
    for path in paths {
        let contents = match fs::read(path) {
            Ok(contents) => contents,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                continue;
            }
            // It might have revoked the key.
            Err(error) => return Err(format!("cannot read {}: {error}", path.display())),
        };
        let contents = String::from_utf8_lossy(&contents);
        for (line, text) in (1..).zip(contents.trim_start_matches('\u{feff}').lines()) {
            entries.extend(parse(text, name).map(|(role, key)| Entry {
                role,
                key,
                path: path.clone(),
                line,
            }));
        }
    }
    Ok(entries)
}

fn parse(line: &str, name: &str) -> Option<(Role, PublicKey)> {
    let mut fields = line.split_ascii_whitespace();
    let first = fields.next().filter(|it| !it.starts_with('#'))?;
    let (role, hosts) = match first.starts_with('@').then(|| first.parse()) {
        None => (Role::HostKey, first),
        Some(Ok(Marker::CertAuthority)) => (Role::Authority, fields.next()?),
        Some(Ok(Marker::Revoked)) => (Role::Revoked, fields.next()?),
        Some(Err(_)) => return None,
    };
    let applies = match hosts.parse().ok()? {
        HostPatterns::HashedName { salt, hash: digest } => hash(&salt, name) == digest,
        HostPatterns::Patterns(_) => pattern::matches_list(hosts, name),
    };
    // Not `known_hosts::Entry`, which would parse every host's key, and takes no certificate.
    let key = applies.then(|| BASE64_STANDARD.decode(fields.nth(1)?).ok())??;
    // Revoking a certificate revokes its key.
    let certified = Certificate::from_bytes(&key).ok().filter(|_| role == Role::Revoked);
    Some((
        role,
        certified
            .map(|it| it.public_key().clone().into())
            .or_else(|| PublicKey::from_bytes(&key).ok())?,
    ))
}

fn hash(salt: &[u8], name: &str) -> [u8; 20] {
    let mac = Hmac::<Sha1>::new_from_slice(salt).expect("HMAC takes a key of any length");
    mac.chain_update(name).finalize().into_bytes().into()
}

/// Appends a line for `name`.
pub(crate) fn remember(path: &Path, name: &str, key: &PublicKey, hashed: bool) -> io::Result<()> {
    let mut salt = [0; 20];
    getrandom::fill(&mut salt).map_err(|error| io::Error::other(error.to_string()))?;
    let hosts = if hashed {
        HostPatterns::HashedName { salt: salt.into(), hash: hash(&salt, name) }.to_string()
    } else {
        name.into()
    };
    // One write, so that lines from other processes do not mix with it.
    let line = format!("{hosts} {}\n", key.to_openssh().map_err(io::Error::other)?);
    open_for_new_line(path)?.write_all(line.as_bytes())
}

/// Creates the file and its directory if need be, and ends its last line.
pub(crate) fn open_for_new_line(path: &Path) -> io::Result<File> {
    if let Some(dir) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    }
    let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    if last != [b'\n'] {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

//! Which algorithms to offer, and in what order.

use std::collections::BTreeSet;

use ssh2::MethodType;

use crate::config::{Role, Settings, Trust};

// For a machine without `ssh`. libssh2's own lists include broken algorithms.
const KEY_EXCHANGES: &str = "mlkem768x25519-sha256,curve25519-sha256,curve25519-sha256@libssh.org,\
    ecdh-sha2-nistp256,ecdh-sha2-nistp384,ecdh-sha2-nistp521,diffie-hellman-group-exchange-sha256,\
    diffie-hellman-group16-sha512,diffie-hellman-group18-sha512,diffie-hellman-group14-sha256";
const HOST_KEYS: &str = "ssh-ed25519-cert-v01@openssh.com,ecdsa-sha2-nistp256-cert-v01@openssh.com,\
    ecdsa-sha2-nistp384-cert-v01@openssh.com,ecdsa-sha2-nistp521-cert-v01@openssh.com,\
    rsa-sha2-512-cert-v01@openssh.com,rsa-sha2-256-cert-v01@openssh.com,ssh-ed25519,\
    ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256";
const CIPHERS: &str = "chacha20-poly1305@openssh.com,aes128-gcm@openssh.com,aes256-gcm@openssh.com,\
    aes128-ctr,aes192-ctr,aes256-ctr";
const MACS: &str = "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,hmac-sha2-512,hmac-sha1";

/// The algorithms that a session may use. libssh2 drops those that it lacks.
#[derive(Clone, Debug)]
pub(super) struct Algorithms {
    key_exchanges: String,
    host_keys: String,
    ciphers: String,
    macs: String,
}

impl Algorithms {
    pub(super) fn new(settings: &Settings, trust: &Trust) -> Self {
        let allowed = &settings.allowed;
        let sorted = |list: &str, rank: &dyn Fn(&str) -> u8| {
            let mut names: Vec<&str> = list.split(',').collect();
            names.sort_by_key(|name| rank(name));
            names.join(",")
        };
        // A server has several keys, and must be asked for one that we can check.
        let by_what_we_know = |name: &str| {
            let is_certificate = name.contains("-cert-");
            let key_type = if name.starts_with("rsa-sha2-") { "ssh-rsa" } else { name };
            let can_check = trust.vouchers().any(|entry| match entry.role {
                Role::Authority => is_certificate,
                Role::HostKey => entry.key.algorithm().as_str() == key_type,
                Role::Revoked => false,
            });
            if can_check { 0 } else { 1 + u8::from(is_certificate) }
        };
        // libssh2 decrypts AES 16 bytes at a time, at half the speed of its ChaCha20.
        let by_speed = |name: &str| u8::from(!name.starts_with("chacha20"));
        Self {
            key_exchanges: allowed.key_exchanges.as_deref().unwrap_or(KEY_EXCHANGES).into(),
            host_keys: sorted(allowed.host_keys.as_deref().unwrap_or(HOST_KEYS), &by_what_we_know),
            ciphers: sorted(allowed.ciphers.as_deref().unwrap_or(CIPHERS), &by_speed),
            macs: allowed.macs.as_deref().unwrap_or(MACS).into(),
        }
    }

    /// Prepares a new session for its handshake.
    pub fn apply(&self, session: &ssh2::Session) -> Result<(), ssh2::Error> {
        self.lists().into_iter().try_for_each(|(kind, list)| session.method_pref(kind, list))
    }

    /// Those that are allowed, and that libssh2 lacks.
    pub fn lacking(&self) -> String {
        let Ok(session) = ssh2::Session::new() else { return String::new() };
        let mut names = BTreeSet::new();
        for (kind, list) in self.lists() {
            let supported = session.supported_algs(kind).unwrap_or_default();
            names.extend(
                list.split(',').filter(|name| !supported.contains(name) && !name.contains("sk-")),
            );
        }
        Vec::from_iter(names).join(", ")
    }

    fn lists(&self) -> [(MethodType, &str); 6] {
        [
            (MethodType::Kex, &self.key_exchanges),
            (MethodType::HostKey, &self.host_keys),
            (MethodType::CryptCs, &self.ciphers),
            (MethodType::CryptSc, &self.ciphers),
            (MethodType::MacCs, &self.macs),
            (MethodType::MacSc, &self.macs),
        ]
    }
}

//! Encrypting entries, so that only the reading key opens them.
//!
//! | format | `sealed` |
//! | --- | --- |
//! | 1 | base64 of HPKE's encapsulated key, and the entry sealed by HPKE |
//! | 2 | `2:`, then base64 of the encapsulated key, a byte N, and the entry sealed with key N |
//!
//! Key 0 is HPKE's export for `entries`, and each next key is the SHA-256 of the one before. Each
//! seals one entry with ChaCha20-Poly1305 and a nonce of zeros. The writer forgets a key as it uses
//! it, so it cannot open even its last entry, and a reader needs one key exchange for 256 entries.
//! In both formats the associated data is the hash of the line before.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256;
use hpke::{Deserializable, OpModeR, OpModeS, Serializable};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::chain::{INFO, Line};

pub(super) type Kem = X25519HkdfSha256;
pub(super) type Recipient = <Kem as hpke::Kem>::PublicKey;
pub(super) type PrivateKey = <Kem as hpke::Kem>::PrivateKey;
type Suite = hpke::aead::ChaCha20Poly1305;

const PREFIX: &str = "2:";
const EXPORT: &[u8] = b"entries";

/// Seals one message with `key`, which must never seal another.
pub(super) fn encrypt(key: &[u8; 32], msg: &[u8], aad: &[u8]) -> Vec<u8> {
    let sealed = ChaCha20Poly1305::new(key.into()).encrypt(&Nonce::default(), Payload { msg, aad });
    sealed.expect("it is within the cipher's limit")
}

pub(super) fn decrypt(key: &[u8; 32], msg: &[u8], aad: &[u8]) -> Option<Vec<u8>> {
    ChaCha20Poly1305::new(key.into()).decrypt(&Nonce::default(), Payload { msg, aad }).ok()
}

/// The keys for a writer's next entries.
pub(super) struct Sealer {
    encapsulated: [u8; 32],
    index: u8,
    key: Zeroizing<[u8; 32]>,
}

impl Sealer {
    pub fn new(recipient: &Recipient) -> Self {
        let (encapsulated, context) =
            hpke::setup_sender::<Suite, HkdfSha256, Kem>(&OpModeS::Base, recipient, INFO)
                .expect("the recipient's key is one that we made");
        let mut key = Zeroizing::new([0; 32]);
        context.export(EXPORT, &mut *key).expect("it is short");
        Self { encapsulated: encapsulated.to_bytes().into(), index: 0, key }
    }

    pub fn seal(&mut self, recipient: &Recipient, plain: &[u8], previous: &[u8; 32]) -> String {
        let ciphertext = encrypt(&self.key, plain, previous);
        let mut sealed = String::from(PREFIX);
        let bytes = [&self.encapsulated[..], &[self.index], &ciphertext].concat();
        BASE64_STANDARD.encode_string(bytes, &mut sealed);
        match self.index.checked_add(1) {
            Some(next) => (self.index, *self.key) = (next, Sha256::digest(&self.key[..]).into()),
            None => *self = Self::new(recipient),
        }
        sealed
    }
}

/// Opens lines, and keeps the keys that it has derived for them.
pub(super) struct Opener<'a> {
    key: &'a PrivateKey,
    derived: HashMap<[u8; 32], Vec<[u8; 32]>>,
}

impl<'a> Opener<'a> {
    pub fn new(key: &'a PrivateKey) -> Self {
        Self { key, derived: HashMap::new() }
    }

    pub fn open(&mut self, line: &Line<'_>) -> Option<Vec<u8>> {
        let chained = line.sealed.strip_prefix(PREFIX);
        let sealed = BASE64_STANDARD.decode(chained.unwrap_or(line.sealed)).ok()?;
        let (encapsulated, rest) = sealed.split_first_chunk::<32>()?;
        let context = || {
            let encapsulated = Deserializable::from_bytes(encapsulated).ok()?;
            hpke::setup_receiver::<Suite, HkdfSha256, Kem>(
                &OpModeR::Base,
                self.key,
                &encapsulated,
                INFO,
            )
            .ok()
        };
        if chained.is_none() {
            return context()?.open(rest, &line.after.hash).ok();
        }
        let (index, ciphertext) =
            rest.split_first().map(|(index, rest)| (usize::from(*index), rest))?;
        let keys = self.derived.entry(*encapsulated).or_default();
        if keys.is_empty() {
            let mut first = [0; 32];
            context()?.export(EXPORT, &mut first).ok()?;
            keys.push(first);
        }
        while keys.len() <= index {
            keys.push(Sha256::digest(keys[keys.len() - 1]).into());
        }
        decrypt(&keys[index], ciphertext, &line.after.hash)
    }
}

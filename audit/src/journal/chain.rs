//! The lines of a journal, and the signed marks on their chain.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) const INFO: &[u8] = b"verbatim journal 1";

/// The longest line. An entry holds a card, or what an agent was shown of some output.
pub(super) const MAX_LINE: usize = 2 << 20;

/// A place on the chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Position {
    /// How many entries come before it.
    pub count: u64,
    /// The SHA-256 of the last one's line.
    #[serde(with = "hex")]
    pub hash: [u8; 32],
}

impl Position {
    pub fn after(&self, line: &[u8]) -> Self {
        Self { count: self.count.saturating_add(1), hash: Sha256::digest(line).into() }
    }

    /// What a signature covers. The `purpose` keeps one kind of signature from passing for another.
    fn message(&self, purpose: &str, content: &[u8]) -> Vec<u8> {
        [INFO, purpose.as_bytes(), &self.count.to_be_bytes(), &self.hash, content].concat()
    }
}

/// One entry, as it is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Line<'a> {
    pub after: Position,
    /// The entry's time in Unix seconds, so that it can be pruned without being read.
    pub time: u64,
    /// The entry, as [`seal`](super::seal) gives it.
    pub sealed: &'a str,
    #[serde(with = "hex")]
    signature: [u8; 64],
}

impl<'a> Line<'a> {
    pub fn write(after: Position, time: u64, sealed: &str, signer: &SigningKey) -> Vec<u8> {
        let mut line = Line { after, time, sealed, signature: [0; 64] };
        line.signature = signer.sign(&line.message()).to_bytes();
        serde_json::to_vec(&line).expect("it is JSON")
    }

    fn message(&self) -> Vec<u8> {
        let content = [&self.time.to_be_bytes()[..], &Sha256::digest(self.sealed)].concat();
        self.after.message("entry", &content)
    }

    pub fn parse(line: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }

    pub fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        key.verify_strict(&self.message(), &Signature::from_bytes(&self.signature)).is_ok()
    }

    /// The lines that lie whole in one that is damaged, as when the newline between two has changed.
    pub fn salvage(damaged: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        memchr::memmem::find_iter(damaged, br#"{"after":"#).filter_map(|start| {
            let end = memchr::memchr_iter(b'}', &damaged[start..]).nth(1)?;
            Some(&damaged[start..=start + end])
        })
    }
}

/// What a signed position stands for.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// The end of the journal.
    Head,
    /// Everything before it was pruned.
    Start,
}

#[derive(Serialize, Deserialize)]
struct Signed {
    at: Position,
    #[serde(with = "hex")]
    signature: [u8; 64],
}

impl Mark {
    pub fn name(self) -> &'static str {
        ["head", "start"][self as usize]
    }

    /// Always of one small size, so that one write replaces it whole.
    pub fn sign(self, at: Position, signer: &SigningKey) -> Vec<u8> {
        let signature = signer.sign(&at.message(self.name(), &[])).to_bytes();
        format!("{:<319}\n", serde_json::to_string(&Signed { at, signature }).expect("it is JSON"))
            .into_bytes()
    }

    pub fn check(self, text: &[u8], key: &VerifyingKey) -> Option<Position> {
        let Signed { at, signature } = serde_json::from_slice(text).ok()?;
        key.verify_strict(&at.message(self.name(), &[]), &Signature::from_bytes(&signature))
            .ok()
            .map(|()| at)
    }
}

//! The lines of a journal, and the signed marks on their chain.

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hpke::aead::{AeadCtxS, ChaCha20Poly1305};
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256;
use hpke::{Deserializable, OpModeR, OpModeS, Serializable};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) type Kem = X25519HkdfSha256;
pub(super) type Recipient = <Kem as hpke::Kem>::PublicKey;
pub(super) type ReadingKey = <Kem as hpke::Kem>::PrivateKey;

const INFO: &[u8] = b"verbatim journal 1";

/// The longest line. An entry holds a card and a few KiB of output.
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
        Self { count: self.count + 1, hash: Sha256::digest(line).into() }
    }

    /// What a signature covers. The `purpose` keeps one kind of signature from passing for another.
    fn message(&self, purpose: &str, content: &[u8]) -> Vec<u8> {
        [INFO, purpose.as_bytes(), &self.count.to_be_bytes(), &self.hash, content].concat()
    }
}

/// The key for one entry. Making it is most of the cost of a line, and needs no entry.
pub(super) struct Envelope {
    encapsulated: <Kem as hpke::Kem>::EncappedKey,
    context: AeadCtxS<ChaCha20Poly1305, HkdfSha256, Kem>,
}

impl Envelope {
    pub fn new(recipient: &Recipient) -> Self {
        let (encapsulated, context) = hpke::setup_sender(&OpModeS::Base, recipient, INFO)
            .expect("the recipient's key is one that we made");
        Self { encapsulated, context }
    }
}

/// One entry, as it is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Line<'a> {
    pub after: Position,
    /// The entry's time in Unix seconds, so that it can be pruned without being read.
    pub time: u64,
    /// HPKE's encapsulated key and then the ciphertext, in base64.
    sealed: &'a str,
    #[serde(with = "hex")]
    signature: [u8; 64],
}

impl<'a> Line<'a> {
    pub fn seal(
        after: Position,
        time: u64,
        plain: &[u8],
        mut envelope: Envelope,
        signer: &SigningKey,
    ) -> Vec<u8> {
        let ciphertext = envelope.context.seal(plain, &after.hash).expect("its key is unused");
        let sealed =
            &BASE64_STANDARD.encode([&envelope.encapsulated.to_bytes()[..], &ciphertext].concat());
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

    pub fn open(&self, key: &ReadingKey) -> Option<Vec<u8>> {
        let sealed = BASE64_STANDARD.decode(self.sealed).ok()?;
        let (encapsulated, ciphertext) = sealed.split_at_checked(32)?;
        let encapsulated = Deserializable::from_bytes(encapsulated).ok()?;
        hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, Kem>(
            &OpModeR::Base,
            key,
            &encapsulated,
            INFO,
            ciphertext,
            &self.after.hash,
        )
        .ok()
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

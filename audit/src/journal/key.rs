//! The reading key's file: 64 hex digits, or JSON that holds the key under a passphrase.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use argon2::{Algorithm, Argon2, Params, Version};
use hpke::{Deserializable, Kem as _, Serializable};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::files::{parse_key, quoted, replace, wrong_key};
use super::seal::{Kem, PrivateKey, decrypt, encrypt};
use super::{At, Error, Folder};

/// The writer's account can read the file, and so can try guesses against it.
const SHORTEST_PASSPHRASE: usize = 8;

/// RFC 9106's choice where memory is short.
const COST: Cost = Cost { memory_kib: 64 << 10, passes: 3, lanes: 4 };
const HIGHEST_COST: Cost = Cost { memory_kib: 2 << 20, passes: 16, lanes: 16 };

/// What opens a journal's entries.
pub struct ReadingKey(pub(super) PrivateKey);

/// How a reading key is kept from the journal's writers. At least one of the two is needed.
#[derive(Clone, Copy, Default)]
pub struct Custody<'a> {
    /// A new file for it, outside the journal. Without one it goes in `DIR.private`.
    pub file: Option<&'a Path>,
    /// What to encrypt it with.
    pub passphrase: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
struct Protected {
    argon2id: Cost,
    #[serde(with = "hex")]
    salt: [u8; 16],
    #[serde(with = "hex")]
    sealed: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Cost {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
}

impl Cost {
    fn stretch(&self, passphrase: &str, salt: &[u8]) -> Option<Zeroizing<[u8; 32]>> {
        let is_bearable = self.memory_kib <= HIGHEST_COST.memory_kib
            && self.passes <= HIGHEST_COST.passes
            && self.lanes <= HIGHEST_COST.lanes;
        let params =
            is_bearable.then(|| Params::new(self.memory_kib, self.passes, self.lanes, None))?;
        let mut key = Zeroizing::new([0; 32]);
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params.ok()?);
        argon2.hash_password_into(passphrase.as_bytes(), salt, &mut *key).ok().map(|()| key)
    }
}

impl Custody<'_> {
    /// Fails for a passphrase that is too short to protect anything.
    pub fn check_passphrase(passphrase: &str) -> Result<(), Error> {
        match passphrase.chars().count() {
            SHORTEST_PASSPHRASE.. => Ok(()),
            _ => Err(Error::Unusable(format!(
                "a passphrase needs {SHORTEST_PASSPHRASE} characters or more"
            ))),
        }
    }
}

impl Folder {
    /// Makes a journal in `dir`.
    pub fn create(dir: &Path, custody: Custody<'_>) -> Result<Self, Error> {
        Self::create_with(dir, |folder, key| folder.store_key(key, custody, folder.default_key()))
    }

    /// Reads the key from `file`, or else from `DIR.private`. `passphrase` is called if it needs one.
    pub fn reading_key(
        &self,
        file: Option<&Path>,
        passphrase: impl FnOnce() -> io::Result<String>,
    ) -> Result<ReadingKey, Error> {
        let path = file.map_or_else(|| self.default_key(), PathBuf::from);
        if file.is_none() && !path.exists() {
            return Err(Error::Unusable(
                "the reading key is kept elsewhere; give it with --key".into(),
            ));
        }
        let text = fs::read_to_string(&path).at(&path)?;
        let bytes = match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
            Ok(Protected { argon2id, salt, sealed }) => {
                let passphrase =
                    passphrase().map_err(|error| Error::Unusable(error.to_string()))?;
                let key = argon2id.stretch(&passphrase, &salt).ok_or_else(|| wrong_key(&path))?;
                decrypt(&key, &sealed, &[]).ok_or_else(|| {
                    Error::Unusable(format!("that is not the passphrase of {}", path.display()))
                })?
            }
            Err(_) => parse_key(&text).ok_or_else(|| wrong_key(&path))?.into(),
        };
        let key =
            PrivateKey::from_bytes(&bytes).ok().filter(|key| Kem::sk_to_pk(key) == self.recipient);
        key.map(ReadingKey).ok_or_else(|| wrong_key(&path))
    }

    /// Whether `DIR.private` has the reading key without a passphrase, so that writers can read.
    pub fn key_is_in_the_clear(&self) -> bool {
        fs::read_to_string(self.default_key()).is_ok_and(|text| parse_key(&text).is_some())
    }

    /// What to tell the operator, if that is so.
    pub fn warning(&self) -> Option<String> {
        let cure = format!("run `verbatim journal protect {}`", quoted(&self.dir));
        self.key_is_in_the_clear().then(|| {
            format!("the journal's reading key is in the clear, so its writers can read it; {cure}")
        })
    }

    /// Puts `key` in a new `custody`, and erases the file that it was read `from`, or the one in
    /// `DIR.private`. With a passphrase and no new file, it stays where it is. Returns where it is now.
    pub fn protect(
        &self,
        key: &ReadingKey,
        from: Option<&Path>,
        custody: Custody<'_>,
    ) -> Result<PathBuf, Error> {
        let from = from.map_or_else(|| self.default_key(), PathBuf::from);
        let from = from.canonicalize().at(&from)?;
        let old = File::options().write(true).open(&from);
        let path = self.store_key(&key.0, custody, from.clone())?;
        if path != from {
            fs::remove_file(&from).at(&from)?;
        }
        // Best effort: many file systems keep old blocks whatever is written over them.
        if let Ok(old) = old
            && let Ok(unlinked) = old.metadata().map(|it| (it.nlink() == 0).then_some(it.len()))
        {
            let _ = old
                .write_all_at(&vec![0; unlinked.unwrap_or(0) as usize], 0)
                .and_then(|()| old.sync_data());
        }
        Ok(path)
    }

    fn store_key(
        &self,
        key: &PrivateKey,
        Custody { file, passphrase }: Custody<'_>,
        default: PathBuf,
    ) -> Result<PathBuf, Error> {
        let path = file.map_or(Ok(default), |file| self.new_key_file(file))?;
        let text = match (passphrase, file) {
            (Some(passphrase), _) => {
                Custody::check_passphrase(passphrase)?;
                let mut salt = [0; 16];
                getrandom::fill(&mut salt).expect("the OS provides randomness");
                let stretched = COST.stretch(passphrase, &salt).expect("the cost is our own");
                let sealed = encrypt(&stretched, &key.to_bytes(), &[]);
                serde_json::to_string(&Protected { argon2id: COST, salt, sealed })
                    .expect("it is JSON")
            }
            (None, Some(_)) => hex::encode(key.to_bytes()),
            (None, None) => {
                return Err(Error::Unusable("the reading key needs a passphrase or a file".into()));
            }
        };
        replace(&path, format!("{text}\n").as_bytes()).map(|()| path)
    }

    fn new_key_file(&self, file: &Path) -> Result<PathBuf, Error> {
        let path = std::path::absolute(file).at(file)?;
        let dir = path.parent().and_then(|it| it.canonicalize().ok());
        let is_the_writers =
            |it: PathBuf| it.starts_with(&self.dir) || it.starts_with(self.private_dir());
        if path.symlink_metadata().is_ok() || dir.is_none_or(is_the_writers) {
            let cure = "the reading key needs a new file, in an existing directory outside the journal and DIR.private";
            return Err(Error::Unusable(format!("{}: {cure}", path.display())));
        }
        Ok(path)
    }
}

//! Where a journal's files are.
//!
//! ```text
//! DIR/journal.json                 the version and the two public keys
//! DIR/000000000000.jsonl …         segments, each named by the count of entries before it
//! DIR/head, DIR/start              signed marks
//! DIR.private/ID.signing-key, ID.head, ID.reading-key
//! ```

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use ed25519_dalek::{SigningKey, VerifyingKey};
use hpke::{Deserializable, Kem as _, Serializable};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::chain::{Kem, Mark, Position, ReadingKey, Recipient};
use super::{At, Error};

/// A writer that has been suspended keeps its lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct Description {
    version: u64,
    #[serde(with = "hex")]
    recipient: [u8; 32],
    #[serde(with = "hex")]
    verifier: [u8; 32],
}

/// A journal on disk.
#[derive(Clone)]
pub struct Folder {
    pub(super) dir: PathBuf,
    pub(super) recipient: Recipient,
    pub(super) verifier: VerifyingKey,
    id: String,
}

impl Folder {
    /// Opens the journal in `dir`.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let path = dir.join("journal.json");
        let text = fs::read(&path).map_err(|error| {
            Error::Unusable(format!("{} is not a journal: {error}", dir.display()))
        })?;
        let version = serde_json::from_slice::<serde_json::Value>(&text)
            .ok()
            .and_then(|it| it["version"].as_u64());
        if let Some(later @ 2..) = version {
            return Err(Error::Unusable(format!(
                "the journal has version {later}, and this release reads version 1"
            )));
        }
        let damaged = || Error::Altered("journal.json is damaged".into());
        let description =
            serde_json::from_slice(&text).ok().filter(|it: &Description| it.version == 1);
        Self::described(dir.canonicalize().at(dir)?, &description.ok_or_else(damaged)?)
            .ok_or_else(damaged)
    }

    fn described(
        dir: PathBuf,
        Description { recipient, verifier, .. }: &Description,
    ) -> Option<Self> {
        // The private files go by this, so a folder with another key in it has none.
        let id = hex::encode(&Sha256::digest([*recipient, *verifier].concat())[..16]);
        Some(Self {
            dir,
            id,
            recipient: Recipient::from_bytes(recipient).ok()?,
            verifier: VerifyingKey::from_bytes(verifier).ok()?,
        })
    }

    /// Opens the journal in `dir`, or makes one, and says whether it did. A new one's reading key
    /// goes to `key`, which must be outside `dir`, or else to [`default_key`](Self::default_key).
    pub fn open_or_create(dir: &Path, key: Option<&Path>) -> Result<(Self, bool), Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir).at(dir)?;
        let (dir, lock) = (dir.canonicalize().at(dir)?, File::open(dir).at(dir)?);
        lock.lock().at(&dir)?;
        if dir.join("journal.json").exists() || !segments(&dir)?.is_empty() {
            return Ok((Self::open(&dir)?, false));
        }

        let (mut seed, (reading_key, recipient)) = ([0; 32], Kem::gen_keypair());
        getrandom::fill(&mut seed).expect("the OS provides randomness");
        let signer = SigningKey::from_bytes(&seed);
        let description = Description {
            version: 1,
            recipient: recipient.to_bytes().into(),
            verifier: signer.verifying_key().to_bytes(),
        };
        let folder = Self::described(dir, &description).expect("the keys are fresh");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder.private_dir())
            .at(&folder.private_dir())?;
        folder.check_never_used()?;
        let key =
            key.map_or_else(|| Ok(folder.default_key()), |key| std::path::absolute(key).at(key))?;
        if key.exists()
            || key
                .parent()
                .and_then(|it| it.canonicalize().ok())
                .is_none_or(|it| it.starts_with(&folder.dir))
        {
            let cure =
                "the reading key needs a new file, in an existing directory outside the journal";
            return Err(Error::Unusable(format!("{}: {cure}", key.display())));
        }
        replace(&key, format!("{}\n", hex::encode(reading_key.to_bytes())).as_bytes())?;
        replace(&folder.private("signing-key"), format!("{}\n", hex::encode(seed)).as_bytes())?;
        for head in folder.heads() {
            replace(&head, &Mark::Head.sign(Position::default(), &signer))?;
        }
        // Last, so that a crash before it leaves no journal rather than half of one.
        replace(
            &folder.dir.join("journal.json"),
            &serde_json::to_vec(&description).expect("it is JSON"),
        )?;
        Ok((folder, true))
    }

    /// A fingerprint of its two public keys.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Where the reading key is put by default. Move it to where the writer cannot read it.
    pub fn default_key(&self) -> PathBuf {
        self.private("reading-key")
    }

    pub(super) fn private_dir(&self) -> PathBuf {
        let mut name = self.dir.clone().into_os_string();
        name.push(".private");
        name.into()
    }

    fn private(&self, kind: &str) -> PathBuf {
        self.private_dir().join(format!("{}.{kind}", self.id))
    }

    /// The head in the folder, and the one that is kept apart.
    pub(super) fn heads(&self) -> [PathBuf; 2] {
        [self.dir.join(Mark::Head.name()), self.private(Mark::Head.name())]
    }

    pub(super) fn read_mark(&self, mark: Mark, path: &Path) -> Result<Position, Error> {
        let text = fs::read(path)
            .map_err(|error| Error::Altered(format!("{}: {error}", path.display())))?;
        mark.check(&text, &self.verifier).ok_or_else(|| {
            Error::Altered(format!("{} is not signed by this journal's key", path.display()))
        })
    }

    /// Where the entries that have not been pruned begin.
    pub(super) fn start(&self) -> Result<Position, Error> {
        let path = self.dir.join(Mark::Start.name());
        if path.exists() { self.read_mark(Mark::Start, &path) } else { Ok(Position::default()) }
    }

    pub(super) fn signer(&self) -> Result<SigningKey, Error> {
        let path = self.private("signing-key");
        Some(SigningKey::from_bytes(&read_key(&path)?))
            .filter(|key| key.verifying_key() == self.verifier)
            .ok_or_else(|| wrong_key(&path))
    }

    pub(super) fn reading_key(&self, path: &Path) -> Result<ReadingKey, Error> {
        ReadingKey::from_bytes(&read_key(path)?)
            .ok()
            .filter(|key| Kem::sk_to_pk(key) == self.recipient)
            .ok_or_else(|| wrong_key(path))
    }

    pub(super) fn segment(&self, count_before: u64) -> PathBuf {
        self.dir.join(format!("{count_before:012}.jsonl"))
    }

    /// Keeps writers out, or everyone, until it is dropped. The OS lets go if we are killed.
    pub(super) fn lock(&self, how: fn(&File) -> Result<(), TryLockError>) -> Result<File, Error> {
        let (dir, began) = (File::open(&self.dir).at(&self.dir)?, Instant::now());
        loop {
            match how(&dir) {
                Ok(()) => return Ok(dir),
                Err(TryLockError::Error(cause)) => return Err(cause).at(&self.dir),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_PATIENCE => {
                    return Err(Error::Unusable("another process keeps the journal locked".into()));
                }
                Err(TryLockError::WouldBlock) => {
                    thread::sleep(Duration::from_micros(200) + began.elapsed() / 100)
                }
            }
        }
    }

    /// Fails if a head that is kept apart shows that there was a journal here, with entries.
    fn check_never_used(&self) -> Result<(), Error> {
        let dir = self.private_dir();
        let has_entries = |path: &PathBuf| {
            let head = fs::read(path)
                .ok()
                .and_then(|it| serde_json::from_slice::<serde_json::Value>(&it).ok());
            head.is_some_and(|head| head["at"]["count"] != 0)
        };
        let files = fs::read_dir(&dir).at(&dir)?.flatten().map(|file| file.path());
        match files.filter(|path| path.extension() == Some("head".as_ref())).find(has_entries) {
            Some(head) => Err(Error::Altered(format!(
                "its entries are gone, which {} counts; put them back, or move that file to start afresh",
                head.display()
            ))),
            None => Ok(()),
        }
    }
}

/// The counts that name the segments, in order.
pub(super) fn segments(dir: &Path) -> Result<Vec<u64>, Error> {
    let names = fs::read_dir(dir)
        .at(dir)?
        .map(|file| file.map(|file| file.file_name()))
        .collect::<io::Result<Vec<_>>>()
        .at(dir)?;
    let mut counts: Vec<u64> = names
        .iter()
        .filter_map(|name| name.to_str()?.strip_suffix(".jsonl")?.parse().ok())
        .collect();
    counts.sort_unstable();
    Ok(counts)
}

/// Writes a private file whole, and durably.
pub(super) fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || {
        let dir = path.parent().expect("the path is absolute");
        let mut staging = tempfile::NamedTempFile::new_in(dir)?;
        staging.write_all(contents)?;
        staging.as_file().sync_all()?;
        staging.persist(path)?;
        File::open(dir)?.sync_all()
    };
    write().at(path)
}

fn read_key(path: &Path) -> Result<[u8; 32], Error> {
    let text = fs::read_to_string(path).at(path)?;
    hex::FromHex::from_hex(text.trim_start_matches('\u{feff}').trim()).map_err(|_| wrong_key(path))
}

fn wrong_key(path: &Path) -> Error {
    Error::Unusable(format!("{} is not the right key for this journal", path.display()))
}

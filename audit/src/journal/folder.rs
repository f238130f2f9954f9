//! Where a journal's files are.
//!
//! ```text
//! DIR/journal.json                 the version and the two public keys
//! DIR/000000000000.jsonl …         segments, each named by the count of entries before it
//! DIR/head, DIR/start              signed marks
//! DIR.private/ID.signing-key, ID.head, ID.reading-key, ID.open-RUN
//! ```

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use ed25519_dalek::{SigningKey, VerifyingKey};
use hpke::{Deserializable, Kem as _, Serializable};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::chain::{Mark, Position};
use super::files::{parse_key, replace, wrong_key};
use super::seal::{Kem, PrivateKey, Recipient};
use super::{At, Error};

/// The format that we write. A journal of format 1 takes it on with our first entry.
const VERSION: u64 = 2;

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
    version: u64,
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
        if let Some(later) = version.filter(|&it| it > VERSION) {
            return Err(Error::Unusable(format!(
                "the journal has version {later}, and this release reads up to {VERSION}"
            )));
        }
        let damaged = || Error::Altered("journal.json is damaged".into());
        let description =
            serde_json::from_slice(&text).ok().filter(|it: &Description| it.version > 0);
        Self::described(dir.canonicalize().at(dir)?, &description.ok_or_else(damaged)?)
            .ok_or_else(damaged)
    }

    fn described(
        dir: PathBuf,
        Description { recipient, verifier, version }: &Description,
    ) -> Option<Self> {
        // The private files go by this, so a folder with another key in it has none.
        let id = hex::encode(&Sha256::digest([*recipient, *verifier].concat())[..16]);
        Some(Self {
            dir,
            id,
            version: *version,
            recipient: Recipient::from_bytes(recipient).ok()?,
            verifier: VerifyingKey::from_bytes(verifier).ok()?,
        })
    }

    /// Whether `dir` has a journal, or what is left of one.
    pub fn exists(dir: &Path) -> bool {
        dir.join("journal.json").exists() || segments(dir).is_ok_and(|it| !it.is_empty())
    }

    /// Makes a journal in `dir`, once `store` has put its reading key away.
    pub(super) fn create_with(
        dir: &Path,
        store: impl FnOnce(&Self, &PrivateKey) -> Result<PathBuf, Error>,
    ) -> Result<Self, Error> {
        let is_new = !dir.exists();
        DirBuilder::new().recursive(true).mode(0o700).create(dir).at(dir)?;
        let (dir, lock) = (dir.canonicalize().at(dir)?, File::open(dir).at(dir)?);
        lock.lock().at(&dir)?;
        if Self::exists(&dir) {
            return Err(Error::Unusable(format!("{} is a journal already", dir.display())));
        }

        let (mut seed, (reading_key, recipient)) = ([0; 32], Kem::gen_keypair());
        getrandom::fill(&mut seed).expect("the OS provides randomness");
        let signer = SigningKey::from_bytes(&seed);
        let description = Description {
            version: VERSION,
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
        store(&folder, &reading_key).inspect_err(|_| {
            let made = [Some(folder.private_dir()), is_new.then(|| folder.dir.clone())];
            made.into_iter().flatten().for_each(|empty| _ = fs::remove_dir(empty));
        })?;
        replace(&folder.private("signing-key"), format!("{}\n", hex::encode(seed)).as_bytes())?;
        for head in folder.heads() {
            replace(&head, &Mark::Head.sign(Position::default(), &signer))?;
        }
        // Last, so that a crash before it leaves no journal rather than half of one.
        folder.describe().map(|()| folder)
    }

    fn describe(&self) -> Result<(), Error> {
        let (recipient, verifier) = (self.recipient.to_bytes().into(), self.verifier.to_bytes());
        let description = Description { version: VERSION, recipient, verifier };
        replace(
            &self.dir.join("journal.json"),
            &serde_json::to_vec(&description).expect("it is JSON"),
        )
    }

    /// So that an earlier release asks for an upgrade, and does not take our entries for damage.
    pub(super) fn raise_version(&mut self) -> Result<(), Error> {
        if self.version < VERSION {
            self.describe()?;
            self.version = VERSION;
        }
        Ok(())
    }

    /// A fingerprint of its two public keys.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Where a reading key with a passphrase is kept by default.
    pub(super) fn default_key(&self) -> PathBuf {
        self.private("reading-key")
    }

    pub(super) fn private_dir(&self) -> PathBuf {
        let mut name = self.dir.clone().into_os_string();
        name.push(".private");
        name.into()
    }

    pub(super) fn private(&self, kind: &str) -> PathBuf {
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
        parse_key(&fs::read_to_string(&path).at(&path)?)
            .map(|seed| SigningKey::from_bytes(&seed))
            .filter(|key| key.verifying_key() == self.verifier)
            .ok_or_else(|| wrong_key(&path))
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

//! The passphrases that a client has been given, so that it asks for each once, whatever the link.
//! Everything here blocks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use verbatim_core::TransportError;
use zeroize::Zeroizing;

use super::key_file::{KeyFile, Secret};
use crate::request::{Prompt, Prompter};

pub(crate) type Passphrase = Arc<Zeroizing<String>>;

#[derive(Default)]
pub(crate) struct Keyring {
    passphrases: Mutex<HashMap<PathBuf, Passphrase>>,
    /// Decrypted keys, by the digest of their file. Decrypting is slow on purpose.
    secrets: Mutex<HashMap<[u8; 32], Arc<Secret>>>,
}

impl Keyring {
    /// The passphrase to try on the key at `path`, and whether it had to be asked for.
    pub fn passphrase(
        &self,
        path: &Path,
        prompter: &Prompter,
        prompt: &Prompt,
    ) -> Result<Option<(Passphrase, bool)>, TransportError> {
        // Held while asking, so that logins in parallel wait for the one answer.
        let mut known = self.passphrases.lock();
        if let Some(passphrase) = known.get(path) {
            return Ok(Some((passphrase.clone(), false)));
        }
        let given = prompter.ask(prompt)?.filter(|it| !it.is_empty()).map(Arc::new);
        known.extend(given.clone().map(|it| (path.into(), it)));
        Ok(given.map(|it| (it, true)))
    }

    /// By now, another login may have been given the right one, which stays.
    pub fn forget(&self, wrong: &Passphrase) {
        self.passphrases.lock().retain(|_, known| !Arc::ptr_eq(known, wrong));
    }

    /// As [`KeyFile::unlock`].
    pub fn unlock(&self, file: &KeyFile, passphrase: &str) -> Option<Arc<Secret>> {
        let mut secrets = self.secrets.lock();
        let secret = secrets
            .get(&file.digest())
            .cloned()
            .or_else(|| file.unlock(passphrase).map(Arc::new))?;
        if secret.passphrase().is_empty() {
            secrets.insert(file.digest(), secret.clone());
        }
        Some(secret)
    }
}

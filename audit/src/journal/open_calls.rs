//! Which calls a killed writer left without an outcome. Writers cannot read that from the entries.
//!
//! Each run keeps a locked file in `DIR.private`, with a line `+ID` or `-ID` for each change. The ID of
//! a call on several hosts is `GROUP CALL`. The OS drops the lock when the run dies.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::{At, Error, Folder};

pub(super) struct OpenCalls {
    path: PathBuf,
    file: File,
    ids: Mutex<BTreeSet<String>>,
}

impl OpenCalls {
    /// Also returns the calls that dead runs left open.
    pub fn begin(folder: &Folder, run_id: &str) -> Result<(Self, Vec<String>), Error> {
        // So that no one finds our file before we have locked it.
        let _lock = folder.lock(File::try_lock)?;
        let (dir, prefix) = (folder.private_dir(), format!("{}.open-", folder.id()));
        let mut left_open = BTreeSet::new();
        for other in fs::read_dir(&dir).at(&dir)?.flatten() {
            let path = other.path();
            if other.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
                && File::open(&path).at(&path)?.try_lock().is_ok()
            {
                for change in String::from_utf8_lossy(&fs::read(&path).at(&path)?).lines() {
                    match change.split_at_checked(1) {
                        Some(("+", id)) => left_open.insert(id.to_owned()),
                        other => other.is_some_and(|(_, id)| left_open.remove(id)),
                    };
                }
                fs::remove_file(&path).at(&path)?;
            }
        }
        let path = dir.join(format!("{prefix}{run_id}"));
        let file =
            File::options().append(true).create_new(true).mode(0o600).open(&path).at(&path)?;
        file.lock().at(&path)?;
        let known_as = left_open.iter().filter_map(|id| id.split(' ').next().map(String::from));
        Ok((
            Self { path, file, ids: Mutex::default() },
            BTreeSet::from_iter(known_as).into_iter().collect(),
        ))
    }

    pub fn open(&self, id: &str) -> Result<(), Error> {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        ids.insert(id.into());
        self.append('+', id).at(&self.path)
    }

    /// If this fails, a later run names one call too many.
    pub fn close(&self, id: &str) {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if ids.remove(id) {
            let _ = if ids.is_empty() { self.file.set_len(0) } else { self.append('-', id) };
        }
    }

    fn append(&self, change: char, id: &str) -> io::Result<()> {
        (&self.file).write_all(format!("{change}{id}\n").as_bytes())
    }
}

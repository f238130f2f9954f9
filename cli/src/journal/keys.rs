//! The flags for a journal's reading key, and asking for its passphrase.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use verbatim_audit::journal::{Custody, Folder, ReadingKey};

use crate::paths::path_to_create;
use crate::stdio::print;
use crate::{exit, prompt};

#[derive(Args)]
pub struct KeyArgs {
    /// The reading key [default: in DIR.private]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,

    /// Take the key's passphrase from the first line of FILE, and do not ask
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

impl KeyArgs {
    pub fn read(&self, folder: &Folder) -> anyhow::Result<ReadingKey> {
        let passphrase = || match &self.passphrase_file {
            Some(file) => first_line(file).map_err(|error| io::Error::other(format!("{error:#}"))),
            None if prompt::has_a_terminal() => prompt::secret("The journal's passphrase: "),
            None => Err(io::Error::other(
                "the reading key needs its passphrase, at a terminal or from --passphrase-file",
            )),
        };
        Ok(folder.reading_key(self.key.as_deref(), passphrase)?)
    }
}

/// How a reading key is to be kept from now on.
#[derive(Args)]
pub struct NewKey {
    /// Put the reading key in this new file, where writers cannot read it, and ask for no passphrase
    #[arg(long = "key", value_name = "FILE", value_parser = path_to_create())]
    pub file: Option<PathBuf>,

    /// Take the key's new passphrase from the first line of FILE, and do not ask
    #[arg(long, value_name = "FILE")]
    pub passphrase_file: Option<PathBuf>,
}

impl NewKey {
    pub fn is_given(&self) -> bool {
        self.file.is_some() || self.passphrase_file.is_some()
    }

    pub fn create_journal(&self, dir: &Path) -> anyhow::Result<()> {
        ensure!(!Folder::exists(dir), "{} is a journal already", dir.display());
        let passphrase = self.passphrase("--key FILE, or --passphrase-file FILE")?;
        Folder::create(
            dir,
            Custody { file: self.file.as_deref(), passphrase: passphrase.as_deref() },
        )?;
        self.report("created a journal", passphrase.is_some())
    }

    pub fn protect(
        &self,
        folder: &Folder,
        from: Option<&Path>,
        key: &ReadingKey,
    ) -> anyhow::Result<()> {
        let passphrase = self.passphrase("--move-to FILE, or --new-passphrase-file FILE")?;
        folder.protect(
            key,
            from,
            Custody { file: self.file.as_deref(), passphrase: passphrase.as_deref() },
        )?;
        self.report("protected the journal", passphrase.is_some())
    }

    fn passphrase(&self, flags: &str) -> anyhow::Result<Option<String>> {
        if self.is_given() {
            let given = self.passphrase_file.as_deref().map(first_line).transpose()?;
            return Ok(given
                .as_deref()
                .map(Custody::check_passphrase)
                .transpose()
                .map(|_| given.clone())?);
        }
        ensure!(
            prompt::has_a_terminal(),
            "the reading key needs a passphrase or a place of its own: run this at a terminal, or give {flags}"
        );
        loop {
            let passphrase = prompt::secret("A passphrase for reading the journal: ")?;
            match Custody::check_passphrase(&passphrase) {
                Err(fault) => exit::say(fault),
                Ok(()) if prompt::secret("Once more: ")? == passphrase => {
                    return Ok(Some(passphrase));
                }
                Ok(()) => exit::say("those two differ"),
            }
        }
    }

    fn report(&self, done: &str, has_a_passphrase: bool) -> anyhow::Result<()> {
        let file = self.file.iter().map(|file| format!("the key in {}", file.display()));
        let needs = Vec::from_iter(file.chain(has_a_passphrase.then(|| "its passphrase".into())));
        let advice = if has_a_passphrase {
            ""
        } else {
            ", or leave it where the journal's writers can read it"
        };
        print(|out| {
            writeln!(
                out,
                "{done}; reading it takes {}. Do not lose that{advice}",
                needs.join(" and ")
            )
        })
    }
}

/// The file's name is left out of an error, in case it is the passphrase itself.
fn first_line(file: &Path) -> anyhow::Result<String> {
    let text = fs::read_to_string(file).context("cannot read the passphrase's file")?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .lines()
        .find(|line| !line.is_empty())
        .unwrap_or_default()
        .into())
}

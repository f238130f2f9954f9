//! Saving a record, whole or not at all.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use verbatim_core::view::View;

use super::directory_of;

/// The place for a record. Create it before the call, so that a bad path is found before anything
/// runs. The file is private, and replaces an older one only when it is whole.
#[derive(Debug)]
pub struct RecordFile(Place);

#[derive(Debug)]
enum Place {
    Staged {
        staging: NamedTempFile,
        path: PathBuf,
    },
    /// A device or a pipe, which cannot be replaced.
    Direct(File),
}

impl RecordFile {
    /// Makes sure that a record can be saved at `path`.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        // Replacing the file behind /dev/stdout would destroy what has been written there.
        let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
        for stream in [io::stdout().as_fd(), io::stderr().as_fd()]
            .map(|fd| fd.try_clone_to_owned())
            .into_iter()
            .flatten()
        {
            let stream = File::from(stream);
            if path
                .metadata()
                .is_ok_and(|it| stream.metadata().map(identity).ok() == Some(identity(it)))
            {
                return Ok(Self(Place::Direct(stream)));
            }
        }
        let path = match path.metadata() {
            Ok(existing) if existing.is_file() => path.canonicalize()?,
            Ok(_) => return Ok(Self(Place::Direct(File::options().write(true).open(path)?))),
            // A name such as `logs/` can only ever be a directory's.
            Err(error) if !ends_in_a_file_name(path) => return Err(error),
            Err(_) => path.into(),
        };
        // The staging file's name would only confuse an error.
        let staging = NamedTempFile::new_in(directory_of(&path)).map_err(|error| error.kind())?;
        Ok(Self(Place::Staged { staging, path }))
    }

    /// Writes a record, given by its `view()`, as one line of JSON.
    pub fn save(self, record: View<'_>) -> io::Result<()> {
        self.save_with(|out| record.write_json(out))
    }

    /// Writes the line of JSON that `json` gives, such as a redaction's.
    pub fn save_with(self, json: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let write = |file: &File| {
            let mut out = BufWriter::new(file);
            json(&mut out)?;
            out.write_all(b"\n")?;
            out.flush()
        };
        match self.0 {
            Place::Direct(file) => write(&file),
            Place::Staged { staging, path } => {
                write(staging.as_file())?;
                staging.persist(path).map(drop).map_err(|failure| failure.error)
            }
        }
    }
}

fn ends_in_a_file_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| path.as_os_str().as_bytes().ends_with(name.as_bytes()))
}

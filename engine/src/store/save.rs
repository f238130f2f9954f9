//! Saving a record, whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use verbatim_core::view::View;

use super::scratch::check_file_size;

/// The place for a record. Create it before the call, so that a bad path is found before anything
/// runs. The file is private, and replaces an older one only when it is whole.
#[derive(Debug)]
pub struct RecordFile(Output);

#[derive(Debug)]
enum Output {
    /// Nothing is there until the record is saved, so the command can neither see nor delete it.
    Staged(PathBuf),
    /// A device or a pipe, which cannot be replaced.
    Direct(File),
}

impl RecordFile {
    /// Makes sure that a record can be saved at `path`.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        if let Some(stream) = standard_stream(path) {
            return Ok(Self(Output::Direct(stream)));
        }
        let path = match path.metadata() {
            Ok(existing) if existing.is_file() => path.canonicalize()?,
            Ok(_) => return Ok(Self(Output::Direct(File::options().write(true).open(path)?))),
            // A name such as `logs/` can only ever be a directory's.
            Err(error) if !ends_in_a_file_name(path) => return Err(error),
            Err(_) => path.into(),
        };
        let path = std::path::absolute(path)?;
        stage(&path)?;
        Ok(Self(Output::Staged(path)))
    }

    /// Writes a record, given by its `view()`, as one line of JSON.
    pub fn save(self, record: View<'_>) -> io::Result<()> {
        self.save_with(|out| record.write_json(out))
    }

    /// Writes the line of JSON that `json` gives, such as a redaction's.
    pub fn save_with(self, json: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let write = |file: &File| {
            let mut out = BufWriter::with_capacity(64 << 10, SizeChecked(file));
            json(&mut out)?;
            out.write_all(b"\n")?;
            out.flush()
        };
        match self.0 {
            Output::Direct(file) => write(&file),
            Output::Staged(path) => {
                // The command may have removed the directory, as `git clean` does.
                fs::create_dir_all(directory_of(&path))?;
                let staging = stage(&path)?;
                write(staging.as_file())?;
                // Some file systems report a full disk no earlier.
                staging.as_file().sync_data()?;
                staging.persist(path).map(drop).map_err(|failure| failure.error)
            }
        }
    }
}

/// Our stdout or stderr, if `path` leads to it. Replacing that would destroy what has been written there.
pub(crate) fn standard_stream(path: &Path) -> Option<File> {
    let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
    let wanted = identity(path.metadata().ok()?);
    let streams = [io::stdout().as_fd(), io::stderr().as_fd()].map(|fd| fd.try_clone_to_owned());
    streams
        .into_iter()
        .flatten()
        .map(File::from)
        .find(|it| it.metadata().map(identity).ok() == Some(wanted))
}

pub(super) fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn stage(path: &Path) -> io::Result<NamedTempFile> {
    // The staging file's name would only confuse an error.
    Ok(NamedTempFile::new_in(directory_of(path)).map_err(|error| error.kind())?)
}

/// Fails where a write would raise SIGXFSZ.
pub(crate) struct SizeChecked<'a>(pub &'a File);

impl Write for SizeChecked<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.metadata()?.is_file() {
            check_file_size(self.0.metadata()?.len() + bytes.len() as u64)?;
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn ends_in_a_file_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| path.as_os_str().as_bytes().ends_with(name.as_bytes()))
}

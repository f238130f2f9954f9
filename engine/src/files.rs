//! Records on disk.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use verbatim_core::view::View;
use verbatim_core::{AnyRecord, Bytes, ReadError, Record};

use crate::store::Mapping;

/// The largest JSON that is read. Larger streams belong in spool files.
const MAX_JSON: u64 = 2 << 30;

/// Why a record cannot be read from a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is larger than 2 GiB.
    #[error("a record may be at most 2 GiB; capture larger streams with a spool directory")]
    TooLarge,
    /// It does not hold a valid record.
    #[error(transparent)]
    Record(#[from] ReadError),
}

/// Loads the record at `path`. Spool files are looked for in `spool_dir`, or else beside it.
pub fn load_record(path: impl AsRef<Path>, spool_dir: Option<&Path>) -> Result<Record, FileError> {
    structured(load_any_record(path, spool_dir)?)
}

/// Reads a record to the end of `reader`. Spool files are looked for in `spool_dir`.
pub fn read_record(reader: impl Read, spool_dir: Option<&Path>) -> Result<Record, FileError> {
    structured(read_any_record(reader, spool_dir)?)
}

/// As [`load_record`], for a record of either mode.
pub fn load_any_record(
    path: impl AsRef<Path>,
    spool_dir: Option<&Path>,
) -> Result<AnyRecord, FileError> {
    let path = path.as_ref();
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_JSON {
        return Err(FileError::TooLarge);
    }
    read_any_record(file, Some(spool_dir.unwrap_or(directory_of(path))))
}

/// As [`read_record`], for a record of either mode.
pub fn read_any_record(
    reader: impl Read,
    spool_dir: Option<&Path>,
) -> Result<AnyRecord, FileError> {
    let (mut reader, mut json) = (reader.take(4096), Vec::new());
    reader.read_to_end(&mut json)?;
    // Something that is plainly not a record is refused on its first bytes, however long it is.
    if json
        .iter()
        .find(|byte| !b" \t\r\n\xef\xbb\xbf".contains(byte))
        .is_none_or(|&first| first == b'{')
    {
        reader.set_limit(MAX_JSON);
        reader.read_to_end(&mut json)?;
    }
    if json.len() as u64 > MAX_JSON {
        return Err(FileError::TooLarge);
    }
    let open = |name: &str| open_spool(spool_dir.ok_or("no directory was given to look in")?, name);
    Ok(AnyRecord::from_json_with_spools(&json, open)?)
}

fn structured(record: AnyRecord) -> Result<Record, FileError> {
    match record {
        AnyRecord::Structured(record) => Ok(record),
        AnyRecord::Terminal(_) => Err(ReadError::Terminal.into()),
    }
}

fn open_spool(dir: &Path, name: &str) -> Result<Bytes, String> {
    let open = || {
        // Non-blocking, because opening a FIFO would otherwise wait for its writer.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags).open(dir.join(name))?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.nlink() > 1 {
            return Err(io::Error::other("it is a hard link, which is never followed; copy it"));
        }
        Mapping::new(&file, metadata.len(), None).map(Bytes::new)
    };
    open().map_err(|error| match error.raw_os_error() {
        Some(libc::ELOOP) => "it is a symbolic link, which is never followed".into(),
        _ => format!("cannot open it in {}: {error}", dir.display()),
    })
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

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

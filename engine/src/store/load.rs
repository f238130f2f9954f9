//! Loading a record and its spools.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use verbatim_core::{AnyRecord, Bytes, ReadError, Record};

use super::mapping::Mapping;
use super::save::directory_of;
use super::spool::IN_MEMORY;

/// The largest JSON that is read. It holds all of the default budget, in base64.
pub(super) const MAX_JSON: u64 = 6 << 30;

/// Why a record cannot be read from a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is larger than 6 GiB.
    #[error("a record may be at most 6 GiB; capture larger streams with a spool directory")]
    TooLarge,
    /// It does not hold a valid record.
    #[error(transparent)]
    Record(#[from] ReadError),
    /// One of several records cannot be read.
    #[error("line {0}: {1}")]
    Line(u64, Box<FileError>),
}

/// Loads the record at `path`. Spool files are looked for in `spool_dir`, or else beside it.
pub fn load_record(path: impl AsRef<Path>, spool_dir: Option<&Path>) -> Result<Record, FileError> {
    Ok(load_any_record(path, spool_dir)?.try_into()?)
}

/// Reads a record to the end of `reader`. Spool files are looked for in `spool_dir`.
pub fn read_record(reader: impl Read, spool_dir: Option<&Path>) -> Result<Record, FileError> {
    Ok(read_any_record(reader, spool_dir)?.try_into()?)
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

pub(super) fn open_spool(dir: &Path, name: &str) -> Result<Bytes, String> {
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
        if metadata.len() > IN_MEMORY {
            return Mapping::new(&file, metadata.len()).map(Bytes::new);
        }
        // A process may have only so many mappings.
        let mut bytes = Vec::new();
        file.take(IN_MEMORY).read_to_end(&mut bytes).map(|_| bytes.into())
    };
    open().map_err(|error| match error.raw_os_error() {
        Some(libc::ELOOP) => "it is a symbolic link, which is never followed".into(),
        Some(libc::ENOMEM) => format!("it cannot be mapped: {error}; check ulimit -v"),
        _ => format!(
            "cannot open it in {}: {error}; if it is elsewhere, give its spool directory",
            dir.display()
        ),
    })
}

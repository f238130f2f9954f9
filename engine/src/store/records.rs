//! Reading many records, one at a time.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use verbatim_core::{AnyRecord, ReadError, Record};

use super::load::{FileError, open_spool};
use super::save::directory_of;
use super::split::{Piece, Splitter};

/// Where a fleet keeps provisional records while it writes `path`.
pub(crate) fn pending_path(path: &Path) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or(path.into()).into_os_string();
    name.push(".pending");
    name.into()
}

/// The records of a file that has one or several: one a line, or laid out in any other way. One that
/// cannot be read gives an error, and the rest still follow.
///
/// If the file is of a fleet that was killed or is still running, each host that has no record in it
/// gets a provisional one at the end, which claims no more than is known.
pub struct Records {
    splitter: Option<Splitter>,
    spool_dir: Option<PathBuf>,
    loads_spools: bool,
    /// The text of each provisional record that nothing has replaced yet, by its id.
    provisional: HashMap<String, (usize, Vec<u8>)>,
    last: VecDeque<Vec<u8>>,
    count: u64,
    /// How much of the file is whole records.
    whole: u64,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

impl Records {
    /// Opens a file. Spool files are looked for in `spool_dir`, or else beside it.
    pub fn open(path: impl AsRef<Path>, spool_dir: Option<&Path>) -> Result<Self, FileError> {
        let (path, mut provisional) = (path.as_ref(), HashMap::new());
        // First, so that a host which finishes meanwhile is in one or the other.
        match File::open(pending_path(path)) {
            Ok(file) => {
                let mut pending = Splitter::new(BufReader::new(file));
                while let Some(Piece { text, .. }) = pending.next()? {
                    // A line that a crash has cut short was never acted on.
                    let Ok(Named { id }) = serde_json::from_slice(&text) else { continue };
                    let place = provisional.len();
                    provisional.entry(id).or_insert((place, Vec::new())).1 =
                        text.trim_ascii().into();
                }
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(error.into());
            }
            Err(_) => {}
        }
        Ok(Self {
            provisional,
            ..Self::new(File::open(path)?, Some(spool_dir.unwrap_or(directory_of(path))))
        })
    }

    /// Reads from `reader`. Spool files are looked for in `spool_dir`.
    pub fn new(reader: impl Read + Send + 'static, spool_dir: Option<&Path>) -> Self {
        Self {
            splitter: Some(Splitter::new(BufReader::with_capacity(256 << 10, reader))),
            spool_dir: spool_dir.map(Into::into),
            loads_spools: true,
            provisional: HashMap::new(),
            last: VecDeque::new(),
            count: 0,
            whole: 0,
        }
    }

    /// For a reader that wants only the endings.
    pub(crate) fn without_spools(self) -> Self {
        Self { loads_spools: false, ..self }
    }

    /// The length of the file without a last line that a crash has cut short, and the provisional records.
    pub(crate) fn unsettled(&mut self) -> Result<(u64, VecDeque<Vec<u8>>), FileError> {
        while self.next_in_the_file().transpose()?.is_some() {}
        Ok((self.whole, std::mem::take(&mut self.last)))
    }

    fn parse(&self, text: &[u8]) -> Result<AnyRecord, ReadError> {
        let dir = self.spool_dir.as_deref().ok_or("no directory was given to look in");
        match self.loads_spools {
            true => AnyRecord::from_json_with_spools(text, |name| open_spool(dir?, name)),
            false => serde_json::from_slice::<Record>(text)
                .map(AnyRecord::Structured)
                .map_err(ReadError::Malformed),
        }
    }

    fn next_in_the_file(&mut self) -> Option<Result<AnyRecord, FileError>> {
        let splitter = self.splitter.as_mut()?;
        let (piece, end) = (splitter.next(), splitter.offset);
        let piece = match piece {
            Ok(Some(piece)) if !piece.is_torn || self.provisional.is_empty() => piece,
            over => {
                self.whole =
                    over.as_ref().ok().and_then(Option::as_ref).map_or(end, |torn| torn.offset);
                let mut left = Vec::from_iter(self.provisional.drain().map(|(_, it)| it));
                left.sort();
                (self.splitter, self.last) =
                    (None, left.into_iter().map(|(_, text)| text).collect());
                return over.err().map(Err);
            }
        };
        self.count += 1;
        Some(match self.parse(&piece.text) {
            Ok(record) => {
                record.view().facts().id.iter().for_each(|id| _ = self.provisional.remove(id));
                Ok(record)
            }
            // A file that starts with something else is no file of records, and needs one error.
            Err(error) if self.count == 1 && !piece.text.starts_with(b"{") => {
                self.splitter = None;
                Err(error.into())
            }
            Err(error) if piece.line == 1 => Err(error.into()),
            Err(error) => Err(FileError::Line(piece.line, Box::new(error.into()))),
        })
    }
}

impl Iterator for Records {
    type Item = Result<AnyRecord, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_in_the_file().or_else(|| self.last.pop_front().map(|text| Ok(self.parse(&text)?)))
    }
}

impl std::fmt::Debug for Records {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Records").finish_non_exhaustive()
    }
}

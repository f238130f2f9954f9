//! Adding to a journal, and pruning it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use ed25519_dalek::SigningKey;

use super::chain::{Line, MAX_LINE, Mark, Position};
use super::files::replace;
use super::folder::segments;
use super::seal::Sealer;
use super::{At, Entry, Error, Fact, Folder};

/// A segment ends at this size, and with the day, so that old entries can be pruned.
const SEGMENT_SIZE: u64 = 8 << 20;
const DAY: u64 = 86_400;

/// Adds entries. Any number of writers, in any number of processes, can share a journal.
pub struct Writer {
    folder: Folder,
    signer: SigningKey,
    /// As we left it. It saves a check of signatures if no one else has written since.
    end: Mutex<Option<End>>,
    sealer: Mutex<Sealer>,
}

struct End {
    segment: u64,
    length: u64,
    position: Position,
    /// Of the last entry, in Unix seconds.
    time: u64,
    head: Vec<u8>,
}

impl Writer {
    /// Fails if the journal has been cut short, since writing on would hide that.
    pub fn new(folder: Folder) -> Result<Self, Error> {
        let (end, sealer) = (Mutex::default(), Sealer::new(&folder.recipient).into());
        let mut writer = Self { signer: folder.signer()?, folder, end, sealer };
        let _lock = writer.folder.lock(File::try_lock)?;
        writer.end = Mutex::new(Some(writer.find_end()?));
        writer.folder.raise_version()?;
        Ok(writer)
    }

    pub(super) fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Adds `entries`, which are on disk when this returns.
    pub fn append(&self, entries: &[Entry]) -> Result<(), Error> {
        let time_of = |entry: &Entry| {
            entry.unix_seconds().ok_or_else(|| Error::Unusable("an entry's time is invalid".into()))
        };
        let Some(first) = entries.first() else { return Ok(()) };
        let mut known = self.end.lock().unwrap_or_else(PoisonError::into_inner);
        let dir = self.folder.lock(File::try_lock)?;
        let mut end =
            known.take().filter(|end| self.is_current(end)).map_or_else(|| self.find_end(), Ok)?;
        if end.length >= SEGMENT_SIZE || (end.length > 0 && end.time / DAY != time_of(first)? / DAY)
        {
            (end.segment, end.length) = (end.position.count, 0);
        }

        let mut sealer = self.sealer.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lines = Vec::new();
        for entry in entries {
            end.time = time_of(entry)?;
            let plain = serde_json::to_vec(entry).expect("it is JSON");
            let sealed = sealer.seal(&self.folder.recipient, &plain, &end.position.hash);
            let line = Line::write(end.position, end.time, &sealed, &self.signer);
            if line.len() >= MAX_LINE {
                return Err(Error::Unusable("an entry of over 2 MiB cannot be journalled".into()));
            }
            end.position = end.position.after(&line);
            lines.extend(line);
            lines.push(b'\n');
        }
        let path = self.folder.segment(end.segment);
        let write = || {
            let mut file = File::options().append(true).create(true).mode(0o600).open(&path)?;
            file.write_all(&lines).and_then(|()| file.sync_data())?;
            if end.length == 0 { dir.sync_all() } else { Ok(()) }
        };
        write().at(&path)?;

        // After the entries, so that no crash leaves a head ahead of them.
        (end.length, end.head) =
            (end.length + lines.len() as u64, Mark::Head.sign(end.position, &self.signer));
        for path in self.folder.heads() {
            File::options()
                .write(true)
                .open(&path)
                .and_then(|file| file.write_all_at(&end.head, 0))
                .at(&path)?;
        }
        *known = Some(end);
        Ok(())
    }

    fn is_current(&self, end: &End) -> bool {
        self.folder.segment(end.segment).metadata().is_ok_and(|it| it.size() == end.length)
            && !self.folder.segment(end.position.count).exists()
            && self
                .folder
                .heads()
                .iter()
                .all(|path| fs::read(path).is_ok_and(|head| head == end.head))
    }

    /// Reads the last line, and drops any half of one that a crash has left after it.
    fn find_end(&self) -> Result<End, Error> {
        let mut end = End {
            segment: 0,
            length: 0,
            position: self.folder.start()?,
            time: 0,
            head: Vec::new(),
        };
        let counts = segments(&self.folder.dir)?;
        let mut last_line = None;
        for &count in counts.iter().rev().take(2) {
            let (length, line) = self.last_line(count)?;
            if Some(&count) == counts.last() {
                (end.segment, end.length) = (count, length);
            }
            last_line = last_line.or(line);
        }
        match last_line {
            Some(bytes) => (end.position, end.time) = self.past(&bytes)?,
            None => end.segment = end.position.count,
        }
        for path in self.folder.heads() {
            let head = self.folder.read_mark(Mark::Head, &path)?;
            if head.count > end.position.count
                || (head.count == end.position.count && head != end.position)
            {
                return Err(Error::Altered(format!(
                    "it does not reach entry {}, as {} says it did",
                    head.count,
                    path.display()
                )));
            }
        }
        end.head = Mark::Head.sign(end.position, &self.signer);
        let path = self.folder.segment(end.segment);
        if path.metadata().is_ok_and(|it| it.size() > end.length) {
            File::options()
                .write(true)
                .open(&path)
                .and_then(|file| file.set_len(end.length))
                .at(&path)?;
        }
        Ok(end)
    }

    /// The position after the line that ends a segment, and its time.
    fn past(&self, bytes: &[u8]) -> Result<(Position, u64), Error> {
        let line = Line::parse(bytes).filter(|line| line.is_signed_by(&self.folder.verifier));
        let line = line.ok_or_else(|| Error::Altered("its last entry is not genuine".into()))?;
        Ok((line.after.after(bytes), line.time))
    }

    /// The length of a segment's whole lines, and the last of them.
    fn last_line(&self, segment: u64) -> Result<(u64, Option<Vec<u8>>), Error> {
        let path = self.folder.segment(segment);
        let file = File::open(&path).at(&path)?;
        let size = file.metadata().at(&path)?.size();
        for reach in [32 << 10, 2 * MAX_LINE as u64] {
            let start = size.saturating_sub(reach);
            let mut bytes = vec![0; (size - start) as usize];
            file.read_exact_at(&mut bytes, start).at(&path)?;
            let mut pieces = bytes.rsplitn(3, |&byte| byte == b'\n');
            let (torn, line) = (pieces.next().unwrap_or_default(), pieces.next());
            if start == 0 || pieces.next().is_some() {
                return Ok((size - torn.len() as u64, line.map(<[u8]>::to_vec)));
            }
        }
        Err(Error::Altered(format!("{} ends in a line that is too long", path.display())))
    }

    /// Deletes the oldest segments whose last entries have reached `age`, and returns how many
    /// entries went with them. The latest segment stays, and the rest still verifies.
    pub fn prune(&self, age: Duration) -> Result<u64, Error> {
        // Pruning must not dispose of the evidence of tampering.
        let before = self.folder.verify(None)?.pruned;
        let counts = segments(&self.folder.dir)?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let (mut old, mut start) = (Vec::new(), None);
        for &count in &counts[..counts.len().saturating_sub(1)] {
            let (_, last) = self.last_line(count)?;
            let (position, time) = self.past(&last.unwrap_or_default())?;
            if now.saturating_sub(Duration::from_secs(time)) < age {
                break;
            }
            old.push(self.folder.segment(count));
            start = Some(position);
        }
        let Some(start) = start else { return Ok(0) };
        self.append(&[Entry::new("", "", Fact::Pruned { entries: start.count })])?;

        let _lock = self.folder.lock(File::try_lock)?;
        if start.count > self.folder.start()?.count {
            replace(
                &self.folder.dir.join(Mark::Start.name()),
                &Mark::Start.sign(start, &self.signer),
            )?;
        }
        old.iter().try_for_each(|path| fs::remove_file(path).at(path))?;
        Ok(start.count.saturating_sub(before))
    }
}

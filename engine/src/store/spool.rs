//! Writing a stream's head to a file, away from the owner that reads it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Context;

use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest, Sha256};
use verbatim_core::{Bytes, SpoolRef};

use super::Lease;
use super::mapping::{Mapping, Packer};
use super::scratch::check_file_size;
use crate::runtime::{Runtime, Wakers};

/// A head longer than this moves to a spool file.
pub(super) const IN_MEMORY: u64 = 1 << 20;

/// How much gathers before it is worth a write.
const BATCH: usize = 32 << 10;

/// How much may wait for the disk before the call is slowed.
const BACKLOG: usize = 512 << 10;

/// Where a stream spools.
#[derive(Clone, Debug)]
pub(crate) struct SpoolLocation {
    /// `None` for a temporary file, which is unlinked at creation.
    pub dir: Option<PathBuf>,
    pub name: String,
    pub packer: Arc<Packer>,
}

#[derive(Clone)]
pub(super) struct Spool(Arc<(Mutex<Queue>, Mutex<Writer>)>);

#[derive(Default)]
struct Queue {
    pending: Vec<u8>,
    writing: bool,
    /// Why a write failed.
    failure: Option<String>,
    /// The head takes no more, so the buffers can go once they are written.
    closed: bool,
    owner: Wakers,
}

struct Writer {
    location: SpoolLocation,
    /// What the stream held in memory. It stays the head if no file will take it.
    first: Option<Vec<u8>>,
    file: Option<File>,
    batch: Vec<u8>,
    length: u64,
    digest: Sha256,
}

/// What became of a spool.
pub(super) enum Written {
    File(Bytes, Option<SpoolRef>),
    /// No file could be used; this much of the head is left.
    Memory(Vec<u8>),
}

impl Spool {
    pub fn new(location: SpoolLocation, first: Vec<u8>) -> Self {
        let (first, batch, digest) = (Some(first), Vec::new(), Sha256::new());
        let writer = Writer { location, first, file: None, batch, length: 0, digest };
        Self(Arc::new((Mutex::default(), Mutex::new(writer))))
    }

    /// Queues `bytes`, and returns the memory that the queue takes. `None` once a write has failed.
    pub fn push(&self, bytes: &[u8], runtime: &dyn Runtime) -> Option<usize> {
        let mut queue = self.0.0.lock();
        if queue.failure.is_some() {
            return None;
        }
        queue.pending.extend_from_slice(bytes);
        // The writer holds a second buffer like this one.
        let memory = 2 * queue.pending.capacity();
        if queue.pending.len() >= BATCH {
            self.write_soon(queue, runtime);
        }
        Some(memory)
    }

    pub fn close(&self, runtime: &dyn Runtime) {
        let mut queue = self.0.0.lock();
        queue.closed = true;
        self.write_soon(queue, runtime);
    }

    fn write_soon(&self, mut queue: MutexGuard<'_, Queue>, runtime: &dyn Runtime) {
        if !std::mem::replace(&mut queue.writing, true) {
            drop(queue);
            let spool = self.clone();
            runtime.offload(Box::new(move || spool.drain(&mut spool.0.1.lock())));
        }
    }

    /// Whether the disk has fallen behind. If so, the owner is woken when it has caught up.
    pub fn is_behind(&self, cx: &Context<'_>, memory_is_short: bool) -> bool {
        let mut queue = self.0.0.lock();
        let behind = queue.pending.len() >= if memory_is_short { BATCH } else { BACKLOG };
        if behind {
            queue.owner.add(cx.waker());
        }
        behind
    }

    fn drain(&self, writer: &mut Writer) {
        loop {
            let mut queue = self.0.0.lock();
            std::mem::swap(&mut queue.pending, &mut writer.batch);
            queue.owner.wake();
            if queue.failure.is_some() || (writer.batch.is_empty() && writer.first.is_none()) {
                writer.batch.clear();
                if queue.closed {
                    (queue.pending, writer.batch) = Default::default();
                }
                queue.writing = false;
                return;
            }
            drop(queue);
            let result = writer.write_batch();
            writer.batch.clear();
            if let Err(error) = result {
                let dir = writer.location.directory();
                self.0.0.lock().failure =
                    Some(format!("cannot write in {}: {error}", dir.display()));
            }
        }
    }

    /// Writes what is queued and then `rest`, and returns the length of the head. Blocks.
    pub fn flush(&self, rest: &[u8]) -> u64 {
        self.0.0.lock().pending.extend_from_slice(rest);
        let mut writer = self.0.1.lock();
        self.drain(&mut writer);
        writer.first.as_ref().map_or(writer.length, |first| first.len() as u64)
    }

    /// Maps a flushed spool. Also returns why it holds less than it was given, if it does.
    pub fn finish(self, lease: Lease) -> (Written, Option<String>) {
        let (mut writer, mut failure) = (self.0.1.lock(), self.0.0.lock().failure.take());
        let path = writer.location.dir.as_ref().map(|dir| dir.join(&writer.location.name));
        let Some(file) = writer.file.take().filter(|_| writer.first.is_none()) else {
            let _ = path.map(fs::remove_file);
            return (Written::Memory(writer.first.take().unwrap_or_default()), failure);
        };
        // A failed write may have left part of a batch behind, and the command may have deleted it.
        let is_whole = file.set_len(writer.length).is_ok()
            && file.metadata().is_ok_and(|metadata| metadata.nlink() > 0);
        let (head, error) = writer.map(&file, lease);
        if let Some(error) = &error {
            let kept = path.as_ref().map(|path| format!(", and are in {}", path.display()));
            let (length, kept) = (writer.length, kept.unwrap_or_default());
            failure = Some(format!(
                "{length} bytes were spooled{kept}, but cannot be mapped: {error}; check ulimit -v"
            ));
        }
        let named = (path.is_some() && is_whole && error.is_none()).then(|| SpoolRef {
            name: writer.location.name.clone(),
            length: writer.length,
            sha256: hex::encode(writer.digest.finalize_reset()),
        });
        (Written::File(head, named), failure)
    }
}

impl Writer {
    /// The whole file, or as much of its start as there is address space for.
    fn map(&self, file: &File, mut lease: Lease) -> (Bytes, Option<io::Error>) {
        if self.length <= IN_MEMORY {
            let mut bytes = vec![0; self.length as usize];
            let read = file.read_exact_at(&mut bytes, 0);
            if let Ok(packed) = read.and_then(|()| self.location.packer.pack(&bytes, &mut lease)) {
                return (Bytes::new(packed), None);
            }
        }
        let (mut length, mut failure) = (self.length, None);
        while length > 0 {
            match Mapping::new(file, length) {
                Ok(mapping) => return (Bytes::new(mapping.charged_to(lease)), failure),
                // Far less, since whoever reads the record needs room too.
                Err(error) => (length, failure) = (length / 8, failure.or(Some(error))),
            }
        }
        (Bytes::default(), failure)
    }

    fn write_batch(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.location.create()?),
        };
        let mut write = |bytes: &[u8]| {
            let length = self.length + bytes.len() as u64;
            check_file_size(length)?;
            file.write_all(bytes)?;
            if self.location.dir.is_some() {
                self.digest.update(bytes);
            }
            self.length = length;
            io::Result::Ok(())
        };
        if let Some(first) = &self.first {
            write(first)?;
            self.first = None;
        }
        write(&self.batch)
    }
}

impl SpoolLocation {
    fn directory(&self) -> PathBuf {
        self.dir.clone().unwrap_or_else(std::env::temp_dir)
    }

    fn create(&self) -> io::Result<File> {
        if let Some(dir) = &self.dir {
            // Whether it was there already or cannot be made, creating the file will tell.
            let _ = DirBuilder::new().mode(0o700).create(dir);
        }
        let path = self.directory().join(&self.name);
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        if self.dir.is_none() {
            fs::remove_file(path)?;
        }
        Ok(file)
    }
}

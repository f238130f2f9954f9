//! Writing a stream's head to a file, away from the owner that reads it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Context;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::{Resource, getrlimit};
use sha2::{Digest, Sha256};
use verbatim_core::{Bytes, SpoolRef};

use super::Mapping;
use crate::budget::Lease;
use crate::runtime::Runtime;
use crate::wakers::Wakers;

/// How much gathers before it is worth a write.
const BATCH: usize = 32 << 10;

/// How much may wait for the disk before the call is slowed.
const BACKLOG: usize = 512 << 10;

/// Where a stream spools.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// `None` for a temporary file, which is unlinked at creation.
    pub dir: Option<PathBuf>,
    pub name: String,
}

#[derive(Clone)]
pub(super) struct Spool(Arc<(Mutex<Queue>, Mutex<Writer>)>);

#[derive(Default)]
struct Queue {
    pending: Vec<u8>,
    writing: bool,
    failed: bool,
    /// The head takes no more, so the buffers can go once they are written.
    closed: bool,
    owner: Wakers,
}

struct Writer {
    place: Place,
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
    pub fn new(place: Place, first: Vec<u8>) -> Self {
        let (first, batch, digest) = (Some(first), Vec::new(), Sha256::new());
        let writer = Writer { place, first, file: None, batch, length: 0, digest };
        Self(Arc::new((Mutex::default(), Mutex::new(writer))))
    }

    /// Queues `bytes`, and returns the memory that the queue takes. `None` once a write has failed.
    pub fn push(&self, bytes: &[u8], runtime: &dyn Runtime) -> Option<usize> {
        let mut queue = self.0.0.lock();
        if queue.failed {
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
            if queue.failed || (writer.batch.is_empty() && writer.first.is_none()) {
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
            self.0.0.lock().failed |= result.is_err();
        }
    }

    /// Writes what is queued and then `rest`, and returns the length of the head. Blocks.
    pub fn flush(&self, rest: &[u8]) -> u64 {
        self.0.0.lock().pending.extend_from_slice(rest);
        let mut writer = self.0.1.lock();
        self.drain(&mut writer);
        writer.first.as_ref().map_or(writer.length, |first| first.len() as u64)
    }

    pub fn has_failed(&self) -> bool {
        self.0.0.lock().failed
    }

    /// Maps a flushed spool.
    pub fn finish(self, mut lease: Lease) -> Written {
        let mut writer = self.0.1.lock();
        lease.set(writer.length);
        let mapped = writer.file.take().filter(|_| writer.first.is_none()).and_then(|file| {
            // A failed write may have left part of a batch behind.
            file.set_len(writer.length)
                .and_then(|()| Mapping::new(&file, writer.length, Some(lease)))
                .ok()
        });
        let Place { dir, name } = writer.place.clone();
        match mapped {
            Some(mapping) => {
                let sha256 = hex::encode(writer.digest.finalize_reset());
                let named = dir.map(|_| SpoolRef { name, length: writer.length, sha256 });
                Written::File(Bytes::new(mapping), named)
            }
            None => {
                let _ = dir.map(|dir| fs::remove_file(dir.join(name)));
                Written::Memory(writer.first.take().unwrap_or_default())
            }
        }
    }
}

impl Writer {
    fn write_batch(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.place.create()?),
        };
        let mut write = |bytes: &[u8]| {
            // Writing past this limit would kill the process with SIGXFSZ.
            let length = self.length + bytes.len() as u64;
            if getrlimit(Resource::Fsize).current.is_some_and(|limit| length > limit) {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            file.write_all(bytes)?;
            if self.place.dir.is_some() {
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

impl Place {
    fn create(&self) -> io::Result<File> {
        if let Some(dir) = &self.dir {
            // Whether it was there already or cannot be made, creating the file will tell.
            let _ = DirBuilder::new().mode(0o700).create(dir);
        }
        let path = self.dir.clone().unwrap_or_else(std::env::temp_dir).join(&self.name);
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        if self.dir.is_none() {
            fs::remove_file(path)?;
        }
        Ok(file)
    }
}

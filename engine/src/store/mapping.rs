//! Reading a spool file through memory.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::process;
use std::sync::{Arc, Weak};

use memmap2::{Mmap, MmapOptions, MmapRaw, UncheckedAdvice};
use parking_lot::Mutex;
use verbatim_core::Storage;

use super::{Lease, Scratch};

/// The size of a file that small spools share.
const SEGMENT: usize = 4 << 20;

/// A finished spool file. It holds no descriptor, and only the pages that a reader has touched.
pub(crate) struct Mapping {
    map: Mmap,
    _lease: Option<Lease>,
}

impl Mapping {
    pub fn new(file: &File, length: u64) -> io::Result<Self> {
        let length = usize::try_from(length).map_err(io::Error::other)?;
        // SAFETY: The mapping is sound while the file does not change. Nothing of ours writes to a
        // spool once it is mapped. A temporary one has no name, and a named one is private to its
        // user, whom the documentation tells to leave it alone while its record is open.
        let map = unsafe { MmapOptions::new().len(length).map(file) }?;
        Ok(Self { map, _lease: None })
    }

    /// Has it count against a budget for as long as it lives.
    pub fn charged_to(self, mut lease: Lease) -> Self {
        lease.set(self.map.len() as u64);
        Self { _lease: Some(lease), ..self }
    }
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.map
    }
}

impl Storage for Mapping {
    fn release(&self, range: Range<usize>) {
        if range.start < range.end && range.end <= self.map.len() {
            // SAFETY: The range is inside a shared, read-only mapping of a file, so the pages come
            // back with the same contents for any reader that still holds them.
            let _ = unsafe {
                self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
            };
        }
    }
}

/// Packs small spools into shared files, because a process may have only some 65,000 mappings. A file
/// goes with the last record in it.
#[derive(Debug, Default)]
pub(crate) struct Packer(Mutex<Weak<Segment>>);

#[derive(Debug)]
struct Segment {
    map: MmapRaw,
    /// Closed once it is full.
    file: Mutex<Option<Scratch>>,
    /// After a `fork`, two processes would write to the same place.
    process: u32,
}

/// A small spool's part of a shared file.
pub(crate) struct Packed {
    segment: Arc<Segment>,
    range: Range<usize>,
    _lease: Lease,
}

impl Packer {
    pub fn pack(&self, bytes: &[u8], lease: &mut Lease) -> io::Result<Packed> {
        let mut open = self.0.lock();
        let (segment, range) = match open.upgrade().and_then(|it| Some((it.add(bytes)?, it))) {
            Some((range, segment)) => (segment, range),
            None => {
                let mut file = Scratch::default();
                file.append(bytes)?;
                let length = SEGMENT.max(bytes.len());
                let map = MmapOptions::new().len(length).map_raw_read_only(file.file()?)?;
                let segment = Segment { map, file: Mutex::new(Some(file)), process: process::id() };
                (Arc::new(segment), 0..bytes.len())
            }
        };
        *open = Arc::downgrade(&segment);
        lease.set(bytes.len() as u64);
        Ok(Packed { segment, range, _lease: lease.take() })
    }
}

impl Segment {
    /// Where `bytes` went. `None` closes the segment.
    fn add(&self, bytes: &[u8]) -> Option<Range<usize>> {
        let mut slot = self.file.lock();
        let mut file = slot.take().filter(|_| self.process == process::id())?;
        let range = file.len() as usize..file.len() as usize + bytes.len();
        (range.end <= self.map.len() && file.append(bytes).is_ok()).then(|| {
            *slot = Some(file);
            range
        })
    }
}

impl AsRef<[u8]> for Packed {
    fn as_ref(&self) -> &[u8] {
        let Self { segment, range, .. } = self;
        // SAFETY: The range lies inside both the mapping and the file, which has no name and is only
        // ever appended to.
        unsafe { std::slice::from_raw_parts(segment.map.as_ptr().add(range.start), range.len()) }
    }
}

impl Storage for Packed {}

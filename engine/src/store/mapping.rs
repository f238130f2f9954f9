//! Reading a spool file through memory.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapOptions, UncheckedAdvice};
use verbatim_core::Storage;

use crate::budget::Lease;

/// A finished spool file. It holds no descriptor, and only the pages that a reader has touched.
pub(crate) struct Mapping {
    map: Mmap,
    _lease: Option<Lease>,
}

impl Mapping {
    pub fn new(file: &File, length: u64, lease: Option<Lease>) -> io::Result<Self> {
        let length = usize::try_from(length).map_err(io::Error::other)?;
        // SAFETY: The mapping is sound while the file does not change. Nothing of ours writes to a
        // spool once it is mapped. A temporary one has no name, and a named one is private to its
        // user, whom the documentation tells to leave it alone while its record is open.
        let map = unsafe { MmapOptions::new().len(length).map(file) }?;
        Ok(Self { map, _lease: lease })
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

//! The part of a fleet's input that some call has yet to read.

use std::collections::VecDeque;
use std::io;

use crate::runtime::with_buffer_of;
use crate::store::Scratch;

/// Enough for calls that keep pace with each other to need no file.
const IN_MEMORY: usize = 8 << 20;

/// How much is read back from the file at a time.
const PIECE: u64 = 64 << 10;

/// Bytes in memory, and then in a file.
#[derive(Default)]
pub(super) struct Tape {
    /// The offset of the first byte in memory.
    start: u64,
    memory: VecDeque<u8>,
    file: Scratch,
}

impl Tape {
    /// The offset of the next byte to be added.
    pub fn len(&self) -> u64 {
        self.start + self.memory.len() as u64 + self.file.len()
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.file.len() == 0 && self.memory.len() + bytes.len() <= IN_MEMORY {
            self.memory.extend(bytes);
            return Ok(());
        }
        self.file.append(bytes).map_err(|error| {
            let dir = std::env::temp_dir();
            io::Error::other(format!("cannot keep the input in {}: {error}", dir.display()))
        })
    }

    /// The file goes only once all of it has been read.
    pub fn forget_before(&mut self, offset: u64) {
        if offset >= self.len() {
            (self.start, self.file) = (self.len(), Scratch::default());
            self.memory.clear();
        } else {
            let count = (offset - self.start).min(self.memory.len() as u64);
            self.memory.drain(..count as usize);
            self.start += count;
        }
    }

    /// Lends some of the bytes from `offset` on.
    pub fn with_piece<T>(&mut self, offset: u64, work: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
        let Some(in_file) = (offset - self.start).checked_sub(self.memory.len() as u64) else {
            let (at, (first, second)) = ((offset - self.start) as usize, self.memory.as_slices());
            return Ok(work(if at < first.len() {
                &first[at..]
            } else {
                &second[at - first.len()..]
            }));
        };
        with_buffer_of((self.file.len() - in_file).min(PIECE) as usize, |piece| {
            self.file.read_at(piece, in_file).map(|()| work(piece))
        })
    }
}

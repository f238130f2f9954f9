//! Live output that has been set aside on disk for a stalled reader.

use verbatim_core::StreamName;

use crate::store::Scratch;

const LIMIT: u64 = 1 << 30;

/// An event's `seq`, stream, offset and length, ahead of its bytes.
type Header = [[u8; 8]; 4];

/// A queue in a file, which goes whenever it is empty.
#[derive(Debug, Default)]
pub(super) struct Overflow {
    file: Scratch,
    taken: u64,
    has_failed: bool,
}

impl Overflow {
    pub fn unread(&self) -> u64 {
        self.file.len() - self.taken
    }

    pub fn is_full(&self) -> bool {
        self.file.len() >= LIMIT
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Returns whether the output was taken.
    pub fn push(&mut self, seq: u64, stream: StreamName, offset: u64, bytes: &[u8]) -> bool {
        let header: Header = [seq, stream as u64, offset, bytes.len() as u64].map(u64::to_ne_bytes);
        self.has_failed =
            self.has_failed || self.file.append(&[header.as_flattened(), bytes].concat()).is_err();
        !self.has_failed
    }

    /// The oldest output, of which there must be some.
    pub fn pop(&mut self) -> (u64, StreamName, u64, Vec<u8>) {
        let mut header = Header::default();
        self.take(header.as_flattened_mut());
        let [seq, stream, offset, length] = header.map(u64::from_ne_bytes);
        let mut bytes = vec![0; length as usize];
        self.take(&mut bytes);
        if self.unread() == 0 {
            *self = Self::default();
        }
        (seq, StreamName::BOTH[stream as usize], offset, bytes)
    }

    fn take(&mut self, buffer: &mut [u8]) {
        self.file.read_at(buffer, self.taken).expect("our own temporary file can be read");
        self.taken += buffer.len() as u64;
    }
}

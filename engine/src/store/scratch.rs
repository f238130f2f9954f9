//! A temporary file that only grows.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::process::{Resource, getrlimit};

/// Fails if a file may not be `length` bytes long. Writing it would kill the process with SIGXFSZ.
pub(crate) fn check_file_size(length: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if length > limit => Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("the limit on the size of a file (ulimit -f) is {limit} bytes"),
        )),
        _ => Ok(()),
    }
}

/// It has no name, and is created by the first write.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    file: Option<File>,
    length: u64,
}

impl Scratch {
    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn file(&mut self) -> io::Result<&File> {
        Ok(match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        })
    }

    /// Adds all of `bytes`, or none.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (start, end) = (self.length, self.length + bytes.len() as u64);
        check_file_size(end)?;
        self.file()?.write_all_at(bytes, start)?;
        self.length = end;
        Ok(())
    }

    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file()?.read_exact_at(buffer, offset)
    }
}

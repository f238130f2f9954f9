//! Our own standard streams, unbuffered.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// Blocks even if the program that started us has left the descriptor non-blocking.
pub struct Raw<T>(pub T);

impl<T: AsFd> Raw<T> {
    fn persist(
        &self,
        ready: PollFlags,
        mut transfer: impl FnMut() -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        loop {
            match transfer() {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&self.0, ready)], None)?,
                result => return Ok(result?),
            };
        }
    }
}

impl<T: AsFd> Read for Raw<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.persist(PollFlags::IN, || rustix::io::read(&self.0, &mut *buffer))
    }
}

impl<T: AsFd> Write for Raw<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.persist(PollFlags::OUT, || rustix::io::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

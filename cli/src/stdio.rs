//! Our own standard streams.

use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsFd;

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use verbatim_sync::view::View;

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

/// Writes to stdout, as [`print_to`] does.
pub fn print(
    write: impl FnOnce(&mut BufWriter<Raw<io::Stdout>>) -> io::Result<()>,
) -> anyhow::Result<()> {
    print_to(Raw(io::stdout()), write)
}

/// Writes to `out`. A reader that has seen enough, as `head` has, is no failure.
pub fn print_to<W: Write>(
    out: W,
    write: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

pub fn print_record(out: impl Write, record: View<'_>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    record.write_json(&mut out)?;
    out.write_all(b"\n")?;
    out.flush()
}

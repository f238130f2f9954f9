//! Passing our stdin on to a command.

use std::io::{self, BufReader, IsTerminal, Read};
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, Stat, fcntl_getfl, fstat, stat};
use verbatim_sync::Stdin;

use crate::stdio::Raw;
use crate::{exit, prompt};

/// Whether there can be any. `nohup` puts a stdin that is open only for writing in a terminal's
/// place, and knowing that it is `/dev/null` can save a round trip.
pub fn exists() -> bool {
    let device = |stat: Stat| (FileType::from_raw_mode(stat.st_mode), stat.st_rdev);
    fcntl_getfl(io::stdin()).is_ok_and(|flags| flags & OFlags::ACCMODE != OFlags::WRONLY)
        && fstat(io::stdin()).map(device) != stat("/dev/null").map(device)
}

/// Whether it is a file or a pipe with something in it. Waits for a pipe's first byte.
pub fn is_supplied() -> bool {
    let stdin = io::stdin();
    !stdin.is_terminal()
        && poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None).is_ok()
        && rustix::io::ioctl_fionread(&stdin).is_ok_and(|count| count > 0)
}

/// Copies our stdin to `command`, on a thread of its own. A failure cancels the command.
pub fn feed(mut command: Stdin) {
    thread::spawn(move || {
        let source: Box<dyn Read> =
            if io::stdin().is_terminal() { Box::new(Typed) } else { Box::new(Raw(io::stdin())) };
        match io::copy(&mut BufReader::with_capacity(256 << 10, source), &mut command) {
            Ok(_) => command.close(),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            Err(error) => exit::say(format_args!("cannot pass on stdin: {error}")),
        }
    });
}

/// What is typed, except in answer to a prompt: one host's password is not another's input.
struct Typed;

impl Read for Typed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stdin, at_once) = (io::stdin(), Timespec::default());
        let ready = |timeout| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], timeout);
        loop {
            ready(None)?;
            let _no_prompt = prompt::hold_off();
            if ready(Some(&at_once))? > 0 {
                return Raw(&stdin).read(buffer);
            }
        }
    }
}

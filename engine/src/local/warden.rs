//! Stopping helpers when this process is killed, and so cannot.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use rustix::process::Pid;

static WARDEN: Mutex<Option<Warden>> = Mutex::new(None);

/// A shell that is told of each process group through a pipe, and stops those that are left when the
/// pipe closes.
struct Warden {
    shell: Child,
    pipe: PipeWriter,
    /// With a reader of our own, a write can never raise SIGPIPE.
    _reader: PipeReader,
}

/// Makes sure that there is a warden.
pub(super) fn start() -> io::Result<()> {
    let mut warden = WARDEN.lock();
    if warden.as_mut().is_none_or(|it| !matches!(it.shell.try_wait(), Ok(None))) {
        let (reader, pipe) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", include_str!("warden.sh"), "verbatim-warden"]).env_clear();
        shell.stdin(reader.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
        let shell = shell.current_dir("/").process_group(0).spawn()?;
        *warden = Some(Warden { shell, pipe, _reader: reader });
    }
    Ok(())
}

/// While this lives, a process group ends with this process.
pub(super) struct Tether(Pid);

impl Tether {
    pub fn new(group: Pid) -> Self {
        tell('+', group);
        Self(group)
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        tell('-', self.0);
    }
}

fn tell(change: char, group: Pid) {
    if let Some(warden) = &mut *WARDEN.lock()
        && warden.pipe.write_all(format!("{change}{group}\n").as_bytes()).is_err()
    {
        // It has stopped reading. With a stale list it could signal a stranger's group.
        let _ = warden.shell.kill();
    }
}

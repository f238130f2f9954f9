//! A child process, as a rule in a group of its own.

use std::ffi::OsString;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
use verbatim_core::{Escaped, Message, Phase, Signal, TransportError};

use super::strays;
use super::warden::{self, Tether};
use crate::call::Job;
use crate::request::home;
use crate::request::{Command, Program};
use crate::runtime::Wakers;
use crate::runtime::{Interest, Runtime, Watch};

/// How a helper of the engine's own differs from a caller's.
#[derive(Default)]
pub(crate) struct Attachment {
    /// Its stdin and stdout.
    pub socket: Option<OwnedFd>,
    /// It stays in our process group, so that it may use the terminal.
    pub shares_group: bool,
}

/// Our ends of a child's streams.
pub(super) struct Pipes {
    /// We keep a reader too, so that a write can never raise SIGPIPE.
    pub input: Option<(Arc<dyn Watch>, PipeReader)>,
    pub output: [Option<Arc<dyn Watch>>; 2],
}

/// The child stays unreaped until we are done with its group, so the id cannot pass to another.
pub(super) struct Child {
    process: process::Child,
    alarm: Alarm,
    shares_group: bool,
    tether: Option<Tether>,
}

/// What wakes the owner when the child ends.
enum Alarm {
    Descriptor(Arc<dyn Watch>),
    Thread(Arc<Mutex<Wakers>>),
}

pub(super) enum Ending {
    Status(u32),
    Signal {
        number: i32,
        core_dumped: bool,
    },
    /// Someone else reaped it, as happens in a program that ignores SIGCHLD.
    Unseen,
}

impl Child {
    pub fn spawn(
        command: &Command,
        has_input: bool,
        Attachment { socket, shares_group }: &Attachment,
        runtime: &dyn Runtime,
    ) -> io::Result<(Self, Pipes)> {
        let (words, dir) = (words(command), command.cwd.as_deref().map(home::expand).transpose()?);
        let mut builder = process::Command::new(locate(words[0].as_ref(), dir.as_deref())?);
        builder.arg0(&words[0]).args(&words[1..]).envs(&command.env);
        if !shares_group {
            builder.process_group(0);
        }
        if let Some(dir) = dir {
            builder.current_dir(dir);
        }
        let pipes = connect(&mut builder, has_input, socket.as_ref(), runtime)?;
        command.is_tethered.then(warden::start).transpose()?;
        let process = builder.spawn()?;
        let tether = command.is_tethered.then(|| Tether::new(Pid::from_child(&process)));
        let alarm = Alarm::new(Pid::from_child(&process), runtime);
        Ok((Self { process, alarm, shares_group: *shares_group, tether }, pipes))
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub fn poll_ending(&mut self, cx: &mut Context<'_>) -> Poll<Ending> {
        match &self.alarm {
            Alarm::Descriptor(pidfd) => pidfd.wake_when(cx, Interest::Read),
            Alarm::Thread(owner) => owner.lock().add(cx.waker()),
        }
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        Poll::Ready(match waitid(WaitId::Pid(self.id()), peek) {
            Ok(None) => return Poll::Pending,
            Ok(Some(status)) => match (status.exit_status(), status.terminating_signal()) {
                (Some(code), _) => Ending::Status(code.cast_unsigned()),
                (_, Some(number)) => Ending::Signal { number, core_dumped: status.dumped() },
                _ => return Poll::Pending,
            },
            Err(_) => Ending::Unseen,
        })
    }

    pub fn signal(&self, signal: Signal) {
        use rustix::process::Signal as Os;
        let signals: &[Os] = match signal {
            // A stopped process, such as one that read the terminal, must run to obey.
            Signal::Term => &[Os::TERM, Os::CONT],
            Signal::Kill => &[Os::KILL],
        };
        let family = if self.shares_group { strays::family(self.id()) } else { Vec::new() };
        for &signal in signals {
            family.iter().for_each(|&pid| _ = kill_process(pid, signal));
            // It fails only if no one in the group is left for us to signal.
            let _ = kill_process_group(self.id(), signal);
        }
    }

    pub fn reap(mut self) {
        drop(self.tether);
        let _ = self.process.try_wait();
    }
}

impl Alarm {
    fn new(pid: Pid, runtime: &dyn Runtime) -> Self {
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())
            && let Ok(pidfd) = runtime.watch(pidfd)
        {
            return Self::Descriptor(pidfd);
        }
        let owner = Arc::new(Mutex::new(Wakers::default()));
        let waiting = owner.clone();
        runtime.offload(Box::new(move || {
            let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            while matches!(waitid(WaitId::Pid(pid), peek), Err(Errno::INTR)) {}
            waiting.lock().wake();
        }));
        Self::Thread(owner)
    }
}

impl Ending {
    pub fn report(self, job: &mut Job) {
        match self {
            Self::Status(status) => job.exited(Message::ExitStatus(status), 0),
            Self::Signal { number, core_dumped } => {
                let known = nix::sys::signal::Signal::try_from(number);
                let name = &known.map_or_else(|_| number.to_string(), |it| it.as_str().into());
                let core_dumped = Some(core_dumped);
                job.exited(Message::ExitSignal { name, core_dumped, message: None }, 0);
            }
            Self::Unseen => {}
        }
    }
}

fn connect(
    builder: &mut process::Command,
    has_input: bool,
    socket: Option<&OwnedFd>,
    runtime: &dyn Runtime,
) -> io::Result<Pipes> {
    let watch = |ours: OwnedFd| {
        rustix::io::ioctl_fionbio(&ours, true)?;
        runtime.watch(ours)
    };
    let (stdout, stderr) = (io::pipe()?, io::pipe()?);
    builder.stdin(Stdio::null()).stdout(stdout.1).stderr(stderr.1);
    let mut input = None;
    if let Some(socket) = socket {
        builder.stdin(socket.try_clone()?).stdout(socket.try_clone()?);
    } else if has_input {
        let (reader, writer) = io::pipe()?;
        builder.stdin(reader.try_clone()?);
        input = Some((watch(writer.into())?, reader));
    }
    Ok(Pipes { input, output: [Some(watch(stdout.0.into())?), Some(watch(stderr.0.into())?)] })
}

/// Platforms differ on where a relative path starts. Here it is the call's directory, as over SSH.
fn locate(program: &Path, cwd: Option<&Path>) -> io::Result<PathBuf> {
    match cwd {
        Some(dir) if program.components().count() > 1 => std::path::absolute(dir.join(program)),
        _ => Ok(program.into()),
    }
}

fn words(command: &Command) -> &[OsString] {
    let Program::Argv(words) = &command.program else { unreachable!("checked by `prepare`") };
    words
}

pub(super) fn explain(error: io::Error, command: &Command) -> TransportError {
    let program = Path::new(&words(command)[0]);
    let show = |path: &Path| Escaped(path.as_os_str().as_encoded_bytes()).to_string();
    // The OS gives the same error for a bad directory as for a bad program.
    let enter = |dir: &Path| home::expand(dir)?.join(".").metadata();
    let bad_dir = command.cwd.as_ref().and_then(|dir| Some((dir, enter(dir).err()?)));
    let (code, message) = match (bad_dir, error.kind()) {
        (Some((dir, error)), _) => ("cwd_failed", format!("cannot enter {}: {error}", show(dir))),
        (_, io::ErrorKind::NotFound) => {
            ("not_found", format!("{} was not found; check its name and PATH", show(program)))
        }
        (_, io::ErrorKind::PermissionDenied) => {
            ("not_executable", format!("{} is not executable; check its mode", show(program)))
        }
        _ => ("spawn_failed", format!("cannot start {}: {error}", show(program))),
    };
    TransportError::new(Phase::Spawn, code, message)
}

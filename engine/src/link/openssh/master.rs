//! An `ssh` process that we have started, and the pipes through which it reports and asks.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use nix::sys::stat::Mode;
use rustix::fs::{Access, access};
use tempfile::TempDir;
use verbatim_core::TransportError;

use super::askpass::SCRIPT;
use super::rendezvous::temporary_directory;
use super::report::Report;
use crate::config::Query;
use crate::local::Helper;
use crate::request::Command;
use crate::runtime::{Executor, Interest, Runtime, Socket, Watch, attempt, with_buffer};

/// Runs `ssh` beside a watchdog, which reads our end of a socket. If that ends without a line, we
/// have been killed, and the watchdog ends `ssh` and removes the directory `$0`.
const WATCHED: &str = r#"exec 3<&0 </dev/null >/dev/null 2>"$0/stderr"; { read -r _ <&3 || { rm -rf "$0"; kill -- -$$ || kill $$; }; } 2>/dev/null & exec "$@" 3<&-"#;

/// How long a master whose socket has closed may take to say why.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// A longer line or question is cut.
const MAX_LINE: usize = 64 << 10;

/// A named pipe. We hold both of its ends, so that it never ends and no one waits to open it.
struct Pipe {
    watch: Arc<dyn Watch>,
    unread: Vec<u8>,
}

impl Pipe {
    fn create(runtime: &dyn Runtime, path: &Path) -> io::Result<Self> {
        nix::unistd::mkfifo(path, Mode::S_IRWXU)?;
        let file =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        Ok(Self { watch: runtime.watch(file.into())?, unread: Vec::new() })
    }

    /// One read takes all that a pipe can hold.
    fn fill(&mut self, cx: &mut Context<'_>) {
        with_buffer(|buffer| {
            let read = || Ok(rustix::io::read(self.watch.as_fd(), &mut *buffer)?);
            if let Ok(Some(count)) = attempt(&*self.watch, cx, Interest::Read, read) {
                self.unread.extend(&buffer[..count]);
                self.watch.wake_when(cx, Interest::Read);
            }
        });
    }

    fn take_until(&mut self, terminator: u8) -> Option<String> {
        let end = memchr::memchr(terminator, &self.unread)
            .or((self.unread.len() > MAX_LINE).then_some(MAX_LINE))?;
        let text = String::from_utf8_lossy(&self.unread[..end]).trim_end_matches('\r').into();
        self.unread.drain(..=end);
        Some(text)
    }
}

/// What a master has had to say since the last time, in the order in which to take it.
#[derive(Default)]
pub(super) struct Output {
    /// Banners, and whatever a proxy says.
    pub stderr: Vec<u8>,
    pub log: Vec<String>,
    /// `SSH_ASKPASS_PROMPT`, a colon, and the text.
    pub question: Option<String>,
    pub has_exited: bool,
}

/// Dropping it ends `ssh`, unless that has gone into the background.
pub(super) struct Master {
    pub report: Report,
    executor: Executor,
    helper: Helper,
    lifeline: Socket,
    log: Pipe,
    stderr: Pipe,
    /// Until the login is over: the pipes of questions and of answers, and their directory.
    login: Option<(Pipe, Pipe, TempDir)>,
    pub socket: PathBuf,
    /// Whether its login has needed an answer from us.
    pub has_asked: bool,
}

impl Master {
    /// Its `socket` is a private one unless it is given.
    pub fn start(executor: &Executor, query: &Query, socket: Option<&Path>) -> io::Result<Self> {
        let dir = temporary_directory(|dir| {
            let script = dir.path().join("askpass");
            File::options()
                .write(true)
                .create_new(true)
                .mode(0o700)
                .open(&script)?
                .write_all(SCRIPT.as_bytes())?;
            // It fails on a file system that is mounted noexec.
            Ok(access(&script, Access::EXEC_OK)?)
        })?;
        let pipe = |name: &str| Pipe::create(&**executor, &dir.path().join(name));
        let (log, stderr, questions, answers) =
            (pipe("log")?, pipe("stderr")?, pipe("questions")?, pipe("answers")?);
        let socket = socket.map_or_else(|| dir.path().join("socket"), Into::into);

        let mut command = Command::argv(["/bin/sh", "-c", WATCHED]);
        command.arg(dir.path()).args(["ssh", "-M", "-E"]).arg(dir.path().join("log"));
        command.arg("-S").arg(socket.to_string_lossy().replace('%', "%%"));
        query.add_arguments(&mut command);
        command.env("SSH_ASKPASS", dir.path().join("askpass")).env("SSH_ASKPASS_REQUIRE", "force");
        // The proxy of a master that has gone into the background stays in the group.
        command.cleanup(false);
        let (near, far) = UnixStream::pair()?;
        let lifeline = Socket::new(&**executor, near)?;
        let helper =
            Helper::start_carrier(executor, command, far.into()).map_err(io::Error::other)?;
        let (report, login) = (Report::default(), Some((questions, answers, dir)));
        Ok(Self {
            report,
            executor: executor.clone(),
            helper,
            lifeline,
            log,
            stderr,
            login,
            socket,
            has_asked: false,
        })
    }

    /// Ready once it has said anything, or has exited.
    pub fn poll_output(&mut self, cx: &mut Context<'_>) -> Poll<Output> {
        // Each is read after those that it can follow, so that nothing which came before is missed.
        let mut output =
            Output { has_exited: self.helper.poll_record(cx).is_ready(), ..Output::default() };
        if let Some((questions, ..)) = &mut self.login {
            questions.fill(cx);
            output.question = questions.take_until(0);
        }
        self.log.fill(cx);
        output.log.extend(std::iter::from_fn(|| self.log.take_until(b'\n')));
        self.stderr.fill(cx);
        output.stderr = std::mem::take(&mut self.stderr.unread);
        let is_empty =
            output.log.is_empty() && output.stderr.is_empty() && output.question.is_none();
        if is_empty && !output.has_exited { Poll::Pending } else { Poll::Ready(output) }
    }

    /// A line fits in the pipe, which is empty.
    pub fn answer(&mut self, line: &str) {
        self.has_asked = true;
        if let Some((_, answers, _)) = &self.login {
            let _ = rustix::io::write(answers.watch.as_fd(), line.as_bytes());
        }
    }

    /// Removes its directory, so that no one else can open a private socket.
    pub fn logged_in(&mut self) {
        self.login = None;
        self.report.logged_in();
    }

    /// Keeps its pipes from filling, which would stop it.
    pub fn read_output(&mut self, cx: &mut Context<'_>) {
        self.log.fill(cx);
        while let Some(line) = self.log.take_until(b'\n') {
            self.report.take_line(&line);
        }
        self.stderr.fill(cx);
        self.report.hear(&std::mem::take(&mut self.stderr.unread));
    }

    pub async fn stop(&mut self) {
        self.helper.stop();
        self.until_exit().await;
    }

    async fn until_exit(&mut self) {
        poll_fn(|cx| {
            let exited = self.helper.poll_record(cx);
            self.read_output(cx);
            exited.map(drop)
        })
        .await;
    }

    /// Why it has closed its socket.
    pub async fn explain(mut self: Box<Self>, lost: TransportError) -> TransportError {
        self.executor.clone().within(LAST_WORDS, self.until_exit()).await;
        self.report.ending(lost)
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        let _ = self.lifeline.write(&mut Context::from_waker(Waker::noop()), b"\n");
    }
}

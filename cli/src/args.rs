//! The arguments of a call, and what they mean to the library.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use verbatim_sync::{Command, Limit, StreamName};

use crate::connection::SshArgs;
use crate::journalling::JournalArgs;
use crate::paths::path_to_create;
use crate::{exit, input};
use verbatim_engine::units::{duration, size};

#[derive(Args)]
#[command(mut_arg("words", |words| words.required(false).required_unless_present("resolves")))]
pub struct RunArgs {
    /// [USER@]HOST or ssh://[USER@]HOST[:PORT]; the host may be an alias
    #[arg(value_name = "DEST")]
    pub destination: String,

    /// Print where DEST leads, and run nothing
    #[arg(short = 'G')]
    pub resolves: bool,

    #[command(flatten)]
    pub command: RemoteCommand,

    #[command(flatten)]
    pub output: OutputArgs,

    #[command(flatten)]
    pub call: CallArgs,

    #[command(flatten)]
    pub ssh: SshArgs,
}

#[derive(Args)]
pub struct RemoteCommand {
    /// Words for the remote shell, joined with spaces as ssh joins them
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,

    /// Quote each word, so that the remote shell expands nothing
    #[arg(long)]
    argv: bool,

    /// To stop the command, also run `kill` on its process group, for a server that ignores signals
    #[arg(long)]
    kill_group: bool,
}

impl RemoteCommand {
    pub fn command(&self) -> Command {
        let mut command = if self.argv {
            Command::argv(&self.words)
        } else {
            Command::shell(self.words.join(OsStr::new(" ")))
        };
        command.kill_group(self.kill_group);
        command
    }

    pub fn is_given(&self) -> bool {
        !self.words.is_empty()
    }

    /// The command that is given, or else an `earlier` one.
    pub fn or(&self, mut earlier: Command) -> Command {
        earlier.kill_group(self.kill_group);
        if self.is_given() { self.command() } else { earlier }
    }
}

#[derive(Args)]
pub struct LocalArgs {
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub words: Vec<OsString>,

    /// Never stop background processes that hold stdout or stderr open once the program has exited
    #[arg(long)]
    pub no_cleanup: bool,

    #[command(flatten)]
    pub output: OutputArgs,

    #[command(flatten)]
    pub call: CallArgs,
}

#[derive(Args)]
pub struct OutputArgs {
    /// Print the record, as one line of JSON, instead of the output
    #[arg(long)]
    pub json: bool,

    /// Save the record in FILE as well
    #[arg(long, value_name = "FILE", value_parser = path_to_create())]
    pub record: Option<PathBuf>,

    #[command(flatten)]
    pub journal: JournalArgs,
}

#[derive(Args)]
pub struct CallArgs {
    /// Stop the command after this long, connecting included (30s, 500ms, 2h)
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,

    /// The time from TERM to KILL [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    grace: Option<Duration>,

    /// Once the command has exited, stop reading after this much silence [default: read until both
    /// streams end]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    linger: Option<Duration>,

    /// Give the command no input, and leave stdin unread
    #[arg(short = 'n')]
    pub no_stdin: bool,

    /// Set a variable; NAME alone passes ours on, which keeps its value off every command line
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,

    /// Run in this directory, or not at all
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,

    #[command(flatten)]
    keep: KeepArgs,
}

#[derive(Args)]
#[command(next_help_heading = "What the record keeps (sizes: 4096, 16KiB, 1.5GB)")]
struct KeepArgs {
    /// The first bytes of stdout [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stdout_head: Option<u64>,

    /// The last bytes of stdout [default: 64KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stdout_tail: Option<u64>,

    /// The first bytes of stderr [default: 16KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stderr_head: Option<u64>,

    /// The last bytes of stderr [default: 240KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    stderr_tail: Option<u64>,

    /// Stop the command when a stream passes its limit
    #[arg(long)]
    stop_at_limit: bool,

    /// Add a SHA-256 of everything that each stream carried
    #[arg(long)]
    sha256: bool,

    /// Keep streams past 1 MiB as files in DIR, and refer to them in the record
    #[arg(long, value_name = "DIR", value_parser = path_to_create())]
    spool_dir: Option<PathBuf>,
}

impl CallArgs {
    /// Keeps only `size` bytes at each end of each stream, unless a flag says what to keep.
    pub fn keep_little(&self, command: &mut Command, size: u64) {
        let KeepArgs { stdout_head, stdout_tail, stderr_head, stderr_tail, stop_at_limit, .. } =
            self.keep;
        if [stdout_head, stdout_tail, stderr_head, stderr_tail] == [None; 4]
            && !stop_at_limit
            && self.keep.spool_dir.is_none()
        {
            StreamName::BOTH
                .into_iter()
                .for_each(|stream| _ = command.limit(stream, Limit::new(size, size)));
        }
    }

    /// Nothing is kept unless a record is `wanted`.
    pub fn apply(&self, command: &mut Command, wanted: bool) -> anyhow::Result<()> {
        self.timeout.into_iter().fold(&mut *command, Command::timeout);
        self.grace.into_iter().fold(&mut *command, Command::grace);
        self.linger.into_iter().fold(&mut *command, Command::linger);
        self.cwd.iter().fold(&mut *command, Command::current_dir);
        if !self.no_stdin && input::exists() {
            command.pipe_stdin();
        }
        for setting in &self.env {
            let mut parts = setting.as_bytes().splitn(2, |&byte| byte == b'=');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
            let value = parts
                .next()
                .map(|value| OsStr::from_bytes(value).into())
                .or_else(|| std::env::var_os(&*name));
            command.env(
                &*name,
                value.with_context(|| format!("--env {name}: that variable is not set here"))?,
            );
        }

        let keep = &self.keep;
        let sizes = [(keep.stdout_head, keep.stdout_tail), (keep.stderr_head, keep.stderr_tail)];
        let has_limits = sizes != [(None, None); 2] && !keep.stop_at_limit;
        if !wanted && (has_limits || keep.sha256 || keep.spool_dir.is_some()) {
            exit::say(
                "the flags for what a record keeps do nothing without --json, --record or --journal",
            );
        }
        for stream in StreamName::BOTH {
            let (default, (head, tail)) = (Limit::default_for(stream), sizes[stream]);
            let mut limit = match (head, tail) {
                _ if !wanted && !keep.stop_at_limit => Limit::new(0, 0),
                (None, None) => default,
                _ => Limit::new(head.unwrap_or(default.head), tail.unwrap_or(default.tail)),
            };
            // The default head of stdout is meant to hold all of it, whatever tail is asked for.
            limit.chosen &= !wanted || head.is_some() || stream == StreamName::Stderr;
            limit.stop = keep.stop_at_limit;
            command.limit(stream, limit);
        }
        keep.spool_dir
            .iter()
            .filter(|_| wanted)
            .fold(command.digest(keep.sha256 && wanted), Command::spool_dir);
        Ok(())
    }
}

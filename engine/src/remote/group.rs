//! Stopping a command on a server that ignores signal requests, by running `kill` there.

use std::task::{Context, Poll};
use std::time::Duration;

use verbatim_core::{Message, Signal};

use crate::call::Handle;
use crate::request::Command;

/// Prints when the process `$p` started, which no later process with its id shares.
const STARTED: &str = r"{ sed 's/.*) //' /proc/$p/stat | cut -d' ' -f20 | grep . || ps -o lstart= -p $p; } 2>/dev/null";

/// Succeeds if the group `$p` has no process left, or only zombies. `kill` also fails on another
/// user's process, so only its words tell.
const HAS_ENDED: &str = r#"case $(export LC_ALL=C; kill -0 -$p 2>&1) in *[Nn]'o such process'*) ;; '') s=$(ps -A -o pgid= -o stat= | grep "^ *$p ") && [ -z "$(echo "$s" | grep -v ' Z')" ];; *) false;; esac"#;

/// Prints the live processes of the session `$p` that have left its group, as `timeout` does.
const STRAYS: &str = r#"cat /proc/[0-9]*/stat 2>/dev/null | sed 's/ .*) / /' | awk -v p=$p '$5 == p && $4 != p && $2 != "Z" { print $1 }'"#;

/// The statuses with which a `kill` command says that it ran. They are unlike a shell's own.
const GROUP_ENDED: u32 = 70;
const GROUP_LIVES: u32 = 71;

/// The process group of one remote command.
#[derive(Debug)]
pub(super) struct Group {
    leader: u32,
    machine: String,
    started: String,
}

impl Group {
    /// A script that fails unless its parent leads a process group, and else describes that in `$1`.
    pub fn describe_parent() -> String {
        format!(r#"p=$PPID; kill -0 -$p 2>/dev/null || exit; set -- "$p $(uname -n) $({STARTED})""#)
    }

    pub fn parse(description: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(description).ok()?.splitn(3, ' ');
        // To `kill`, -1 is everything and -0 is its own group.
        let leader = fields.next()?.parse().ok().filter(|&leader| leader > 1)?;
        let (machine, started) =
            (fields.next()?.into(), fields.next().filter(|it| !it.is_empty())?.into());
        Some(Self { leader, machine, started })
    }

    /// A command that signals the group, and waits a moment for it to end. It does nothing if it
    /// lands on another machine behind the same name, or the id has passed to another process.
    /// While the group has members, the id cannot.
    fn kill(&self, signal: Option<Signal>) -> Command {
        let script = format!(
            r#"p=$1; [ "$(uname -n)" = "$2" ] || exit; t=$({STARTED}); [ -z "$t" ] || [ "$t" = "$3" ] || exit; strays() {{ {STRAYS}; }}; kill -$4 -$p $(strays); for t in 0.01 0.04 0.1 0.1 0; do {HAS_ENDED} && [ -z "$(strays)" ] && exit {GROUP_ENDED}; sleep $t || sleep 1; done; exit {GROUP_LIVES}"#
        );
        let mut command = Command::argv(["/bin/sh", "-c", &script, "sh"]);
        let signal = signal.map_or("0", Signal::name);
        command.args([&self.leader.to_string(), &self.machine, &self.started, signal]);
        command.timeout(Duration::from_secs(30)).grace(Duration::ZERO);
        command
    }
}

/// Signals a group, and then watches it until it has ended.
pub(super) struct Killer {
    group: Group,
    kills: Vec<Handle>,
}

impl Killer {
    pub fn new(group: Group) -> Self {
        Self { group, kills: Vec::new() }
    }

    /// Sends `signal` by a command that `run` starts, and tells what earlier ones have found.
    pub fn tend(
        &mut self,
        cx: &mut Context<'_>,
        signal: Option<Signal>,
        mut run: impl FnMut(Command) -> Handle,
        mut tell: impl FnMut(Message<'_>),
    ) {
        self.kills.extend(signal.map(|signal| run(self.group.kill(Some(signal)))));
        let (mut lives, running) = (false, self.kills.len());
        self.kills.retain(|kill| {
            let Poll::Ready(record) = kill.poll_record(cx) else { return true };
            if let Some(status @ (GROUP_ENDED | GROUP_LIVES)) = record.termination.exit_status {
                tell(Message::GroupKill);
                lives = status == GROUP_LIVES;
                if !lives {
                    tell(Message::GroupEnded);
                }
            }
            false
        });
        if self.kills.len() < running {
            cx.waker().wake_by_ref();
        }
        if lives && self.kills.is_empty() {
            self.kills.push(run(self.group.kill(None)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{self, Stdio};

    use super::*;

    #[test]
    fn only_the_process_that_was_described_is_hit() {
        let describe = format!(r#"{}; echo "$1""#, Group::describe_parent());
        let mut child = process::Command::new("sh")
            .args(["-c", r#"sh -c "$0" && exec sleep 30"#, &describe])
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let description =
            BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let kill = |change: fn(&mut Group), signal| {
            let mut group = Group::parse(description.as_bytes()).unwrap();
            change(&mut group);
            let line =
                String::from_utf8(super::super::shell::line(&group.kill(Some(signal)))).unwrap();
            let status = process::Command::new("sh").args(["-c", &line]).status().unwrap();
            matches!(status.code().unwrap() as u32, GROUP_ENDED | GROUP_LIVES)
        };
        assert!(!kill(|group| group.started.push('0'), Signal::Kill));
        assert!(!kill(|group| group.machine.push('x'), Signal::Kill));
        assert!(kill(|_| {}, Signal::Term));
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
        assert!(Group::parse(b"1 host 5").is_none());
    }
}

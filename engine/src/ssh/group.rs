//! Stopping a command on a server that ignores signal requests, by running `kill` there.

use std::time::Duration;

use verbatim_core::Signal;

use crate::command::Command;

/// Prints when the process `$p` started, which no later process with its id shares.
const STARTED: &str = r"{ sed 's/.*) //' /proc/$p/stat | cut -d' ' -f20 | grep . || ps -o lstart= -p $p; } 2>/dev/null";

/// Shell that fails unless the login shell leads a process group of its own.
pub(super) const LEADS_A_GROUP: &str = "kill -0 -$$";

/// The process group of one remote command.
#[derive(Debug)]
pub(super) struct Group {
    leader: u32,
    machine: String,
    started: String,
}

impl Group {
    /// A shell word with the login shell's id, machine and start.
    pub fn description() -> String {
        format!(r#""$$ $(uname -n) $(p=$$; {STARTED})""#)
    }

    pub fn parse(description: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(description).ok()?.splitn(3, ' ');
        // To `kill`, -1 is everything and -0 is its own group.
        let leader = fields.next()?.parse().ok().filter(|&leader| leader > 1)?;
        let (machine, started) =
            (fields.next()?.into(), fields.next().filter(|it| !it.is_empty())?.into());
        Some(Self { leader, machine, started })
    }

    /// A command that signals the group, unless it lands on another machine behind the same name or
    /// the id has passed to another process. While the group has members, the id cannot.
    pub fn kill(&self, signal: Signal) -> Command {
        let script = format!(
            r#"p=$1; [ "$(uname -n)" = "$2" ] || exit; t=$({STARTED}); [ -z "$t" ] || [ "$t" = "$3" ] && kill -$4 -$p"#
        );
        let mut command = Command::argv(["sh", "-c", &script, "sh"]);
        command.args([&self.leader.to_string(), &self.machine, &self.started, signal.name()]);
        command.timeout(Duration::from_secs(30)).grace(Duration::ZERO);
        command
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
        let script = format!("{LEADS_A_GROUP} && echo {} && exec sleep 30", Group::description());
        let mut child = process::Command::new("sh")
            .args(["-c", &script])
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let description =
            BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let kill = |change: fn(&mut Group), signal| {
            let mut group = Group::parse(description.as_bytes()).unwrap();
            change(&mut group);
            let line = String::from_utf8(super::super::shell::line(&group.kill(signal))).unwrap();
            process::Command::new("sh").args(["-c", &line]).status().unwrap().success()
        };
        assert!(!kill(|group| group.started.push('0'), Signal::Kill));
        assert!(!kill(|group| group.machine.push('x'), Signal::Kill));
        assert!(kill(|_| {}, Signal::Term));
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
        assert!(Group::parse(b"1 host 5").is_none());
    }
}

//! One call of the soak: what it is to do, and what its record may then say.

use std::path::Path;
use std::time::Duration;

use verbatim_sync::{Command, Kind, Record, StreamName};
use verbatim_tests::Dice;
use verbatim_tests::frontend::LOCAL;

/// Lines enough to need a spool, and to pass the limit on the size of a file.
const FLOOD: u64 = 400_000;

pub struct Plan {
    pub number: u64,
    pub host: &'static str,
    lines: [u64; 2],
    /// What it does between its stdout and its stderr.
    mischief: String,
    /// Whether that, and the stderr, are left to a background child.
    in_background: bool,
    linger: Option<Duration>,
}

impl Plan {
    pub fn roll(number: u64, dice: &mut Dice, lab: &Path, may_freeze: bool) -> Self {
        let any_host =
            ["steady", "faulty", "faulty", "restarting", "slow", LOCAL][dice.roll(6) as usize];
        let restart = format!(": > {}; sleep 0.2", lab.join("work/restart").display());
        // These come by the count, so that even a short run has each.
        let (host, mischief, in_background) = match number % 300 {
            _ if may_freeze && number % 4000 == 2100 => {
                ("freezing", "~/relay freeze; sleep 1", number % 8000 == 2100)
            }
            50 => ("faulty", "kill -KILL $PPID", false),
            200 => ("restarting", &*restart, false),
            80 | 230 => ("relayed", "sleep 0.1; ~/relay cut; sleep 0.3", true),
            110 => ("relayed", "~/relay stall; sleep 0.1", number % 600 == 110),
            20 | 170 => (any_host, "sleep 6", true),
            _ if dice.roll(12) == 0 => (any_host, "sleep 0.3", true),
            _ => (any_host, ":", false),
        };
        let mut lines = [(); 2].map(|()| match dice.roll(400) {
            0 => FLOOD,
            1..40 => dice.roll(5000),
            _ => 0,
        });
        if number % 500 < 4 {
            lines[0] = FLOOD;
        }
        let linger = (dice.roll(6) == 0).then(|| Duration::from_millis(100));
        Self { number, host, lines, mischief: mischief.into(), in_background, linger }
    }

    fn status(&self) -> u32 {
        (self.number % 5).saturating_sub(2) as u32
    }

    /// It adds to the tally when it starts, when its stderr is written, and as it exits.
    pub fn command(&self, tally: &Path) -> Command {
        let Self { number, mischief, .. } = self;
        let mark = |event| format!("echo {number} {event} >> {}", tally.display());
        let [stdout, stderr] = self.lines.map(|lines| format!("seq {number} {}", number + lines));
        let (start, wrote, exit) = (mark("start"), mark("wrote"), mark("exit"));
        let (then, status) = (if self.in_background { '&' } else { ';' }, self.status());
        let line = format!(
            "{start}; {stdout}; {{ {mischief}; {stderr} >&2; {wrote}; }} {then} {exit}; exit {status}"
        );
        let mut command = if self.host == LOCAL {
            Command::argv(["sh", "-c", &line])
        } else {
            Command::shell(line)
        };
        self.linger.into_iter().fold(&mut command, Command::linger);
        command
    }

    pub fn check(&self, record: &Record) {
        let (number, exited) = (self.number, record.termination.kind == Kind::Exit);
        assert!(!exited || record.termination.exit_status == Some(self.status()), "{record}");
        for name in StreamName::BOTH {
            let written =
                String::from_iter((number..=number + self.lines[name]).map(|it| format!("{it}\n")));
            let stream = record.stream(name);
            for (offset, bytes) in stream.segments() {
                let is_right = written.as_bytes()[offset as usize..].starts_with(bytes);
                assert!(is_right, "call {number} has a wrong byte in {name}");
            }
            // Only what a background child writes can be left by lingering.
            let was_left =
                self.linger.is_some() && self.in_background && name == StreamName::Stderr;
            if record.conclusive_status().is_some() && !was_left {
                assert_eq!(stream.bytes_seen, Some(written.len() as u64), "call {number} {record}");
            }
        }
    }
}

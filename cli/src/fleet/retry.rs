//! `--retry`.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::ensure;
use verbatim_sync::{Attempts, Command, Record, Text, hosts};

use super::FleetArgs;
use crate::{exit, input};

/// What is left to do of an earlier fleet.
pub struct Retry {
    /// Each host on which the command never started, with the command that it was to get.
    pub calls: Vec<(String, Command)>,
    /// Whether any other is not known to have succeeded.
    pub leaves_failures: bool,
}

impl Retry {
    /// Names the failed hosts that it leaves alone.
    pub fn of(path: &Path, args: &FleetArgs) -> anyhow::Result<Self> {
        let attempts = Attempts::load(path)?;
        let name = |record: &Record| Attempts::destination(record).unwrap_or_default();
        let earlier = Vec::from_iter(attempts.latest().iter().map(|record| (name(record), record)));
        let known = HashSet::<&String>::from_iter(earlier.iter().map(|(name, _)| name));
        let chosen = HashSet::<String>::from_iter(args.hosts.read(known.iter().copied().cloned())?);
        let strangers = hosts::fold(chosen.iter().filter(|it| !known.contains(it)).map(|it| &**it));
        ensure!(
            strangers.is_empty(),
            "nothing was run, since {} has no record of {strangers}",
            path.display()
        );

        let (mut calls, mut left) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (name, record) in
            earlier.iter().filter(|(name, it)| chosen.contains(name) && !it.success())
        {
            match record.retry_safe() {
                true => calls.push((name.clone(), command_of(record))),
                false => left
                    .entry((record.view().headline(), record.view().retry_advice()))
                    .or_default()
                    .push(&**name),
            }
        }
        if !calls.is_empty() {
            check_input(attempts.latest(), args)?;
        }
        for ((ending, advice), names) in &left {
            exit::say(format_args!(
                "left alone: {} ({ending}; {advice})",
                hosts::fold(names.iter().copied())
            ));
        }
        let missing = attempts.missing();
        (missing > 0).then(|| exit::say(exit::missing_hosts(missing)));
        Ok(Self { calls, leaves_failures: !left.is_empty() || missing > 0 })
    }
}

/// Without its input, a command such as `cat > app.conf` would succeed and empty the file.
fn check_input(earlier: &[Record], args: &FleetArgs) -> anyhow::Result<()> {
    let is_supplied = || !args.call.no_stdin && input::is_supplied();
    let had_input = earlier.iter().any(|it| it.stdin.as_ref().is_some_and(|it| it.bytes_sent > 0));
    let is_known = earlier.iter().any(|it| it.termination.was_seen() && !it.retry_safe());
    ensure!(
        !had_input || is_supplied(),
        "nothing was run, since the command had input on stdin before; give it the same again"
    );
    ensure!(
        had_input || is_known || args.call.no_stdin || args.command.is_given() || is_supplied(),
        "nothing was run, since it has ended on no host, and so no record shows whether it needs \
         input; give it the same stdin again, or -n for none"
    );
    Ok(())
}

fn command_of(record: &Record) -> Command {
    fn exactly(text: &Text) -> &OsStr {
        OsStr::from_bytes(text.as_bytes())
    }
    let mut command = match &record.argv {
        Some(words) => Command::argv(words.iter().map(exactly)),
        None => Command::shell(record.command.as_ref().map(exactly).unwrap_or_default()),
    };
    record.cwd.iter().map(exactly).fold(&mut command, Command::current_dir);
    command
}

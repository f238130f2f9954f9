//! What a shell learns of a record.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::Context;
use nix::sys::signal::Signal;
use verbatim_sync::secret::withhold_key;
use verbatim_sync::view::View;
use verbatim_sync::{CutBy, Escaped, Kind, Record, StreamName, Termination};

use crate::outlet::Outlet;

/// The code of every failure that has no other.
pub const OURS: u8 = 255;

pub const CANCELLED: u8 = 130;

const TIMED_OUT: u8 = 124;

/// Writes one line of our own to stderr.
pub fn say(message: impl Display) {
    static STDERR: LazyLock<Mutex<Outlet>> = LazyLock::new(|| Outlet::new(io::stderr()).into());
    let line = format!("verbatim: {}\n", Escaped(withhold_key(message.to_string()).as_bytes()));
    let _ = STDERR.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes());
}

/// Why we are still waiting, though the command has had this `ending`.
pub fn held_open(ending: &Termination) -> String {
    format!(
        "the command {ending}, but something still holds its output open; waiting for that. To leave \
         a process running, redirect it (>/dev/null 2>&1 &), or give --linger"
    )
}

/// A line for each stream that was cut in the record though no one chose that, and one if output
/// that outlived the command was left. Keeping only the ends of a stderr that has been `passed_on`
/// is no loss.
pub fn losses(record: View<'_>, passed_on: bool) -> impl Iterator<Item = String> {
    let cuts = record.streams().filter_map(move |(name, stream)| {
        let (label, cut) = (record.label(name), stream.unchosen_cut()?);
        let is_a_limit = stream.cut_by == Some(CutBy::Call) && record.terminal().is_none();
        if is_a_limit && passed_on && name == StreamName::Stderr {
            return None;
        }
        let cure = if is_a_limit { format!("; --{label}-head sets it") } else { String::new() };
        Some(format!("the record's {label} was {cut}{cure}"))
    });
    let left =
        "something kept the output open after the command ended; reading stopped at --linger";
    cuts.chain(record.streams().any(|(_, stream)| stream.end_chosen).then(|| left.into()))
}

/// Whether it was stopped on request, and not by its deadline.
pub fn was_cancelled(record: &Record) -> bool {
    record.termination.kind == Kind::Cancelled
        || record.cut_short_by().is_some() && record.timed_out != Some(true)
}

/// The exit code for `record`, which may be the `only_copy` of its stdout. Explains any that is not
/// simply the command's status, and any [`losses`].
pub fn report(record: View<'_>, only_copy: bool) -> u8 {
    losses(record, !only_copy).for_each(say);
    let record = record.facts();
    match record.conclusive_status() {
        Some(0) if only_copy && record.stdout.unchosen_cut().is_some() => return OURS,
        Some(status) => return status.try_into().unwrap_or(OURS),
        None => say(format_args!("the command {record}")),
    }
    let ending = &record.termination;
    match ending.kind {
        _ if was_cancelled(record) => CANCELLED,
        _ if record.cut_short_by().is_some() => TIMED_OUT,
        Kind::Signal => {
            let name = ending.exit_signal.as_deref().unwrap_or_default();
            let number =
                format!("SIG{name}").parse::<Signal>().map(|signal| signal as u8).or(name.parse());
            number.ok().and_then(|number| number.checked_add(128)).unwrap_or(OURS)
        }
        Kind::Timeout => TIMED_OUT,
        _ => OURS,
    }
}

/// `code`, unless the output could not be `printed`.
pub fn after_printing(printed: io::Result<()>, code: u8) -> anyhow::Result<u8> {
    match printed.as_ref().map_err(io::Error::kind) {
        // The reader has left, as `head` does, or is stuck, and the command was stopped.
        Err(io::ErrorKind::BrokenPipe | io::ErrorKind::TimedOut) if code == CANCELLED => Ok(code),
        _ => printed.map(|()| code).context("cannot write the output"),
    }
}

/// Of a fleet's file that has been cut down, or parted from its `.pending`.
pub fn missing_hosts(count: usize) -> String {
    format!(
        "incomplete: {count} of the fleet's hosts have no record here, and may or may not have run"
    )
}

//! What a shell learns of a record.

use std::fmt::Display;
use std::io::Write;

use nix::sys::signal::Signal;
use verbatim_sync::view::View;
use verbatim_sync::{CutBy, Escaped, Kind, StreamEnd};

/// The code of every failure that has no other.
pub const OURS: u8 = 255;

pub const CANCELLED: u8 = 130;

/// Writes one line of our own to stderr.
pub fn say(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "verbatim: {}", Escaped(message.to_string().as_bytes()));
}

/// A line for each stream that the disk would not take, and one if output that outlived the
/// command was abandoned.
pub fn losses(record: View<'_>) -> impl Iterator<Item = String> {
    let cut = record.streams().filter(|(_, it)| it.cut_by == Some(CutBy::Disk));
    let cut = cut.map(move |(name, _)| {
        let (label, state) = (record.label(name), record.describe(name));
        format!("{label} was {state}; check the spool directory, and its free space")
    });
    let facts = record.facts();
    let is_abandoned = matches!(facts.termination.kind, Kind::Exit | Kind::Signal)
        && facts.cut_short_by().is_none()
        && record.streams().any(|(_, it)| it.end == Some(StreamEnd::Abandoned));
    let abandoned = "a process kept the output open after the command ended, and anything more \
        that it wrote is lost; a longer --grace waits for it";
    cut.chain(is_abandoned.then(|| abandoned.into()))
}

/// The exit code for `record`. Explains any that is not simply the command's status, and any
/// [`losses`].
pub fn report(record: View<'_>) -> u8 {
    losses(record).for_each(say);
    let record = record.facts();
    let ending = &record.termination;
    let code = match (&ending.kind, ending.exit_status) {
        _ if record.cut_short_by().is_some() => {
            if record.timed_out == Some(true) {
                124
            } else {
                CANCELLED
            }
        }
        (Kind::Exit, Some(status)) if record.transport_error.is_none() => {
            return status.try_into().unwrap_or(OURS);
        }
        (Kind::Signal, _) => {
            let name = ending.exit_signal.as_deref().unwrap_or_default();
            let number =
                format!("SIG{name}").parse::<Signal>().map(|signal| signal as u8).or(name.parse());
            number.ok().and_then(|number| number.checked_add(128)).unwrap_or(OURS)
        }
        (Kind::Timeout, _) => 124,
        (Kind::Cancelled, _) => CANCELLED,
        _ => OURS,
    };
    say(format_args!("the command {record}"));
    code
}

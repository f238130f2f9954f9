//! Output as lines that cannot pose as ours.

use std::fmt::Write;

use super::{character_start, lines};
use crate::Unambiguous;

/// Puts `| ` in front of every line, and escapes whatever else could start one. Nothing of ours
/// starts that way, so output can neither close its block nor pose as a marker.
pub fn quote_lines(bytes: &[u8]) -> String {
    let mut quoted = String::new();
    for line in lines::split(0, bytes) {
        let bar = if line.bytes.is_empty() { "|" } else { "| " };
        let _ = writeln!(quoted, "{bar}{}", Unambiguous::line(&line.bytes));
    }
    quoted
}

/// As much of one end of `bytes` as fits `budget`, with its quoted form.
pub(super) fn fit(bytes: &[u8], budget: usize, from_the_end: bool) -> (usize, String) {
    let mut length = budget.min(bytes.len());
    loop {
        let part = match bytes.len() - length {
            start if from_the_end => {
                &bytes[(start..bytes.len())
                    .take(4)
                    .find(|&it| character_start(bytes, it) == it)
                    .unwrap_or(start)..]
            }
            _ => &bytes[..character_start(bytes, length)],
        };
        let quoted = quote_lines(part);
        if quoted.len() <= budget.saturating_mul(2).saturating_add(8) {
            return (part.len(), quoted);
        }
        length = (length * budget * 2 / quoted.len()).min(length - 1);
    }
}

/// What quoted lines do not show: that the `last` of them has no newline, and that `masks` of their
/// stretches of `*` are not the output's own.
pub(super) fn footnotes(last: &[u8], masks: usize) -> String {
    let mut notes = String::new();
    if last.last().is_some_and(|&byte| byte != b'\n') {
        notes += "[no newline]\n";
    }
    match masks {
        0 => notes,
        1 => notes + "[1 possible secret is masked with *]\n",
        _ => notes + &format!("[{masks} possible secrets are masked with *]\n"),
    }
}

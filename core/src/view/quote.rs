//! Output as lines that cannot pose as ours.

use std::fmt::Write;

use super::{character_start, lines};
use crate::Escaped;

/// Puts `| ` in front of every line, and escapes whatever else could start one. Nothing of ours
/// starts that way, so output can neither close its block nor pose as a marker.
pub fn quote_lines(bytes: &[u8]) -> String {
    let mut quoted = String::new();
    for line in lines::split(0, bytes) {
        quoted += if line.bytes.is_empty() { "|" } else { "| " };
        for (index, cell) in line.bytes.split(|&byte| byte == b'\t').enumerate() {
            let _ = write!(quoted, "{}{}", if index > 0 { "\t" } else { "" }, Escaped(cell));
        }
        quoted.push('\n');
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

/// How many of the last `bytes` fit `budget`, and those as by [`quote_lines`].
pub fn quote_end(bytes: &[u8], budget: usize) -> (usize, String) {
    fit(bytes, budget, true)
}

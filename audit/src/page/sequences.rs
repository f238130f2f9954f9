//! Bounding the work that escape sequences can ask of the terminal emulator.

use verbatim_core::Dimensions;
use vte::{Params, Parser, Perform};

/// How many cells may be touched in playing one stream: some 2,000 full screens of the default size.
const BUDGET: u64 = 160 << 20;

/// Abandons the sequence that it interrupts.
const CANCEL: u8 = 0x18;

/// What the latest byte has completed.
struct Meter {
    size: Dimensions,
    /// About how many cells it touches.
    cost: u64,
    /// A sequence with the same effect and a count no larger than the screen.
    stand_in: Option<String>,
}

impl Perform for Meter {
    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        let (columns, rows) = (u64::from(self.size.columns), u64::from(self.size.rows));
        let first = params.iter().next().and_then(<[u16]>::first).copied().unwrap_or(0);
        let most = match (action, intermediates) {
            ('@' | 'P', []) => columns,
            ('L' | 'M' | 'S' | 'T', []) => rows,
            // Clearing the screen, or switching to the other one.
            ('J', _) => return self.cost = rows * columns,
            ('h', [b'?']) if params.iter().any(|mode| matches!(mode, [47 | 1049])) => {
                return self.cost = params.len() as u64 * rows * columns;
            }
            _ => return,
        };
        let count = u64::from(first).clamp(1, most);
        self.cost = count * (columns + rows);
        self.stand_in = (u64::from(first) > most).then(|| format!("\x1b[{count}{action}"));
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, action: u8) {
        // A reset makes both screens anew.
        if action == b'c' {
            self.cost = 2 * u64::from(self.size.columns) * u64::from(self.size.rows);
        }
    }
}

/// `bytes` with every count cut down to the screen, and without as much of the start as would take
/// the rest past the budget.
pub(super) fn tame(bytes: &[u8], size: Dimensions) -> Vec<u8> {
    let (mut parser, mut tamed, mut costs) = (Parser::new(), Vec::new(), Vec::new());
    for &byte in bytes {
        let mut meter = Meter { size, cost: 0, stand_in: None };
        parser.advance(&mut meter, &[byte]);
        match meter.stand_in {
            Some(sequence) => tamed.extend([CANCEL].into_iter().chain(sequence.bytes())),
            None => tamed.push(byte),
        }
        costs.extend((meter.cost > 0).then_some((tamed.len(), meter.cost)));
    }
    let mut spent = 0;
    let too_much = costs.into_iter().rev().find(|(_, cost)| {
        spent += cost;
        spent > BUDGET
    });
    tamed.split_off(too_much.map_or(0, |(end, _)| end))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: Dimensions = Dimensions { columns: 160, rows: 500 };

    fn played(bytes: &[u8]) -> String {
        let mut parser = vt100::Parser::new(SIZE.rows, SIZE.columns, 0);
        parser.process(bytes);
        parser.screen().contents()
    }

    #[test]
    fn taming_leaves_the_screen_as_it_would_be() {
        let bytes = b"one\r\ntwo\r\nsix\x1b[2;2H\x1b[2@-\x1b[9\x0099@+\x1b[3H\x1b[600L\x1b[1mend";
        assert_eq!(played(&tame(bytes, SIZE)), played(bytes));
    }

    /// Untamed, the first would take hours.
    #[test]
    fn the_costliest_output_is_played_to_its_end() {
        for sequence in
            ["\x1b[65535@", "\x1b[65535L", "\x1b[65535T", "\x1b[2J", "\x1bc", "\x1b[?1049h"]
        {
            let bytes = sequence.repeat((256 << 10) / sequence.len()) + "end";
            assert_eq!(played(&tame(bytes.as_bytes(), SIZE)), "end");
        }
    }
}

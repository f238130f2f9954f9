//! The record as text for a person.

use std::io::{self, Write};

use super::{Row, View};
use crate::Unambiguous;
use crate::record::collect;

impl View<'_> {
    /// Writes the status strip, then each row behind its `seq` and stream, then the ending.
    ///
    /// Output always stands after a `|`, or after a `:` if its line is unfinished there. A `?`
    /// beside the `seq` marks a row whose order relative to the other stream was not observed.
    pub fn write_transcript(&self, mut out: impl Write) -> io::Result<()> {
        let lost = if self.lost_evidence() { ", and output is missing" } else { "" };
        writeln!(out, "{:<10} {}{lost}", "result", self.verdict())?;
        for (name, value) in self.status() {
            writeln!(out, "{name:<10} {value}")?;
        }
        match &self.record.order {
            _ if self.terminal.is_some() => {
                writeln!(out, "\n-- one stream, with echoed input in it --")
            }
            _ if self.record.events.is_empty() => writeln!(out, "\n-- no observed order --"),
            Some(order) => writeln!(out, "\n-- observed order ({order}) --"),
            None => writeln!(out, "\n-- observed order --"),
        }?;
        for row in self.rows() {
            match row {
                Row::Output { seq, ordered, stream, bytes, finished, .. } => {
                    match seq {
                        Some(seq) => write!(out, "{seq:>5}"),
                        None => out.write_all(b"     "),
                    }?;
                    let (doubt, bar) =
                        (if ordered { ' ' } else { '?' }, if finished { '|' } else { ':' });
                    writeln!(
                        out,
                        "{doubt} {} {bar} {}",
                        self.label(stream),
                        Unambiguous::line(bytes)
                    )
                }
                Row::Gap { stream, range: Some(range) } => {
                    writeln!(
                        out,
                        "-- {} gap: {} bytes not kept --",
                        self.label(stream),
                        range.end - range.start
                    )
                }
                Row::Gap { stream, range: None } => {
                    writeln!(
                        out,
                        "-- {} gap: bytes not kept, at an unknown place --",
                        self.label(stream)
                    )
                }
            }?;
        }
        let (warning, ending) = self.closing();
        warning.iter().chain([&ending]).try_for_each(|line| writeln!(out, "-- {line} --"))
    }

    /// As [`write_transcript`](Self::write_transcript).
    pub fn transcript(&self) -> String {
        collect(|text| self.write_transcript(text))
    }
}

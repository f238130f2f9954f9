//! The record as text for an agent, within a budget.

use std::fmt::Write;
use std::ops::Range;

use super::View;
use super::quote::{fit, footnotes};
use crate::{Escaped, Masked, StreamEnd, StreamName};

/// How many bytes of each stream an excerpt shows. Escapes can at most double that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budgets {
    /// Three quarters from its start and one from its end. 16 KiB by default.
    pub stdout: usize,
    /// From its end. 4 KiB by default.
    pub stderr: usize,
}

impl Default for Budgets {
    fn default() -> Self {
        Self { stdout: 16 << 10, stderr: 4 << 10 }
    }
}

impl Budgets {
    /// The budget of one stream.
    pub fn of(self, stream: StreamName) -> usize {
        [self.stdout, self.stderr][stream]
    }
}

/// A part of one stream, for an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Its offsets. It starts later than was asked if those bytes were not kept.
    pub range: Range<u64>,
    /// Its bytes, as by [`quote_lines`](super::quote_lines).
    pub text: String,
    /// Whether anything after it was kept.
    pub has_more: bool,
}

impl View<'_> {
    /// The first bytes that were kept from `offset` on, up to `budget` or a gap.
    pub fn page(&self, stream: StreamName, offset: u64, budget: usize) -> Page {
        let mut later = self
            .record
            .stream(stream)
            .segments()
            .filter(|(start, bytes)| offset < start + bytes.len() as u64 && !bytes.is_empty());
        let (start, bytes) = later.next().map_or((offset, &[][..]), |(start, bytes)| {
            (start.max(offset), &bytes[offset.saturating_sub(start) as usize..])
        });
        // Room for one character, so that paging always moves on.
        let (length, text) = fit(bytes, budget.max(16), false);
        let range = start..start + length as u64;
        Page {
            text: text + &footnotes(&bytes[..length], self.masks_in(stream, &range)),
            range,
            has_more: length < bytes.len() || later.next().is_some(),
        }
    }

    /// How many of the record's masks reach into `range`.
    pub fn masks_in(&self, stream: StreamName, range: &Range<u64>) -> usize {
        let masks = self.record.derived.iter().flat_map(|derived| &derived.masked);
        let end = |mask: &Masked| mask.offset.saturating_add(mask.length).min(range.end);
        masks.filter(|it| it.stream == stream && it.offset.max(range.start) < end(it)).count()
    }

    /// The machine's fields, then each stream in a block of its own. The cost does not depend on
    /// the size of the streams.
    pub fn excerpt(&self, budgets: Budgets) -> String {
        let (record, mut text) = (self.record, String::new());
        let mut field = |name: &str, value: Option<String>| {
            let _ = writeln!(
                text,
                "{name}: {}",
                Escaped(value.as_deref().unwrap_or("null").as_bytes())
            );
        };
        field("call_id", record.id.clone());
        field("termination", Some(record.termination.kind.to_string()));
        field("exit_status", record.termination.exit_status.map(|it| it.to_string()));
        field(
            "exit_signal",
            record.termination.exit_signal.as_ref().map(|name| name.chars().take(64).collect()),
        );
        field("success", Some(record.success().to_string()));
        field("may_be_running", Some(record.may_be_running().to_string()));
        field("retry_safe", Some(record.retry_safe().to_string()));
        field("duration_ms", record.duration_ms.map(|it| it.to_string()));
        field(
            "outcome",
            Some(format!("{}: the command {record}", self.verdict()).chars().take(1024).collect()),
        );
        if let Some(derived) = &record.derived {
            field("derived", Some(derived.kind.clone()));
        }
        text + &self.blocks(budgets)
    }

    /// The part of the [`excerpt`](Self::excerpt) that follows the machine's fields.
    pub fn blocks(&self, budgets: Budgets) -> String {
        self.streams().map(|(name, _)| self.block(name, budgets)).collect()
    }

    /// The block of one stream.
    pub fn block(&self, stream: StreamName, budgets: Budgets) -> String {
        block(*self, stream, budgets.of(stream))
    }
}

fn block(view: View<'_>, name: StreamName, budget: usize) -> String {
    let (label, stream) = (view.label(name), view.record.stream(name));
    let data = &stream.data[..];
    let whole = Some(fit(data, budget, false))
        .filter(|(length, _)| !stream.truncated && *length == data.len());
    let mut text = format!("[{label}]\n");
    if let Some((_, quoted)) = whole {
        text += &(quoted + &footnotes(data, view.masks_in(name, &(0..data.len() as u64))));
    } else {
        // The end of the stream, if that was kept.
        let end = stream
            .tail
            .as_ref()
            .map_or(if stream.truncated { &[][..] } else { data }, |tail| &tail.data);
        let share = if name == StreamName::Stdout { budget / 4 } else { budget };
        let share = share.max(budget.saturating_sub(data.len())).min(end.len());
        let ((first, head), (last, tail)) =
            (fit(data, budget - share, false), fit(end, share, true));
        let kept = match (first, last) {
            _ if stream.retained_ranges().is_none() => {
                format!("{first} bytes, from an unknown place,")
            }
            (0, 0) => "0".into(),
            (0, _) => format!("last {last}"),
            (_, 0) => format!("first {first}"),
            _ => format!("first {first} and last {last}"),
        };
        let seen = stream.bytes_seen.or((!stream.truncated).then_some(stream.bytes_retained));
        let seen = seen.map_or("an unknown number of".into(), |seen| seen.to_string());
        text += &format!("{head}[{label} truncated: kept {kept} of {seen} bytes]\n{tail}");
        let length = stream.tail.as_ref().map_or(0, |tail| tail.offset) + end.len() as u64;
        let shown = [0..first as u64, length - last as u64..length];
        let masks = shown.iter().map(|range| view.masks_in(name, range)).sum();
        text += &footnotes(&end[end.len() - last..], masks);
    }
    match &stream.end {
        Some(StreamEnd::Eof) => text + &format!("[end of {label}]\n"),
        Some(StreamEnd::NotOpened) => format!("[{label} was never opened]\n"),
        Some(end) => text + &format!("[{label} {end}: more may have followed]\n"),
        None => text + &format!("[end of {label}, which was not seen to close]\n"),
    }
}

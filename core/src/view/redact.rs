//! A copy of a record with secrets overwritten.

use std::io::{self, Write};

use super::{Hit, Pattern, View};
use crate::record::collect;
use crate::{
    Bytes, Derived, Dimensions, Masked, Record, StreamName, Target, Termination, TransportError,
};

const MAX_MASKS: usize = 1 << 20;

/// A redaction that would need more than a million separate masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the patterns match in more than {MAX_MASKS} separate places; make them narrower")]
pub struct TooManyMatches;

/// A record with every match overwritten by as many `*`, so that all offsets stay true. It can only
/// be written out; the result loads as a record that is marked as derived.
pub struct Redaction {
    /// Its streams still hold the original bytes.
    record: Record,
    terminal: Option<Dimensions>,
}

impl View<'_> {
    /// Overwrites what `patterns` match: in the streams, across chunks and events, and in the
    /// command, the target and the messages. A secret that a gap has cut may no longer match.
    pub fn redact(&self, patterns: &[Pattern]) -> Result<Redaction, TooManyMatches> {
        // One stray byte must not end a mask in the middle of a secret.
        let widened = Vec::from_iter(patterns.iter().filter_map(Pattern::widened));
        let patterns = || patterns.iter().chain(&widened);
        let mut record = self.record.clone();
        let Derived { mut masked, mut fields, .. } = record.derived.take().unwrap_or(Derived {
            kind: String::new(),
            masked: Vec::new(),
            fields: Vec::new(),
        });
        for pattern in patterns() {
            let mut found = Vec::new();
            for Hit { stream, offset, length, .. } in self.search(pattern) {
                add(&mut found, Masked { stream, offset, length });
                within_limit(&found)?;
            }
            masked = union(masked, found);
            within_limit(&masked)?;
        }

        let mut scrub = |field: &str, text: &[u8]| {
            let (original, mut text) = (Bytes::from(text.to_vec()), text.to_vec());
            patterns()
                .flat_map(|pattern| pattern.find(&original))
                .for_each(|range| text[range].fill(b'*'));
            if text != *original && !fields.iter().any(|known| known == field) {
                fields.push(field.into());
            }
            text
        };
        let words = record.argv.iter_mut().flatten().map(|word| ("argv", word));
        for (field, text) in [("command", &mut record.command), ("cwd", &mut record.cwd)]
            .into_iter()
            .filter_map(|(field, text)| Some((field, text.as_mut()?)))
            .chain(words)
        {
            *text = scrub(field, text.as_bytes())[..].into();
        }
        for (field, text) in strings(&mut record) {
            *text = String::from_utf8_lossy(&scrub(field, text.as_bytes())).into_owned();
        }
        // A digest would let someone test guesses, and a spool is the original.
        for stream in [&mut record.stdout, &mut record.stderr] {
            (stream.sha256, stream.spool) = (None, None);
        }
        record.derived = Some(Derived { kind: "redaction".into(), masked, fields });
        Ok(Redaction { record, terminal: self.terminal })
    }
}

fn within_limit(masks: &[Masked]) -> Result<(), TooManyMatches> {
    if masks.len() > MAX_MASKS { Err(TooManyMatches) } else { Ok(()) }
}

/// In order, with those that touch joined.
fn union(mut masks: Vec<Masked>, more: Vec<Masked>) -> Vec<Masked> {
    masks.extend(more);
    masks.sort_by_key(|mask| (mask.stream as u8, mask.offset));
    masks.into_iter().fold(Vec::new(), |mut merged, mask| {
        add(&mut merged, mask);
        merged
    })
}

/// Adds `mask`, joined to the last one if they touch.
fn add(masks: &mut Vec<Masked>, mask: Masked) {
    let end = |mask: &Masked| mask.offset.saturating_add(mask.length);
    match masks.last_mut() {
        Some(last)
            if last.stream == mask.stream && (last.offset..=end(last)).contains(&mask.offset) =>
        {
            last.length = end(last).max(end(&mask)) - last.offset;
        }
        _ => masks.push(mask),
    }
}

/// The text fields that came from a caller or a server.
fn strings(record: &mut Record) -> Vec<(&'static str, &mut String)> {
    fn of_target(target: &mut Target) -> Vec<&mut String> {
        let own = [
            &mut target.alias,
            &mut target.destination,
            &mut target.user,
            &mut target.host,
            &mut target.host_key,
        ];
        own.into_iter().flatten().chain(target.jumps.iter_mut().flat_map(of_target)).collect()
    }

    (record.target.iter_mut().flat_map(of_target).map(|text| ("target", text)))
        .chain(record.env_names.iter_mut().flatten().map(|text| ("env_names", text)))
        .chain(record.stdout.cut_reason.iter_mut().map(|text| ("stdout", text)))
        .chain(record.stderr.cut_reason.iter_mut().map(|text| ("stderr", text)))
        .chain(record.notes.iter_mut().map(|text| ("notes", text)))
        .chain(messages(&mut record.termination, &mut record.transport_error))
        .collect()
}

/// Those of the text fields that a server can fill.
pub(super) fn messages<'a>(
    ending: &'a mut Termination,
    error: &'a mut Option<TransportError>,
) -> impl Iterator<Item = (&'static str, &'a mut String)> {
    let ending = [&mut ending.exit_signal, &mut ending.signal_message].into_iter().flatten();
    let error = error.iter_mut().flat_map(|it| it.diagnostics.iter_mut().chain([&mut it.message]));
    ending.map(|text| ("termination", text)).chain(error.map(|text| ("transport_error", text)))
}

impl Redaction {
    /// What was overwritten.
    pub fn derived(&self) -> &Derived {
        self.record.derived.as_ref().expect("set by `redact`")
    }

    /// Writes the copy as one line of JSON, with its streams inline.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let view = View { record: &self.record, terminal: self.terminal };
        self.record.write_spliced(
            out,
            |outline| view.shape(outline),
            |stream, offset, bytes| self.mask(stream, offset, bytes),
        )
    }

    /// The copy as one line of JSON.
    pub fn to_json(&self) -> String {
        collect(|json| self.write_json(json))
    }

    fn mask(&self, stream: StreamName, offset: u64, window: &[u8]) -> Option<Vec<u8>> {
        let (masks, mut copy) = (&self.derived().masked, None);
        let index = |at: u64| at.saturating_sub(offset).min(window.len() as u64) as usize;
        let end = |mask: &Masked| mask.offset.saturating_add(mask.length);
        let first =
            masks.partition_point(|mask| (mask.stream as u8, end(mask)) <= (stream as u8, offset));
        for mask in masks[first..]
            .iter()
            .take_while(|it| it.stream == stream && index(it.offset) < window.len())
        {
            copy.get_or_insert_with(|| window.to_vec())[index(mask.offset)..index(end(mask))]
                .fill(b'*');
        }
        copy
    }
}

impl std::fmt::Debug for Redaction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Redaction").field(self.derived()).finish()
    }
}

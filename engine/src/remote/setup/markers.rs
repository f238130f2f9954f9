//! The shell's reports, and taking them out of the output again.
//!
//! A report is a line: a record separator, the call's id, a letter, the number of the copy, and any
//! text. Start-up files may have redirected either stream, so copy 1 goes to stderr and then copy 2
//! to stdout.

use verbatim_core::StreamName;

/// A line that is longer than this is just output.
const MAX_REPORT: usize = 512;

/// The letter of the report that the command is next. Nothing of ours follows it.
pub(super) const DONE: u8 = b'.';

/// POSIX shell, and fish, that reports `letter`. Its `$1` is the text, if it `has_text`.
pub(super) fn report(id: &str, letter: u8, has_text: bool) -> String {
    let (letter, text) = (char::from(letter), if has_text { r#""$1""# } else { "" });
    format!(r"printf '\036{id}{letter}%s\n' 1{text} >&2; printf '\036{id}{letter}%s\n' 2{text}")
}

pub(super) enum Found<'a> {
    Output(&'a [u8]),
    Report(u8, &'a [u8]),
}

pub(super) struct Markers {
    marker: Vec<u8>,
    /// The end of each stream so far, which may be the start of a report.
    held: [Vec<u8>; 2],
    /// Whether a copy of [`DONE`] has come on each stream.
    done: [bool; 2],
    /// Whether its second copy has come on either.
    has_last: bool,
}

impl Markers {
    pub fn new(id: &str) -> Self {
        let marker = format!("\x1e{id}").into_bytes();
        Self { marker, held: Default::default(), done: [false; 2], has_last: false }
    }

    fn is_past(&self, stream: StreamName) -> bool {
        self.done[stream] && self.has_last
    }

    pub fn filter(&mut self, stream: StreamName, bytes: &[u8], mut found: impl FnMut(Found<'_>)) {
        let mut joined = self.take_held(stream);
        let mut rest = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        while !self.is_past(stream)
            && let Some(start) = memchr::memchr_iter(self.marker[0], rest)
                .find(|&at| rest[at..].iter().zip(&self.marker).all(|(left, right)| left == right))
        {
            found(Found::Output(&rest[..start]));
            rest = &rest[start..];
            let line = memchr::memchr(b'\n', &rest[..rest.len().min(MAX_REPORT)]);
            match line.map(|end| &rest[self.marker.len()..end]) {
                Some([letter, copy, text @ ..]) => {
                    self.done[stream] |= *letter == DONE;
                    self.has_last |= (*letter, *copy) == (DONE, b'2');
                    found(Found::Report(*letter, text));
                    rest = &rest[self.marker.len() + text.len() + 3..];
                }
                None if rest.len() < MAX_REPORT => return self.held[stream] = rest.into(),
                _ => found(Found::Output(rest.split_off(..1).unwrap_or_default())),
            }
        }
        found(Found::Output(rest));
    }

    pub fn take_held(&mut self, stream: StreamName) -> Vec<u8> {
        std::mem::take(&mut self.held[stream])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_taken_out_wherever_a_stream_is_split() {
        let stream = b"rc\x1e\x1eid=1text\na\x1ei\x1eid.1\n\x1eid.2\nown\x1eid.2\n\x1e";
        for split in 0..=stream.len() {
            let (mut markers, mut output, mut reports) = (Markers::new("id"), vec![], vec![]);
            for part in [&stream[..split], &stream[split..]] {
                markers.filter(StreamName::Stdout, part, |found| match found {
                    Found::Output(bytes) => output.extend_from_slice(bytes),
                    Found::Report(letter, text) => reports.push([&[letter], text].concat()),
                });
            }
            assert_eq!(output, b"rc\x1ea\x1eiown\x1eid.2\n\x1e");
            assert_eq!(reports, [&b"=text"[..], b".", b"."]);
        }
    }
}

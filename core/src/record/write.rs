//! Writing a record as JSON without holding its streams in memory.

use std::io::{self, Write};

use super::{Record, StreamName};
use crate::Bytes;

/// Quotes inside JSON strings are escaped, so this can only be a field of ours.
const EMPTY_PAYLOAD: &[u8] = br#""data":"""#;

impl Record {
    /// Writes the record as one line of JSON, without the line's end. Memory use does not depend
    /// on the size of the streams.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        self.write_spliced(out, serde_json::to_vec, |_, _, _| None)
    }

    /// A JSON serializer would search the base64 for characters to escape, at a fraction of the
    /// encoder's speed. So `outline` writes everything else, and the payloads are spliced in.
    /// `edit` may replace the bytes at an offset of a stream with as many others.
    pub(crate) fn write_spliced(
        &self,
        mut out: impl Write,
        outline: impl FnOnce(&Self) -> serde_json::Result<Vec<u8>>,
        edit: impl Fn(StreamName, u64, &[u8]) -> Option<Vec<u8>>,
    ) -> io::Result<()> {
        let outline = outline(&self.outline())?;
        let payloads = StreamName::BOTH.into_iter().flat_map(|name| {
            let stream = self.stream(name);
            let inline = stream.segments().skip(stream.spool.is_some().into());
            inline.map(move |(offset, bytes)| (name, offset, bytes))
        });
        let mut written = 0;
        for (found, (name, start, bytes)) in
            memchr::memmem::find_iter(&outline, EMPTY_PAYLOAD).zip(payloads)
        {
            let closing_quote = found + EMPTY_PAYLOAD.len() - 1;
            out.write_all(&outline[written..closing_quote])?;
            bytes.scan_base64(
                |at, window| edit(name, start + at as u64, window),
                |text| out.write_all(text),
            )?;
            written = closing_quote;
        }
        out.write_all(&outline[written..])
    }

    /// The record with every `data` emptied and every count left as it was.
    pub(crate) fn outline(&self) -> Self {
        let mut outline = self.clone();
        for stream in [&mut outline.stdout, &mut outline.stderr] {
            stream.data = Bytes::default();
            stream.tail.iter_mut().for_each(|tail| tail.data = Bytes::default());
        }
        outline
    }

    /// The record as one line of JSON.
    pub fn to_json(&self) -> String {
        collect(|json| self.write_json(json))
    }
}

/// What `write` writes, which must be text.
pub(crate) fn collect(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut text = Vec::new();
    write(&mut text).expect("a vector accepts every write");
    String::from_utf8(text).expect("it is UTF-8")
}

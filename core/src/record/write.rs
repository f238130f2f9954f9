//! Writing a record as JSON without holding its streams in memory.

use std::io::{self, Write};

use super::Record;
use crate::Bytes;

/// Quotes inside JSON strings are escaped, so this can only be a field of ours.
const EMPTY_PAYLOAD: &[u8] = br#""data":"""#;

impl Record {
    /// Writes the record as one line of JSON, without the line's end. Memory use does not depend
    /// on the size of the streams.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        // A JSON serializer would search the base64 for characters to escape, at a fraction of the
        // encoder's speed. So it writes everything else, and the payloads are spliced in.
        let mut outline = self.clone();
        let payloads = outline.take_payloads();
        let outline = serde_json::to_vec(&outline)?;
        let mut written = 0;
        for (found, payload) in memchr::memmem::find_iter(&outline, EMPTY_PAYLOAD).zip(payloads) {
            let closing_quote = found + EMPTY_PAYLOAD.len() - 1;
            out.write_all(&outline[written..closing_quote])?;
            payload.scan_base64(|text| out.write_all(text))?;
            written = closing_quote;
        }
        out.write_all(&outline[written..])
    }

    /// The record as one line of JSON.
    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write_json(&mut json).expect("a vector accepts every write");
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    /// Empties each `data` that is written inline, and returns them in the order of writing.
    fn take_payloads(&mut self) -> Vec<Bytes> {
        let mut payloads = Vec::new();
        for stream in [&mut self.stdout, &mut self.stderr] {
            payloads.extend(stream.spool.is_none().then(|| std::mem::take(&mut stream.data)));
            payloads.extend(stream.tail.as_mut().map(|tail| std::mem::take(&mut tail.data)));
        }
        payloads
    }
}

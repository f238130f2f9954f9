//! Cutting a stream of JSON objects into one text each, however they are laid out.

use std::io::{BufRead, Read};

use super::load::{FileError, MAX_JSON};

/// What may stand between two: space, a BOM, and the syntax of an array.
const BETWEEN: &[u8] = b" \t\r\n,[]\xef\xbb\xbf";

/// How each record that we write begins.
const START: &[u8] = br#"{"version""#;

pub(super) struct Piece {
    pub text: Vec<u8>,
    /// The line that it starts on, and the offset.
    pub line: u64,
    pub offset: u64,
    /// Whether the input ended inside it.
    pub is_torn: bool,
}

pub(super) struct Splitter {
    reader: Box<dyn BufRead + Send>,
    /// A line, of which the part from `at` on has not been used.
    current: Vec<u8>,
    at: usize,
    line: u64,
    /// How many bytes have been read.
    pub offset: u64,
}

impl Splitter {
    pub fn new(reader: impl BufRead + Send + 'static) -> Self {
        Self { reader: Box::new(reader), current: Vec::new(), at: 0, line: 0, offset: 0 }
    }

    fn read_line(&mut self) -> Result<bool, FileError> {
        // Something that is plainly not a record is refused on its first bytes, however long it is.
        let first = self.reader.fill_buf()?.iter().find(|byte| !BETWEEN.contains(byte));
        let limit =
            if self.line == 0 && first.is_some_and(|&it| it != b'{') { 4096 } else { MAX_JSON + 1 };
        self.current.clear();
        let length = (&mut self.reader).take(limit).read_until(b'\n', &mut self.current)? as u64;
        (self.at, self.line, self.offset) = (0, self.line + 1, self.offset + length);
        if length > MAX_JSON { Err(FileError::TooLarge) } else { Ok(length > 0) }
    }

    /// What is not an object ends with its line, so that damage costs one record and no more.
    pub fn next(&mut self) -> Result<Option<Piece>, FileError> {
        loop {
            self.at +=
                self.current[self.at..].iter().take_while(|byte| BETWEEN.contains(byte)).count();
            if self.at < self.current.len() {
                break;
            } else if !self.read_line()? {
                return Ok(None);
            }
        }
        let offset = self.offset - (self.current.len() - self.at) as u64;
        let mut piece = Piece { text: Vec::new(), line: self.line, offset, is_torn: false };
        let mut depth = 0;
        loop {
            let rest = &self.current[self.at..];
            let end = if depth == 0 && rest[0] != b'{' {
                Some(rest.len())
            } else {
                close(rest, &mut depth)
            };
            let length = end.unwrap_or(rest.len());
            if piece.text.is_empty() && self.at == 0 && rest[length..].trim_ascii().is_empty() {
                piece.text = std::mem::take(&mut self.current);
            } else {
                piece.text.extend(&rest[..length]);
                self.at += length;
            }
            if piece.text.len() as u64 > MAX_JSON {
                return Err(FileError::TooLarge);
            }
            piece.is_torn = end.is_none() && !self.read_line()?;
            if end.is_some() || piece.is_torn || self.current.starts_with(START) {
                return Ok(Some(piece));
            }
        }
    }
}

/// Where in `line` the object closes that is open to `depth`. No string spans lines.
fn close(line: &[u8], depth: &mut usize) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr3(b'"', b'{', b'}', &line[at..])? + 1;
        match line[at - 1] {
            b'{' => *depth += 1,
            b'}' if *depth == 1 => return Some(at),
            b'}' => *depth -= 1,
            _ => loop {
                at += memchr::memchr2(b'"', b'\\', line.get(at..)?)? + 1;
                if line[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
        }
    }
}

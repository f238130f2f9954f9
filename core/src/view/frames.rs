//! Messages inside stdout, live or from a record.

use serde::de::{DeserializeOwned, IgnoredAny};

/// How messages are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    /// One on each line. Blank lines are passed over.
    Lines,
    /// The same, and a line that is not JSON is an error.
    JsonLines,
    /// Each follows its length, as four bytes, the most significant first.
    LengthPrefixed,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame<B = Vec<u8>> {
    /// Where its bytes start in stdout.
    pub offset: u64,
    /// Its bytes, without the length or the line's end.
    pub bytes: B,
}

/// Where stdout stops making sense, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at byte {offset} of stdout")]
#[non_exhaustive]
pub struct FrameError {
    /// The byte.
    pub offset: u64,
    /// What is wrong there.
    pub problem: String,
}

impl<B: AsRef<[u8]>> Frame<B> {
    /// The message as one JSON value.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, FrameError> {
        let bytes = self.bytes.as_ref();
        // serde_json checks only the strings that it keeps.
        serde_json::from_str(text(self.offset, bytes)?).map_err(|error| {
            let line = super::lines::split(0, bytes).nth(error.line().saturating_sub(1));
            let column = error.column().saturating_sub(usize::from(!error.is_eof())) as u64;
            let at = line.map_or(bytes.len() as u64, |line| line.offset + column);
            let words = error.to_string();
            let words = words.rsplit_once(" at line ").map_or(&*words, |(words, _)| words);
            FrameError {
                offset: self.offset + at,
                problem: format!("invalid JSON ({})", crate::Escaped(words.as_bytes())),
            }
        })
    }
}

/// `bytes`, which start at `offset`, as UTF-8.
pub(super) fn text(offset: u64, bytes: &[u8]) -> Result<&str, FrameError> {
    str::from_utf8(bytes).map_err(|error| FrameError {
        offset: offset + error.valid_up_to() as u64,
        problem: "invalid UTF-8".into(),
    })
}

/// The largest message.
const MAX_FRAME: usize = 64 << 20;

impl Framing {
    /// Takes the first whole message off `rest`, which starts at `offset`. `ended` says that no more
    /// will come; `searched` is how much of it is known to hold no end of a line.
    pub(super) fn take<'a>(
        self,
        offset: &mut u64,
        rest: &mut &'a [u8],
        searched: usize,
        ended: bool,
    ) -> Result<Option<Frame<&'a [u8]>>, FrameError> {
        let blank = if self == Self::LengthPrefixed {
            0
        } else {
            rest.len() - rest.trim_ascii_start().len()
        };
        (*offset, *rest) = (*offset + blank as u64, &rest[blank..]);
        let fail = |problem: &str| Err(FrameError { offset: *offset, problem: problem.into() });
        let (start, length, trailer) = match self {
            _ if rest.is_empty() => return Ok(None),
            Self::Lines | Self::JsonLines => match memchr::memchr(b'\n', &rest[searched..]) {
                Some(end) => (0, searched + end, 1),
                None => (0, rest.len(), usize::from(!ended)),
            },
            Self::LengthPrefixed => {
                (4, rest.first_chunk().map_or(0, |it| u32::from_be_bytes(*it) as usize), 0)
            }
        };
        if length > MAX_FRAME {
            return fail("a message of over 64 MiB begins");
        }
        let Some(taken) = rest.split_off(..start + length + trailer) else {
            return if ended { fail("an unfinished message begins") } else { Ok(None) };
        };
        let frame = Frame { offset: *offset + start as u64, bytes: &taken[start..][..length] };
        *offset += taken.len() as u64;
        if self == Self::JsonLines {
            frame.json::<IgnoredAny>()?;
        }
        Ok(Some(frame))
    }
}

/// Cuts a live stdout into messages, however its chunks fall. They are provisional until
/// [`Adapter::finish`](super::Adapter::finish) has checked how the command ended.
#[derive(Clone, Debug)]
pub struct Framer {
    framing: Framing,
    /// Until it has been seen.
    marker: Option<Vec<u8>>,
    /// Where `pending` starts.
    offset: u64,
    pending: Vec<u8>,
    failure: Option<FrameError>,
}

impl Framer {
    pub(super) fn new(framing: Framing, marker: Option<Vec<u8>>) -> Self {
        Self { framing, marker, offset: 0, pending: Vec::new(), failure: None }
    }

    /// Takes the chunk of stdout at `offset`, and returns the messages that it completes. After an
    /// error, which comes once the messages before it have been returned, it takes no more.
    pub fn push(&mut self, offset: u64, chunk: &[u8]) -> Result<Vec<Frame>, FrameError> {
        if offset != self.seen() {
            self.failure.get_or_insert(FrameError {
                offset: self.seen(),
                problem: "output was missed".into(),
            });
        }
        let mut searched = self.pending.len();
        self.pending.extend_from_slice(if self.failure.is_none() { chunk } else { &[] });
        if let Some(marker) = &self.marker {
            let found = memchr::memmem::find(&self.pending, marker).map(|at| at + marker.len());
            let skipped = found.unwrap_or(self.pending.len().saturating_sub(marker.len()));
            self.pending.drain(..skipped);
            (self.offset, searched) = (self.offset + skipped as u64, 0);
            self.marker.take_if(|_| found.is_some());
        }
        self.take_all(searched, false)
    }

    pub(super) fn seen(&self) -> u64 {
        self.offset + self.pending.len() as u64
    }

    pub(super) fn awaits_marker(&self) -> bool {
        self.marker.is_some()
    }

    pub(super) fn take_all(
        &mut self,
        mut searched: usize,
        ended: bool,
    ) -> Result<Vec<Frame>, FrameError> {
        let (mut frames, mut rest) = (Vec::new(), &self.pending[..]);
        while self.failure.is_none() && self.marker.is_none() {
            match self.framing.take(
                &mut self.offset,
                &mut rest,
                std::mem::take(&mut searched),
                ended,
            ) {
                Ok(Some(Frame { offset, bytes })) => {
                    frames.push(Frame { offset, bytes: bytes.to_vec() })
                }
                Ok(None) => break,
                Err(error) => self.failure = Some(error),
            }
        }
        self.pending.drain(..self.pending.len() - rest.len());
        self.failure.clone().filter(|_| frames.is_empty()).map_or(Ok(frames), Err)
    }
}

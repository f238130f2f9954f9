//! One host's live output, as lines.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

use verbatim_core::StreamName;
use verbatim_core::view::{Line, LineBuffer};

use crate::call::{Live, Reader};

/// A longer line is given in pieces.
const LONGEST: usize = 64 << 10;

pub(super) struct Lines {
    reader: Reader,
    buffers: [LineBuffer; 2],
    ready: VecDeque<(StreamName, Line<'static>)>,
}

impl Lines {
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            buffers: [(); 2].map(|()| LineBuffer::with_limit(LONGEST)),
            ready: VecDeque::new(),
        }
    }

    /// `None` after the last.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<(StreamName, Line<'static>)>> {
        while self.ready.is_empty() {
            match ready!(self.reader.poll_next(cx)) {
                Some(Live::Output { stream, offset, bytes, .. }) => {
                    self.ready.extend(
                        self.buffers[stream]
                            .push(offset, &bytes)
                            .into_iter()
                            .map(|it| (stream, it)),
                    );
                }
                Some(_) => {}
                None => {
                    let last = StreamName::BOTH
                        .map(|stream| Some((stream, self.buffers[stream].finish()?)));
                    self.ready.extend(last.into_iter().flatten());
                    break;
                }
            }
        }
        Poll::Ready(self.ready.pop_front())
    }
}

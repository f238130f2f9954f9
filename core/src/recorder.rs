use std::time::Duration;

use crate::store::MemoryStore;
use crate::{Action, Capture, Message, Policy, Record, Request};

/// A [`Capture`] that keeps its output in memory: all that another SSH library needs to make a
/// record.
#[derive(Debug)]
pub struct Recorder {
    capture: Capture,
    stores: [MemoryStore; 2],
}

impl Recorder {
    /// A recorder of a command that has not been sent yet.
    pub fn new(policy: Policy) -> Self {
        Self { stores: Default::default(), capture: Capture::new(policy) }
    }

    /// As [`Capture::handle`]. Output is stored before `emit` sees it.
    #[inline]
    pub fn handle<'a>(
        &mut self,
        now: Duration,
        message: Message<'a>,
        mut emit: impl FnMut(Action<'a>),
    ) {
        self.capture.handle(now, message, |action| {
            match &action {
                Action::Truncate { stream, range } => {
                    self.stores[*stream].gap.extend(range.clone())
                }
                Action::Append { stream, offset, bytes } => {
                    self.stores[*stream].append(*offset, bytes)
                }
                _ => {}
            }
            emit(action);
        });
    }

    /// The capture, to ask when it next needs the time or whether it is done.
    pub fn capture(&self) -> &Capture {
        &self.capture
    }

    /// As [`Capture::finish`].
    pub fn finish(self, request: Request, finished_at: Option<String>) -> Record {
        self.capture.finish(request, self.stores.map(MemoryStore::finish), finished_at)
    }
}

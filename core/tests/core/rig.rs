//! A recorder on a virtual clock.

use std::time::Duration;

pub use verbatim_core::StreamName::{Stderr, Stdout};
pub use verbatim_core::*;

pub struct Rig {
    recorder: Recorder,
    pub now: Duration,
    /// Signals, closes and the termination, with the millisecond of each.
    pub orders: Vec<(u128, Action<'static>)>,
}

impl Rig {
    pub fn new(adjust: impl FnOnce(&mut Policy)) -> Self {
        let mut policy = Policy::default();
        adjust(&mut policy);
        Self { recorder: Recorder::new(policy), now: Duration::ZERO, orders: Vec::new() }
    }

    pub fn started(adjust: impl FnOnce(&mut Policy)) -> Self {
        Self::new(adjust).send([Message::Dispatched, Message::Started])
    }

    pub fn send<'a>(mut self, messages: impl IntoIterator<Item = Message<'a>>) -> Self {
        for message in messages {
            self.recorder.handle(self.now, message, |action| {
                let order = match action {
                    Action::Signal(signal) => Action::Signal(signal),
                    Action::Close => Action::Close,
                    Action::Terminate => Action::Terminate,
                    _ => return,
                };
                self.orders.push((self.now.as_millis(), order));
            });
        }
        self
    }

    /// Jumps from one wake-up to the next until `ms` more have passed.
    pub fn wait(mut self, ms: u64) -> Self {
        let end = self.now + Duration::from_millis(ms);
        while let Some(due) = self.recorder.capture().wake_at().filter(|&due| due <= end) {
            self.now = due;
            self = self.send([Message::Tick]);
        }
        self.now = end;
        self
    }

    pub fn is_done(&self) -> bool {
        self.recorder.capture().is_done()
    }

    pub fn is_held_open(&self) -> bool {
        self.recorder.capture().held_open().is_some()
    }

    pub fn record(self) -> Record {
        assert!(self.is_done(), "the capture has not ended");
        self.recorder.finish(Request::default(), None)
    }
}

pub fn out(bytes: &[u8]) -> Message<'_> {
    Message::data(Stdout, bytes)
}

pub fn err(bytes: &[u8]) -> Message<'_> {
    Message::data(Stderr, bytes)
}

pub fn killed(name: &str) -> Message<'_> {
    Message::ExitSignal { name, core_dumped: None, message: None }
}

pub fn exit(status: u32) -> [Message<'static>; 3] {
    [Message::ExitStatus(status), Message::EndOfStream(Stdout), Message::EndOfStream(Stderr)]
}

pub fn error(phase: Phase, code: &str) -> TransportError {
    TransportError::new(phase, code, "it broke")
}

pub fn timeout(ms: u64) -> impl FnOnce(&mut Policy) {
    move |policy| policy.timeout = Some(Duration::from_millis(ms))
}

/// Events as `(seq, stream, offset, length)`.
pub fn ranges(record: &Record) -> Vec<(Option<u64>, StreamName, u64, u64)> {
    record.events.iter().map(|it| (it.seq, it.stream, it.offset, it.length)).collect()
}

//! The caller's choices about one capture.

use std::time::Duration;

use crate::{Keep, Order, StreamName};

/// How much of a stream to keep. The rest is counted and discarded; reading never stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    /// How many of the first bytes to keep.
    pub head: u64,
    /// How many of the last bytes to keep.
    pub tail: u64,
    /// Whether to stop the command when the first byte is discarded.
    pub stop: bool,
    /// Whether the caller set this limit, and so expects a cut.
    pub chosen: bool,
}

impl Limit {
    /// Keeps the first `head` and the last `tail` bytes.
    pub const fn new(head: u64, tail: u64) -> Self {
        Self { head, tail, stop: false, chosen: true }
    }

    /// 256 MiB and 64 KiB of stdout; 16 KiB and 240 KiB of stderr.
    pub const fn default_for(stream: StreamName) -> Self {
        let (head, tail) = match stream {
            StreamName::Stdout => (256 << 20, 64 << 10),
            StreamName::Stderr => (16 << 10, 240 << 10),
        };
        Self { head, tail, stop: false, chosen: false }
    }

    /// Also stops the command at the limit.
    pub const fn then_stop(self) -> Self {
        Self { stop: true, ..self }
    }

    pub(crate) fn keep(&self) -> Keep {
        match (self.head, self.tail) {
            (_, 0) => Keep::Head,
            (0, _) => Keep::Tail,
            _ => Keep::HeadTail,
        }
    }
}

/// The limits and times of one capture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Policy {
    /// The limits of stdout and of stderr.
    pub limits: [Limit; 2],
    /// How many events keep their place in the order: the first half and the last. 4,096.
    pub max_events: usize,
    /// When to stop the command, counted from the start of the call. None by default.
    pub timeout: Option<Duration>,
    /// The time from TERM to KILL. 5 s.
    pub grace: Duration,
    /// The silence after an exit that ends reading. By default, only the streams' end does.
    pub linger: Option<Duration>,
    /// Whether to compute a SHA-256 of every byte seen on each stream.
    pub digest: bool,
    /// Whether to signal the processes that hold the streams open after the exit, once `linger`, the
    /// deadline or a cancel ends the wait for them.
    pub cleanup: bool,
    /// Whose observation the order of the messages is.
    pub order: Order,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            limits: StreamName::BOTH.map(Limit::default_for),
            max_events: 4096,
            timeout: None,
            grace: Duration::from_secs(5),
            linger: None,
            digest: false,
            cleanup: false,
            order: Order::Wire,
        }
    }
}

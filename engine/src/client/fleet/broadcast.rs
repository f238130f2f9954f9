//! One stdin for many calls, each of which reads it from the start and at its own pace.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;

use super::tape::Tape;
use crate::call::{Handle, Input, Sink, Source};
use crate::runtime::Runtime;
use crate::runtime::Wakers;

/// How far the writer may be ahead of the fastest call.
const LEAD: usize = 1 << 20;

pub(super) struct Broadcast(Mutex<State>);

struct State {
    tape: Tape,
    source: Source,
    feeds: Vec<Feed>,
    /// The most that any call has taken.
    furthest: u64,
    expects_more_calls: bool,
    pump: Wakers,
    writers: Wakers,
}

struct Feed {
    call: Handle,
    input: Input,
    offset: u64,
}

impl Broadcast {
    pub fn start(runtime: &dyn Runtime) -> Arc<Self> {
        let broadcast = Arc::new(Self(Mutex::new(State {
            tape: Tape::default(),
            source: Source::Untaken,
            feeds: Vec::new(),
            furthest: 0,
            expects_more_calls: true,
            pump: Wakers::default(),
            writers: Wakers::default(),
        })));
        let pumped = broadcast.clone();
        runtime.spawn(Box::pin(poll_fn(move |cx| pumped.0.lock().pump(cx))));
        broadcast
    }

    pub fn feed(&self, call: &Handle) {
        let mut state = self.0.lock();
        state.feeds.extend(call.take_input().map(|input| Feed {
            call: call.clone(),
            input,
            offset: 0,
        }));
        state.pump.wake();
    }

    pub fn expect_no_more(&self) {
        let mut state = self.0.lock();
        if std::mem::take(&mut state.expects_more_calls) {
            state.pump.wake();
        }
    }

    pub fn has_failed(&self) -> bool {
        self.0.lock().source == Source::Failed
    }
}

impl State {
    fn is_over(&self) -> bool {
        !self.expects_more_calls && self.feeds.is_empty()
    }

    fn has_room(&self) -> bool {
        self.tape.len() - self.furthest < LEAD as u64
    }

    fn pump(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Self { tape, source, feeds, furthest, .. } = self;
        feeds.retain_mut(|feed| {
            let wants_more = feed.advance(cx, tape, *source);
            *furthest = feed.offset.max(*furthest);
            wants_more
        });
        if !self.expects_more_calls {
            self.tape
                .forget_before(self.feeds.iter().map(|feed| feed.offset).min().unwrap_or(u64::MAX));
        }
        if self.has_room() || self.is_over() {
            self.writers.wake();
        }
        if self.is_over() { Poll::Ready(()) } else { self.pump.park(cx) }
    }
}

impl Feed {
    /// Passes on what the call has room for, and returns whether it wants more. An input that is
    /// dropped unclosed cancels its call.
    fn advance(&mut self, cx: &mut Context<'_>, tape: &mut Tape, source: Source) -> bool {
        if source == Source::Failed || self.call.poll_finished(cx).is_ready() {
            return false;
        }
        while self.offset < tape.len() {
            match tape.with_piece(self.offset, |piece| self.input.poll_write(cx, piece)) {
                Ok(Poll::Ready(Ok(count))) => self.offset += count as u64,
                Ok(Poll::Pending) => return true,
                Ok(Poll::Ready(Err(_))) | Err(_) => return false,
            }
        }
        if source == Source::Closed {
            self.input.close();
        }
        source != Source::Closed
    }
}

impl Sink for Broadcast {
    fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut state = self.0.lock();
        if state.is_over() || state.source != Source::Open {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        if !state.has_room() {
            return state.writers.park(cx);
        }
        let bytes = &bytes[..bytes.len().min(LEAD)];
        state.pump.wake();
        Poll::Ready(state.tape.append(bytes).map(|()| bytes.len()))
    }

    fn advance(&self, from: Source, to: Source) -> bool {
        let mut state = self.0.lock();
        let applies = state.source == from;
        if applies {
            state.source = to;
            state.pump.wake();
        }
        applies
    }
}

/// Leaves out the input, which may be secret.
impl std::fmt::Debug for Broadcast {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Broadcast").finish_non_exhaustive()
    }
}

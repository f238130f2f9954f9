//! One command on many hosts.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{By, Record, Termination};

use super::Engine;
use super::broadcast::Broadcast;
use crate::call::{Handle, Input, Sink, Source};
use crate::request::{Command, Destination, Error};
use crate::runtime::Wakers;

/// Calls in progress on many hosts. Clones refer to the same calls.
#[derive(Clone, Debug)]
pub struct Fleet(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    engine: Arc<Engine>,
    command: Command,
    parallel: usize,
    /// Connections that stayed open would run a long list out of descriptors.
    keeps_connections: bool,
    input: Option<Arc<Broadcast>>,
    unstarted: VecDeque<(usize, Destination)>,
    running: Vec<Running>,
    /// Why no more hosts are to start.
    withheld: Option<By>,
    is_left_to_finish: bool,
    readers: Wakers,
}

#[derive(Debug)]
struct Running {
    index: usize,
    call: Handle,
    was_held_open: bool,
}

impl Fleet {
    /// Checks every destination, and then starts the first `parallel` calls. Each call's timeout
    /// counts from its own start.
    pub fn start(
        engine: Arc<Engine>,
        destinations: impl IntoIterator<Item = Destination>,
        command: Command,
        parallel: usize,
    ) -> Result<Self, Error> {
        let destinations = destinations.into_iter().map(Destination::normalized_in_list);
        let destinations = destinations.collect::<Result<Vec<_>, _>>()?;
        engine.check(&command)?;
        let mut state = State {
            input: command.piped.then(|| Broadcast::start(engine.runtime())),
            engine,
            command,
            parallel: parallel.max(1),
            keeps_connections: destinations.len() <= parallel,
            unstarted: destinations.into_iter().enumerate().collect(),
            running: Vec::new(),
            withheld: None,
            is_left_to_finish: false,
            readers: Wakers::default(),
        };
        state.fill();
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    /// The writer of a piped stdin, the first time that it is asked for. Every host gets all of it.
    pub fn take_input(&self) -> Option<Input> {
        Input::take(self.0.lock().input.clone()?)
    }

    /// The next record to be finished, with the position of its destination. A host starts in the
    /// place of a finished one only when the next record is asked for, so the caller can stop first.
    pub fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<(usize, Record)>> {
        let mut state = self.0.lock();
        state.input.iter().for_each(|input| _ = input.advance(Source::Untaken, Source::Closed));
        state.fill();
        let finished = state.running.iter().enumerate().find_map(|(slot, it)| {
            let Poll::Ready(record) = it.call.poll_record(cx) else { return None };
            Some((slot, record))
        });
        match finished {
            Some((slot, record)) => {
                state.readers.wake();
                Poll::Ready(Some((state.running.remove(slot).index, record)))
            }
            None if state.running.is_empty() => Poll::Ready(None),
            None => state.readers.park(cx),
        }
    }

    /// The next host on which the command has ended and something [holds its streams
    /// open](Handle::poll_held_open). `None` once every record has been taken.
    pub fn poll_held_open(&self, cx: &mut Context<'_>) -> Poll<Option<(usize, Termination)>> {
        let mut state = self.0.lock();
        for running in state.running.iter_mut().filter(|it| !it.was_held_open) {
            if let Poll::Ready(Some(ending)) = running.call.poll_held_open(cx) {
                running.was_held_open = true;
                return Poll::Ready(Some((running.index, ending)));
            }
        }
        let is_over = state.running.is_empty() && state.unstarted.is_empty();
        if is_over { Poll::Ready(None) } else { state.readers.park(cx) }
    }

    /// Starts no more hosts, and leaves the running calls to finish: closing the client waits for
    /// them. Every host still gets a record.
    pub fn stop(&self) {
        let mut state = self.0.lock();
        state.running.iter().for_each(|it| it.call.leave_to_finish());
        state.is_left_to_finish = true;
        state.withhold(By::Caller);
    }

    /// Stops the running calls. Every host still gets a record, which for those not yet reached
    /// says that nothing was sent.
    pub fn cancel(&self, by: By) {
        let mut state = self.0.lock();
        state.running.iter().for_each(|it| it.call.cancel(by.clone()));
        state.withhold(by);
    }

    /// Cancels the calls because no one will read their records, unless they were left to finish.
    pub fn abandon(&self) {
        if !self.0.lock().is_left_to_finish {
            self.cancel(By::Dropped);
        }
    }
}

impl State {
    fn withhold(&mut self, by: By) {
        self.withheld.get_or_insert(by);
        self.input.iter().for_each(|input| input.expect_no_more());
    }

    fn fill(&mut self) {
        while self.running.len() < self.parallel
            && let Some((index, destination)) = self.unstarted.pop_front()
        {
            if self.input.as_ref().is_some_and(|input| input.has_failed()) {
                self.withhold(By::Caller);
            }
            let start = || {
                self.engine
                    .submit(&destination, self.command.clone(), false, self.keeps_connections)
                    .ok()
            };
            // Only a closed client refuses a call that has been checked.
            let call = self.withheld.is_none().then(start).flatten().unwrap_or_else(|| {
                let by = self.withheld.clone().unwrap_or(By::Dropped);
                self.engine.withhold(&destination, self.command.clone(), by)
            });
            self.input.iter().for_each(|input| input.feed(&call));
            self.running.push(Running { index, call, was_held_open: false });
            self.readers.wake();
        }
        if self.unstarted.is_empty() {
            self.input.iter().for_each(|input| input.expect_no_more());
        }
    }
}

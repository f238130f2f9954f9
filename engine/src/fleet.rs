//! One command on many hosts.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{By, Record};

use crate::call::Handle;
use crate::command::Command;
use crate::destination::Destination;
use crate::engine::Engine;
use crate::error::Error;
use crate::wakers::Wakers;

/// Calls in progress on many hosts. Clones refer to the same calls.
#[derive(Clone, Debug)]
pub struct Fleet(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    engine: Arc<Engine>,
    command: Command,
    parallel: usize,
    unstarted: VecDeque<(usize, Destination)>,
    running: Vec<(usize, Handle)>,
    cancelled: Option<By>,
    readers: Wakers,
}

impl Fleet {
    /// Checks every destination, and then starts the first `parallel` calls. Each call's timeout
    /// counts from its own start.
    pub fn start(
        engine: Arc<Engine>,
        destinations: impl IntoIterator<Item = Destination>,
        mut command: Command,
        parallel: usize,
    ) -> Result<Self, Error> {
        let destinations: Vec<_> =
            destinations.into_iter().map(Destination::normalized).collect::<Result<_, _>>()?;
        engine.check(&command)?;
        // Connections that lingered would run a long list out of descriptors.
        (command.piped, command.keeps_connection) = (false, destinations.len() <= parallel);
        let unstarted = destinations.into_iter().enumerate().collect();
        let (running, readers) = Default::default();
        let mut state = State {
            engine,
            command,
            parallel: parallel.max(1),
            unstarted,
            running,
            cancelled: None,
            readers,
        };
        state.fill();
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    /// The next record to be finished, with the position of its destination.
    pub fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<(usize, Record)>> {
        let mut state = self.0.lock();
        let finished =
            state.running.iter().enumerate().find_map(|(slot, (index, call))| {
                match call.poll_record(cx) {
                    Poll::Ready(record) => Some((slot, *index, record)),
                    Poll::Pending => None,
                }
            });
        match finished {
            Some((slot, index, record)) => {
                state.running.remove(slot);
                state.fill();
                state.readers.wake();
                Poll::Ready(Some((index, record)))
            }
            None if state.running.is_empty() => Poll::Ready(None),
            None => state.readers.park(cx),
        }
    }

    /// Stops the running calls. Every host still gets a record, which for those not yet reached
    /// says that nothing was sent.
    pub fn cancel(&self, by: By) {
        let mut state = self.0.lock();
        state.running.iter().for_each(|(_, call)| call.cancel(by.clone()));
        state.cancelled.get_or_insert(by);
    }
}

impl State {
    fn fill(&mut self) {
        while self.running.len() < self.parallel
            && let Some((index, destination)) = self.unstarted.pop_front()
        {
            let start = || self.engine.start(destination.clone(), self.command.clone(), false).ok();
            // Only a closed client refuses a call that has been checked.
            let call = self.cancelled.is_none().then(start).flatten().unwrap_or_else(|| {
                self.engine.withhold(
                    &destination,
                    self.command.clone(),
                    self.cancelled.clone().unwrap_or(By::Dropped),
                )
            });
            self.running.push((index, call));
        }
    }
}

//! A fleet in progress.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use verbatim_core::view::Line;
use verbatim_core::{By, Record, StreamName, Termination};

use super::FleetPlan;
use super::broadcast::Broadcast;
use super::host::Host;
use super::lines::Lines;
use super::record_log::open_logs;
use super::witness::{Witnessed, Witnesses};
use crate::call::{Handle, Input, Sink, Source};
use crate::client::Engine;
use crate::request::{Error, Lag};
use crate::runtime::Wakers;

/// Calls in progress on many hosts. Clones refer to the same calls.
#[derive(Clone)]
pub struct Fleet(Arc<Mutex<State>>);

/// News of the host at a position in a fleet's list.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would only be in the caller's way")]
pub enum FleetEvent {
    /// A line of its output, if the plan is [live](FleetPlan::live). One of over 64 KiB comes in pieces.
    Line(usize, StreamName, Line<'static>),
    /// Its record, after its last line.
    Finished(usize, Record),
}

struct State {
    engine: Arc<Engine>,
    parallel: usize,
    /// How many more hosts may fail.
    failures_left: usize,
    is_live: bool,
    /// Connections that stayed open would run a long list out of descriptors.
    keeps_connections: bool,
    input: Option<Arc<Broadcast>>,
    witnesses: Option<Arc<Witnesses>>,
    unstarted: VecDeque<Host>,
    running: VecDeque<Running>,
    /// Why no more hosts are to start.
    withheld: Option<By>,
    is_left_to_finish: bool,
    readers: Wakers,
}

struct Running {
    index: usize,
    call: Handle,
    lines: Option<Lines>,
    witnessed: Option<Arc<Witnessed>>,
    was_held_open: bool,
}

impl Fleet {
    /// Checks every call, and then starts the first ones. Each call's timeout counts from its own start.
    /// It blocks only to prepare a file of records.
    pub fn start(engine: Arc<Engine>, plan: FleetPlan) -> Result<Self, Error> {
        let FleetPlan { hosts, parallel, max_failures, is_live, record, retry, mut witnesses } =
            plan;
        if max_failures == Some(0) {
            return Err(Error::Fleet(
                "max_failures must be at least 1, which stops at the first".into(),
            ));
        }
        for same in hosts.chunk_by(|a, b| Arc::ptr_eq(&a.1, &b.1)) {
            engine.check(&same[0].1)?;
        }
        let hosts = Host::list(hosts)?;
        witnesses.splice(..0, open_logs(&hosts, record.as_deref(), retry.as_deref())?);
        let mut state = State {
            input: hosts
                .iter()
                .any(|it| it.command.piped)
                .then(|| Broadcast::start(&**engine.executor())),
            witnesses: Witnesses::new(witnesses, engine.executor()),
            engine,
            parallel,
            failures_left: max_failures.unwrap_or(usize::MAX),
            is_live,
            keeps_connections: hosts.len() <= parallel,
            unstarted: hosts.into(),
            running: VecDeque::new(),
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

    /// The next line or record. A host starts in the place of a finished one only when the next is asked
    /// for, so the caller can stop first.
    pub fn poll_event(&self, cx: &mut Context<'_>) -> Poll<Option<FleetEvent>> {
        let mut state = self.0.lock();
        state.input.iter().for_each(|input| _ = input.advance(Source::Untaken, Source::Closed));
        state.fill();
        for slot in 0..state.running.len() {
            let Poll::Ready(event) = state.running[slot].poll(cx) else { continue };
            if let FleetEvent::Finished(_, record) = &event {
                state.failures_left =
                    state.failures_left.saturating_sub(usize::from(!record.success()));
                state.running.remove(slot);
                state.readers.wake();
            } else {
                // To the back, so that one host's flood does not silence the others.
                state.running.rotate_left(slot + 1);
            }
            return Poll::Ready(Some(event));
        }
        if state.running.is_empty() { Poll::Ready(None) } else { state.readers.park(cx) }
    }

    /// The next record to be finished, with the position of its destination. Lines are passed over.
    pub fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<(usize, Record)>> {
        loop {
            match ready!(self.poll_event(cx)) {
                Some(FleetEvent::Line(..)) => {}
                Some(FleetEvent::Finished(index, record)) => {
                    return Poll::Ready(Some((index, record)));
                }
                None => return Poll::Ready(None),
            }
        }
    }

    /// Why a record could not be saved, or a witness failed, if so.
    pub fn failure(&self) -> Option<String> {
        self.0.lock().witnesses.as_ref()?.failure.get().cloned()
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
    /// them. Every host still gets a record, but no more lines come.
    pub fn stop(&self) {
        let mut state = self.0.lock();
        for running in &mut state.running {
            running.call.leave_to_finish();
            running.lines = None;
        }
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
        let mut state = self.0.lock();
        state.running.iter_mut().for_each(|running| running.lines = None);
        // Their witnesses must still hear of the hosts that will now never start.
        if state.witnesses.is_some() {
            state.parallel = usize::MAX;
            state.fill();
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
            && let Some(host) = self.unstarted.pop_front()
        {
            let is_unheard = self.witnesses.as_ref().is_some_and(|it| it.failure.get().is_some());
            if is_unheard || self.input.as_ref().is_some_and(|input| input.has_failed()) {
                self.withhold(By::Caller);
            }
            // A failure counts as soon as it has happened, though its record has not been taken.
            let failed = || self.running.iter().filter(|it| it.call.has_failed()).count();
            if self.withheld.is_none()
                && self.failures_left <= self.running.len()
                && self.failures_left <= failed()
            {
                self.withhold(By::MaxFailures);
            }
            let running = self.start(&host);
            self.running.push_back(running);
            self.readers.wake();
        }
        if self.unstarted.is_empty() {
            self.input.iter().for_each(|input| input.expect_no_more());
        }
    }

    fn start(&self, host: &Host) -> Running {
        let start = || {
            let (mut command, witnesses) = (host.command(), self.witnesses.as_ref());
            command.events(true).lag(Lag::Block);
            let clearance = witnesses.map(|it| it.clearance(host.provisional(true)));
            self.engine
                .submit(&host.destination, command, self.is_live, self.keeps_connections, clearance)
                .ok()
        };
        // Only a closed client refuses a call that has been checked.
        let call = self.withheld.is_none().then(start).flatten().unwrap_or_else(|| {
            let by = self.withheld.clone().unwrap_or(By::Dropped);
            self.engine.withhold(&host.destination, host.command(), by)
        });
        let lines = self.is_live.then(|| Lines::new(call.reader()));
        self.input.iter().for_each(|input| input.feed(&call));
        let witnessed = self.witnesses.as_ref().map(|it| it.follow(call.clone()));
        Running { index: host.place.index, call, lines, witnessed, was_held_open: false }
    }
}

impl Running {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<FleetEvent> {
        if let Some(lines) = &mut self.lines
            && let Some((stream, line)) = ready!(lines.poll_next(cx))
        {
            return Poll::Ready(FleetEvent::Line(self.index, stream, line));
        }
        let record = match &self.witnessed {
            Some(witnessed) => witnessed.poll(cx),
            None => self.call.poll_record(cx),
        };
        record.map(|record| FleetEvent::Finished(self.index, record))
    }
}

impl std::fmt::Debug for Fleet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fleet").finish_non_exhaustive()
    }
}

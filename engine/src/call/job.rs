//! The owner's side of a call: it joins the core to the stores, the mailbox and the clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Instant;

use parking_lot::Mutex;
use verbatim_core::{
    Action, Bytes, Capture, Dimensions, Hold, Message, Phase, Request, Signal, StreamName, Target,
    TransportError,
};

use super::handle::Handle;
use super::input::Source;
use super::live::{Live, LiveQueue};
use super::mailbox::Mailbox;
use super::stamp;
use crate::request::Command;
use crate::runtime::{Runtime, Wakers};
use crate::store::{Budget, Packer, SpoolLocation, Store};

/// The most that a command's two pipes can hold when it exits.
const PIPES: u64 = 2 << 20;

/// Something that the core wants done to the channel or the child.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Signal(Signal),
    Close,
}

/// What should go to the command's stdin next.
pub(crate) enum Outgoing<'a> {
    Nothing,
    Bytes(&'a [u8]),
    End,
}

/// A call in its owner's hands. Dropping it publishes the record, so every call gets one.
pub(crate) struct Job {
    pub command: Command,
    pub target: Target,
    pub steps: VecDeque<Step>,
    /// Whether a connection that has served only this call stays open for more.
    pub keeps_connection: bool,
    /// Taken only by `drop`.
    recording: Option<Box<Recording>>,
    runtime: Arc<dyn Runtime>,
    mailbox: Arc<Mutex<Mailbox>>,
    budget: Budget,
    began: Instant,
    has_subscriber: bool,
    /// When the reader of live events will count as stalled.
    stall_at: Option<Instant>,
    seq: u64,
    seen: u64,
    /// Output up to this count may date from before the exit, so it is read however slowly it is
    /// consumed, and is not yet blamed on a background child.
    backlog_end: u64,
    caught_up: bool,
    input: Bytes,
    input_sent: usize,
    input_ended: bool,
}

struct Recording {
    capture: Capture,
    stores: [Store; 2],
    request: Request,
}

impl Job {
    pub fn new(
        runtime: Arc<dyn Runtime>,
        budgets: &[Budget; 2],
        packer: &Arc<Packer>,
        mut command: Command,
        target: Target,
        live: bool,
    ) -> (Self, Handle) {
        let (began, request) = (runtime.now(), stamp::begin(&command));
        let id = request.id.as_deref().unwrap_or_default();
        let budget = budgets[StreamName::Stdout].clone();
        let live = live && command.has_events;
        let queue = live.then(|| LiveQueue::new(command.lag, budget.memory()));
        let mailbox = Arc::new(Mutex::new(Mailbox::new(command.piped, queue)));
        let handle = Handle { mailbox: mailbox.clone(), id: id.into() };
        let stores = StreamName::BOTH.map(|stream| {
            let (dir, name) = (command.spool_dir.clone(), format!("{id}.{stream}"));
            let location = SpoolLocation { dir, name, packer: packer.clone() };
            Store::new(command.policy.limits[stream].tail, &budgets[stream], location)
        });
        let capture = Capture::new(command.policy.clone());
        let job = Self {
            input: std::mem::take(&mut command.input),
            command,
            target,
            steps: VecDeque::new(),
            keeps_connection: true,
            recording: Some(Box::new(Recording { capture, stores, request })),
            runtime,
            mailbox,
            budget,
            began,
            has_subscriber: live,
            stall_at: None,
            seq: 0,
            seen: 0,
            backlog_end: 0,
            caught_up: false,
            input_sent: 0,
            input_ended: false,
        };
        (job, handle)
    }

    fn recording(&self) -> &Recording {
        self.recording.as_ref().expect("taken only on drop")
    }

    pub fn id(&self) -> &str {
        self.recording().request.id.as_deref().unwrap_or_default()
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Bytes of output so far, on both streams.
    pub fn seen(&self) -> u64 {
        self.seen
    }

    pub fn is_done(&self) -> bool {
        self.recording().capture.is_done()
    }

    pub fn was_stopped(&self) -> bool {
        self.recording().capture.is_stopping()
    }

    pub fn now(&self) -> Instant {
        self.runtime.now()
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let due = self.recording().capture.wake_at().and_then(|due| self.began.checked_add(due));
        due.into_iter().chain(self.stall_at).min()
    }

    /// Passes an observation to the core, and carries out or queues what it asks for.
    pub fn tell(&mut self, message: Message<'_>) {
        let Recording { capture, stores, .. } =
            &mut **self.recording.as_mut().expect("taken only on drop");
        if message == Message::Started {
            let mut mailbox = self.mailbox.lock();
            mailbox.started = true;
            mailbox.live.iter_mut().for_each(|live| live.push(Live::Started));
            mailbox.starters.wake();
        }
        capture.handle(self.runtime.now() - self.began, message, |action| match action {
            Action::Seq { seq, .. } => self.seq = seq,
            Action::Append { stream, offset, bytes } => {
                self.seen += bytes.len() as u64;
                stores[stream].append(bytes, &*self.runtime);
                let mut mailbox = self.mailbox.lock();
                mailbox.seen[stream] += bytes.len() as u64;
                mailbox.recent[stream].push(bytes, self.command.recent);
                mailbox
                    .live
                    .iter_mut()
                    .for_each(|live| live.push_output(self.seq, stream, offset, bytes));
            }
            Action::Signal(signal) => self.steps.push_back(Step::Signal(signal)),
            Action::Close => self.steps.push_back(Step::Close),
            Action::Truncate { stream, range } => stores[stream].truncate(range),
            Action::Terminate => {}
        });
    }

    /// Ends the call with a failure of SSH or the spawn.
    pub fn fail(&mut self, error: TransportError) {
        self.tell(Message::TransportFailed(error));
    }

    /// Reports a status or a signal, while up to `in_flight` bytes may be between the command's
    /// pipes and us. The owner then says when it has [caught up](Self::caught_up).
    pub fn exited(&mut self, ending: Message<'_>, in_flight: u64) {
        self.backlog_end = self.seen + in_flight + PIPES;
        self.tell(Message::Held(Hold::Link));
        self.tell(ending);
    }

    /// Whatever the command wrote before it exited has arrived.
    pub fn caught_up(&mut self) {
        self.caught_up = true;
    }

    /// Whether output from before the exit may still be on its way.
    pub fn has_backlog(&self) -> bool {
        !self.caught_up && self.seen < self.backlog_end
    }

    /// Whether a subscriber or the disk is behind, so that no more output should be asked for.
    pub fn is_paused(&mut self, cx: &Context<'_>) -> bool {
        self.stall_at = None;
        if self.seen < self.backlog_end {
            return false;
        }
        let mut is_lagging = false;
        if self.has_subscriber {
            let mut mailbox = self.mailbox.lock();
            mailbox.owner.add(cx.waker());
            let is_blocked = mailbox.caller_is_blocked();
            if let Some(live) = &mut mailbox.live {
                self.stall_at = live.watch_reader(self.runtime.now(), is_blocked);
                is_lagging = live.holds_up_the_call();
            }
        }
        is_lagging || self.recording().stores.iter().any(|store| store.is_behind(cx))
    }

    /// Whether a call that is waiting to start has been neither cancelled nor overtaken by its
    /// deadline. If so, `owner` is woken by the caller's next request.
    pub fn is_wanted(&self, owner: Option<&Waker>, now: Instant) -> bool {
        let mut mailbox = self.mailbox.lock();
        owner.into_iter().for_each(|owner| mailbox.owner.add(owner));
        mailbox.cancel.is_none()
            && mailbox.source != Source::Failed
            && self.wake_at().is_none_or(|deadline| now < deadline)
    }

    /// Takes the caller's requests and the time. Owners call it once a poll, after reading;
    /// `may_have_more` says that a silence may not be the command's.
    pub fn attend(&mut self, cx: &Context<'_>, may_have_more: bool) {
        let mut mailbox = self.mailbox.lock();
        mailbox.owner.add(cx.waker());
        if mailbox.live.as_ref().is_some_and(|live| !live.is_empty()) {
            mailbox.readers.wake();
        }
        let (cancel, source, hurry) = (mailbox.cancel.clone(), mailbox.source, mailbox.hurry);
        drop(mailbox);
        self.tell(Message::Held(match (self.has_backlog(), may_have_more) {
            (true, _) => Hold::Link,
            (false, true) => Hold::Consumer,
            (false, false) => Hold::None,
        }));
        if let Some(by) = cancel {
            self.tell(Message::Cancel(by));
        } else if source == Source::Failed {
            self.tell(Message::StdinFailed);
        }
        if hurry {
            self.tell(Message::Hurry);
        }
        if let Some(ending) = self.recording().capture.held_open() {
            let mut mailbox = self.mailbox.lock();
            if mailbox.held_open.replace(ending.clone()).is_none() {
                mailbox.waiters.wake();
            }
        }
    }

    pub fn take_resize(&self) -> Option<Dimensions> {
        self.mailbox.lock().resize.take()
    }

    /// Whether the caller has any input at all.
    pub fn has_input(&self) -> bool {
        self.command.piped || !self.input.is_empty()
    }

    /// The same bytes come first until they are reported as [sent](Self::input_sent).
    pub fn next_input(&mut self) -> Outgoing<'_> {
        if self.input_ended || self.was_stopped() || self.is_done() {
            return Outgoing::Nothing;
        }
        if self.input_sent == self.input.len() {
            let mut mailbox = self.mailbox.lock();
            if mailbox.input.is_empty() {
                let ended = mailbox.source == Source::Closed && mailbox.cancel.is_none();
                return if ended { Outgoing::End } else { Outgoing::Nothing };
            }
            (self.input, self.input_sent) = (std::mem::take(&mut mailbox.input).into(), 0);
            mailbox.writers.wake();
        }
        Outgoing::Bytes(&self.input[self.input_sent..])
    }

    pub fn input_sent(&mut self, count: usize) {
        self.input_sent += count;
        self.tell(Message::StdinSent(count as u64));
    }

    pub fn input_ended(&mut self) {
        self.input_ended = true;
        self.tell(Message::StdinClosed);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let message = "the call lost its owner, most likely because no thread could be started";
        if !self.is_done() {
            self.fail(TransportError::new(Phase::Stream, "internal", message));
        }
        let Recording { capture, stores, mut request } =
            *self.recording.take().expect("dropped once");
        let target = request.target.insert(self.target.clone());
        (target.destination, target.fleet) = self.command.listed_as.take().unzip();
        let (mailbox, finished_at) = (self.mailbox.clone(), stamp::now());
        let blocks = stores.iter().any(Store::is_spooled);
        let publish = move || {
            let record = capture.finish(request, stores.map(Store::finish), Some(finished_at));
            let mut guard = mailbox.lock();
            (guard.record, guard.input) = (Some(record), Vec::new());
            let Mailbox { readers, writers, waiters, starters, .. } = &mut *guard;
            let mut waiting = [readers, writers, waiters, starters].map(std::mem::take);
            // Let go first, so that the caller's copy of the record is the last, and dropping it
            // returns its budget at once.
            drop(guard);
            drop(mailbox);
            waiting.iter_mut().for_each(Wakers::wake);
        };
        if blocks { self.runtime.offload(Box::new(publish)) } else { publish() }
    }
}

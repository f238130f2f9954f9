//! The calls that the server knows, and how each stands.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use verbatim_async::view::View;
use verbatim_async::{
    AnyRecord, By, Bytes, Call, Canceller, Progress, StreamName, Terminal, Termination,
};
use verbatim_audit::{Card, State};

use crate::question::Heard;

/// A call counts once for each of its hosts.
const MAX_UNFINISHED: usize = 128;
const MAX_REMEMBERED: usize = 1000;

/// What a call's task can be told.
#[derive(Clone)]
pub enum Order {
    Heard(Heard),
    Cancel(By),
    Hurry,
}

/// A call that has been handed to the engine.
pub struct Running {
    pub card: Card,
    pub host: String,
    pub handle: Handle,
    pub deadline: Instant,
}

pub enum Handle {
    Command(Call),
    Terminal(Terminal),
}

impl Handle {
    pub async fn wait_started(&self) -> bool {
        match self {
            Self::Command(call) => call.wait_started().await,
            Self::Terminal(terminal) => terminal.wait_started().await,
        }
    }

    /// A terminal's output ends with its command.
    pub async fn wait_held_open(&self) -> Option<Termination> {
        match self {
            Self::Command(call) => call.wait_held_open().await,
            Self::Terminal(_) => None,
        }
    }

    pub async fn record(&self) -> AnyRecord {
        match self {
            Self::Command(call) => AnyRecord::Structured(call.record().await),
            Self::Terminal(terminal) => AnyRecord::Terminal(terminal.wait().await),
        }
    }

    pub fn progress(&self) -> Progress {
        match self {
            Self::Command(call) => call.progress(),
            Self::Terminal(terminal) => terminal.progress(),
        }
    }

    pub fn canceller(&self) -> Canceller {
        match self {
            Self::Command(call) => call.canceller(),
            Self::Terminal(terminal) => terminal.canceller(),
        }
    }
}

/// How a call stands.
#[derive(Clone)]
pub struct Status {
    pub hosts: Vec<HostStatus>,
    /// A card that a client can only be given as the result of a request, until it is answered.
    pub question: Option<Question>,
}

#[derive(Clone)]
pub struct Question {
    pub card: Arc<Card>,
    /// The tool and arguments of the request that it was given to, and when.
    pub offered: Option<(Arc<(String, Value)>, Instant)>,
}

/// How a call stands on one of its hosts.
#[derive(Clone)]
pub struct HostStatus {
    pub name: String,
    /// Its id in the journal, which for a call on one host is the call's.
    pub id: String,
    pub state: State,
    /// Why it ended as it did, if no record says so.
    pub reason: Option<String>,
    pub running: Option<Arc<Running>>,
    /// Whether it has been told to stop.
    pub is_stopping: bool,
    /// How the command ended, if something that it left behind has held its output open since.
    pub held_open: Option<Termination>,
    /// Its record, without the output.
    pub facts: Option<Arc<AnyRecord>>,
    /// Its record with one stream each, so that they can be evicted apart.
    pub output: [Option<Arc<AnyRecord>>; 2],
    /// A hash of the last output that the journal has as shown.
    pub shown: Option<u64>,
}

impl Status {
    pub fn is_final(&self) -> bool {
        self.hosts.iter().all(|host| host.state.is_final())
    }

    /// The state of the host that is furthest along among the unfinished, or the one that all have
    /// ended in. `None` if they have ended differently.
    pub fn state(&self) -> Option<State> {
        let states = || self.hosts.iter().map(|host| host.state);
        let unfinished =
            states().filter(|state| !state.is_final()).max_by_key(|&state| state as u8);
        unfinished.or(states().next().filter(|&first| states().all(|state| state == first)))
    }
}

impl HostStatus {
    pub fn new(name: &str, id: String) -> Self {
        Self {
            name: name.into(),
            id,
            state: State::Received,
            reason: None,
            running: None,
            is_stopping: false,
            held_open: None,
            facts: None,
            output: [None, None],
            shown: None,
        }
    }

    /// Keys that a terminal has taken have no record.
    pub fn has_succeeded(&self) -> bool {
        self.facts.as_ref().map_or(self.state == State::Completed, |it| it.view().facts().success())
    }

    pub fn keep(&mut self, record: View<'_>) {
        self.facts = Some(with_only(record, None));
        self.output = StreamName::BOTH.map(|stream| Some(with_only(record, Some(stream))));
        self.release();
    }

    /// Keeps what has been read of a spool from adding up in memory.
    pub fn release(&self) {
        self.output.iter().flatten().for_each(|record| record.view().facts().stdout.data.release());
    }
}

fn with_only(view: View<'_>, kept: Option<StreamName>) -> Arc<AnyRecord> {
    let mut record = view.facts().clone();
    for (name, stream) in StreamName::BOTH.into_iter().zip([&mut record.stdout, &mut record.stderr])
    {
        if kept != Some(name) {
            (stream.data, stream.tail) = (Bytes::default(), None);
        }
    }
    (record.events, record.command) = Default::default();
    Arc::new(view.with_facts(record))
}

pub struct Tracked {
    pub id: String,
    /// The start of its command.
    pub title: String,
    /// Whether it was asked for on a list of hosts, however short.
    pub is_group: bool,
    pub status: watch::Sender<Status>,
    orders: mpsc::UnboundedSender<Order>,
}

impl Tracked {
    pub fn new(
        id: String,
        command: &str,
        is_group: bool,
        hosts: Vec<HostStatus>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Order>) {
        let (orders, inbox) = mpsc::unbounded_channel();
        let status = watch::Sender::new(Status { hosts, question: None });
        let title = command.chars().take(100).collect();
        (Arc::new(Self { id, title, is_group, status, orders }), inbox)
    }

    /// An order to a call that has ended does nothing.
    pub fn tell(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    fn size(&self) -> usize {
        self.status.borrow().hosts.len()
    }

    /// A client that has been handed a card may never come back, and does not say so.
    fn withdraw_if_idle(&self) -> bool {
        let is_idle = self.status.receiver_count() == 0
            && self.status.send_if_modified(|status| status.question.take().is_some());
        if is_idle {
            self.tell(Order::Cancel(By::ClientGone));
        }
        is_idle
    }
}

#[derive(Default)]
pub struct Calls(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    unfinished: Vec<Arc<Tracked>>,
    /// In the order in which they ended.
    finished: VecDeque<Arc<Tracked>>,
    remembered: usize,
    is_closed: bool,
}

impl Calls {
    fn lock(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, call: Arc<Tracked>) -> anyhow::Result<()> {
        let mut lists = self.lock();
        ensure!(!lists.is_closed, "the server is stopping");
        let mut size: usize = lists.unfinished.iter().chain([&call]).map(|call| call.size()).sum();
        let mut idle = lists.unfinished.iter().filter(|call| call.withdraw_if_idle());
        while size > MAX_UNFINISHED {
            let full = || {
                format!(
                    "at most {MAX_UNFINISHED} commands can be unfinished; wait for one, or cancel one"
                )
            };
            size -= idle.next().with_context(full)?.size();
        }
        lists.unfinished.push(call);
        Ok(())
    }

    pub fn retire(&self, call: Arc<Tracked>) {
        let mut lists = self.lock();
        lists.unfinished.retain(|other| other.id != call.id);
        lists.remembered += call.size();
        lists.finished.push_back(call);
        while lists.remembered > MAX_REMEMBERED {
            lists.remembered -= lists.finished.pop_front().map_or(0, |call| call.size());
        }
    }

    pub fn get(&self, id: &str) -> anyhow::Result<Arc<Tracked>> {
        let lists = self.lock();
        let found =
            lists.unfinished.iter().chain(lists.finished.iter().rev()).find(|call| call.id == id);
        found.cloned().with_context(|| {
            format!("no such call; this server knows the last {MAX_REMEMBERED} that it ran")
        })
    }

    /// The last `finished` calls to end, and then every unfinished one.
    pub fn latest(&self, finished: usize) -> Vec<Arc<Tracked>> {
        let lists = self.lock();
        let older = lists.finished.len().saturating_sub(finished);
        lists.finished.iter().skip(older).chain(&lists.unfinished).cloned().collect()
    }

    /// Drops the oldest finished output of one stream, unless a request is about to report it.
    pub fn evict(&self, stream: StreamName) -> bool {
        let holds_bytes =
            |record: &mut Arc<AnyRecord>| record.view().facts().stream(stream).bytes_retained > 0;
        self.lock().finished.iter().filter(|call| call.status.receiver_count() == 0).any(|call| {
            call.status.send_if_modified(|status| {
                status
                    .hosts
                    .iter_mut()
                    .any(|host| host.output[stream].take_if(holds_bytes).is_some())
            })
        })
    }

    /// Takes no more calls, and gives `order` to the unfinished ones.
    pub fn close(&self, order: &Order) {
        let mut lists = self.lock();
        lists.is_closed = true;
        lists.unfinished.iter().for_each(|call| call.tell(order.clone()));
    }

    pub async fn all_ended(&self) {
        for call in self.latest(0) {
            let _ = call.status.subscribe().wait_for(Status::is_final).await;
        }
    }
}

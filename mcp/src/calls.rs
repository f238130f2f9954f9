//! The calls that the server knows, and how each stands.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, ensure};
use tokio::sync::{mpsc, watch};
use verbatim_async::view::View;
use verbatim_async::{
    AnyRecord, By, Bytes, Call, Canceller, Progress, StreamName, Terminal, Termination,
};
use verbatim_audit::{Answer, Card, State};

use crate::tools::ToolCall;

const MAX_UNFINISHED: usize = 128;
const MAX_REMEMBERED: usize = 1000;

/// What a call's task can be told.
#[derive(Clone)]
pub enum Order {
    Answer(Answer),
    /// The client could not show the card.
    Unasked,
    Cancel(By),
    Hurry,
}

/// A call that has been handed to the engine.
pub struct Running {
    pub card: Card,
    pub host: String,
    pub handle: Handle,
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

#[derive(Clone)]
pub struct Status {
    pub state: State,
    /// Why it ended as it did, if no record says so.
    pub reason: Option<String>,
    /// A card for the client to show, and the request that it is for, until it is answered.
    pub question: Option<Arc<(Card, ToolCall)>>,
    pub running: Option<Arc<Running>>,
    /// How the command ended, if something that it left behind has held its output open since.
    pub held_open: Option<Termination>,
    /// Its record, without the output.
    pub facts: Option<Arc<AnyRecord>>,
    /// Its record with one stream each, so that they can be evicted apart.
    pub output: [Option<Arc<AnyRecord>>; 2],
}

impl Status {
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
    pub status: watch::Sender<Status>,
    orders: mpsc::UnboundedSender<Order>,
}

impl Tracked {
    /// An order to a call that has ended does nothing.
    pub fn tell(&self, order: Order) {
        let _ = self.orders.send(order);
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

    pub async fn ended(&self) {
        let _ = self.status.subscribe().wait_for(|status| status.state.is_final()).await;
    }
}

#[derive(Default)]
pub struct Calls(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    unfinished: Vec<Arc<Tracked>>,
    /// In the order in which they ended.
    finished: VecDeque<Arc<Tracked>>,
    is_closed: bool,
}

impl Calls {
    fn lock(&self) -> MutexGuard<'_, Lists> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(
        &self,
        id: String,
    ) -> anyhow::Result<(Arc<Tracked>, mpsc::UnboundedReceiver<Order>)> {
        let mut lists = self.lock();
        ensure!(!lists.is_closed, "the server is stopping");
        ensure!(
            lists.unfinished.len() < MAX_UNFINISHED
                || lists.unfinished.iter().any(|call| call.withdraw_if_idle()),
            "{MAX_UNFINISHED} calls are unfinished; wait for one, or cancel one"
        );
        let (orders, inbox) = mpsc::unbounded_channel();
        let status = watch::Sender::new(Status {
            state: State::Received,
            reason: None,
            question: None,
            running: None,
            held_open: None,
            facts: None,
            output: [None, None],
        });
        let call = Arc::new(Tracked { id, status, orders });
        lists.unfinished.push(call.clone());
        Ok((call, inbox))
    }

    pub fn retire(&self, call: Arc<Tracked>) {
        let mut lists = self.lock();
        lists.unfinished.retain(|other| other.id != call.id);
        lists.finished.push_back(call);
        if lists.finished.len() > MAX_REMEMBERED {
            lists.finished.pop_front();
        }
    }

    pub fn get(&self, id: &str) -> anyhow::Result<Arc<Tracked>> {
        let lists = self.lock();
        let found = lists.unfinished.iter().chain(&lists.finished).find(|call| call.id == id);
        found.cloned().with_context(|| {
            format!("no such call; this server knows the last {MAX_REMEMBERED} that it ran")
        })
    }

    /// Drops the oldest finished output of one stream, unless a request is about to report it.
    pub fn evict(&self, stream: StreamName) -> bool {
        let holds_bytes =
            |record: &mut Arc<AnyRecord>| record.view().facts().stream(stream).bytes_retained > 0;
        self.lock().finished.iter().filter(|call| call.status.receiver_count() == 0).any(|call| {
            call.status
                .send_if_modified(|status| status.output[stream].take_if(holds_bytes).is_some())
        })
    }

    /// Takes no more calls, and gives `order` to the unfinished ones.
    pub fn close(&self, order: &Order) {
        let mut lists = self.lock();
        lists.is_closed = true;
        lists.unfinished.iter().for_each(|call| call.tell(order.clone()));
    }

    pub async fn all_ended(&self) {
        let unfinished = self.lock().unfinished.clone();
        for call in unfinished {
            call.ended().await;
        }
    }
}

//! Writing a fleet's calls down, off the threads that run them.

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use parking_lot::Mutex;
use verbatim_core::{Phase, Record, TransportError};

use crate::call::Handle;
use crate::runtime::{BoxFuture, Executor, Wakers};

/// Keeps an account of a fleet's calls, such as a journal. Its methods may block. After an error from
/// either, no more hosts start.
pub trait Witness: Send + Sync {
    /// A call is about to be sent, and is not unless this succeeds. `provisional` is what its record
    /// would have to say if we were killed next: that its outcome is unknown.
    fn before(&self, provisional: &Record) -> io::Result<()>;

    /// A call is over. For a host that was not started, only this is called.
    fn after(&self, record: &Record) -> io::Result<()>;
}

pub(super) struct Witnesses {
    all: Vec<Arc<dyn Witness>>,
    executor: Executor,
    /// The first error.
    pub failure: OnceLock<String>,
}

/// A record that every witness has had.
#[derive(Default)]
pub(super) struct Witnessed(Mutex<(Option<Record>, Wakers)>);

impl Witnessed {
    pub fn poll(&self, cx: &mut Context<'_>) -> Poll<Record> {
        let (record, waiters) = &mut *self.0.lock();
        record.take().map_or_else(|| waiters.park(cx), Poll::Ready)
    }
}

impl Witnesses {
    pub fn new(all: Vec<Arc<dyn Witness>>, executor: &Executor) -> Option<Arc<Self>> {
        (!all.is_empty())
            .then(|| Arc::new(Self { all, executor: executor.clone(), failure: OnceLock::new() }))
    }

    fn note(&self, error: io::Error) -> String {
        log::warn!(target: "verbatim", "{error}");
        self.failure.get_or_init(|| error.to_string());
        error.to_string()
    }

    pub fn clearance(
        self: &Arc<Self>,
        provisional: Record,
    ) -> BoxFuture<Result<(), TransportError>> {
        let (this, executor) = (self.clone(), self.executor.clone());
        let tell = move || {
            let told = this.all.iter().try_for_each(|witness| witness.before(&provisional));
            told.map_err(|error| {
                TransportError::new(Phase::Config, "not_recorded", this.note(error))
            })
        };
        Box::pin(async move { executor.unblock(tell).await })
    }

    /// Tells them of the record as soon as there is one, whether or not the caller is looking.
    pub fn follow(self: &Arc<Self>, call: Handle) -> Arc<Witnessed> {
        let (this, witnessed) = (self.clone(), Arc::<Witnessed>::default());
        let slot = witnessed.clone();
        self.executor.start(async move {
            let (mut record, executor) =
                (poll_fn(|cx| call.poll_record(cx)).await, this.executor.clone());
            drop(call);
            let tell = move || {
                let errors = this.all.iter().filter_map(|witness| witness.after(&record).err());
                let notes = Vec::from_iter(errors.map(|error| this.note(error)));
                record.notes.extend(notes);
                record
            };
            let record = executor.unblock(tell).await;
            let mut slot = slot.0.lock();
            slot.0 = Some(record);
            slot.1.wake();
        });
        witnessed
    }
}

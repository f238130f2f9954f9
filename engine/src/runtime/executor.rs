//! Starting a client's owners, and knowing when the last has ended.

use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;

use super::{Runtime, Wakers};

/// A runtime that counts its owners. Clones share the count.
#[derive(Clone)]
pub(crate) struct Executor {
    runtime: Arc<dyn Runtime>,
    owners: Arc<Mutex<Owners>>,
}

#[derive(Default)]
struct Owners {
    count: usize,
    waiters: Wakers,
}

struct Counted(Arc<Mutex<Owners>>);

impl Drop for Counted {
    fn drop(&mut self) {
        let mut owners = self.0.lock();
        owners.count -= 1;
        owners.waiters.wake();
    }
}

impl Executor {
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, owners: Arc::default() }
    }

    /// Starts an owner, which closing the client waits for.
    pub fn start(&self, owner: impl Future<Output = ()> + Send + 'static) {
        self.owners.lock().count += 1;
        let counted = Counted(self.owners.clone());
        self.runtime.spawn(Box::pin(async move {
            owner.await;
            drop(counted);
        }));
    }

    /// Ready when no owner is left.
    pub fn poll_idle(&self, cx: &Context<'_>) -> Poll<()> {
        let mut owners = self.owners.lock();
        if owners.count == 0 { Poll::Ready(()) } else { owners.waiters.park(cx) }
    }

    pub fn runtime(&self) -> Arc<dyn Runtime> {
        self.runtime.clone()
    }
}

impl Deref for Executor {
    type Target = dyn Runtime;

    fn deref(&self) -> &Self::Target {
        &*self.runtime
    }
}

//! What a frontend provides, and the few combinators that owners build on it.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use event_listener::Event;
use parking_lot::Mutex;

/// A future that can cross a trait object.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A way to move bytes and time. It makes no decisions.
pub trait Runtime: Send + Sync + 'static {
    /// Drives an owner to its end. If that is impossible, drops it.
    fn spawn(&self, owner: BoxFuture<()>);

    /// Runs work that may block, where it holds up no owner.
    fn offload(&self, work: Box<dyn FnOnce() + Send>);

    /// Starts watching a non-blocking descriptor.
    fn watch(&self, fd: OwnedFd) -> io::Result<Arc<dyn Watch>>;

    /// The time by which timers go.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// A timer that is not set.
    fn timer(&self) -> Box<dyn Timer>;
}

/// What to wait for on a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Bytes or an end to read.
    Read,
    /// Room to write.
    Write,
}

/// A watched descriptor.
pub trait Watch: AsFd + Send + Sync {
    /// Polls the owner again once the descriptor is ready. Asked anew on every poll.
    fn wake_when(&self, cx: &mut Context<'_>, interest: Interest);
}

/// An owner's alarm clock.
pub trait Timer: Send {
    /// Polls the owner again at `when`. Asked anew on every poll.
    fn wake_at(&mut self, cx: &mut Context<'_>, when: Instant);
}

impl dyn Runtime {
    /// The result of work that may block.
    pub(crate) async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let outcome = Arc::new((Mutex::new(None), Event::new()));
        let (filled, finished) = (outcome.clone(), outcome.1.listen());
        self.offload(Box::new(move || {
            *filled.0.lock() = Some(catch_unwind(AssertUnwindSafe(work)));
            filled.1.notify(1);
        }));
        finished.await;
        let result = outcome.0.lock().take().expect("it was filled before the event");
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub(crate) async fn sleep(&self, duration: Duration) {
        let (mut timer, when) = (self.timer(), self.now() + duration);
        poll_fn(|cx| {
            if self.now() >= when {
                return Poll::Ready(());
            }
            timer.wake_at(cx, when);
            Poll::Pending
        })
        .await;
    }

    /// The result of `work`, unless `limit` passes first.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let expiry = async {
            self.sleep(limit).await;
            None
        };
        futures_lite::future::or(expiry, async { Some(work.await) }).await
    }
}

//! Blocking a caller's thread on a call.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Sleeps between polls until `poll` is ready.
pub(crate) fn until<T>(poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
    within(Duration::MAX, poll).expect("there is no deadline")
}

/// Sleeps between polls until `poll` is ready, or `timeout` has passed.
pub fn within<T>(
    timeout: Duration,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Option<T> {
    thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
    let deadline = Instant::now().checked_add(timeout);
    WAKER.with(|waker| {
        loop {
            match (poll(&mut Context::from_waker(waker)), deadline) {
                (Poll::Ready(value), _) => return Some(value),
                (Poll::Pending, None) => thread::park(),
                (Poll::Pending, Some(deadline)) => {
                    thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
                }
            }
        }
    })
}

//! Whoever is waiting for one kind of change.

use std::task::{Context, Poll, Waker};

#[derive(Debug, Default)]
pub(crate) struct Wakers(Vec<Waker>);

impl Wakers {
    pub fn add(&mut self, waker: &Waker) {
        if !self.0.iter().any(|known| known.will_wake(waker)) {
            self.0.push(waker.clone());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn park<T>(&mut self, cx: &Context<'_>) -> Poll<T> {
        self.add(cx.waker());
        Poll::Pending
    }

    pub fn wake(&mut self) {
        self.0.drain(..).for_each(Waker::wake);
    }
}

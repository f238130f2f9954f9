//! A runtime whose time a test can move on, so that defaults of a minute need not be shortened.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use smol::Async;
use smol::future::FutureExt;
use verbatim_engine::{BoxFuture, Engine, Handle, Interest, Runtime, Timer, Watch};
use verbatim_sync::{Options, Record};

/// Real time, plus whatever has been skipped. Clones share it.
#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    skipped: Duration,
    sleepers: Vec<Waker>,
}

impl Clock {
    /// An engine that goes by this clock.
    pub fn engine(&self, options: Options) -> Engine {
        Engine::new(Arc::new(self.clone()), options.link(crate::frontend::link()))
    }

    /// Moves on by `seconds`, one at a time, with a moment after each for a server to answer.
    pub fn skip(&self, seconds: u32) {
        for _ in 0..seconds {
            let mut state = self.0.lock().unwrap();
            state.skipped += Duration::from_secs(1);
            state.sleepers.drain(..).for_each(Waker::wake);
            drop(state);
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The record of `call`, and how many seconds had to be skipped for it.
    pub fn skip_until_finished(&self, call: &Handle) -> (Record, u32) {
        let skipped = (0..600).take_while(|_| !call.is_finished()).map(|_| self.skip(1)).count();
        assert!(call.is_finished(), "the call has not ended in ten minutes");
        (Self::record(call), skipped as u32)
    }

    /// Waits for the record of `call`.
    pub fn record(call: &Handle) -> Record {
        smol::block_on(poll_fn(|cx| call.poll_record(cx)))
    }
}

impl Runtime for Clock {
    fn spawn(&self, owner: BoxFuture<()>) {
        smol::spawn(owner).detach();
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        std::thread::spawn(work);
    }

    fn watch(&self, fd: OwnedFd) -> io::Result<Arc<dyn Watch>> {
        Ok(Arc::new(Watched(Async::new_nonblocking(fd)?)))
    }

    fn now(&self) -> Instant {
        Instant::now() + self.0.lock().unwrap().skipped
    }

    fn timer(&self) -> Box<dyn Timer> {
        Box::new(Alarm(self.clone(), smol::Timer::never()))
    }
}

struct Watched(Async<OwnedFd>);

impl AsFd for Watched {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Watch for Watched {
    fn wake_when(&self, cx: &mut Context<'_>, interest: Interest) {
        let poll =
            if interest == Interest::Read { Async::poll_readable } else { Async::poll_writable };
        if poll(&self.0, cx).is_ready() {
            cx.waker().wake_by_ref();
        }
    }
}

struct Alarm(Clock, smol::Timer);

impl Timer for Alarm {
    fn wake_at(&mut self, cx: &mut Context<'_>, when: Instant) {
        let mut state = self.0.0.lock().unwrap();
        state.sleepers.push(cx.waker().clone());
        self.1.set_after(when.saturating_duration_since(Instant::now() + state.skipped));
        if self.1.poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
    }
}

//! A runtime of smol tasks.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, LazyLock, Once};
use std::task::{Context, Poll};
use std::thread;
use std::time::Instant;

use smol::future::FutureExt;
use smol::{Async, Executor};
use verbatim_engine::{BoxFuture, Interest, Runtime, Timer, Watch, Workers};

/// Apart from the program's own, so that neither's busy tasks hold up the other's.
static EXECUTOR: Executor<'_> = Executor::new();

const MAX_THREADS: usize = 8;

pub(crate) struct Tasks;

impl Runtime for Tasks {
    fn spawn(&self, owner: BoxFuture<()>) {
        static THREADS: Once = Once::new();
        THREADS.call_once(|| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) {
                let work = || smol::block_on(EXECUTOR.run(std::future::pending::<()>()));
                thread::Builder::new()
                    .name("verbatim".into())
                    .spawn(work)
                    .expect("a thread can be started");
            }
        });
        EXECUTOR.spawn(owner).detach();
    }

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        static WORKERS: LazyLock<Workers> = LazyLock::new(Workers::default);
        WORKERS.run(work);
    }

    fn watch(&self, fd: OwnedFd) -> io::Result<Arc<dyn Watch>> {
        Ok(Arc::new(Descriptor(Async::new_nonblocking(fd)?)))
    }

    fn timer(&self) -> Box<dyn Timer> {
        Box::new(Clock { timer: smol::Timer::never(), set_for: None })
    }
}

struct Descriptor(Async<OwnedFd>);

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Watch for Descriptor {
    fn wake_when(&self, cx: &mut Context<'_>, interest: Interest) {
        let poll =
            if interest == Interest::Read { Async::poll_readable } else { Async::poll_writable };
        // `Ready` reports the event that the owner has just dealt with. Asking again registers.
        while let Poll::Ready(result) = poll(&self.0, cx) {
            if result.is_err() {
                return cx.waker().wake_by_ref();
            }
        }
    }
}

struct Clock {
    timer: smol::Timer,
    set_for: Option<Instant>,
}

impl Timer for Clock {
    fn wake_at(&mut self, cx: &mut Context<'_>, when: Instant) {
        // Setting a timer wakes the reactor. One that rings early only costs the owner a poll.
        if self.set_for.is_none_or(|set_for| when < set_for) {
            self.timer.set_at(when);
            self.set_for = Some(when);
        }
        if self.timer.poll(cx).is_ready() {
            self.set_for = None;
            cx.waker().wake_by_ref();
        }
    }
}

//! A runtime of plain threads: each owner has one, which sleeps in `poll(2)`.

use std::cell::RefCell;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use rustix::event::{PollFd, PollFlags, Timespec};
use verbatim_engine::{Algorithms, BoxFuture, Interest, Runtime, Socket, Timer, Watch};

/// How long a thread that has done some blocking work waits for more.
const LINGER: Duration = Duration::from_secs(1);

type Work = Box<dyn FnOnce() + Send>;

/// It has no global state, so a new one works in the child of a `fork`.
pub(crate) struct Threads {
    /// A rendezvous with the idle workers.
    workers: (Sender<Work>, Receiver<Work>),
}

impl Threads {
    pub fn new() -> Self {
        Self { workers: crossbeam_channel::bounded(0) }
    }
}

impl Runtime for Threads {
    fn spawn(&self, owner: BoxFuture<()>) {
        // On failure the owner is dropped, which gives each of its calls a record.
        let _ = thread::Builder::new().name("verbatim".into()).spawn(|| drive(owner));
    }

    fn offload(&self, work: Work) {
        let Err(refused) = self.workers.0.try_send(work) else { return };
        let ((first_sender, first), more) =
            (crossbeam_channel::bounded::<Work>(1), self.workers.1.clone());
        let worker = move || {
            let more = std::iter::from_fn(|| more.recv_timeout(LINGER).ok());
            first.into_iter().chain(more).for_each(|work| work());
        };
        match thread::Builder::new().name("verbatim-worker".into()).spawn(worker) {
            Ok(_) => drop(first_sender.send(refused.into_inner())),
            // Holding up an owner is better than losing its work.
            Err(_) => refused.into_inner()(),
        }
    }

    fn watch(&self, fd: OwnedFd) -> io::Result<Arc<dyn Watch>> {
        Ok(Arc::new(Descriptor(Arc::new(fd))))
    }

    fn timer(&self) -> Box<dyn Timer> {
        Box::new(Clock)
    }

    fn handshake(
        &self,
        socket: Socket,
        algorithms: Algorithms,
    ) -> BoxFuture<Result<ssh2::Session, ssh2::Error>> {
        Box::pin(async move {
            let mut session = ssh2::Session::new()?;
            session.set_blocking(false);
            session.set_tcp_stream(socket.clone());
            algorithms.apply(&session)?;
            socket.retry(&session.clone(), || session.handshake()).await?;
            Ok(session)
        })
    }
}

/// What this thread's owner has asked for during the current poll.
#[derive(Default)]
struct Wants {
    descriptors: Vec<(Arc<OwnedFd>, PollFlags)>,
    time: Option<Instant>,
}

thread_local!(static WANTS: RefCell<Wants> = RefCell::default());

struct Descriptor(Arc<OwnedFd>);

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Watch for Descriptor {
    fn wake_when(&self, _: &mut Context<'_>, interest: Interest) {
        let flags = if interest == Interest::Read { PollFlags::IN } else { PollFlags::OUT };
        WANTS.with_borrow_mut(|wants| wants.descriptors.push((self.0.clone(), flags)));
    }
}

struct Clock;

impl Timer for Clock {
    fn wake_at(&mut self, _: &mut Context<'_>, when: Instant) {
        WANTS.with_borrow_mut(|wants| {
            wants.time = Some(wants.time.map_or(when, |time| time.min(when)))
        });
    }
}

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const RUNG: u8 = 2;

/// Wakes an owner's thread, with a system call only if it is asleep.
struct Bell {
    state: AtomicU8,
    pipe: (PipeReader, PipeWriter),
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(RUNG, Ordering::AcqRel) == ASLEEP {
            let _ = (&self.pipe.1).write_all(&[0]);
        }
    }
}

fn drive(mut owner: BoxFuture<()>) -> io::Result<()> {
    let bell = Arc::new(Bell { state: AtomicU8::new(AWAKE), pipe: io::pipe()? });
    let waker = Waker::from(bell.clone());
    while owner.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        let Wants { descriptors, time } = WANTS.take();
        if bell.state.compare_exchange(AWAKE, ASLEEP, Ordering::AcqRel, Ordering::Acquire).is_ok() {
            let mut polled: Vec<_> =
                descriptors.iter().map(|(fd, flags)| PollFd::new(fd, *flags)).collect();
            polled.push(PollFd::new(&bell.pipe.0, PollFlags::IN));
            // Some systems take no longer than this.
            let timeout = time.map(|time| {
                time.saturating_duration_since(Instant::now()).min(Duration::from_secs(86_400))
            });
            // An interruption costs only an early poll of the owner.
            let _ = rustix::event::poll(
                &mut polled,
                timeout.and_then(|it| Timespec::try_from(it).ok()).as_ref(),
            );
            if polled.last().is_some_and(|bell| !bell.revents().is_empty()) {
                let _ = (&bell.pipe.0).read(&mut [0; 64]);
            }
        }
        bell.state.swap(AWAKE, Ordering::AcqRel);
    }
    Ok(())
}

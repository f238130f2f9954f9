//! A thread that drives owners, and sleeps in `poll(2)`.

use std::cell::RefCell;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use verbatim_engine::{BoxFuture, Interest, Timer, Watch};

/// How long a thread with nothing to do waits for more.
const LINGER: Duration = Duration::from_secs(1);

/// What an owner has asked for during one poll.
#[derive(Default)]
struct Wants {
    descriptors: Vec<(Arc<OwnedFd>, PollFlags)>,
    time: Option<Instant>,
}

thread_local!(static WANTS: RefCell<Wants> = RefCell::default());

pub(super) struct Descriptor(pub Arc<OwnedFd>);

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

pub(super) struct Clock;

impl Timer for Clock {
    fn wake_at(&mut self, _: &mut Context<'_>, when: Instant) {
        WANTS.with_borrow_mut(|wants| wants.time = wants.time.into_iter().chain([when]).min());
    }
}

/// The thread's side of this is [`Driver::run`].
pub(super) struct Driver {
    /// New owners. `None` once the thread has left.
    inbox: Mutex<Option<Vec<BoxFuture<()>>>>,
    owners: AtomicUsize,
    /// Whether the thread needs a byte in the pipe to notice anything.
    asleep: AtomicBool,
    pipe: (PipeReader, PipeWriter),
}

/// One owner's waker.
struct Notifier {
    is_woken: AtomicBool,
    driver: std::sync::Weak<Driver>,
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        if !self.is_woken.swap(true, AcqRel)
            && let Some(driver) = self.driver.upgrade()
        {
            driver.unpark();
        }
    }
}

struct Owner {
    future: BoxFuture<()>,
    notifier: Arc<Notifier>,
    wants: Wants,
}

impl Driver {
    /// Starts a thread.
    pub fn start() -> io::Result<Arc<Self>> {
        let (inbox, pipe) = (Mutex::new(Some(Vec::new())), io::pipe()?);
        let driver = Arc::new(Self { inbox, owners: 0.into(), asleep: false.into(), pipe });
        let its_own = driver.clone();
        std::thread::Builder::new().name("verbatim".into()).spawn(move || its_own.run())?;
        Ok(driver)
    }

    pub fn load(&self) -> usize {
        self.owners.load(Relaxed)
    }

    /// Gives `owner` back if the thread has left.
    pub fn give(&self, owner: BoxFuture<()>) -> Option<BoxFuture<()>> {
        let mut inbox = self.inbox.lock().expect("no one panics with it");
        let Some(inbox) = &mut *inbox else { return Some(owner) };
        inbox.push(owner);
        self.owners.fetch_add(1, Relaxed);
        self.unpark();
        None
    }

    fn unpark(&self) {
        if self.asleep.swap(false, AcqRel) {
            let _ = (&self.pipe.1).write_all(&[0]);
        }
    }

    fn run(self: Arc<Self>) {
        let (mut owners, mut last_busy) = (Vec::new(), Instant::now());
        loop {
            // From here on, whoever has work for us writes to the pipe.
            self.asleep.swap(true, AcqRel);
            let mut inbox = self.inbox.lock().expect("no one panics with it");
            owners.extend(inbox.iter_mut().flat_map(std::mem::take).map(|future| {
                let notifier =
                    Arc::new(Notifier { is_woken: true.into(), driver: Arc::downgrade(&self) });
                Owner { future, notifier, wants: Wants::default() }
            }));
            if owners.is_empty() && last_busy.elapsed() >= LINGER {
                return *inbox = None;
            }
            drop(inbox);
            self.sleep(&owners);
            self.asleep.store(false, Release);
            if !owners.is_empty() {
                let finished = owners.extract_if(.., Owner::poll).count();
                self.owners.fetch_sub(finished, Relaxed);
                last_busy = Instant::now();
            }
        }
    }

    /// Waits until some owner has something to do, and marks each that has as woken.
    fn sleep(&self, owners: &[Owner]) {
        let timeout = match owners {
            [] => LINGER,
            [only] if only.notifier.is_woken.load(Acquire) => return,
            _ if owners.iter().any(|owner| owner.notifier.is_woken.load(Acquire)) => Duration::ZERO,
            // Some systems take no longer than a day.
            _ => (owners.iter().filter_map(|owner| owner.wants.time))
                .map(|time| time.saturating_duration_since(Instant::now()))
                .fold(Duration::from_secs(86_400), Duration::min),
        };
        let wanted = owners.iter().flat_map(|owner| &owner.wants.descriptors);
        let mut polled: Vec<_> = wanted.map(|(fd, flags)| PollFd::new(fd, *flags)).collect();
        polled.push(PollFd::new(&self.pipe.0, PollFlags::IN));
        // After an interruption nothing is ready, and we come back here.
        let _ = rustix::event::poll(&mut polled, Timespec::try_from(timeout).ok().as_ref());

        let (now, mut ready) = (Instant::now(), polled.iter().map(|fd| !fd.revents().is_empty()));
        for Owner { notifier, wants, .. } in owners {
            let ready_count =
                ready.by_ref().take(wants.descriptors.len()).filter(|&ready| ready).count();
            notifier
                .is_woken
                .fetch_or(ready_count > 0 || wants.time.is_some_and(|time| time <= now), AcqRel);
        }
        if ready.next() == Some(true) {
            let _ = (&self.pipe.0).read(&mut [0; 256]);
        }
    }
}

impl Owner {
    /// Polls it if it has been woken, and returns whether it has ended. One that panics has.
    fn poll(&mut self) -> bool {
        if !self.notifier.is_woken.swap(false, AcqRel) {
            return false;
        }
        self.wants = Wants::default();
        let waker = Waker::from(self.notifier.clone());
        let polled = catch_unwind(AssertUnwindSafe(|| {
            self.future.as_mut().poll(&mut Context::from_waker(&waker))
        }));
        self.wants = WANTS.take();
        !matches!(polled, Ok(Poll::Pending))
    }
}

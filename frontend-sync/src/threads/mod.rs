//! A runtime of plain threads. Each owner has one to itself, until there are very many.

mod driver;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use crossbeam_channel::{Receiver, Sender};
use verbatim_engine::{Algorithms, BoxFuture, Runtime, Socket, Timer, Watch};

use driver::{Clock, Descriptor, Driver, LINGER};

/// Past this many, owners share threads.
const MAX_DRIVERS: usize = 16;

type Work = Box<dyn FnOnce() + Send>;

/// A runtime of plain threads. It has no global state, so a new one works in the child of a `fork`.
pub struct Threads {
    drivers: Mutex<Vec<Weak<Driver>>>,
    /// A rendezvous with the idle workers.
    workers: (Sender<Work>, Receiver<Work>),
}

impl Default for Threads {
    fn default() -> Self {
        Self { drivers: Mutex::default(), workers: crossbeam_channel::bounded(0) }
    }
}

impl Threads {
    /// An idle thread, a new one, or else the least busy.
    fn driver(&self) -> Option<Arc<Driver>> {
        let mut drivers = self.drivers.lock().expect("no one panics with it");
        drivers.retain(|driver| driver.strong_count() > 0);
        let least_busy =
            drivers.iter().filter_map(Weak::upgrade).min_by_key(|driver| driver.load());
        let wants_another =
            least_busy.as_ref().is_none_or(|it| it.load() > 0 && drivers.len() < MAX_DRIVERS);
        let another = wants_another.then(Driver::start).and_then(Result::ok);
        drivers.extend(another.as_ref().map(Arc::downgrade));
        another.or(least_busy)
    }
}

impl Runtime for Threads {
    fn spawn(&self, owner: BoxFuture<()>) {
        let mut unplaced = Some(owner);
        // If there is no thread at all, the owner is dropped, which gives each of its calls a record.
        while let Some(owner) = unplaced {
            unplaced = self.driver().and_then(|driver| driver.give(owner));
        }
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
        Box::pin(socket.handshake(algorithms))
    }
}

//! A runtime of plain threads. Each owner has one to itself, until there are very many.

mod driver;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Weak};

use verbatim_engine::{BoxFuture, Runtime, Timer, Watch, Workers};

use driver::{Clock, Descriptor, Driver};

/// Past this many, owners share threads.
const MAX_DRIVERS: usize = 16;

/// A runtime of plain threads. It has no global state, so a new one works in the child of a `fork`.
#[derive(Default)]
pub struct Threads {
    drivers: Mutex<Vec<Weak<Driver>>>,
    workers: Workers,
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

    fn offload(&self, work: Box<dyn FnOnce() + Send>) {
        self.workers.run(work);
    }

    fn watch(&self, fd: OwnedFd) -> io::Result<Arc<dyn Watch>> {
        Ok(Arc::new(Descriptor(Arc::new(fd))))
    }

    fn timer(&self) -> Box<dyn Timer> {
        Box::new(Clock)
    }
}

//! The memory and disk that calls share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// Bytes of memory and of spool files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amounts {
    /// Bytes of memory.
    pub memory: u64,
    /// Bytes of spool files.
    pub spool: u64,
}

/// A limit on the output that calls and their records hold together. Clones share it.
///
/// Short of memory, a stream spools early; short of both, it is cut, and its record says so. No
/// call fails or waits for the budget. A record gives its share back when it is dropped.
#[derive(Clone, Debug)]
pub struct Budget {
    memory: Arc<Account>,
    spool: Arc<Account>,
}

#[derive(Debug, Default)]
struct Account {
    limit: AtomicU64,
    used: AtomicU64,
}

impl Budget {
    /// A budget apart from the process's.
    pub fn new(limits: Amounts) -> Self {
        let budget = Self { memory: Arc::default(), spool: Arc::default() };
        budget.set_limits(limits);
        budget
    }

    /// The budget that clients use by default: 256 MiB of memory and 4 GiB of spool.
    pub fn process() -> Self {
        static PROCESS: LazyLock<Budget> =
            LazyLock::new(|| Budget::new(Amounts { memory: 256 << 20, spool: 4 << 30 }));
        PROCESS.clone()
    }

    /// The limits.
    pub fn limits(&self) -> Amounts {
        Amounts { memory: self.memory.limit.load(Relaxed), spool: self.spool.limit.load(Relaxed) }
    }

    /// Changes the limits. What is already held stays.
    pub fn set_limits(&self, limits: Amounts) {
        self.memory.limit.store(limits.memory, Relaxed);
        self.spool.limit.store(limits.spool, Relaxed);
    }

    /// What is held now. Memory includes output on its way to a subscriber or a spool, which is
    /// never refused, so it can pass the limit by one window a call.
    pub fn used(&self) -> Amounts {
        Amounts { memory: self.memory.used.load(Relaxed), spool: self.spool.used.load(Relaxed) }
    }

    pub(crate) fn memory(&self) -> Lease {
        Lease { account: self.memory.clone(), held: 0 }
    }

    pub(crate) fn spool(&self) -> Lease {
        Lease { account: self.spool.clone(), held: 0 }
    }
}

/// A share of a budget, given back on drop.
#[derive(Debug)]
pub(crate) struct Lease {
    account: Arc<Account>,
    held: u64,
}

impl Lease {
    pub fn held(&self) -> u64 {
        self.held
    }

    /// Holds at least `size`, if the budget allows.
    pub fn try_grow(&mut self, size: u64) -> bool {
        if size <= self.held {
            return true;
        }
        let Account { limit, used } = &*self.account;
        let grow =
            |used: u64| Some(used + (size - self.held)).filter(|&it| it <= limit.load(Relaxed));
        let granted = used.fetch_update(Relaxed, Relaxed, grow).is_ok();
        if granted {
            self.held = size;
        }
        granted
    }

    /// Holds exactly `size`, even past the limit, so that other calls keep less.
    pub fn set(&mut self, size: u64) {
        self.account.used.fetch_add(size.wrapping_sub(self.held), Relaxed);
        self.held = size;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.set(0);
    }
}

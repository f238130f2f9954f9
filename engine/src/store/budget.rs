//! The memory and disk that calls share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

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

#[derive(Default)]
struct Account {
    limit: AtomicU64,
    used: AtomicU64,
    evict: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl std::fmt::Debug for Account {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} of {:?}", self.used, self.limit)
    }
}

impl Budget {
    /// A budget apart from the process's.
    pub fn new(limits: Amounts) -> Self {
        let budget = Self { memory: Arc::default(), spool: Arc::default() };
        budget.set_limits(limits);
        budget
    }

    /// Like [`new`](Self::new), but when the spool is full (or memory, if there is no spool),
    /// `evict` is asked to drop an old record until it returns false. It must not block.
    pub fn with_eviction(
        limits: Amounts,
        evict: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        let budget = Self::new(limits);
        let last_resort = if limits.spool > 0 { &budget.spool } else { &budget.memory };
        last_resort.evict.get_or_init(|| Box::new(evict));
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

    /// Moves all that it holds to a new lease.
    pub fn take(&mut self) -> Self {
        Self { account: self.account.clone(), held: std::mem::take(&mut self.held) }
    }

    /// Holds at least `size`, if the budget allows.
    pub fn try_grow(&mut self, size: u64) -> bool {
        if size <= self.held {
            return true;
        }
        let Account { limit, used, .. } = &*self.account;
        let grow =
            |used: u64| Some(used + (size - self.held)).filter(|&it| it <= limit.load(Relaxed));
        let granted = used.fetch_update(Relaxed, Relaxed, grow).is_ok();
        if granted {
            self.held = size;
        }
        granted
    }

    /// As [`try_grow`](Self::try_grow), at the cost of old records if need be.
    pub fn insist(&mut self, size: u64) -> bool {
        while !self.try_grow(size) {
            let Account { limit, evict, .. } = &*self.account;
            if size > limit.load(Relaxed) || !evict.get().is_some_and(|evict| evict()) {
                return false;
            }
        }
        true
    }

    /// Whether the budget is spent.
    pub fn is_short(&self) -> bool {
        self.account.used.load(Relaxed) >= self.account.limit.load(Relaxed)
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

//! Handles are numbers in a table, dressed as pointers. None is ever reused, so a stale or mistaken
//! one is an error rather than undefined behaviour.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use crate::status::{Outcome, Stop, VERBATIM_ERROR_HANDLE, VERBATIM_ERROR_NULL, guard};

struct Table {
    issued: usize,
    entries: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
}

/// Numbers start far from any real address, so that a garbage collector such as Go's passes them by.
static TABLE: Mutex<Table> =
    Mutex::new(Table { issued: usize::MAX / 4 + 1, entries: BTreeMap::new() });

/// How many forks lie between the first process and this one.
static FORKS: AtomicU64 = AtomicU64::new(0);

fn table() -> MutexGuard<'static, Table> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn issue<T: Any + Send + Sync>(value: T) -> *mut T {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        // SAFETY: The handlers only take and release our own lock, on the thread that forks.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
    });
    let mut table = table();
    table.issued += 16;
    let number = table.issued;
    table.entries.insert(number, Arc::new(value));
    std::ptr::without_provenance_mut(number)
}

pub fn get<T: Any + Send + Sync>(handle: *const T) -> Outcome<Arc<T>> {
    let entry = table().entries.get(&handle.addr()).cloned();
    entry.and_then(|entry| entry.downcast().ok()).ok_or_else(|| {
        let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        match handle.is_null() {
            true => Stop::new(VERBATIM_ERROR_NULL, format_args!("the {kind} is null")),
            false => Stop::new(
                VERBATIM_ERROR_HANDLE,
                format_args!("the handle is not a {kind}, or has been freed"),
            ),
        }
    })
}

/// Frees any handle, and with it whatever was borrowed from it. Null is ignored. Never blocks: a
/// running call is cancelled, and a client's calls go on. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_free(handle: *mut c_void) -> i32 {
    guard(|| {
        let entry = table().entries.remove(&handle.addr());
        // Another thread may be waiting on it, and would keep it alive.
        entry
            .iter()
            .filter_map(|entry| entry.downcast_ref())
            .for_each(crate::call::verbatim_call::abandon);
        match entry {
            None if !handle.is_null() => {
                Err(Stop::new(VERBATIM_ERROR_HANDLE, "the handle has already been freed"))
            }
            _ => Ok(()),
        }
    })
}

thread_local!(static HELD_FOR_FORK: Cell<Option<MutexGuard<'static, Table>>> = const { Cell::new(None) });

extern "C" fn before_fork() {
    HELD_FOR_FORK.set(Some(table()));
}

extern "C" fn after_fork() {
    HELD_FOR_FORK.take();
}

extern "C" fn in_child() {
    FORKS.fetch_add(1, Relaxed);
    after_fork();
}

/// Something whose threads and connections stay with the process that made it. A forked child can
/// neither use nor drop it, since either would disturb the parent.
pub struct ThisProcess<T> {
    value: Option<T>,
    forks: u64,
}

impl<T> ThisProcess<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), forks: FORKS.load(Relaxed) }
    }

    pub fn get(&self) -> Outcome<&T> {
        let value = self.value.as_ref().filter(|_| self.forks == FORKS.load(Relaxed));
        value.ok_or_else(|| {
            Stop::new(VERBATIM_ERROR_HANDLE, "the call belongs to the process from before the fork")
        })
    }
}

impl<T> Drop for ThisProcess<T> {
    fn drop(&mut self) {
        if self.forks != FORKS.load(Relaxed) {
            std::mem::forget(self.value.take());
        }
    }
}

//! Closing idle connections when the process is short of file descriptors.

use std::task::Waker;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use super::state::{Member, Pool, State};

/// The most descriptors that idle connections leave free for logins, helpers and the program itself.
const RESERVE: u64 = 512;

/// Closes the connections that have been idle longest, until half of the descriptors are free, or
/// [`RESERVE`] of them.
pub(crate) async fn free_descriptors(pool: &Pool) {
    while idle(&mut pool.state.lock()).next().is_some()
        && let count @ 1.. = shortfall()
    {
        evict(&mut pool.state.lock(), count);
        // Their owners close them.
        pool.executor.sleep(Duration::from_millis(1)).await;
    }
}

/// An adopted session could not be opened again, and a connection with calls waiting is not idle.
fn idle(state: &mut State) -> impl Iterator<Item = &mut Member> {
    let hosts = state
        .hosts
        .iter_mut()
        .filter(|(to, it)| !to.destination.is_adopted() && it.waiting.is_empty());
    hosts.flat_map(|(_, host)| &mut host.connections).filter(|member| member.load.busy == 0)
}

fn evict(state: &mut State, count: usize) {
    let mut idle = Vec::from_iter(idle(state));
    idle.sort_by_key(|member| member.last_used);
    for member in idle.into_iter().take(count) {
        member.is_evicted = true;
        member.owner.iter().for_each(Waker::wake_by_ref);
    }
}

fn shortfall() -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let open = match std::fs::read_dir("/dev/fd") {
        Ok(descriptors) => descriptors.count() as u64,
        Err(error) if error.raw_os_error() == Some(libc::EMFILE) => limit,
        Err(_) => 0,
    };
    open.saturating_sub(limit - RESERVE.min(limit / 2)) as usize
}

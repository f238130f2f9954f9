//! The owner of calls that have no channel yet. It keeps their deadlines and hears their cancels.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use super::Host;
use crate::call::Job;
use crate::engine::Shared;
use crate::runtime::Timer;

/// It runs for as long as the pool has any host, and sleeps through calls that come and go.
#[derive(Default)]
pub(super) struct Lobby {
    is_open: bool,
    owner: Option<Waker>,
    wakes_at: Option<Instant>,
}

impl Lobby {
    pub fn wake(&self) {
        self.owner.iter().for_each(Waker::wake_by_ref);
    }
}

/// Has the lobby look after `job`, which `enqueue` puts in its host's queue. The caller does not
/// have the call's handle yet, so no cancel can be missed.
pub(super) fn admit(shared: &Arc<Shared>, job: Job, enqueue: impl FnOnce(Job)) {
    let (doorbell, deadline) = (job.doorbell(), job.wake_at());
    enqueue(job);
    let mut pool = shared.pool.lock();
    let lobby = &mut pool.lobby;
    if let Some(owner) = &lobby.owner {
        doorbell.rings(owner);
    }
    if deadline.is_some_and(|deadline| lobby.wakes_at.is_none_or(|planned| deadline < planned)) {
        lobby.wakes_at = deadline;
        lobby.wake();
    }
    if !std::mem::replace(&mut lobby.is_open, true) {
        drop(pool);
        let (mut keeper, mut timer) =
            (Keeper { shared: shared.clone(), has_run: false }, shared.runtime.timer());
        shared.spawn(poll_fn(move |cx| keeper.turn(cx, &mut *timer)));
    }
}

struct Keeper {
    shared: Arc<Shared>,
    has_run: bool,
}

/// If no thread could be started for it, the next call tries again.
impl Drop for Keeper {
    fn drop(&mut self) {
        if !self.has_run {
            self.shared.pool.lock().lobby = Lobby::default();
        }
    }
}

impl Keeper {
    fn turn(&mut self, cx: &mut Context<'_>, timer: &mut dyn Timer) -> Poll<()> {
        // Declared first, so that their records are published after the pool is unlocked.
        let mut ended = Vec::new();
        self.has_run = true;
        let mut pool = self.shared.pool.lock();
        let now = self.shared.runtime.now();
        // A time that is still ahead stays, so that later calls with the same timeout wake no one.
        let mut wakes_at = pool.lobby.wakes_at.filter(|&planned| planned > now);
        pool.hosts.retain(|_, host| {
            for mut job in std::mem::take(&mut host.waiting) {
                if job.is_wanted(Some(cx.waker()), now) {
                    wakes_at = wakes_at.into_iter().chain(job.wake_at()).min();
                    host.waiting.push_back(job);
                } else {
                    Host::brief(&host.progress, &mut job);
                    job.attend(cx, false);
                    ended.push(job);
                    host.logins.wake();
                }
            }
            !host.is_unused()
        });
        if pool.hosts.is_empty() {
            pool.lobby = Lobby::default();
            return Poll::Ready(());
        }
        pool.lobby = Lobby { is_open: true, owner: Some(cx.waker().clone()), wakes_at };
        if let Some(when) = wakes_at {
            timer.wake_at(cx, when);
        }
        Poll::Pending
    }
}

//! The owner of calls that have no channel yet. It keeps their deadlines, hears their cancels, and
//! starts the logins that they need. It runs for as long as the pool has any host.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use verbatim_core::Phase;

use super::login::Attempt;
use super::state::{Host, Pool, Supervision};
use crate::call::Job;
use crate::link::Login;
use crate::request::Destination;
use crate::runtime::Timer;

/// Queues a call for the next channel to `destination`.
pub(crate) fn submit(pool: &Arc<Pool>, destination: &Destination, job: Job) {
    pool.enqueue(&destination.clone().into(), job, VecDeque::push_back);
    Supervisor::ensure(pool);
}

/// Adds a connection that someone else has made.
pub(crate) fn adopt(pool: &Arc<Pool>, destination: Destination, login: Login) {
    let key = destination.into();
    pool.update(&key, |host| {
        host.logging_in += 1;
        host.progress = (Phase::Open, login.target.clone());
    });
    Attempt::new(pool, key).start(Some(login));
}

struct Supervisor {
    pool: Arc<Pool>,
    has_run: bool,
}

impl Supervisor {
    fn ensure(pool: &Arc<Pool>) {
        if !std::mem::replace(&mut pool.state.lock().supervision.is_running, true) {
            let (mut supervisor, mut timer) =
                (Self { pool: pool.clone(), has_run: false }, pool.executor.timer());
            pool.executor.start(poll_fn(move |cx| supervisor.turn(cx, &mut *timer)));
        }
    }

    fn turn(&mut self, cx: &mut Context<'_>, timer: &mut dyn Timer) -> Poll<()> {
        // Declared first, so that their records are published after the pool is unlocked.
        let mut ended = Vec::new();
        self.has_run = true;
        let mut state = self.pool.state.lock();
        let now = self.pool.executor.now();
        // A time that is still ahead stays, so that later calls with the same timeout wake no one.
        let mut wakes_at = state.supervision.wakes_at.filter(|&planned| planned > now);
        state.hosts.retain(|_, host| {
            for mut job in std::mem::take(&mut host.waiting) {
                if job.is_wanted(Some(cx.waker()), now) {
                    wakes_at = wakes_at.into_iter().chain(job.wake_at()).min();
                    host.waiting.push_back(job);
                } else {
                    Host::report_progress(&host.progress, &mut job);
                    job.attend(cx, false);
                    ended.push(job);
                    host.logins.wake();
                }
            }
            !host.is_unused()
        });
        if state.hosts.is_empty() {
            state.supervision = Supervision::default();
            return Poll::Ready(());
        }
        let logins = std::mem::take(&mut state.supervision.logins);
        (state.supervision.waker, state.supervision.wakes_at) =
            (Some(cx.waker().clone()), wakes_at);
        drop(state);
        logins.into_iter().for_each(|key| Attempt::new(&self.pool, key).start(None));
        if let Some(when) = wakes_at {
            timer.wake_at(cx, when);
        }
        Poll::Pending
    }
}

/// If no thread could be started for it, its logins fail, and the next call tries again.
impl Drop for Supervisor {
    fn drop(&mut self) {
        if !self.has_run {
            let Supervision { logins, .. } =
                std::mem::take(&mut self.pool.state.lock().supervision);
            logins.into_iter().for_each(|key| drop(Attempt::new(&self.pool, key)));
        }
    }
}

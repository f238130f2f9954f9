//! A connection's membership of the pool.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use verbatim_core::{Phase, Target, TransportError};

use super::policy::Load;
use super::state::{Key, Member, Pool};
use crate::call::{Handle, Job};
use crate::request::Command;

pub(super) struct Slot {
    pool: Arc<Pool>,
    key: Key,
    number: u64,
}

/// What the pool wants of a connection.
pub(super) struct Demand {
    /// A call for its spare channel.
    pub call: Option<Job>,
    /// Whether other calls are waiting.
    pub more: bool,
    pub channel_limit: usize,
    pub idle_timeout: Duration,
}

impl Slot {
    /// Adds a connection that has logged in and has a spare channel.
    pub(super) fn take(pool: &Arc<Pool>, key: &Key, target: &Target) -> Self {
        let number = {
            let mut state = pool.state.lock();
            state.slots_given += 1;
            state.slots_given
        };
        pool.update(key, |host| {
            host.connections.push(Member {
                slot: number,
                load: Load { busy: 0, has_spare: true },
                owner: None,
                last_used: pool.executor.now(),
                is_evicted: false,
            });
            host.limits.logged_in();
            host.progress = (Phase::Open, target.clone());
        });
        Self { pool: pool.clone(), key: key.clone(), number }
    }

    pub fn report(&self, cx: &Context<'_>, mut load: Load) -> Demand {
        let mut idle_timeout = match (self.pool.state.lock().is_closed, self.is_adopted()) {
            (true, _) => Duration::ZERO,
            (false, true) => Duration::MAX,
            (false, false) => self.pool.options.idle_timeout,
        };
        self.pool.update(&self.key, |host| {
            // A call that has been cancelled or has run out of time is left to the supervisor.
            let (now, mut waiting) = (self.pool.executor.now(), host.waiting.iter());
            let next = load.has_spare.then(|| waiting.position(|job| job.is_wanted(None, now)));
            let call = next.flatten().and_then(|index| host.waiting.remove(index));
            if call.is_some() {
                load = Load { busy: load.busy + 1, has_spare: false };
                host.calls_taken += 1;
            }
            for member in host.connections.iter_mut().filter(|member| member.slot == self.number) {
                if load.busy > 0 {
                    (member.last_used, member.is_evicted) = (now, false);
                } else if member.is_evicted {
                    idle_timeout = Duration::ZERO;
                }
                member.load = load;
                member.owner.get_or_insert_with(|| cx.waker().clone());
            }
            Demand {
                call,
                more: !host.waiting.is_empty(),
                channel_limit: host.limits.channels,
                idle_timeout,
            }
        })
    }

    pub fn is_adopted(&self) -> bool {
        self.key.destination.is_adopted()
    }

    /// Runs a command of our own on this host, ahead of the waiting calls.
    pub fn run_urgently(&self, command: Command) -> Handle {
        let (job, handle) = self.pool.job(command, self.key.destination.target(), false);
        self.pool.enqueue(&self.key, job, VecDeque::push_front);
        handle
    }

    pub fn learn_channel_limit(&self, limit: usize) {
        self.pool.update(&self.key, |host| {
            host.limits.learn_channels(limit);
            host.offer();
        });
    }

    /// Leaves the pool. An error from a connection that never served a call is the waiting calls'
    /// too, unless there is another connection; else we would log in again and again.
    pub fn leave(self, error: Option<&TransportError>) {
        self.vacate(error);
    }

    fn vacate(&self, error: Option<&TransportError>) {
        self.pool.update(&self.key, |host| {
            host.connections.retain(|member| member.slot != self.number);
            host.offer();
            let mut error = error.filter(|_| host.connections.is_empty())?.clone();
            error.phase = Phase::Open;
            Some(host.turn_away(&error))
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.vacate(None);
    }
}

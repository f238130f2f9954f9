//! What the pool knows of each destination.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use parking_lot::Mutex;
use verbatim_core::{Message, Phase, Target, TransportError};

use super::policy::{Limits, Load};
use crate::call::{Handle, Job};
use crate::config::Route;
use crate::link::Connector;
use crate::request::{Command, Destination, Options};
use crate::runtime::{Executor, Wakers};
use crate::store::Packer;

pub(crate) struct Pool {
    pub executor: Executor,
    pub options: Arc<Options>,
    pub connector: Connector,
    packer: Arc<Packer>,
    pub(super) state: Mutex<State>,
}

/// Calls with equal keys share connections.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub destination: Destination,
    /// Where `Match` looks at the session, the route of these calls, once they have been sorted.
    pub route: Option<Route>,
}

impl From<Destination> for Key {
    fn from(destination: Destination) -> Self {
        Self { destination, route: None }
    }
}

#[derive(Default)]
pub(super) struct State {
    pub hosts: HashMap<Key, Host>,
    pub supervision: Supervision,
    pub is_closed: bool,
    pub slots_given: u64,
}

/// The pool's side of its supervisor.
#[derive(Default)]
pub(super) struct Supervision {
    pub is_running: bool,
    pub waker: Option<Waker>,
    pub wakes_at: Option<Instant>,
    /// Logins that their hosts already count, and that it has yet to start.
    pub logins: Vec<Key>,
}

impl Supervision {
    fn wake(&self) {
        self.waker.iter().for_each(Waker::wake_by_ref);
    }
}

pub(super) struct Host {
    pub waiting: VecDeque<Job>,
    pub connections: Vec<Member>,
    pub logging_in: usize,
    pub logins: Wakers,
    pub limits: Limits,
    /// How far the latest login has got, for the record of a call that stops waiting.
    pub progress: (Phase, Target),
    pub calls_taken: u64,
}

/// A connection, as the pool knows it.
pub(super) struct Member {
    pub slot: u64,
    pub load: Load,
    pub owner: Option<Waker>,
    pub last_used: Instant,
    /// It is to close if it is still idle, because its descriptors are needed.
    pub is_evicted: bool,
}

impl Host {
    pub fn new(destination: &Destination, options: &Options) -> Self {
        // There is no way to log in beside an adopted session.
        let connections = if destination.is_adopted() { 1 } else { options.max_connections };
        Self {
            waiting: VecDeque::new(),
            connections: Vec::new(),
            logging_in: 0,
            logins: Wakers::default(),
            limits: Limits::new(options.max_channels, connections),
            progress: (Phase::Config, destination.target()),
            calls_taken: 0,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.waiting.is_empty() && self.connections.is_empty() && self.logging_in == 0
    }

    /// Wakes as many connections as there are calls waiting, those with a spare channel first.
    pub fn offer(&self) {
        let with_room = |spare: bool| {
            let suits = move |member: &&Member| {
                member.load.has_spare == spare && self.limits.room(member.load) > 0
            };
            self.connections.iter().filter(suits)
        };
        let chosen = with_room(true).chain(with_room(false)).take(self.waiting.len());
        chosen.filter_map(|member| member.owner.as_ref()).for_each(Waker::wake_by_ref);
    }

    /// Tells a call that will not be dispatched how far we got.
    pub fn report_progress(progress: &(Phase, Target), job: &mut Job) {
        job.tell(Message::Phase(progress.0.clone()));
        job.target = progress.1.clone();
    }

    /// Fails every waiting call. Their records are published when they are dropped.
    pub fn turn_away(&mut self, error: &TransportError) -> VecDeque<Job> {
        for job in &mut self.waiting {
            Self::report_progress(&self.progress, job);
            job.fail(error.clone());
        }
        self.logins.wake();
        std::mem::take(&mut self.waiting)
    }
}

impl Pool {
    pub fn new(executor: Executor, options: Options) -> Self {
        let options = Arc::new(options);
        let connector = Connector::new(executor.clone(), options.clone());
        Self { executor, options, connector, packer: Arc::default(), state: Mutex::default() }
    }

    /// A call that is charged to the client's budgets, with live events if `live`.
    pub fn job(&self, command: Command, target: Target, live: bool) -> (Job, Handle) {
        Job::new(
            self.executor.runtime(),
            &self.options.budgets,
            &self.packer,
            command,
            target,
            live,
        )
    }

    /// Has every connection close as soon as it is idle.
    pub fn close(&self) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_closed, true) {
            for host in state.hosts.values_mut() {
                host.logins.wake();
                host.connections
                    .iter()
                    .flat_map(|member| &member.owner)
                    .for_each(Waker::wake_by_ref);
            }
        }
    }

    /// Changes what is known of `key`, and asks for whichever logins that calls for.
    /// Whatever `change` returns is dropped with the pool unlocked.
    pub(super) fn update<T>(&self, key: &Key, change: impl FnOnce(&mut Host) -> T) -> T {
        self.update_with(key, |host, _| change(host))
    }

    fn update_with<T>(
        &self,
        key: &Key,
        change: impl FnOnce(&mut Host, &mut Supervision) -> T,
    ) -> T {
        let State { hosts, supervision, .. } = &mut *self.state.lock();
        if !hosts.contains_key(key) {
            hosts.insert(key.clone(), Host::new(&key.destination, &self.options));
        }
        let host = hosts.get_mut(key).expect("just inserted");
        let result = change(host, supervision);
        let open = host.connections.iter().map(|member| member.load);
        let logins = host.limits.logins_wanted(host.waiting.len(), open, host.logging_in);
        host.logging_in += logins;
        supervision.logins.extend(std::iter::repeat_n(key, logins).cloned());
        if host.is_unused() {
            hosts.remove(key);
            supervision.wake();
        } else if logins > 0 {
            supervision.wake();
        }
        result
    }

    /// Queues a call for the next channel to `key`, at the end that `push` adds to.
    pub(super) fn enqueue(&self, key: &Key, job: Job, push: fn(&mut VecDeque<Job>, Job)) {
        self.update_with(key, |host, supervision| {
            let (is_wanted, deadline) =
                (job.is_wanted(supervision.waker.as_ref(), job.now()), job.wake_at());
            if deadline.is_some_and(|it| supervision.wakes_at.is_none_or(|planned| it < planned)) {
                supervision.wakes_at = deadline;
                supervision.wake();
            } else if !is_wanted {
                supervision.wake();
            }
            push(&mut host.waiting, job);
            host.offer();
        });
    }
}

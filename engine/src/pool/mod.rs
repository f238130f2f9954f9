//! Calls that wait for a channel, and the connections that could give them one.
//!
//! A call stays here until a connection has an open channel for it. So whatever goes wrong before
//! dispatch needs no retry: the call is simply still waiting.

mod descriptors;
mod lobby;
mod login;
mod policy;
mod seat;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use verbatim_core::{Message, Phase, Target, TransportError};

pub(crate) use descriptors::free_descriptors;
pub(crate) use policy::Load;
pub(crate) use seat::Seat;

use crate::call::Job;
use crate::destination::Destination;
use crate::engine::Shared;
use crate::options::Options;
use crate::ssh::Login;
use crate::wakers::Wakers;
use lobby::Lobby;
use policy::Limits;

#[derive(Default)]
pub(crate) struct Pool {
    hosts: HashMap<Destination, Host>,
    lobby: Lobby,
    closed: bool,
    seats_given: u64,
}

struct Host {
    waiting: VecDeque<Job>,
    connections: Vec<Member>,
    logging_in: usize,
    logins: Wakers,
    limits: Limits,
    /// How far the latest login has got, for the record of a call that stops waiting.
    progress: (Phase, Target),
    calls_taken: u64,
}

/// A connection, as the pool knows it.
struct Member {
    seat: u64,
    load: Load,
    owner: Option<Waker>,
    last_used: Instant,
    /// It is to close if it is still idle, because its descriptors are needed.
    is_evicted: bool,
}

impl Host {
    fn new(destination: &Destination, options: &Options) -> Self {
        // There is no way to log in beside an adopted session.
        let connections = if destination.adopted.is_some() { 1 } else { options.max_connections };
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

    fn is_unused(&self) -> bool {
        self.waiting.is_empty() && self.connections.is_empty() && self.logging_in == 0
    }

    /// Wakes as many connections as there are calls waiting, those with a spare channel first.
    fn offer(&self) {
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
    fn brief(progress: &(Phase, Target), job: &mut Job) {
        job.tell(Message::Phase(progress.0.clone()));
        job.target = progress.1.clone();
    }

    /// Fails every waiting call. Their records are published when they are dropped.
    fn turn_away(&mut self, error: &TransportError) -> VecDeque<Job> {
        for job in &mut self.waiting {
            Self::brief(&self.progress, job);
            job.fail(error.clone());
        }
        self.logins.wake();
        std::mem::take(&mut self.waiting)
    }
}

/// Changes what is known of `destination`, then starts whichever logins that calls for. Owners are
/// started, and whatever `change` returns is dropped, with the pool unlocked.
fn update<T>(
    shared: &Arc<Shared>,
    destination: &Destination,
    change: impl FnOnce(&mut Host) -> T,
) -> T {
    let mut pool = shared.pool.lock();
    if !pool.hosts.contains_key(destination) {
        pool.hosts.insert(destination.clone(), Host::new(destination, &shared.options));
    }
    let host = pool.hosts.get_mut(destination).expect("just inserted");
    let result = change(host);
    let open = host.connections.iter().map(|member| member.load);
    let logins = host.limits.logins_wanted(host.waiting.len(), open, host.logging_in);
    host.logging_in += logins;
    if host.is_unused() {
        pool.hosts.remove(destination);
        pool.lobby.wake();
    }
    drop(pool);
    for _ in 0..logins {
        login::start(shared, destination.clone(), None);
    }
    result
}

/// Queues a call for the next channel to `destination`.
pub(crate) fn submit(
    shared: &Arc<Shared>,
    destination: Destination,
    job: Job,
    push: fn(&mut VecDeque<Job>, Job),
) {
    lobby::admit(shared, job, |job| {
        update(shared, &destination, |host| {
            push(&mut host.waiting, job);
            host.offer();
        });
    });
}

/// Adds a connection that someone else has made.
pub(crate) fn adopt(shared: &Arc<Shared>, destination: Destination, login: Login) {
    update(shared, &destination, |host| {
        host.logging_in += 1;
        host.progress = (Phase::Open, login.target.clone());
    });
    login::start(shared, destination, Some(login));
}

/// Has every connection close as soon as it is idle.
pub(crate) fn close(shared: &Shared) {
    let mut pool = shared.pool.lock();
    if !std::mem::replace(&mut pool.closed, true) {
        for host in pool.hosts.values_mut() {
            host.logins.wake();
            host.connections
                .iter()
                .filter_map(|member| member.owner.as_ref())
                .for_each(Waker::wake_by_ref);
        }
    }
}

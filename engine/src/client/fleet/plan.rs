//! What a fleet is to do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Witness;
use crate::request::{Command, Destination};

/// Commands for many hosts, and how to work through them.
#[derive(Clone)]
pub struct FleetPlan {
    pub(super) hosts: Vec<(Destination, Arc<Command>)>,
    pub(super) parallel: usize,
    pub(super) max_failures: Option<usize>,
    pub(super) is_live: bool,
    pub(super) record: Option<PathBuf>,
    pub(super) retry: Option<PathBuf>,
    pub(super) witnesses: Vec<Arc<dyn Witness>>,
}

impl FleetPlan {
    /// One command on every destination.
    pub fn new(
        destinations: impl IntoIterator<Item = impl Into<Destination>>,
        command: impl Into<Command>,
    ) -> Self {
        let command = Arc::new(command.into());
        Self::of(destinations.into_iter().map(|it| (it.into(), command.clone())).collect())
    }

    /// A command of its own on each destination.
    pub fn each(
        calls: impl IntoIterator<Item = (impl Into<Destination>, impl Into<Command>)>,
    ) -> Self {
        Self::of(
            calls
                .into_iter()
                .map(|(host, command)| (host.into(), Arc::new(command.into())))
                .collect(),
        )
    }

    fn of(hosts: Vec<(Destination, Arc<Command>)>) -> Self {
        Self {
            hosts,
            parallel: 32,
            max_failures: None,
            is_live: false,
            record: None,
            retry: None,
            witnesses: Vec::new(),
        }
    }

    /// How many hosts to work on at once. 32 by default.
    pub fn parallel(mut self, count: usize) -> Self {
        self.parallel = count.max(1);
        self
    }

    /// Starts no more hosts once so many have ended in anything but success. The running ones finish,
    /// and each of the others gets a record which says that it was never sent.
    pub fn max_failures(mut self, count: usize) -> Self {
        self.max_failures = Some(count);
        self
    }

    /// Gives each line of output as [an event](super::FleetEvent), as it comes. A host waits for its
    /// lines to be taken.
    pub fn live(mut self, is_live: bool) -> Self {
        self.is_live = is_live;
        self
    }

    /// Saves each host's record in this file as it finishes, one a line. It replaces the file.
    pub fn record(mut self, path: impl AsRef<Path>) -> Self {
        self.record = Some(path.as_ref().into());
        self
    }

    /// Adds the records to an earlier fleet's file. Nothing starts unless its latest record of each host
    /// is `retry_safe`, and of the same command. [`Attempts`](super::Attempts) says which those are.
    pub fn retry(mut self, path: impl AsRef<Path>) -> Self {
        self.retry = Some(path.as_ref().into());
        self
    }

    /// Tells `witness` of each call, before and after.
    pub fn witness(mut self, witness: impl Witness + 'static) -> Self {
        self.witnesses.push(Arc::new(witness));
        self
    }
}

impl std::fmt::Debug for FleetPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FleetPlan").field("hosts", &self.hosts.len()).finish_non_exhaustive()
    }
}

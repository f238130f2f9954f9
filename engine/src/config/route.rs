//! The hosts on the way to a destination.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use sha2::{Digest, Sha256};
use verbatim_core::Target;

use super::Settings;
use crate::request::{Destination, Pin};

/// The hosts to log in to, in order. The last is the destination.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub hops: Arc<[Settings]>,
    /// Of all their settings.
    pub digest: [u8; 32],
    /// When they were read.
    pub read_at: Instant,
}

impl Route {
    pub fn new(hops: Vec<Settings>) -> Self {
        let digest = hops.iter().fold(Sha256::new(), |all, hop| all.chain_update(hop.digest));
        Self { digest: digest.finalize().into(), hops: hops.into(), read_at: Instant::now() }
    }

    /// The route that `destination` has been tied to.
    pub fn pinned_in(destination: &Destination) -> Option<&Self> {
        match &destination.pin {
            Some(Pin::Settings(_, route)) => route.downcast_ref(),
            _ => None,
        }
    }

    pub fn last(&self) -> &Settings {
        self.hops.last().expect("a route ends at its destination")
    }

    /// The destination, with the other hosts as its jumps.
    pub fn target(&self) -> Target {
        let mut target = self.last().target();
        target.jumps = self.hops[..self.hops.len() - 1].iter().map(Settings::target).collect();
        target
    }

    /// Ties `destination` to this route.
    pub fn resolved(self, mut destination: Destination) -> Resolved {
        let (target, proxy_command) = (self.target(), self.hops[0].proxy_command.clone());
        destination.pin = Some(Pin::Settings(self.digest, Arc::new(self)));
        Resolved { target, proxy_command, destination }
    }
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Route {}

impl Hash for Route {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

/// Where a destination leads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resolved {
    /// The user, host, port and jump hosts.
    pub target: Target,
    /// The `ProxyCommand` that reaches the first of them, if there is one.
    pub proxy_command: Option<String>,
    /// Leads there and nowhere else, even if the configuration changes.
    pub destination: Destination,
}

/// Who and where, on one line.
impl std::fmt::Display for Resolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.target.fmt(f)?;
        self.proxy_command.iter().try_for_each(|line| write!(f, ", through {line:?}"))
    }
}

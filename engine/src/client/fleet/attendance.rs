//! Whether a set of records has all of each fleet in it.

use std::collections::{HashMap, HashSet};

use verbatim_core::Record;

/// Counts the hosts that have no record, of the fleets that some record is of.
#[derive(Debug, Default)]
pub struct Attendance(HashMap<String, (usize, HashSet<usize>)>);

impl Attendance {
    /// Takes note of a record.
    pub fn add(&mut self, record: &Record) {
        if let Some(place) = record.target.as_ref().and_then(|target| target.fleet.as_ref()) {
            self.0
                .entry(place.id.clone())
                .or_insert((place.hosts, HashSet::new()))
                .1
                .insert(place.index);
        }
    }

    /// How many have none.
    pub fn missing(&self) -> usize {
        let absent = self.0.values().map(|(hosts, seen)| hosts.saturating_sub(seen.len()));
        absent.fold(0, usize::saturating_add)
    }
}

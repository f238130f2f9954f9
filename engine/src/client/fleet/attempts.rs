//! What an earlier fleet's file says of each host.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use verbatim_core::{AnyRecord, Record, Text};

use super::Attendance;
use crate::request::{Command, Error, hosts};
use crate::store::{FileError, Records};

/// The latest record of each host in a fleet's file, without its output.
#[derive(Debug, Default)]
pub struct Attempts {
    latest: Vec<Record>,
    places: HashMap<(String, Work), usize>,
    attendance: Attendance,
    /// The commands that were sent input on some host.
    had_input: HashSet<Work>,
}

/// What a call was to do.
type Work = (Option<Text>, Option<Vec<Text>>, Option<Text>);

fn work(record: &Record) -> Work {
    (record.command.clone(), record.argv.clone(), record.cwd.clone())
}

impl Attempts {
    /// Reads the file. Fails if any of it cannot be read, since that part might say that a host ran.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, mut all, mut fleets) = (path.as_ref(), Vec::new(), HashMap::new());
        let refuse = |why: &dyn std::fmt::Display| {
            Error::Fleet(format!("cannot retry {}: {why}", path.display()))
        };
        for record in Records::open(path, None).map_err(|error| refuse(&error))?.without_spools() {
            let record =
                record.and_then(|it: AnyRecord| Record::try_from(it).map_err(FileError::from));
            let mut record = record.map_err(|error| refuse(&error))?;
            if record.derived.is_some() || Self::destination(&record).is_none() {
                return Err(refuse(
                    &"it has a record that is not an original one of a remote host",
                ));
            }
            (record.stdout.data, record.stderr.data, record.events) = Default::default();
            (record.stdout.tail, record.stderr.tail) = (None, None);
            let (place, next) =
                (record.target.as_ref().and_then(|it| it.fleet.as_ref()), fleets.len());
            let fleet = *fleets.entry(place.map(|it| it.id.clone())).or_insert(next);
            all.push(((fleet, place.map(|it| it.index)), record));
        }
        // The file is in the order of finishing, and a rollout keeps to that of its list.
        all.sort_by_key(|(order, _)| *order);
        let mut attempts = Self::default();
        all.into_iter().for_each(|(_, record)| attempts.add(record));
        if attempts.latest.is_empty() { Err(refuse(&"it has no records")) } else { Ok(attempts) }
    }

    fn add(&mut self, record: Record) {
        self.attendance.add(&record);
        let had_input = record.stdin.as_ref().is_some_and(|it| it.bytes_sent > 0);
        self.had_input.extend(had_input.then(|| work(&record)));
        let key = (Self::destination(&record).unwrap_or_default(), work(&record));
        let place = *self.places.entry(key).or_insert(self.latest.len());
        match self.latest.get_mut(place) {
            // Once it may have run, no later record makes it safe to run again.
            Some(earlier) if record.retry_safe() && !earlier.retry_safe() => {}
            Some(earlier) => *earlier = record,
            None => self.latest.push(record),
        }
    }

    /// Where a record's command was to go, in words that lead there again.
    pub fn destination(record: &Record) -> Option<String> {
        let target = record.target.as_ref()?;
        let spelt_out =
            || Some(hosts::spell(target.user.as_deref(), target.alias.as_ref()?, target.port));
        target.destination.clone().or_else(spelt_out)
    }

    /// Each host's latest record, in the order of the fleet's list.
    pub fn latest(&self) -> &[Record] {
        &self.latest
    }

    /// How many of its fleets' hosts have no record in the file. Any of them may have run.
    pub fn missing(&self) -> usize {
        self.attendance.missing()
    }

    /// The destinations on which the command certainly did not start.
    pub fn retry_safe(&self) -> Vec<String> {
        self.latest.iter().filter(|it| it.retry_safe()).filter_map(Self::destination).collect()
    }

    /// Fails unless `command` certainly did not start on `destination`.
    pub(super) fn permit(&self, destination: &str, command: &Command) -> Result<(), Error> {
        let request = command.request();
        let key = (destination.into(), (request.command, request.argv, request.cwd));
        let why = match self.places.get(&key).map(|&place| &self.latest[place]) {
            None => "the file has no record of this command and directory there".into(),
            Some(earlier) if !earlier.retry_safe() => {
                format!("it is {}", earlier.view().retry_advice())
            }
            Some(Record { env_names: Some(names), .. })
                if Some(names) != request.env_names.as_ref() && !names.is_empty() =>
            {
                format!("it had the variables {}, so give the same", names.join(", "))
            }
            Some(_)
                if self.had_input.contains(&key.1)
                    && !command.piped
                    && command.input.is_empty() =>
            {
                "the command had input on stdin before; give it the same again".into()
            }
            Some(_) => return Ok(()),
        };
        Err(Error::Fleet(format!("nothing was run, since {destination} cannot be retried: {why}")))
    }
}

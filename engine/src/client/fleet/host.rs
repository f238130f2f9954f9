//! One call of a fleet, before it starts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use verbatim_core::{By, FleetPlace, Message, Phase, Record, Recorder, TransportError};

use crate::call::describe;
use crate::request::{Command, Destination, Error, hosts, new_id};

pub(super) struct Host {
    pub place: FleetPlace,
    /// As the caller gave it.
    pub name: String,
    pub destination: Destination,
    pub command: Arc<Command>,
    id: String,
}

impl Host {
    pub fn list(calls: Vec<(Destination, Arc<Command>)>) -> Result<Vec<Self>, Error> {
        let mut logins = HashMap::new();
        let logins_differ = calls.iter().any(|(Destination { name, user, port, .. }, _)| {
            *logins.entry(name).or_insert((user, port)) != (user, port)
        });
        let (fleet, count) = (new_id('f'), calls.len());
        let host = |(index, (given, command)): (usize, (Destination, Arc<Command>))| {
            let (name, destination) = (given.name.clone(), given.normalized_in_list()?);
            // Records are told apart by this name.
            let Destination { name: host, user, port, .. } = &destination;
            let name =
                if logins_differ { hosts::spell(user.as_deref(), host, *port) } else { name };
            let place = FleetPlace { id: fleet.clone(), index, hosts: count };
            Ok(Self { place, name, destination, command, id: new_id('c') })
        };
        calls.into_iter().enumerate().map(host).collect()
    }

    pub fn command(&self) -> Command {
        let mut command = Command::clone(&self.command);
        (command.id, command.listed_as) =
            (Some(self.id.clone()), Some((self.name.clone(), self.place.clone())));
        command
    }

    /// What its record has to say if the fleet is killed: before its turn, or once it `may_be_sent`.
    pub fn provisional(&self, may_be_sent: bool) -> Record {
        let mut command = self.command();
        command.note("provisional: its fleet was killed, or is still running");
        let (policy, mut request) =
            describe(&command, Some(self.destination.clone())).expect("both were checked");
        request.target.iter_mut().for_each(|target| {
            (target.destination, target.fleet) = command.listed_as.take().unzip()
        });
        let lost = TransportError::new(
            Phase::Stream,
            "no_record",
            "the fleet has saved no ending for this host",
        );
        let messages = match may_be_sent {
            true => vec![Message::Dispatched, Message::TransportFailed(lost)],
            false => vec![Message::Cancel(By::ClientGone)],
        };
        let mut recorder = Recorder::new(policy);
        messages.into_iter().for_each(|message| recorder.handle(Duration::ZERO, message, |_| {}));
        let mut record = recorder.finish(request, None);
        (record.duration_ms, record.stdin) = (None, None);
        record
    }
}

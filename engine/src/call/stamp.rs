//! A call's name and times.

use std::time::SystemTime;

use verbatim_core::{Order, Policy, Request, Target, TargetKind};

use crate::request::{Command, Destination, Error, new_id};

/// The start of the record of a call that begins now.
pub(super) fn begin(command: &Command) -> Request {
    let request = command.request();
    Request {
        id: request.id.clone().or_else(|| Some(new_id('c'))),
        started_at: Some(now()),
        ..request
    }
}

/// What the bare core needs to record a call that begins now, and that someone else will carry out.
pub fn describe(
    command: &Command,
    destination: Option<Destination>,
) -> Result<(Policy, Request), Error> {
    command.validate()?;
    let (mut policy, mut request) = (command.policy.clone(), begin(command));
    policy.cleanup &= destination.is_none();
    policy.order = if destination.is_some() { Order::Wire } else { Order::Collector };
    let remote = destination.map(Destination::normalized).transpose()?;
    request.target =
        Some(remote.map_or(Target::new(TargetKind::Local), |destination| destination.target()));
    Ok((policy, request))
}

/// The wall clock, as a record gives it.
pub fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string()
}

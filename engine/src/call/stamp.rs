//! A call's name and times.

use std::time::SystemTime;

use verbatim_core::{Order, Policy, Request, Target, TargetKind};

use crate::command::Command;
use crate::destination::Destination;
use crate::error::Error;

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

/// A unique name that starts with `kind` and sorts by time.
pub fn new_id(kind: char) -> String {
    // Straight from the OS, so that ids differ on the two sides of a `fork`.
    let mut random = [0; 16];
    getrandom::fill(&mut random).expect("the OS provides randomness");
    let millis =
        SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
    format!("{kind}_{}", ulid::Ulid::from_parts(millis as u64, u128::from_ne_bytes(random)))
}

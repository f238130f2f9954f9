//! Many hosts: their list, their plan, and their live lines.

use std::mem::MaybeUninit;

use verbatim_sync::hosts::HostList;
use verbatim_sync::{AnyRecord, Attempts, FleetEvent, FleetPlan};

use crate::call::{VERBATIM_FOR_OUTPUT, verbatim_call};
use crate::handles::get;
use crate::memory::{put, required, verbatim_buffer};
use crate::record::verbatim_record;
use crate::request::{CallSettings, Use};
use crate::settings::{self, Setting, verbatim_setting};
use crate::status::{Outcome, Stop, VERBATIM_END, guard};

pub fn plan(settings: &[Setting<'_>]) -> Outcome<FleetPlan> {
    let is_a_command = |it: &Setting<'_>| matches!(it.name, "command" | "arg");
    let mut plan = if let Some(first) = settings.iter().position(|it| it.name == "host") {
        if settings[..first].iter().any(|it| is_a_command(it) || it.name == "destination") {
            return Err(Stop::invalid(
                "with `host`, give each its own command after it, and no `destination`",
            ));
        }
        let call = |own: &[Setting<'_>]| {
            let destination = Setting { name: "destination", bytes: own[0].bytes };
            let mut call = CallSettings::new(
                &[&settings[..first], &[destination], &own[1..]].concat(),
                Use::Many,
            )?;
            Ok((call.destinations.remove(0), call.command))
        };
        let calls = settings[first..].chunk_by(|_, next| next.name != "host").map(call);
        FleetPlan::each(calls.collect::<Outcome<Vec<_>>>()?)
    } else {
        let CallSettings { destinations, command, .. } = CallSettings::new(settings, Use::Many)?;
        FleetPlan::new(destinations, command)
    };
    for setting in settings {
        plan = match setting.name {
            "parallel" => plan.parallel(setting.number()?),
            "max_failures" => plan.max_failures(setting.number()?),
            "live" => plan.live(setting.flag()?),
            "record" => plan.record(setting.os()),
            "retry" => plan.retry(setting.os()),
            _ => plan,
        };
    }
    Ok(plan)
}

/// Gives a list of destinations, each followed by a newline. It is the caller's to free. Thread-safe.
///
/// Settings, each of which may be repeated: `hosts` (such as `web[01-12],db1`), `file` (one to a line),
/// `retry` (those that a fleet's file of records shows to be safe to retry), and `exclude`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_hosts(
    settings: *const verbatim_setting,
    count: usize,
    list: Option<&mut MaybeUninit<verbatim_buffer>>,
) -> i32 {
    let gather = || {
        // SAFETY: The header's contract.
        let mut settings = unsafe { settings::read(settings, count) }?;
        settings.sort_by_key(|it| it.name == "exclude");
        let mut hosts = HostList::default();
        for setting in settings {
            hosts = match setting.name {
                "hosts" => hosts.add(setting.text()?),
                "file" => hosts.add_file(
                    &setting.os().to_string_lossy(),
                    &std::fs::read_to_string(setting.os())?,
                ),
                "retry" => Ok(hosts
                    .into_names()
                    .into_iter()
                    .chain(Attempts::load(setting.os())?.retry_safe())
                    .collect()),
                "exclude" => hosts.exclude(setting.text()?),
                _ => return Err(setting.unknown()),
            }?;
        }
        Ok(String::from_iter(hosts.into_names().iter().flat_map(|name| [name, "\n"]))
            .into_bytes()
            .into())
    };
    guard(|| put(list, gather))
}

/// News of one host of many: its record, or else a line of its output.
#[repr(C)]
pub struct verbatim_fleet_event {
    /// The position of its destination.
    pub index: usize,
    /// Null for a line. It is the caller's to free.
    pub record: *mut verbatim_record,
    /// The line's stream.
    pub stream: u32,
    /// Whether a newline followed it. One of over 64 KiB comes in pieces.
    pub finished: bool,
    /// Where it starts in its stream.
    pub offset: u64,
    /// The line, without its newline. It is the caller's to free, even beside a record.
    pub line: verbatim_buffer,
}

/// As `verbatim_call_next_record`, but also gives each line of output if `live` was set. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_call_next_fleet_event(
    call: *const verbatim_call,
    timeout_ms: i64,
    event: Option<&mut MaybeUninit<verbatim_fleet_event>>,
) -> i32 {
    guard(|| {
        let (out, call) = (required(event)?, get(call)?);
        let fleet = call.fleet()?;
        let next = call.wait(VERBATIM_FOR_OUTPUT, timeout_ms, |cx| fleet.poll_event(cx))?;
        let (index, record, stream, finished, offset, line) =
            match next.ok_or(Stop::quiet(VERBATIM_END))? {
                FleetEvent::Line(index, stream, line) => (
                    index,
                    std::ptr::null_mut(),
                    stream as u32,
                    line.finished,
                    line.offset,
                    line.bytes.into_owned(),
                ),
                FleetEvent::Finished(index, record) => (
                    index,
                    verbatim_record::issue(AnyRecord::Structured(record)),
                    0,
                    false,
                    0,
                    Vec::new(),
                ),
            };
        out.write(verbatim_fleet_event {
            index,
            record,
            stream,
            finished,
            offset,
            line: line.into(),
        });
        Ok(())
    })
}

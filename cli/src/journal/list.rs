//! `verbatim journal list`.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::SystemTime;

use clap::Args;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use verbatim_audit::State;
use verbatim_audit::journal::{Filter, Summary};
use verbatim_engine::units;
use verbatim_sync::Escaped;
use verbatim_sync::view::Pattern;

/// How much of a command a line has.
const COMMAND_WIDTH: usize = 200;

#[derive(Args)]
pub struct ListArgs {
    /// Only calls on this host, by its alias or address; may be repeated
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<String>,

    /// Only calls begun since then: 12h, 7d, a local 2030-01-31 or 2030-01-31T14:30, or a time with Z
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<SystemTime>,

    /// Only calls that did not succeed, those that never ran included
    #[arg(long)]
    failed: bool,

    /// Only calls with a match in the command, its input, its ending or the output that was kept
    #[arg(long, value_name = "PATTERN", value_parser = Pattern::regex)]
    grep: Option<Pattern>,

    /// Only the calls of this run
    #[arg(long, value_name = "RUN")]
    run: Option<String>,

    /// List the runs that have such calls, with a count of them
    #[arg(long, conflicts_with = "json")]
    runs: bool,

    /// Print each call as one line of JSON
    #[arg(long)]
    json: bool,
}

fn moment(text: &str) -> Result<SystemTime, String> {
    let local =
        || text.parse::<civil::DateTime>().and_then(|it| it.to_zoned_datetime(TimeZone::system()));
    let exact = text.parse::<Timestamp>().or_else(|_| local().map(|it| it.timestamp()));
    // A bare number could be a year as well as seconds.
    let ago = || units::duration(text).ok().filter(|_| text.parse::<f64>().is_err());
    let ago = || Some(SystemTime::now().checked_sub(ago()?).unwrap_or(SystemTime::UNIX_EPOCH));
    exact
        .ok()
        .and_then(|it| SystemTime::try_from(it).ok())
        .or_else(ago)
        .ok_or("use a time such as 12h, 2030-01-31 or 2030-01-31T14:30:00Z".into())
}

impl ListArgs {
    pub fn filter(&self) -> Filter {
        let Self { hosts, since, failed, grep, run, .. } = self;
        Filter {
            hosts: hosts.clone(),
            run: run.clone(),
            since: *since,
            failed: *failed,
            grep: grep.clone(),
        }
    }

    pub fn write(&self, out: &mut impl Write, calls: &[Summary]) -> io::Result<()> {
        if self.runs {
            return write_runs(out, calls);
        }
        let width =
            calls.iter().flat_map(|it| &it.host).map(|it| it.len().min(24)).max().unwrap_or(0);
        for call in calls {
            if self.json {
                serde_json::to_writer(&mut *out, call)?;
            } else {
                write!(out, "{}", Escaped(line(call, width).as_bytes()))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

fn line(call: &Summary, host_width: usize) -> String {
    let ending = call.termination.as_ref().filter(|_| call.state == State::Completed);
    let outcome = match ending.map(|it| (it.exit_status, &it.exit_signal)) {
        Some((_, Some(signal))) => format!("signal {signal}"),
        Some((Some(status), _)) => format!("exit {status}"),
        _ => call.state.to_string(),
    };
    let command = call.command.as_deref().unwrap_or("(no longer in the journal)");
    let cut = command.char_indices().nth(COMMAND_WIDTH).map_or(command.len(), |(at, _)| at);
    format!(
        "{}  {}Z  {:<host_width$}  {outcome:<9}  {}{}{}",
        call.call_id,
        call.at.get(..19).unwrap_or(&call.at),
        call.host.as_deref().unwrap_or("?"),
        if call.past_a_break { "[past a break] " } else { "" },
        &command[..cut],
        if cut < command.len() { " …" } else { "" },
    )
}

fn write_runs(out: &mut impl Write, calls: &[Summary]) -> io::Result<()> {
    let mut counts = HashMap::<_, usize>::new();
    calls.iter().for_each(|call| *counts.entry(&call.run_id).or_default() += 1);
    for (first, count) in calls.iter().filter_map(|call| Some((call, counts.remove(&call.run_id)?)))
    {
        let line = format!(
            "{}  {}  {count} call{}",
            first.run_id,
            first.at,
            if count == 1 { "" } else { "s" }
        );
        writeln!(out, "{}", Escaped(line.as_bytes()))?;
    }
    Ok(())
}

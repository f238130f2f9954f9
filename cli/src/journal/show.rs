//! `verbatim journal show`.

use std::io::{self, Write};

use anyhow::ensure;
use verbatim_audit::journal::{Call, Entry, Fact, History};
use verbatim_sync::{Escaped, Unambiguous};

use crate::stdio::print;

/// Whether `id` names the entry's call or run, or the call on several hosts that it is a part of.
pub fn belongs_to(entry: &Entry, id: &str) -> bool {
    let is_in_the_group =
        matches!(&entry.fact, Fact::Attempt(it) if it.group.as_deref() == Some(id));
    entry.call_id == id || entry.run_id == id || is_in_the_group
}

pub fn show(history: &History, id: &str, json: bool) -> anyhow::Result<()> {
    ensure!(!history.runs.is_empty(), "the journal has no run or call {id}");
    let mut calls =
        history.runs.iter().flat_map(|(run, calls)| calls.iter().map(move |call| (run, call)));
    print(|out| {
        calls.try_for_each(|(run, call)| match json {
            true => call.entries.iter().try_for_each(|entry| {
                let mut entry = serde_json::json!(entry);
                if call.is_past_a_break {
                    entry["past_a_break"] = true.into();
                }
                writeln!(out, "{entry}")
            }),
            false => write_call(out, call, run != id),
        })
    })
}

fn write_call(out: &mut impl Write, call: &Call, with_output: bool) -> io::Result<()> {
    let mark = if call.is_past_a_break { "  [past a break]" } else { "" };
    let heading = format!("{}  {}  {}{mark}", call.id(), call.entries[0].at, call.state());
    writeln!(out, "{}", Escaped(heading.as_bytes()))?;
    let (attempt, record) = (call.attempt(), call.record());
    attempt.iter().try_for_each(|it| write!(out, "{}", it.card.details()))?;
    let outcome = record
        .as_ref()
        .filter(|_| !with_output)
        .map(|it| format!("the command {}", it.view().facts()));
    for (label, text) in [
        ("run", with_output.then(|| call.entries[0].run_id.clone())),
        ("part of", attempt.and_then(|it| it.group.clone())),
        ("decision", attempt.map(|it| it.decision.to_string())),
        ("by", attempt.and_then(|it| it.by.as_ref()).map(ToString::to_string)),
        ("reason", call.reason().map(String::from)),
        ("outcome", outcome),
    ] {
        text.iter()
            .try_for_each(|text| writeln!(out, "  {label:<10}  {}", Escaped(text.as_bytes())))?;
    }
    writeln!(out)?;
    if !with_output {
        return Ok(());
    }
    record.iter().try_for_each(|record| record.view().write_transcript(&mut *out))?;
    for entry in &call.entries {
        let Fact::Shown { text } = &entry.fact else { continue };
        writeln!(out, "\n-- shown to the agent at {} --", Escaped(entry.at.as_bytes()))?;
        // It was escaped for the agent, but a journal may come from anywhere.
        let is_safe = |line: &str| !line.contains(|it| it != '\t' && Escaped::hides(it));
        text.lines().try_for_each(|line| match is_safe(line) {
            true => writeln!(out, "{line}"),
            false => writeln!(out, "{}", Unambiguous::line(line.as_bytes())),
        })?;
    }
    Ok(())
}

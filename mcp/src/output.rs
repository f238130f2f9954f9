//! The `read_output` tool.

use std::fmt::{self, Display};

use anyhow::{Context, bail, ensure};
use serde::Serialize;
use verbatim_async::StreamName;
use verbatim_async::view::{Budgets, Masker, Pattern, View, quote_lines};

use crate::calls::{HostStatus, Status};
use crate::tools::ReadOutput;

/// How much of a line is shown on each side of a match, and of the match itself.
const REACH: usize = 120;

#[derive(Serialize)]
pub struct Reading {
    /// How much of the stream was seen and kept.
    stream: String,
    /// Whether it has been dropped to make room for later calls.
    evicted: bool,
    /// Where to go on from, or null at the end.
    next_offset: Option<u64>,
    /// Escaped output on lines that start with |, under lines in brackets that give its offsets.
    pub text: String,
}

impl ReadOutput {
    /// The place of the host that it is about.
    pub fn index(&self, status: &Status) -> anyhow::Result<usize> {
        let Some(name) = &self.host else {
            ensure!(status.hosts.len() == 1, "the call was on several hosts; give `host`");
            return Ok(0);
        };
        status
            .hosts
            .iter()
            .position(|host| host.name == *name)
            .context("the call was not on that host")
    }

    pub fn read(
        &self,
        status: &HostStatus,
        masker: &Masker,
        shown: Budgets,
    ) -> anyhow::Result<Reading> {
        ensure!(status.state.is_final(), "the call is not over; poll gives its latest output");
        let facts = status.facts.as_ref().context("the call has no output")?.view();
        let (name, budget) = match self.stream.as_deref() {
            None | Some("stdout" | "terminal") => (StreamName::Stdout, shown.stdout),
            Some("stderr") if facts.terminal().is_none() => (StreamName::Stderr, shown.stderr),
            Some(_) => bail!("the call has no such stream"),
        };
        let stream = format!("{}: {}", facts.label(name), facts.describe(name));
        let (text, next_offset) = match (&status.output[name], &self.pattern) {
            (None, _) => ("[evicted to make room for later calls]\n".into(), None),
            (Some(record), None) => {
                let page = masker.page(record.view(), name, self.offset, budget);
                let (start, end) = (page.range.start, page.range.end);
                (format!("[bytes {start} to {end}]\n{}", page.text), page.has_more.then_some(end))
            }
            (Some(record), Some(pattern)) => {
                // A search of the original would tell what is under a mask.
                let pattern = Pattern::regex(pattern)?;
                self.search(masker.whole(record.view()).view(), name, &pattern, budget)
            }
        };
        Ok(Reading { stream, evicted: status.output[name].is_none(), next_offset, text })
    }

    fn search(
        &self,
        view: View<'_>,
        name: StreamName,
        pattern: &Pattern,
        budget: usize,
    ) -> (String, Option<u64>) {
        let (mut text, reach) = (String::new(), (budget / 12).clamp(16, REACH));
        for mut hit in view.search_in(name, pattern).filter(|hit| hit.offset >= self.offset) {
            hit.length = hit.length.min(reach as u64);
            let around =
                hit.offset.saturating_sub(reach as u64)..hit.offset + hit.length + reach as u64;
            let line = view.context(&hit, reach);
            let is_masked = line.contains(&b'*') && view.masks_in(name, &around) > 0;
            let note = if is_masked { "; * masks a possible secret" } else { "" };
            let entry = format!("[match at byte {}{note}]\n{}", hit.offset, quote_lines(line));
            if !text.is_empty() && text.len() + entry.len() > budget {
                return (text, Some(hit.offset));
            }
            text += &entry;
        }
        (if text.is_empty() { "[no match in what was kept]\n".into() } else { text }, None)
    }
}

impl Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let next = serde_json::json!(self.next_offset);
        write!(f, "{}\nnext_offset: {next}\n{}", self.stream, self.text)
    }
}

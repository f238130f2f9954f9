//! The `read_output` tool. The comments on fields are what an agent reads.

use std::fmt::{self, Display};

use anyhow::{Context, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use verbatim_async::StreamName;
use verbatim_async::view::{Budgets, Pattern, View, quote_lines};

use crate::calls::Status;

/// How much of a line is shown on each side of a match, and of the match itself.
const REACH: usize = 120;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadOutput {
    pub call_id: String,
    /// stdout (the default, which is also a terminal's one stream) or stderr.
    stream: Option<String>,
    /// The byte to start from, such as the next_offset of the last reading.
    #[serde(default)]
    offset: u64,
    /// A regular expression. With it, only the matching lines are given.
    pattern: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Reading {
    /// How much of the stream was seen and kept.
    stream: String,
    /// Whether it has been dropped to make room for later calls.
    evicted: bool,
    /// Where to go on from, or null at the end.
    next_offset: Option<u64>,
    /// Escaped output on lines that start with |, under lines in brackets that give its offsets.
    text: String,
}

impl ReadOutput {
    pub fn read(&self, status: &Status, shown: Budgets) -> anyhow::Result<Reading> {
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
                let page = record.view().page(name, self.offset, budget);
                let (start, end) = (page.range.start, page.range.end);
                (format!("[bytes {start} to {end}]\n{}", page.text), page.has_more.then_some(end))
            }
            (Some(record), Some(pattern)) => {
                self.search(record.view(), name, &Pattern::regex(pattern)?, budget)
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
        let (mut text, reach) = (String::new(), REACH.min(budget / 12));
        for mut hit in view.search_in(name, pattern).filter(|hit| hit.offset >= self.offset) {
            hit.length = hit.length.min(reach as u64);
            let entry = format!(
                "[match at byte {}]\n{}",
                hit.offset,
                quote_lines(view.context(&hit, reach))
            );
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

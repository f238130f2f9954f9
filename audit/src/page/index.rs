//! The pages of a journal: its runs, and each run's calls. They link to `ID.html` beside them.

use maud::{Markup, html};
use verbatim_core::view::Verdict;
use verbatim_core::{AnyRecord, Escaped};

use super::document;
use crate::State;
use crate::journal::{Call, History};

/// The page of all runs.
pub fn runs_page(history: &History) -> String {
    let rows = html! { @for (id, calls) in history.runs.iter().rev() {
        @let troubled = calls.iter().filter(|call| call.state() != State::Completed).count();
        tr {
            td { a href=(link(id)) { (shown(id)) } }
            td { (shown(&calls[0].entries[0].at)) }
            td { (calls.len()) }
            td { (troubled) }
        }
    } };
    table(history, "Runs", ["run", "began", "calls", "not completed"], rows)
}

/// The page of one run's calls.
pub fn run_page(history: &History, id: &str, calls: &[Call]) -> String {
    let rows = html! { @for call in calls {
        @let record = call.record();
        tr {
            td { (shown(&call.entries[0].at)) br; @if record.is_some() { a href=(link(call.id())) { (shown(call.id())) } } @else { (shown(call.id())) } }
            td { @match call.attempt() {
                Some(attempt) => pre { (attempt.card.details()) },
                None => "no longer in the journal",
            } }
            td { @if let Some(attempt) = call.attempt() { (attempt.decision) @if let Some(by) = &attempt.by { br; (shown(&by.to_string())) } } }
            td {
                strong class={ "state " (tone(call.state(), record.as_ref())) } { (call.state()) }
                @if let Some(record) = &record { br; "the command " (record.view().facts()) }
                @if let Some(reason) = call.reason() { br; (shown(reason)) }
                @if call.is_past_a_break { br; strong { "past a break in the chain" } }
            }
        }
    } };
    table(
        history,
        &format!("Calls of run {}", shown(id)),
        ["call", "asked for", "decision", "outcome"],
        rows,
    )
}

fn table(history: &History, title: &str, headings: [&str; 4], rows: Markup) -> String {
    let body = html! {
        header {
            p.verdicts { @match &history.fault {
                Some(fault) => strong.badge.bad { "Not verified: " (shown(&fault.to_string())) },
                None => strong.badge.good { "The chain verifies" },
            } }
            h1 { (title) }
            a href="index.html" { "All runs" }
        }
        div.table { table { thead { tr { @for heading in headings { th { (heading) } } } } tbody { (rows) } } }
    };
    document(title, body)
}

fn shown(text: &str) -> Escaped<'_> {
    Escaped(text.as_bytes())
}

/// The name of the page of a run or a call.
pub fn link(id: &str) -> String {
    let name = id.replace(|it: char| !it.is_ascii_alphanumeric() && !"-.".contains(it), "_");
    // A run that a person named could be called `index`.
    let prefix = if name.starts_with("c_") || name.starts_with("r_") { "" } else { "run-" };
    format!("{prefix}{name}.html")
}

fn tone(state: State, record: Option<&AnyRecord>) -> &'static str {
    super::tone(match (record, state) {
        (Some(record), _) => record.view().verdict(),
        // Without the record, nothing says what the status was.
        (None, State::Completed) => return "neutral",
        (None, _) if state.retry_safe() => Verdict::NotStarted,
        (None, _) => Verdict::Unknown,
    })
}

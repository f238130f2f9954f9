//! One self-contained HTML file for one record.

mod data;
pub(crate) mod index;
mod screen;
mod sequences;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
use verbatim_core::view::{Verdict, View};
use verbatim_core::{Order, Stream, StreamName};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str =
    concat!(include_str!("rows.js"), include_str!("list.js"), include_str!("page.js"));

/// The audit page of a record. It works offline, and loads nothing.
///
/// It carries the first 12 MiB and the last 4 MiB of each stream, and marks what it leaves out.
pub fn page(view: View<'_>) -> String {
    let verdict = view.verdict();
    let (warning, ending) = view.closing();
    let tabs: Vec<_> =
        view.streams().map(|(name, stream)| (view.label(name), Some((name, stream)))).collect();
    let combined = view.terminal().is_none().then_some(("observed order", None));
    let body = html! {
        header {
            p.verdicts {
                strong class={ "badge " (tone(verdict)) } { (headline(verdict)) }
                @if view.lost_evidence() { " " strong.badge.lost { "Evidence lost: some output is missing" } }
                @if view.facts().derived.is_some() { " " strong.badge.neutral { "Derived copy, not the original" } }
            }
            h1 { code { (view.command()) } }
            dl { @for (name, value) in view.status().into_iter().skip(1) {
                div class=(name.replace(' ', "-")) { dt { (name) } dd { (value) } }
            } }
        }
        main {
            div.toolbar {
                div role="tablist" aria-label="Streams" { @for (label, _) in tabs.iter().chain(&combined) {
                    button role="tab" aria-controls="panel" { (label) }
                } }
                input #search type="search" placeholder="Search ( / )" aria-label="Search";
                select #mode aria-label="View" {
                    option value="text" { "Escaped text" }
                    option value="hex" { "Hex (derived)" }
                    option value="screen" { "Terminal (derived)" }
                }
                button #copy { "Copy" }
                button #download { "Download" }
            }
            section #hits hidden aria-label="Search results" { p role="status" {} ol {} }
            @for (_, stream) in tabs.iter().chain(&combined) { p.note hidden { (note(view, *stream)) } }
            p #said role="status" {}
            div #panel role="tabpanel" tabindex="0" { div #spacer { div #rows {} } }
            @for (_, stream) in view.streams() { pre.screen hidden tabindex="0" { (screen::render(stream, view.terminal())) } }
            noscript { p { "The output needs JavaScript. `verbatim show` prints it as text." } }
        }
        footer class=(tone(verdict)) { @for line in warning.iter().chain([&ending]) { p { (line) } } }
        script #data type="application/json" { (PreEscaped(data::json(view))) }
        script { (PreEscaped(SCRIPT)) }
    };
    document(&format!("{verdict}: {}", view.command().chars().take(80).collect::<String>()), body)
}

/// Only our own script can run, and nothing can be fetched, even if escaping were ever to fail.
fn document(title: &str, body: Markup) -> String {
    let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    let policy =
        format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'");
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    markup.into_string()
}

fn headline(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Succeeded => "Succeeded",
        Verdict::Failed => "The program failed",
        Verdict::Stopped => "Stopped before it finished",
        Verdict::Interrupted => "The transport failed",
        Verdict::NotStarted => "Never started",
        Verdict::Unknown => "Outcome unknown",
    }
}

fn tone(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Succeeded => "good",
        Verdict::Failed | Verdict::Stopped => "bad",
        Verdict::Interrupted => "lost",
        Verdict::NotStarted => "neutral",
        Verdict::Unknown => "unknown",
    }
}

/// What a tab shows, and how far to trust it.
fn note(view: View<'_>, stream: Option<(StreamName, &Stream)>) -> String {
    let record = view.facts();
    match (stream, &record.order) {
        (Some(_), _) if view.terminal().is_some() => {
            "Output, errors and echoed input, as one stream.".into()
        }
        (Some((name, _)), _) => {
            format!("The bytes of {name} in order. This view is authoritative.")
        }
        _ if record.events.is_empty() => "No order between the streams was recorded.".into(),
        (None, order) => {
            let by =
                if *order == Some(Order::Wire) { "SSH delivered them" } else { "they were read" };
            format!(
                "Both streams in the order in which {by}, which need not be the order of writing. A ? marks a row whose place was not observed."
            )
        }
    }
}

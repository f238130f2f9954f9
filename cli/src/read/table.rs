//! Many records, a line each.

use std::collections::BTreeMap;
use std::io::{self, Write};

use verbatim_sync::view::{Outcome, View};

const HEADINGS: [&str; 7] = ["HOST", "OUTCOME", "RETRY", "STARTED", "TOOK", "COMMAND", "OUTPUT"];
const COMMAND: usize = 5;

#[derive(Default)]
pub struct Table(Vec<(Outcome, [String; 7])>);

fn clipped(text: &str, width: usize) -> String {
    text.char_indices().nth(width).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// By which `web2` comes before `web10`.
fn natural(host: &str) -> (String, usize, String) {
    (host.replace(|it: char| it.is_ascii_digit(), ""), host.len(), host.into())
}

impl Table {
    pub fn add(&mut self, view: View<'_>) {
        let record = view.facts();
        let retry = match (record.retry_safe(), record.may_be_running()) {
            (true, _) => "safe",
            (_, true) => "no, may be running",
            _ => "no",
        };
        let started =
            record.started_at.as_deref().and_then(|it| it.parse::<jiff::Timestamp>().ok());
        let cells = [
            view.host(),
            view.headline(),
            retry.into(),
            started.map_or("-".into(), |it| format!("{it:.0}")),
            record.duration_ms.map_or("-".into(), |ms| format!("{:.1}s", ms as f64 / 1000.0)),
            clipped(&view.command(), 40),
            clipped(&view.gist(), 80),
        ];
        self.0.push((view.outcome(), cells));
    }

    /// The worst come first.
    pub fn write(mut self, out: &mut impl Write) -> io::Result<()> {
        self.0.sort_by_cached_key(|(outcome, cells)| (*outcome, natural(&cells[0])));
        let headings = HEADINGS.map(String::from);
        let rows = || [&headings].into_iter().chain(self.0.iter().map(|(_, cells)| cells));
        let widths: [usize; 7] = std::array::from_fn(|column| {
            rows().map(|it| it[column].chars().count()).max().unwrap_or(0)
        });
        let shared = self.0.first().map(|(_, cells)| &cells[COMMAND]);
        let shared = shared
            .filter(|&it| !it.ends_with('…') && self.0.iter().all(|row| row.1[COMMAND] == *it));
        for cells in rows() {
            let columns = (0..cells.len()).filter(|&column| column != COMMAND || shared.is_none());
            let line = String::from_iter(
                columns.map(|it| format!("{:<1$}  ", cells[it], widths[it].min(60))),
            );
            writeln!(out, "{}", line.trim_end())?;
        }
        let mut totals = BTreeMap::<_, usize>::new();
        self.0.iter().for_each(|(outcome, _)| *totals.entry(outcome).or_default() += 1);
        let totals = Vec::from_iter(
            totals.iter().rev().map(|(outcome, count)| format!("{count} {outcome}")),
        );
        writeln!(
            out,
            "\n{}{}",
            totals.join(", "),
            shared.map_or(String::new(), |it| format!(": {it}"))
        )
    }
}

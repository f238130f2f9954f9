//! A card's text as rows that no content can pose as.
//!
//! ```text
//!   command   | a line of the content starts with a bar,
//!             : and goes on after a colon
//!               (only our own remarks have neither)
//! ```
//!
//! We wrap the rows ourselves, so content never reaches the left edge.

use verbatim_core::{Escaped, Unambiguous};

const LABEL: usize = 10;

/// Two spaces, the label, and the bar with its space.
const GUTTER: usize = 2 + LABEL + 2;

/// Longer runs of spaces, and of empty lines, are counted and not shown.
const MOST_SPACES: usize = 32;
const MOST_EMPTY_LINES: usize = 2;

struct Rows {
    rows: Vec<String>,
    label: &'static str,
    room: usize,
}

pub(super) fn field(label: &'static str, text: &str, width: usize) -> Vec<String> {
    Rows::of(label, text, width).rows
}

/// As [`field`], for text whose last newline matters.
pub(super) fn input(text: &str, width: usize) -> Vec<String> {
    let mut rows = Rows::of("input", text.strip_suffix('\n').unwrap_or(text), width);
    if !text.ends_with('\n') {
        rows.remark("no newline");
    }
    rows.rows
}

/// The first row of a field that has any text, with a mark if that is not all of it.
pub(super) fn start(label: &'static str, text: &str, width: usize) -> String {
    let mut rows = field(label, text.trim_start(), width.saturating_sub(4));
    let more = if rows.len() > 1 { " ..." } else { "" };
    rows.swap_remove(0) + more
}

impl Rows {
    fn of(label: &'static str, text: &str, width: usize) -> Self {
        let mut rows = Self { rows: Vec::new(), label, room: width.saturating_sub(GUTTER).max(2) };
        let lines = Vec::from_iter(text.split('\n'));
        for run in lines.chunk_by(|a, b| a.is_empty() && b.is_empty()) {
            if run.len() > MOST_EMPTY_LINES {
                rows.remark(&format!("{} empty lines", run.len()));
            } else {
                run.iter().for_each(|line| rows.line(line));
            }
        }
        rows
    }

    fn line(&mut self, line: &str) {
        let text = Unambiguous::hiding(line.as_bytes(), is_hard_to_see).to_string();
        let (mut rest, mut bar, long_run) = (&*text, '|', " ".repeat(MOST_SPACES + 1));
        loop {
            let end = rest.find(&long_run).unwrap_or_else(|| rest.trim_end_matches(' ').len());
            let (words, spaces) = rest.split_at(end);
            self.wrap(words, bar);
            rest = spaces.trim_start_matches(' ');
            match spaces.len() - rest.len() {
                0 => {}
                1 => self.remark("1 space"),
                count => self.remark(&format!("{count} spaces")),
            }
            if rest.is_empty() {
                return;
            }
            bar = ':';
        }
    }

    /// Breaks before a space, since one at the end of a row could not be seen.
    fn wrap(&mut self, mut text: &str, mut bar: char) {
        loop {
            // Terminals differ on which characters are wide, and none is wider than this.
            let mut used = 0;
            let is_past_the_edge = |it: char| {
                used += if it.is_ascii() { 1 } else { 2 };
                used > self.room
            };
            let Some(edge) = text.find(is_past_the_edge) else { return self.push(bar, text) };
            let word = text[..edge]
                .rfind(' ')
                .filter(|&at| at > edge / 2 && !text[edge..].starts_with(' '));
            let row = text[..word.unwrap_or(edge)].trim_end_matches(' ');
            let (row, rest) = text.split_at(if row.is_empty() { edge } else { row.len() });
            self.push(bar, row);
            (text, bar) = (rest, ':');
        }
    }

    fn remark(&mut self, remark: &str) {
        self.push(' ', &format!("({remark})"));
    }

    fn push(&mut self, bar: char, text: &str) {
        let row = format!("  {:<LABEL$}{bar} {text}", std::mem::take(&mut self.label));
        self.rows.push(row.trim_end().into());
    }
}

/// Beyond what output escapes: tabs and odd spaces, and what is unassigned or combines with its
/// neighbour.
fn is_hard_to_see(character: char) -> bool {
    const BLANK_BRAILLE: char = '\u{2800}';
    Escaped::hides(character)
        || !character.is_ascii()
            && (character.escape_debug().len() > 1 || character == BLANK_BRAILLE)
}

//! What a terminal would have made of a stream.

use verbatim_core::{Dimensions, Escaped, Stream};
use vt100::{Cell, Color, Parser};

use super::sequences::tame;

/// How much of the end of a stream is played.
const PLAYED: usize = 256 << 10;

/// A stream that had no terminal gets a tall one, since the page shows no scrollback.
const TALL: Dimensions = Dimensions { columns: 160, rows: 500 };

const PALETTE: [&str; 8] =
    ["#808080", "#ff7b72", "#56d364", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd", "#e6edf3"];

/// Text, and its CSS.
pub(super) type Run = (String, String);

/// `None` if a terminal would show the stream as the plain text that it is.
pub(super) fn render(stream: &Stream, terminal: Option<Dimensions>) -> Option<Vec<Run>> {
    let bytes = stream.segments().last().map_or(&[][..], |(_, bytes)| bytes);
    let bytes = &bytes[bytes.len().saturating_sub(PLAYED)..];
    memchr::memchr3(0x1b, b'\r', 0x08, bytes)?;
    // A short stream gets a short screen, which is much quicker to make.
    let lines = memchr::memchr_iter(b'\n', bytes).count() + bytes.len() / usize::from(TALL.columns);
    let rows = (lines + 50).min(TALL.rows.into()) as u16;
    let Dimensions { columns, rows } = terminal.unwrap_or(Dimensions { rows, ..TALL });
    let (columns, rows) = (columns.clamp(2, 1000), rows.clamp(2, 1000));
    let mut parser = Parser::new(rows, columns, 0);
    for (index, line) in
        tame(bytes, Dimensions { columns, rows }).split(|&byte| byte == b'\n').enumerate()
    {
        // Without a terminal, no line discipline has added the carriage returns.
        parser.process(if index == 0 {
            b""
        } else if terminal.is_some() {
            b"\n"
        } else {
            b"\r\n"
        });
        parser.process(line);
    }
    let screen = parser.screen();
    let used = screen
        .rows(0, columns)
        .collect::<Vec<_>>()
        .iter()
        .rposition(|row| !row.is_empty())
        .map_or(0, |last| last + 1);
    let mut runs = Vec::new();
    for row in 0..used as u16 {
        let cells = (0..columns).filter_map(|column| screen.cell(row, column));
        let cells = Vec::from_iter(cells.filter(|it| !it.is_wide_continuation()));
        let length = cells.iter().rposition(|cell| cell.has_contents()).map_or(0, |last| last + 1);
        for run in cells[..length].chunk_by(|left, right| style(left) == style(right)) {
            let text = String::from_iter(
                run.iter().map(|it| if it.has_contents() { it.contents() } else { " " }),
            );
            runs.push((Escaped(text.as_bytes()).to_string(), style(run[0])));
        }
        runs.push(("\n".into(), String::new()));
    }
    Some(runs)
}

fn style(cell: &Cell) -> String {
    let colour = match cell.fgcolor() {
        Color::Idx(index @ ..16) => format!("color:{};", PALETTE[usize::from(index % 8)]),
        Color::Rgb(red, green, blue) => format!("color:rgb({red} {green} {blue});"),
        _ => String::new(),
    };
    colour + if cell.bold() { "font-weight:700" } else { "" }
}

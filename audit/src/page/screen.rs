//! What a terminal would have made of a stream.

use maud::{Markup, html};
use verbatim_core::{Dimensions, Escaped, Stream};
use vt100::{Cell, Color, Parser};

use super::sequences::tame;

/// How much of the end of a stream is played.
const PLAYED: usize = 256 << 10;

/// A stream that had no terminal gets a tall one, since the page shows no scrollback.
const TALL: Dimensions = Dimensions { columns: 160, rows: 500 };

const PALETTE: [&str; 8] =
    ["#808080", "#ff7b72", "#56d364", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd", "#e6edf3"];

pub(super) fn render(stream: &Stream, terminal: Option<Dimensions>) -> Markup {
    let Dimensions { columns, rows } = terminal.unwrap_or(TALL);
    let (columns, rows) = (columns.clamp(2, 1000), rows.clamp(2, 1000));
    let bytes = stream.segments().last().map_or(&[][..], |(_, bytes)| bytes);
    let bytes = &bytes[bytes.len().saturating_sub(PLAYED)..];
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
    html! { @for row in 0..used as u16 {
        @let cells: Vec<&Cell> = (0..columns).filter_map(|column| screen.cell(row, column)).filter(|it| !it.is_wide_continuation()).collect();
        @let length = cells.iter().rposition(|cell| cell.has_contents()).map_or(0, |last| last + 1);
        @for run in cells[..length].chunk_by(|left, right| style(left) == style(right)) {
            span style=(style(run[0])) { @for cell in run {
                @if cell.has_contents() { (Escaped(cell.contents().as_bytes())) } @else { " " }
            } }
        }
        "\n"
    } }
}

fn style(cell: &Cell) -> String {
    let colour = match cell.fgcolor() {
        Color::Idx(index @ ..16) => format!("color:{};", PALETTE[usize::from(index % 8)]),
        Color::Rgb(red, green, blue) => format!("color:rgb({red} {green} {blue});"),
        _ => String::new(),
    };
    colour + if cell.bold() { "font-weight:700" } else { "" }
}

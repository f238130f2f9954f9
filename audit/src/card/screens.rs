//! A card at a terminal, a screenful at a time.

use super::Card;

/// As much of a card as fits a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Screen {
    /// None is wider than the terminal.
    pub rows: Vec<String>,
    /// Whether every target and all of the command have been shown by now. Only input may follow.
    pub has_shown_the_command: bool,
}

impl Card {
    /// The card in parts of at most `height` rows. Each part names the target and the command, so
    /// that nothing in the card can push those out of sight.
    pub fn screens(&self, width: usize, height: usize) -> Vec<Screen> {
        let [first, input] = self.fields(width);
        let command_ends = first.len();
        let rows = [first, input].concat();
        if rows.len() < height {
            let rows = [self.question()].into_iter().chain(rows).collect();
            return vec![Screen { rows, has_shown_the_command: true }];
        }
        let size = height.saturating_sub(4).max(1);
        let count = rows.len().div_ceil(size);
        let screen = |(index, part): (usize, &[String])| {
            let ending = format!("Part {} of {count} of the card for:", index + 1);
            let rows = [self.question()].into_iter().chain(part.to_vec()).chain([ending]);
            Screen {
                rows: rows.chain(self.reminder(width)).collect(),
                has_shown_the_command: (index + 1) * size >= command_ends,
            }
        };
        rows.chunks(size).enumerate().map(screen).collect()
    }
}

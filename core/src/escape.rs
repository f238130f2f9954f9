use std::fmt::{self, Display, Write};

/// Shows untrusted bytes on one line, so that they cannot move the cursor, restyle a terminal or
/// reorder the text around them.
///
/// ```
/// assert_eq!(verbatim_core::Escaped(b"a\x1b[2J\xff\n").to_string(), r"a\x1b[2J\xff\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if character.is_ascii_control() {
                    (character as u8).escape_ascii().fmt(f)?;
                } else if character.is_control() || moves_text(character) {
                    character.escape_unicode().fmt(f)?;
                } else {
                    f.write_char(character)?;
                }
            }
            chunk.invalid().escape_ascii().fmt(f)?;
        }
        Ok(())
    }
}

/// Unicode's bidirectional controls, and its line and paragraph separators.
fn moves_text(character: char) -> bool {
    matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    )
}

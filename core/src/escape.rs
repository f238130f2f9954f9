use std::fmt::{self, Display};

/// Shows untrusted bytes on one line, so that they cannot move the cursor, restyle a terminal or
/// reorder the text around them.
///
/// ```
/// assert_eq!(verbatim_core::Escaped(b"a\x1b[2J\xff\n").to_string(), r"a\x1b[2J\xff\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a [u8]);

impl Escaped<'_> {
    /// Whether `character` is shown as an escape rather than as itself.
    pub fn hides(character: char) -> bool {
        character.is_control() || moves_text(character)
    }
}

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for run in chunk.valid().split_inclusive(Self::hides) {
                let hidden = run.chars().next_back().filter(|&last| Self::hides(last));
                f.write_str(&run[..run.len() - hidden.map_or(0, char::len_utf8)])?;
                match hidden {
                    Some(character) if character.is_ascii() => {
                        (character as u8).escape_ascii().fmt(f)?
                    }
                    Some(character) => character.escape_unicode().fmt(f)?,
                    None => {}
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

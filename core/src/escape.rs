//! Showing untrusted bytes as text.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

/// Shows untrusted bytes on one line, so that they cannot move the cursor, restyle a terminal,
/// reorder the text around them or hide in it. Text that it has escaped passes through unchanged.
///
/// ```
/// assert_eq!(verbatim_core::Escaped(b"a\x1b[2J\xff\n").to_string(), r"a\x1b[2J\xff\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a [u8]);

impl Escaped<'_> {
    /// Whether `character` is shown as an escape rather than as itself.
    pub fn hides(character: char) -> bool {
        character.is_control() || (!character.is_ascii() && is_invisible(character))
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

/// Shows one line as [`Escaped`] does, but so that no two lines give the same text.
///
/// The escapes are `\r`, `\xNN` and `\u{N}`. Backslashes are doubled where they stand before an
/// escape or before text that reads as one, and nowhere else.
///
/// ```
/// use verbatim_core::Unambiguous;
/// assert_eq!(Unambiguous::line(b"C:\\dir\r").to_string(), r"C:\dir\r");
/// assert_eq!(Unambiguous::line(br"C:\dir\r").to_string(), r"C:\dir\\r");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Unambiguous<'a> {
    bytes: &'a [u8],
    hides: fn(char) -> bool,
}

impl<'a> Unambiguous<'a> {
    /// A line of output, in which tabs stay as they are.
    pub fn line(bytes: &'a [u8]) -> Self {
        Self::hiding(bytes, |character| character != '\t' && Escaped::hides(character))
    }

    /// With escapes for the characters that `hides` picks.
    pub fn hiding(bytes: &'a [u8], hides: fn(char) -> bool) -> Self {
        Self { bytes, hides }
    }
}

impl Display for Unambiguous<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_special = |it: char| it == '\\' || !matches!(it, ' '..='~') && (self.hides)(it);
        for chunk in self.bytes.utf8_chunks() {
            let mut rest = chunk.valid();
            while let Some((at, special)) = rest.char_indices().find(|(_, it)| is_special(*it)) {
                f.write_str(&rest[..at])?;
                let mut after = &rest[at + special.len_utf8()..];
                match special {
                    '\\' => {
                        after = after.trim_start_matches('\\');
                        let meets_an_escape = match after.as_bytes() {
                            [] => !chunk.invalid().is_empty(),
                            [b'r', ..] | [b'u', b'{', ..] => true,
                            [b'x', a, b, ..] => a.is_ascii_hexdigit() && b.is_ascii_hexdigit(),
                            _ => after.starts_with(is_special),
                        };
                        let backslashes = &rest[at..rest.len() - after.len()];
                        (0..=u8::from(meets_an_escape)).try_for_each(|_| f.write_str(backslashes))
                    }
                    '\r' => f.write_str(r"\r"),
                    '\0'..='\x7f' => write!(f, r"\x{:02x}", special as u8),
                    _ => special.escape_unicode().fmt(f),
                }?;
                rest = after;
            }
            f.write_str(rest)?;
            chunk.invalid().escape_ascii().fmt(f)?;
        }
        Ok(())
    }
}

/// Format characters such as tags and bidirectional controls, all else that is drawn as nothing,
/// and the separators of lines and paragraphs. The audit page's script has the same class.
fn is_invisible(character: char) -> bool {
    static RANGES: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| {
        let class = regex_syntax::parse(r"[\p{Cf}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]");
        match class.expect("it is a class").into_kind() {
            HirKind::Class(Class::Unicode(class)) => class.ranges().to_vec(),
            _ => unreachable!("it is a class"),
        }
    });
    let next = RANGES.partition_point(|range| range.end() < character);
    RANGES.get(next).is_some_and(|range| range.start() <= character)
}

//! Words as a line for a shell.

/// Words that a shell would take for syntax at the start of a command.
const RESERVED: &[&str] = &[
    "and", "begin", "case", "coproc", "do", "done", "elif", "else", "end", "esac", "fi", "for",
    "foreach", "function", "if", "in", "not", "or", "repeat", "select", "switch", "then", "time",
    "until", "while",
];

/// Makes `word` one literal word, in any shell; but csh ends the command at a newline, even in
/// quotes. Plain ones stay bare, for servers without a POSIX shell.
pub fn quote(word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./,:@+".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) { word.to_vec() } else { always_quote(word) }
}

/// Makes `word` one literal word, in quotes even if it is plain.
pub fn always_quote(word: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::new();
    push_quoted(&mut quoted, word);
    quoted
}

/// Adds `word` to `line`, as [`always_quote`] gives it. That takes at most 4 bytes for each, and 2.
pub fn push_quoted(line: &mut Vec<u8>, word: &[u8]) {
    line.push(b'\'');
    for &byte in word {
        match byte {
            // Even between single quotes, fish acts on a backslash and csh on `!`.
            b'\'' | b'\\' | b'!' => line.extend([b'\'', b'\\', byte, b'\'']),
            _ => line.push(byte),
        }
    }
    line.push(b'\'');
}

/// The line that runs the program `words[0]` with the rest as its arguments.
pub fn join<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let is_syntax =
        |word: &[u8]| word.starts_with(b"-") || RESERVED.iter().any(|it| word == it.as_bytes());
    let quoted = words.into_iter().enumerate().map(|(index, word)| {
        if index == 0 && is_syntax(word) { always_quote(word) } else { quote(word) }
    });
    quoted.collect::<Vec<_>>().join(&b' ')
}

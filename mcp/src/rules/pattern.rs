//! A pattern of words, such as `tail -n * /var/log/*`.
//!
//! To allow, it is read as narrowly as it can be. To deny or ask, it is read broadly.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::programs::{Program, Reading};
use super::runners;
use super::script::{Script, Word};

/// As the last word: any words at all.
const ANYTHING: &str = "**";

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    source: String,
    words: Vec<Word>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let Script { mut commands, unknown, extra } = Script::read(&source);
        let words = commands.pop().filter(|_| commands.is_empty());
        let has_a_redirection = source.contains(['<', '>'])
            && words.iter().flatten().all(|word| !word.text.contains(['<', '>']));
        let fault = unknown.or(extra).or(has_a_redirection.then_some("a redirection"));
        let (Some(mut words), None) = (words, fault) else {
            return Err(format!(
                "the pattern {source:?} has {}. A pattern is the words of one command; put an \
                 exact line under [commands]",
                fault.unwrap_or("no command, or several")
            ));
        };
        words.iter_mut().for_each(|word| word.is_glob &= word.text.contains('*'));
        if words.iter().rev().skip(1).any(|word| word.text == ANYTHING) {
            return Err(format!("in the pattern {source:?}, ** can only be the last word"));
        }
        Ok(Self { source, words })
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.source
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.source)
    }
}

fn is_bare(word: &Word) -> bool {
    word.is_glob && (word.text == "*" || word.text == ANYTHING)
}

/// Whether `text` is the pattern's `word`, with each `*` standing for any characters.
fn spells(word: &Word, text: &str) -> bool {
    let Some((first, rest)) = word.text.split_once('*').filter(|_| word.is_glob) else {
        return word.text == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|it| it.strip_suffix(last));
    between
        .and_then(|it| middle.split('*').try_fold(it, |it, part| Some(it.split_once(part)?.1)))
        .is_some()
}

impl Pattern {
    /// Whether it leaves the program open.
    pub fn fits_any_program(&self) -> bool {
        self.words[0].is_glob && !self.words[0].text.starts_with('/')
    }

    /// `None` if the words do not fit it. An error says what a wildcard would have let through.
    pub fn allows(&self, command: &[Word]) -> Option<Result<(), String>> {
        let last = self.words.len() - 1;
        let (fewest, repeats) =
            (self.words.len() - usize::from(is_bare(&self.words[last])), self.words[last].is_glob);
        if command.len() < fewest || command.len() > self.words.len() && (!repeats || last == 0) {
            return None;
        }
        let pattern = |index: usize| &self.words[index.min(last)];
        if !command.iter().enumerate().all(|(index, word)| spells(pattern(index), &word.text)) {
            return None;
        }
        let checked = if self.words[last].text == ANYTHING { &command[..last] } else { command };
        for (index, word) in checked.iter().enumerate().filter(|(index, _)| pattern(*index).is_glob)
        {
            let is_plain = |it: char| it.is_alphanumeric() || "_-./,:@+=%~*?".contains(it);
            // The shell can make several words of a glob, and only the last pattern takes several.
            let shifts = word.is_glob && (index < last || last == 0);
            let is_sound = match is_bare(pattern(index)) {
                true => !(word.is_glob && word.may_stray()),
                false => !word.may_stray() && word.text.chars().all(is_plain),
            };
            if shifts || !is_sound {
                return Some(Err(format!("a wildcard does not stand for {}", word.text)));
            }
        }
        // A word that the pattern has in quotes is no glob, and one in the command must not be.
        if checked.iter().enumerate().any(|(index, word)| word.is_glob && !pattern(index).is_glob) {
            return None;
        }
        let is_open = |index| pattern(index).is_glob && pattern(index).text.starts_with('*');
        Some(vet(checked, &Vec::from_iter((0..checked.len()).map(is_open))))
    }

    /// Whether the command starts with its words, apart from options and the way to the program.
    pub fn catches(&self, command: &[Word]) -> bool {
        let mut rest = command[1..].iter();
        let mut wanted = self.words[1..].iter().peekable();
        while let Some(word) = wanted.next() {
            let is_found = match is_bare(word) {
                true => wanted.peek().is_none() || rest.next().is_some(),
                false => rest
                    .find(|it| names(word, it) || !it.is_option())
                    .is_some_and(|it| names(word, it)),
            };
            if !is_found {
                return false;
            }
        }
        self.has_the_program_of(command)
    }

    /// Whether the command has its words in any order or grouping, or has a glob that might give them.
    pub fn resembles(&self, command: &[Word]) -> bool {
        let has = |is_it: &dyn Fn(&Word) -> bool| command[1..].iter().any(is_it);
        // An option goes by its letter, so that `-R` and `--recursive` both resemble `-r`.
        let has_letter = |letter: char| has(&|it| letters(it).any(|own| own == letter));
        let is_there = |word: &Word| {
            is_bare(word)
                || word.is_option() && !is_long(word) && letters(word).all(has_letter)
                || is_long(word)
                    && has(&|it| {
                        !is_long(it) && letters(word).all(|own| letters(it).any(|it| it == own))
                    })
                || has(&|it| it.is_glob && !word.is_option() || names(word, it))
        };
        self.has_the_program_of(command) && self.words[1..].iter().all(is_there)
    }

    fn has_the_program_of(&self, command: &[Word]) -> bool {
        spells(&Word { text: self.words[0].name().into(), ..self.words[0] }, command[0].name())
    }
}

fn is_long(word: &Word) -> bool {
    word.text.starts_with("--")
}

/// The letters of short options, or the first of a long one, in lower case.
fn letters(word: &Word) -> impl Iterator<Item = char> {
    let count = if is_long(word) {
        1
    } else if word.is_option() {
        usize::MAX
    } else {
        0
    };
    word.text.trim_start_matches('-').chars().take(count).map(|it| it.to_ascii_lowercase())
}

/// Whether `word` is the `pattern`, in any spelling of a path or a service.
fn names(pattern: &Word, word: &Word) -> bool {
    let mut parts = Vec::new();
    for part in word.text.split('/') {
        match part {
            ".." => _ = parts.pop(),
            "" | "." => {}
            _ => parts.push(part),
        }
    }
    let path = format!("{}{}", if word.text.starts_with('/') { "/" } else { "" }, parts.join("/"));
    let unit =
        word.text.strip_suffix(".service").map_or(format!("{}.service", word.text), String::from);
    [&word.text, &path, &format!("{path}/"), &unit].into_iter().any(|text| spells(pattern, text))
}

/// Checks the words that the pattern left `open`, since an option or a piece of code can do anything.
fn vet(command: &[Word], open: &[bool]) -> Result<(), String> {
    let is_the_program = |&(index, is_last): &(usize, bool)| {
        is_last
            || Program::named(&command[index]).is_some()
            || runners::runs_its_words(&command[index..])
    };
    let found = runners::programs(command).into_iter().find(is_the_program).map(|(index, _)| index);
    let start = found.filter(|&index| !open[index]);
    let first_open = |range: std::ops::Range<usize>, is_refused: fn(&Word) -> bool| {
        range
            .into_iter()
            .find(|&index| open[index] && is_refused(&command[index]))
            .map(|index| &command[index].text)
    };
    let is_code = |word: &Word| !word.is_amount() || word.is_option();
    // A script's own arguments are no code: `bash /opt/check.sh *`.
    let names_a_script = |index: usize| {
        command.get(index + 1).is_some_and(|it| it.text.starts_with('/') && !open[index + 1])
    };
    let code_ends = match start {
        Some(index)
            if !runners::runs_its_words(&command[index..])
                || names_a_script(index) && runners::takes_a_script(&command[index]) =>
        {
            index
        }
        _ => command.len(),
    };
    if let Some(word) = first_open(0..code_ends, is_code) {
        return Err(format!("a wildcard does not stand for {word}, which would be run"));
    }
    match start.and_then(|index| Some((index, Program::named(&command[index])?))) {
        Some((index, program)) => {
            program.check(&command[index..], Reading::Pattern(&open[index..]))
        }
        None => first_open(code_ends..command.len(), Word::is_option).map_or(Ok(()), |option| {
            Err(format!("the pattern does not name {option}, and it is not known to be harmless"))
        }),
    }
}

//! Programs whose harmless uses we know. `programs.toml` lists them, and explains its fields.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use verbatim_async::view::Pattern;

use super::script::Word;

static PROGRAMS: LazyLock<BTreeMap<String, Program>> =
    LazyLock::new(|| toml::from_str(include_str!("programs.toml")).expect("it is valid"));

/// Where the system's own programs are. One of the same name elsewhere could be anything.
const SYSTEM_DIRECTORIES: [&str; 5] = ["", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    flags: String,
    values: String,
    optional: String,
    whole_words: bool,
    gives_text: String,
    needs_a_file: String,
    operands: Vec<String>,
    also: Vec<String>,
    never: Option<String>,
}

/// On whose authority a command is read.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    /// The preset's, which may read files under these paths.
    Preset(&'a [PathBuf]),
    /// A pattern's. It has chosen each word but those that it left open.
    Pattern(&'a [bool]),
}

impl Reading<'_> {
    fn has_chosen(self, index: usize) -> bool {
        matches!(self, Self::Pattern(open) if !open[index])
    }
}

fn lists(list: &str, option: &str) -> bool {
    list.split_whitespace().any(|listed| listed == option)
}

fn is_found(regex: &str, text: &str) -> bool {
    Pattern::regex(regex).expect("it is valid").is_match(text.as_bytes())
}

impl Program {
    pub fn names() -> impl Iterator<Item = &'static str> {
        PROGRAMS.keys().map(String::as_str)
    }

    pub fn named(program: &Word) -> Option<&'static Self> {
        PROGRAMS.get(program.name())
    }

    /// As [`named`](Self::named), for a word that no pattern has chosen.
    pub fn of_the_system(program: &Word) -> Option<&'static Self> {
        let directory = program.text.strip_suffix(program.name())?;
        Self::named(program).filter(|_| SYSTEM_DIRECTORIES.contains(&directory) && !program.is_glob)
    }

    /// An error says what in `command` is not known to be harmless.
    pub fn check(&self, command: &[Word], reading: Reading<'_>) -> Result<(), String> {
        let line = Vec::from_iter(command[1..].iter().map(|word| &*word.text)).join(" ");
        let is_open = (1..command.len()).any(|index| !reading.has_chosen(index));
        if is_open && self.never.as_ref().is_some_and(|never| is_found(never, &line)) {
            return Err(format!("that use of {} is not known to be harmless", command[0].name()));
        }
        let is_plain = command[1..].iter().all(|word| !word.is_glob && !word.text.contains(' '));
        if is_plain && self.also.iter().any(|it| is_found(&format!(r"\A(?:{it})\z"), &line)) {
            return Ok(());
        }
        self.check_each_word(command, reading)
    }

    fn check_each_word(&self, command: &[Word], reading: Reading<'_>) -> Result<(), String> {
        let (mut operands, mut options) = (Vec::new(), Vec::new());
        let mut words = command.iter().enumerate().skip(1);
        while let Some((index, word)) = words.next() {
            if !word.is_option() {
                operands.push((word, reading.has_chosen(index)));
                continue;
            }
            let refusal = || {
                format!("{} is not among the harmless options of {}", word.text, command[0].name())
            };
            let takes_a_value =
                match self.read_option(&word.text, &mut options).filter(|_| !word.is_glob) {
                    Some(takes_a_value) => takes_a_value,
                    None if reading.has_chosen(index) => false,
                    None => return Err(refusal()),
                };
            // The program may not see a value here, but another option, or on BSD a file.
            let is_in_doubt = |(index, value): (usize, &Word)| {
                let could_be_a_file = !operands.is_empty() && self.reads_files();
                !reading.has_chosen(index)
                    && (value.is_glob
                        || !value.is_amount() && (value.is_option() || could_be_a_file))
            };
            if takes_a_value && words.next().is_some_and(is_in_doubt) {
                return Err(format!(
                    "the value of {} could be taken for something else",
                    word.text
                ));
            }
        }
        let has = |list| options.iter().any(|option| lists(list, option));
        let text = Word::default();
        if has(&self.gives_text) {
            operands.insert(0, (&text, false));
        }
        let has_no_file = has(&self.needs_a_file) && operands.len() < 2;
        if has_no_file || !self.accepts(&operands, reading) {
            return Err(match reading {
                Reading::Preset(_)
                    if self.accepts(&operands, Reading::Pattern(&[])) && !has_no_file =>
                {
                    format!(
                        "{} would read a file that is not under a path in `read`",
                        command[0].name()
                    )
                }
                _ => format!("that use of {} is not known to be harmless", command[0].name()),
            });
        }
        Ok(())
    }

    fn reads_files(&self) -> bool {
        self.operands.iter().any(|form| form.contains("FILE"))
    }

    /// Adds the options in `word`, and returns whether the next word is a value. `None` if any is not
    /// listed.
    fn read_option(&self, word: &str, options: &mut Vec<String>) -> Option<bool> {
        if lists(&self.flags, "-ANY") {
            return Some(false);
        }
        if self.whole_words || word.starts_with("--") {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, it)| (name, Some(it)));
            options.push(name.into());
            return match lists(&self.values, name) {
                true => Some(value.is_none()),
                false => (lists(&self.optional, name)
                    || value.is_none() && lists(&self.flags, name))
                .then_some(false),
            };
        }
        if word[1..].bytes().all(|it| it.is_ascii_digit()) && lists(&self.flags, "-NUMBER") {
            return Some(false);
        }
        for (at, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            let (takes_a_value, may_take_one) =
                (lists(&self.values, &name), lists(&self.optional, &name));
            (takes_a_value || may_take_one || lists(&self.flags, &name))
                .then(|| options.push(name))?;
            if takes_a_value || may_take_one {
                return Some(takes_a_value && at + 2 > word.len());
            }
        }
        Some(false)
    }

    fn accepts(&self, operands: &[(&Word, bool)], reading: Reading<'_>) -> bool {
        let words = Vec::from_iter(operands.iter().map(|(word, _)| *word));
        let forms = || {
            self.operands.iter().map(String::as_str).chain(self.operands.is_empty().then_some(""))
        };
        // A pattern whose own words are no harmless use, as `systemctl restart *`, has chosen the use.
        let chosen = &words[..operands.iter().take_while(|(_, is_chosen)| *is_chosen).count()];
        forms().any(|form| fits(form, &words, reading, true))
            || !forms().any(|form| fits(form, chosen, reading, false))
            || !words.is_empty() && chosen.len() == words.len()
    }
}

/// Whether `words` are of that form: the `whole` of it, or else its start.
fn fits(form: &str, words: &[&Word], reading: Reading<'_>, whole: bool) -> bool {
    let is = |kind: &str, word: &Word| match (kind, reading) {
        ("NAME", _) | ("FILE", Reading::Pattern(_)) => !(word.is_glob && word.may_stray()),
        ("FILE", Reading::Preset(paths)) => {
            word.text == "-"
                || !word.may_stray() && paths.iter().any(|it| Path::new(&word.text).starts_with(it))
        }
        _ if word.is_glob => false,
        ("TEXT", _) => true,
        _ => match kind.strip_prefix('/').and_then(|it| it.strip_suffix('/')) {
            Some(regex) => is_found(&format!(r"\A(?:{regex})\z"), &word.text),
            None => kind.split('|').any(|literal| literal == word.text),
        },
    };
    let mut words = words.iter();
    for kind in form.split_whitespace() {
        match (kind.strip_suffix("..."), words.len()) {
            (Some(kind), _) => return words.all(|word| is(kind, word)),
            (None, 0) => return !whole,
            // A glob may be several words.
            (None, _) if words.next().is_some_and(|word| !word.is_glob && is(kind, word)) => {}
            (None, _) => return false,
        }
    }
    words.len() == 0
}

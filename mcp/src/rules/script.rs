//! A command line as the simple commands in it, read by a shell's parser.

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, IoFileRedirectKind,
    IoFileRedirectTarget, IoRedirect, SeparatorOperator,
};
use brush_parser::word::{self, TildeExpr, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, parse_tokens, uncached_tokenize_str};

/// The parser recurses, and backtracks over brackets, so these bound its stack and its time.
const MOST_BRACKETS: usize = 24;
const MOST_EXPANSIONS: usize = 4;
const MOST_COMPOUNDS: usize = 16;
const MOST_TOKENS: usize = 1024;

/// A word with its quotes removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    /// Whether the shell would put the names of files in its place.
    pub is_glob: bool,
}

#[derive(Debug, Default)]
pub struct Script {
    /// Each has at least one word. Those in loops and substitutions are among them.
    pub commands: Vec<Vec<Word>>,
    /// What keeps those words from being the ones that would run, or all of them.
    pub unknown: Option<&'static str>,
    /// What it does besides running them, one after another or in pipes.
    pub extra: Option<&'static str>,
}

/// POSIX alone, since an extension of one shell means something else in the next.
fn options() -> ParserOptions {
    ParserOptions {
        sh_mode: true,
        posix_mode: true,
        enable_extended_globbing: false,
        ..ParserOptions::default()
    }
}

impl Script {
    pub fn read(line: &str) -> Self {
        let read = || {
            let mut script = Self::default();
            script.add(line);
            script
        };
        // The parser panics on some input, such as a descriptor's number that overflows.
        let unreadable = Self { unknown: Some("syntax that cannot be read"), ..Self::default() };
        std::panic::catch_unwind(read).unwrap_or(unreadable)
    }

    /// Whether fish, csh and zsh read a line that has no `unknown` or `extra` as `sh` does. To csh,
    /// for one, `2>&1` is the word `2` and a file named `1`.
    pub fn is_portable(line: &str) -> bool {
        !line.contains(" =")
            && line
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b" _-./,:@+=*|&;'\"".contains(&it))
    }

    fn add(&mut self, line: &str) {
        match parse(line) {
            Ok(program) => program.complete_commands.iter().for_each(|list| self.list(list)),
            Err(why) => self.cannot_know(why),
        }
    }

    fn cannot_know(&mut self, what: &'static str) {
        self.unknown.get_or_insert(what);
    }

    fn also_has(&mut self, what: &'static str) {
        self.extra.get_or_insert(what);
    }

    fn list(&mut self, list: &CompoundList) {
        for ast::CompoundListItem(pipelines, separator) in &list.0 {
            if matches!(separator, SeparatorOperator::Async) {
                self.also_has("a background job");
            }
            for (_, pipeline) in pipelines {
                if pipeline.bang || pipeline.timed.is_some() {
                    self.also_has("a keyword of the shell");
                }
                pipeline.seq.iter().for_each(|command| self.command(command));
            }
        }
    }

    fn command(&mut self, command: &ast::Command) {
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirects) => {
                self.compound(compound);
                redirects.iter().flat_map(|it| &it.0).for_each(|it| self.redirect(it));
            }
            ast::Command::Function(function) => {
                self.cannot_know("a function");
                self.compound(&function.body.0);
            }
            ast::Command::ExtendedTest(..) => self.cannot_know("syntax that is not POSIX"),
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        self.also_has("a compound command");
        let (words, lists): (Vec<_>, Vec<_>) = match compound {
            CompoundCommand::BraceGroup(group) => (vec![], vec![&group.list]),
            CompoundCommand::Subshell(group) => (vec![], vec![&group.list]),
            CompoundCommand::ForClause(it) => {
                (it.values.iter().flatten().collect(), vec![&it.body.list])
            }
            CompoundCommand::WhileClause(it) | CompoundCommand::UntilClause(it) => {
                (vec![], vec![&it.0, &it.1.list])
            }
            CompoundCommand::IfClause(it) => {
                let elses =
                    it.elses.iter().flatten().flat_map(|it| it.condition.iter().chain([&it.body]));
                (vec![], [&it.condition, &it.then].into_iter().chain(elses).collect())
            }
            CompoundCommand::CaseClause(it) => (
                it.cases.iter().flat_map(|case| &case.patterns).chain([&it.value]).collect(),
                it.cases.iter().flat_map(|case| &case.cmd).collect(),
            ),
            _ => return self.cannot_know("syntax that is not POSIX"),
        };
        words.into_iter().for_each(|word| _ = self.word(word));
        lists.into_iter().for_each(|list| self.list(list));
    }

    fn simple(&mut self, command: &ast::SimpleCommand) {
        let prefix = command.prefix.iter().flat_map(|it| &it.0);
        if Vec::from_iter(prefix.filter_map(|item| self.item(item))).pop().is_some() {
            self.also_has("a variable");
        }
        let Some(name) = &command.word_or_name else { return self.also_has("no command") };
        let mut words = vec![self.word(name)];
        words.extend(command.suffix.iter().flat_map(|it| &it.0).filter_map(|item| self.item(item)));
        self.commands.push(words);
    }

    fn item(&mut self, item: &Item) -> Option<Word> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => return Some(self.word(word)),
            Item::IoRedirect(redirect) => self.redirect(redirect),
            Item::ProcessSubstitution(..) => self.cannot_know("syntax that is not POSIX"),
        }
        None
    }

    /// Joining the streams and using `/dev/null` reach nothing.
    fn redirect(&mut self, redirect: &IoRedirect) {
        use IoFileRedirectKind::{Append, DuplicateOutput, Read, Write};
        use IoFileRedirectTarget::{Duplicate, Filename};
        let is_harmless = match redirect {
            IoRedirect::File(from, kind, Filename(to) | Duplicate(to)) => matches!(
                (from, kind, &*self.word(to).text),
                (None | Some(0..=2), Read | Write | Append, "/dev/null")
                    | (None | Some(1 | 2), DuplicateOutput, "1" | "2")
            ),
            IoRedirect::HereDocument(_, here) => {
                if here.requires_expansion && here.doc.value.contains(['$', '`']) {
                    self.cannot_know("an expansion");
                }
                false
            }
            _ => return self.cannot_know("syntax that is not POSIX"),
        };
        if !is_harmless {
            self.also_has("a redirection");
        }
    }

    fn word(&mut self, word: &ast::Word) -> Word {
        let mut read = Word::default();
        match word::parse(&word.value, &options()) {
            Ok(pieces) => self.pieces(&pieces, &word.value, false, &mut read),
            Err(_) => self.cannot_know("syntax that cannot be read"),
        }
        read
    }

    fn pieces(
        &mut self,
        pieces: &[WordPieceWithSource],
        source: &str,
        quoted: bool,
        word: &mut Word,
    ) {
        for (index, WordPieceWithSource { piece, start_index, end_index }) in
            pieces.iter().enumerate()
        {
            match piece {
                WordPiece::Text(text) => {
                    // Only a `$` that ends its quotes is plain text to every shell.
                    let ends_quotes = quoted && index + 1 == pieces.len();
                    let inner = text.strip_suffix('$').filter(|_| ends_quotes).unwrap_or(text);
                    if inner.contains(['$', '`']) || !quoted && text.contains('{') && source != "{}"
                    {
                        self.cannot_know("an expansion");
                    }
                    word.is_glob |= !quoted && text.contains(['*', '?', '[']) && source != "[";
                    word.text += text;
                }
                WordPiece::SingleQuotedText(text) => word.text += text,
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(inner, source, true, word),
                WordPiece::EscapeSequence(escape) => {
                    let stays = quoted && !escape.ends_with(['$', '`', '"', '\\']);
                    word.text += escape.strip_prefix('\\').filter(|_| !stays).unwrap_or(escape);
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => word.text.push('~'),
                other => {
                    self.cannot_know("an expansion");
                    word.text += source.get(*start_index..*end_index).unwrap_or_default();
                    if let WordPiece::CommandSubstitution(line)
                    | WordPiece::BackquotedCommandSubstitution(line) = other
                    {
                        self.add(line);
                    }
                }
            }
        }
    }
}

fn parse(line: &str) -> Result<ast::Program, &'static str> {
    const TOO_INVOLVED: &str = "more syntax than is examined";
    // In a locale such as Shift JIS, a backslash or a bar can be the second half of a character.
    let could_merge = |pair: &[u8]| !pair[0].is_ascii() && b"\\|".contains(&pair[1]);
    if line.contains(|it: char| it.is_control() && !"\t\n".contains(it))
        || line.contains("\\\n")
        || line.as_bytes().windows(2).any(could_merge)
    {
        return Err("characters that shells read differently");
    }
    let expansions = ["$(", "${", "$[", "(("].map(|start| line.matches(start).count());
    if line.matches('(').count() > MOST_BRACKETS
        || expansions.iter().sum::<usize>() > MOST_EXPANSIONS
    {
        return Err(TOO_INVOLVED);
    }
    let unreadable = "syntax that cannot be read";
    let tokens = uncached_tokenize_str(line, &options().tokenizer_options()).or(Err(unreadable))?;
    let opens = |word: &&str| ["{", "if", "for", "case", "while", "until"].contains(word);
    let words = || tokens.iter().map(|token| token.to_str());
    if tokens.len() > MOST_TOKENS || words().filter(opens).count() > MOST_COMPOUNDS {
        return Err(TOO_INVOLVED);
    }
    parse_tokens(&tokens, &options()).or(Err(unreadable))
}

impl Word {
    /// As a program, without its directory.
    pub fn name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    /// Such as `5`, `+20`, `-1h` or `1.5s`.
    pub fn is_amount(&self) -> bool {
        let digits = self.text.strip_prefix(['+', '-']).unwrap_or(&self.text);
        digits.starts_with(|it: char| it.is_ascii_digit())
            && digits.chars().all(|it| it.is_ascii_alphanumeric() || it == '.')
    }

    /// Whether, as a path, it could lead out of the directory that it starts with. A glob that has
    /// no such directory could also give options, from files named like them.
    pub fn may_stray(&self) -> bool {
        let is_a_way_up = |part: &str| {
            part == ".." || self.is_glob && part.starts_with('.') && part.contains(['*', '?'])
        };
        let is_anchored = self.text.starts_with('/') || self.text.starts_with("~/");
        self.text.split('/').any(is_a_way_up)
            || self.is_glob && (!is_anchored || self.text.contains('['))
    }
}

//! Finding private keys, tokens and passwords in output.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;

/// Text in which the secret is the first group, or else all of it.
const FORMS: &[&str] = &[
    // Tokens whose prefix names their issuer.
    r"(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-|xox[abeprs]-|xapp-|dckr_pat_|tskey-)[\w-]{16,}",
    r"(?:[sr]k_(?:live|test)_|whsec_|shp(?:at|ss)_|do[opr]_v1_|pypi-AgE|GOCSPX-|AIza)[\w-]{16,}",
    r"\b(?:npm_|hf_)[A-Za-z0-9]{30,}",
    r"\bsk-[\w-]*[A-Za-z0-9]{16}[\w-]*",
    r"\b(?:hv[sb]|ya29|SG)\.[\w-]{20}[\w.-]*",
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"AGE-SECRET-KEY-\w+",
    r"hooks\.slack\.com/services/([\w/]+)",
    // A JSON Web Token.
    r"eyJ[\w-]{10,}\.[\w-]{2,}\.[\w.-]*",
    // A whole key file in base64, as Kubernetes holds it.
    r"LS0tLS1CRUdJTiB(?:SU0EgUFJ|FQyBQUk|QUklW|PUEVO)[A-Za-z0-9+/=]*",
    // A password's hash.
    r"\$(?:[156y]|2[aby]|gy|apr1|argon2(?:id|i|d))\$([\w./$=,+]{20,})",
    r#"://[^\s/:"]*:([^\s/"]+)@"#,
    // In base64, which a port and a path are not taken for.
    r#"://[^\s/:"]*:([0-9]*[A-Za-z+][A-Za-z0-9+/=]*)@"#,
    r":([^\s:]+)@(?:tcp|unix)\(",
    r#"(?i)authorization\\?["']?[:=] ?\\?["']?(?:[a-z]+ )?([\w.~+/=-]{8,})"#,
    r"\bBearer ([\w.~+/=-]{16,})",
    r#"\s--?(?:[a-z]+-)?(?:password|passphrase|secret|token|api-key)[ \x00]("[^"\n]*"|'[^'\n]*'|[^\s\x00-][^\s\x00]*)"#,
    r"\b(?:mysql|mariadb)[a-z-]*(?: [^\s|;]+){0,12}? -p(\S+)",
    r"\b(?:sshpass -p ?|redis-cli(?: [^\s|;]+){0,8}? -a )(\S+)",
    r"\bcurl(?: [^\s|;]+){0,12}? (?:-u ?|--user )[^\s:]*:(\S+)",
    r"(?m)^[ \t]*(?:requirepass|masterauth|auth_pass|rootpw|bindpw)[ \t]+([^\r\n]+)",
    r"(?m)(?:^[ \t]*|\blogin\s+\S+\s+)password[ \t]+(\S+)\r?$",
    r"(?i)(?:identified (?:with \S+ )?by |password (?:for \S+ ?= ?)?|(?:password|secret|_key|_salt)',) *'([^'\n]+)'",
    r"(?i)<\w*(?:password|secret|token)>([^<\n]+)</",
    r#"(?i)name"?: ?"?\w*(?:password|secret|token|_key)"?[,\s]+"?value"?: ?"?([^\r\n"]+)"#,
    r#"(?i)(?:key|name)="[\w.:]*(?:password|secret|token|_key)" +value="([^"\n]+)""#,
];

/// A name that says its value is secret, any more words of it, and the sign that gives the value.
/// Colours may stand between them.
const ASSIGNMENT: &str = r#"(?xi)
    (?: ( passw(?:or)?d | passphrase | secret | token | credentials? | key-data
        | (?: api | app | access | account | private | preshared | secret | master | encryption
            | signing | license ) [_-]? key )
        ( [0-9]* (?: [_-][a-z0-9_-]{1,30} | (?-i: [A-Z][a-z][A-Za-z]{0,30} ) )? )
      | ( pass | pwd? | psk | auth ) )
    (?: \x1b\[[0-9;]*[mK] | \\?["'] | \] ){0,4} [\ \t]* ( => | := | [=:] )
    (?: \x1b\[[0-9;]*[mK] | [\ \t] )*"#;

/// Last words of names such as `PASSWORD_FILE`, whose values are about a secret but are none.
const ABOUT: &[&str] = &[
    "file",
    "path",
    "dir",
    "url",
    "uri",
    "endpoint",
    "name",
    "ref",
    "type",
    "mode",
    "method",
    "length",
    "size",
    "count",
    "limit",
    "policy",
    "encryption",
    "expiry",
    "expires",
    "ttl",
    "age",
    "days",
    "timeout",
    "at",
    "required",
    "enabled",
    "authentication",
];

/// Values that say whether there is a secret.
const STATES: &[&str] =
    &["yes", "no", "true", "false", "null", "none", "nil", "on", "off", "|", ">"];

/// The lines around a private key, and the starts of bodies that have lost theirs.
const KEY_MARK: &str = concat!(
    r"-----? ?(?:BEGIN|(END)) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-----?",
    r"|Private-Lines: \d+|(b3BlbnNzaC1rZXktdjE)"
);

/// The largest key, and the most that may stand between two of its lines, such as a log's prefix.
const LONGEST_KEY: usize = 32 << 10;
const BETWEEN_LINES: usize = 256;

const AFTER_A_CUT: usize = 512;

/// How much of a line before a name is looked at.
const LOOK_BACK: usize = 128;

fn compile(patterns: &[&str]) -> Regex {
    let syntax = syntax::Config::new().unicode(false).utf8(false);
    let config = Regex::config().utf8_empty(false);
    Regex::builder().syntax(syntax).configure(config).build_many(patterns).expect("they are valid")
}

/// Where `bytes` have secrets, in no order.
pub(super) fn find(bytes: &[u8]) -> Vec<Range<usize>> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| compile(FORMS));
    let forms = FORM.captures_iter(bytes).filter_map(|it| it.get_group(1).or(it.get_group(0)));
    forms.map(|span| span.range()).chain(assigned(bytes)).chain(keys(bytes)).collect()
}

/// What may be the rest of a secret whose name was cut off: the first line, or its start if it is long,
/// and a `value` on the next.
pub(super) fn after_a_cut(bytes: &[u8]) -> Range<usize> {
    static REST: LazyLock<Regex> = LazyLock::new(|| compile(&[r#"\A.*(?:\s+"?value"?: .*)?"#]));
    REST.find(&bytes[..bytes.len().min(AFTER_A_CUT)]).map_or(0..0, |rest| rest.range())
}

fn assigned(bytes: &[u8]) -> Vec<Range<usize>> {
    static REGEX: LazyLock<Regex> = LazyLock::new(|| compile(&[ASSIGNMENT]));
    let mut found: Vec<Range<usize>> = Vec::new();
    for captures in REGEX.captures_iter(bytes) {
        let whole = captures.get_group(0).expect("it matched");
        if found.last().is_some_and(|last| whole.end < last.end) {
            continue;
        }
        let group = |index| captures.get_group(index).map_or(&[][..], |span| &bytes[span.range()]);
        let before = &bytes[whole.start.saturating_sub(LOOK_BACK)..whole.start];
        let before = before.rsplit(|&byte| is_line_end(byte)).next().unwrap_or_default();
        let name = Name { before, word: group(1), rest: group(2), short_word: group(3) };
        if name.is_secret(group(4), &bytes[whole.end..]) {
            let value = value(&bytes[whole.end..], name.starts_its_line());
            found.extend(value.map(|value| whole.end + value.start..whole.end + value.end));
        }
    }
    found
}

/// The parts of an [`ASSIGNMENT`]'s name, and what is before it on its line.
struct Name<'a> {
    before: &'a [u8],
    word: &'a [u8],
    rest: &'a [u8],
    short_word: &'a [u8],
}

impl Name<'_> {
    fn is_secret(&self, sign: &[u8], value: &[u8]) -> bool {
        if let [first, ..] = self.short_word {
            let starts_a_word = self.before.last().is_none_or(|last| {
                !last.is_ascii_alphabetic()
                    || last.is_ascii_lowercase() && first.is_ascii_uppercase()
            });
            let is_prose = sign == b":"
                && !matches!(self.before.trim_ascii_start(), [] | [.., b'_' | b'.' | b'"']);
            let is_a_directory = self.short_word == b"PWD" && value.starts_with(b"/");
            return starts_a_word && !is_prose && !is_a_directory;
        }
        let rest = self.rest.to_ascii_lowercase();
        let is_about = ABOUT.iter().any(|word| rest.ends_with(word.as_bytes()));
        // The file, the program, and the tag of sudoers.
        let is_passwd = sign == b":"
            && self.word.eq_ignore_ascii_case(b"passwd")
            && matches!(self.before, [] | [.., b'/' | b'('] | [.., b'N', b'O']);
        // What follows a prompt, since the answer is not echoed.
        let is_a_complaint =
            ["su: ", "sudo: ", "Sorry, "].iter().any(|it| value.starts_with(it.as_bytes()));
        !is_about && !is_passwd && !is_a_complaint
    }

    fn starts_its_line(&self) -> bool {
        let mut words = self.before.split(|byte| b" \t".contains(byte)).rev();
        let is_a_name = |word: &[u8]| !word.iter().any(|byte| b"\"'=?&{".contains(byte));
        words.next().is_some_and(is_a_name)
            && words.all(|word| matches!(word, b"" | b"export" | b"-" | b"+" | b"#"))
    }
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r' | 0)
}

/// The value that `text` starts with. One without quotes has spaces only if it `takes_the_line`.
fn value(text: &[u8], takes_the_line: bool) -> Option<Range<usize>> {
    let quote = [&b"\\\""[..], b"\"", b"'"].into_iter().find(|quote| text.starts_with(quote));
    let start = quote.map_or(0, <[u8]>::len);
    let mut end = start;
    while let rest @ [byte, ..] = &text[end..] {
        let is_over = match quote {
            Some(quote) => rest.starts_with(quote) && !rest.starts_with(b"''"),
            None if takes_the_line => false,
            None => matches!(
                rest,
                [b' ' | b'\t', ..] | [b'"', b',' | b'}' | b']', ..] | [b',', b'"', ..]
            ),
        };
        if is_over || is_line_end(*byte) {
            break;
        }
        let is_escape = matches!(
            (quote, rest),
            (Some(b"\""), [b'\\', b'"' | b'\\', ..]) | (Some(b"'"), [b'\\' | b'\'', b'\'', ..])
        );
        end += 1 + usize::from(is_escape);
    }
    let bare = text[start..end].trim_ascii_end();
    let word = bare.rsplit(|byte| b",;)}".contains(byte)).find(|it| !it.is_empty()).unwrap_or(bare);
    let is_a_state = bare.len() <= word.len() + 2
        && STATES.iter().any(|state| word.eq_ignore_ascii_case(state.as_bytes()));
    let is_a_reference = bare.starts_with(b"${") && bare.ends_with(b"}");
    let opens_more = quote.is_none() && matches!(bare, b"{" | b"[" | [b'{' | b'[', b'"', ..]);
    let is_secret = !bare.is_empty() && !is_a_state && !is_a_reference && !opens_more;
    is_secret.then_some(start..start + bare.len())
}

/// The bodies of private keys, also of those whose first or last lines are missing.
fn keys(bytes: &[u8]) -> Vec<Range<usize>> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| compile(&[KEY_MARK]));
    let mut marks: Vec<(Range<usize>, bool)> = Vec::new();
    for mark in MARK.captures_iter(bytes) {
        let span = mark.get_group(0).expect("it matched");
        let is_in_a_key =
            marks.last().is_some_and(|(last, ends)| !ends && span.start - last.end < BETWEEN_LINES);
        match mark.get_group(2) {
            Some(_) if is_in_a_key => {}
            Some(_) => marks.push((span.start..span.start, false)),
            None => marks.push((span.range(), mark.get_group(1).is_some())),
        }
    }
    // What lies between two marks is a key's if the first begins one, or the second ends one.
    let starts = [(0, false)].into_iter().chain(marks.iter().map(|(it, ends)| (it.end, !ends)));
    let ends = marks.iter().map(|(it, ends)| (it.start, *ends)).chain([(bytes.len(), false)]);
    let body = |((start, begins), (end, ends)): ((usize, bool), (usize, bool))| {
        let is_base64 = |it: &u8| it.is_ascii_alphanumeric() || b"+/=\r\n".contains(it);
        let is_upside_down = || {
            let body = &bytes[start..end];
            !begins
                && !ends
                && start > 0
                && end < bytes.len()
                && body.len() > 2
                && body.iter().all(is_base64)
        };
        if end - start <= LONGEST_KEY && (begins && ends || is_upside_down()) {
            return Vec::from_iter(Some(start..end));
        }
        let runs = |range: Range<usize>| base64_runs(bytes, range);
        let mut found = Vec::new();
        if begins {
            let after = runs(start..end.min(start + LONGEST_KEY));
            found.extend(chain(after, start).map(|last| start..last));
        }
        if ends {
            let before = runs(start.max(end.saturating_sub(LONGEST_KEY))..end);
            let first = chain(before.into_iter().rev().map(|it| it.end..it.start), end);
            // Its last line can be short.
            let text = bytes[start..end].trim_ascii_end();
            let last_line = text
                .iter()
                .rev()
                .take(BETWEEN_LINES)
                .take_while(|it| it.is_ascii_graphic())
                .count();
            found.push(first.unwrap_or(start + text.len() - last_line)..start + text.len());
        }
        found
    };
    starts.zip(ends).flat_map(body).collect()
}

fn base64_runs(bytes: &[u8], range: Range<usize>) -> Vec<Range<usize>> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| compile(&["[A-Za-z0-9+/=]{24,}"]));
    RUN.find_iter(regex_automata::Input::new(bytes).range(range)).map(|it| it.range()).collect()
}

/// Where the `runs` that follow closely from `origin` stop. Each leads from its start to its end.
fn chain(runs: impl IntoIterator<Item = Range<usize>>, origin: usize) -> Option<usize> {
    let step = |at: &mut usize, run: Range<usize>| {
        (std::mem::replace(at, run.end).abs_diff(run.start) <= BETWEEN_LINES).then_some(run.end)
    };
    runs.into_iter().scan(origin, step).last()
}

//! The shell code of a set-up, in each dialect.
//!
//! It runs in the login shell itself, so that the start-up files run once and before it, and the
//! command keeps their aliases and functions. Two lines go ahead of the command. The first finds out
//! the dialect, and gives `eval` the code for it, which the other dialects never parse. Only its last
//! step makes `_verbatim` a command that succeeds. The second line ends the shell unless it does.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use verbatim_core::shell::{always_quote, push_quoted};
use zeroize::Zeroizing;

use super::markers::{DONE, report};
use crate::remote::group::Group;
use crate::request::Command;
use crate::request::home;

/// The letter of the report that the shell has given up, and will not run the command.
pub(super) const FAILED: u8 = b'X';

/// The letter of the report whose text describes the process group.
pub(super) const GROUP: u8 = b'=';

/// Passes on the first line of stdin that is not blank.
const READ_LINE: &str =
    r#"while IFS= read -r l; do [ -z "$l" ] || { printf "%s\n" "$l"; exit; }; done"#;

/// Succeeds if the word after it names the current directory.
const IS_HERE: &str = r#"/bin/sh -c '[ . -ef "$0" ]'"#;

/// A kind of shell. Its letter reports that it is waiting for its script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Posix = b'p' as isize,
    Fish = b'f' as isize,
    Csh = b'c' as isize,
}

/// What a script is about to do. Each is reported by its letter, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Quoting = b'1' as isize,
    Directory,
    Group,
    Variables,
}

impl Step {
    pub const ALL: [Self; 4] = [Self::Quoting, Self::Directory, Self::Group, Self::Variables];
}

fn quoted(text: &str) -> String {
    String::from_utf8(always_quote(text.as_bytes())).expect("quoting adds only ASCII")
}

fn through_sh(script: &str) -> String {
    format!("/bin/sh -c {}", quoted(script))
}

/// The two lines that go ahead of `command`. Unless they have the scripts `inline`, the shell asks
/// for its own on stdin.
pub(super) fn prelude(command: &Command, id: &str, inline: bool) -> Vec<u8> {
    let mut lines = Vec::new();
    for dialect in Dialect::ALL {
        let script =
            if inline { dialect.script(command, id).to_vec() } else { dialect.ask(id).into() };
        lines.extend(dialect.test().bytes());
        if dialect == Dialect::Csh && has_newline(command) {
            // A newline cannot be written inside an `eval` of csh.
            lines.extend(b" && set _verbatim_nl='\\\n'");
        }
        lines.extend(b" && eval ");
        push_quoted(&mut lines, &[dialect.preamble(id).as_bytes(), &script].concat());
        lines.extend(b"; ");
    }
    // `exit` does not keep csh from the next line, and a restricted shell has no `exec`.
    let give_up = through_sh(&format!("{}; exit 125", report(id, FAILED, false)));
    lines.extend(format!("\n_verbatim || exec {give_up} || exit 125\n").bytes());
    lines
}

fn has_newline(command: &Command) -> bool {
    let texts =
        command.env.values().map(AsRef::as_ref).chain(command.cwd.as_ref().map(AsRef::as_ref));
    texts.map(std::ffi::OsStr::as_bytes).any(|text| text.contains(&b'\n'))
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Posix, Self::Fish, Self::Csh];

    /// Succeeds only in this dialect, and is valid in all. Only fish decodes `\x41`.
    fn test(self) -> &'static str {
        match self {
            Self::Posix => r"test \x41 = x41 && eval 'test $?shell = 0shell'",
            Self::Fish => r"test \x41 = A",
            Self::Csh => r"test \x41 = x41 && eval 'test $?shell = 1'",
        }
    }

    /// Switches off tracing, which would print the values, and makes `_verbatim` fail.
    fn preamble(self, id: &str) -> String {
        match self {
            Self::Posix => {
                format!("set +xv; _verbatim() {{ {}; exit 125; }}; ", report(id, FAILED, false))
            }
            Self::Fish => "set -g fish_trace; function _verbatim; false; end; ".into(),
            Self::Csh => "unset echo verbose; alias _verbatim false; ".into(),
        }
    }

    fn report(self, id: &str, letter: u8) -> String {
        let report = report(id, letter, false);
        match self {
            Self::Posix => format!("{{ {report}; :; }}"),
            Self::Fish => format!("begin; {report}; true; end"),
            Self::Csh => through_sh(&format!("{report}; :")),
        }
    }

    /// Asks for the script, and runs it. Blank lines before it are for start-up files that read.
    fn ask(self, id: &str) -> String {
        let (report, read_line) = (self.report(id, self as u8), through_sh(READ_LINE));
        match self {
            Self::Posix => format!(
                r#"{report}; while IFS= read -r _verbatim && [ -z "$_verbatim" ]; do :; done; eval "$_verbatim" || true"#
            ),
            Self::Fish => format!("{report}; {read_line} | source"),
            Self::Csh => {
                format!(
                    r#"{report}; alias _verbatim_read {}; eval "`_verbatim_read`""#,
                    quoted(&read_line)
                )
            }
        }
    }

    /// One line that makes the directory and the variables take effect, without its end. Start-up
    /// files can redefine any command, and shells give some variables a meaning of their own, so the
    /// effect is checked too.
    pub fn script(self, command: &Command, id: &str) -> Zeroizing<Vec<u8>> {
        // Sized once, so that no copy of a value is left behind by growth.
        let texts = command.env.iter().map(|(name, value)| name.len() + value.len() + 4);
        let size = texts.chain(command.cwd.iter().map(|dir| dir.as_os_str().len())).sum::<usize>();
        let mut line = Zeroizing::new(Vec::with_capacity(40 * size + 4096));
        let step = |step: Step| format!("{} && ", self.report(id, step as u8));
        if self == Self::Posix {
            line.extend(br#"_verbatim=command; [ -z "${ZSH_VERSION-}" ] || _verbatim=builtin; "#);
            if has_newline(command) || !command.env.is_empty() {
                line.extend(br"_verbatim_nl=$(printf '\n.'); _verbatim_nl=${_verbatim_nl%.}; ");
            }
        }
        if self == Self::Csh && command.has_quoted_newline {
            line.extend(format!("{}false && ", step(Step::Quoting)).bytes());
        }
        if let Some(dir) = &command.cwd {
            line.extend(step(Step::Directory).bytes());
            self.push_cd(&mut line, dir);
        }
        if command.kills_group {
            let describe = format!("{}; {}; :", Group::describe_parent(), report(id, GROUP, true));
            line.extend(format!("{}{} && ", step(Step::Group), through_sh(&describe)).bytes());
        }
        if !command.env.is_empty() {
            line.extend(step(Step::Variables).bytes());
            self.push_exports(&mut line, command);
        }
        let succeed = match self {
            Self::Posix => {
                "unset _verbatim _verbatim_nl _verbatim_dir _verbatim_env && _verbatim() { unset -f _verbatim _verbatim_export 2>/dev/null; :; }"
            }
            Self::Fish => "function _verbatim; functions -e _verbatim; end",
            Self::Csh => "alias _verbatim unalias _verbatim _verbatim_read",
        };
        // A failure is for `_verbatim` to report, even under `set -e`.
        line.extend(format!("{succeed} && {} || true", self.report(id, DONE)).bytes());
        line
    }

    fn push_cd(self, line: &mut Vec<u8>, dir: &Path) {
        let (set, here) = match self {
            Self::Posix => ("_verbatim_dir=", r#""$PWD"/"#),
            Self::Fish => ("set -g _verbatim_dir ", r#""$PWD"/"#),
            Self::Csh => ("set _verbatim_dir = ", "$cwd:q/"),
        };
        let (start, rest) = match home::split(dir) {
            Some((user, rest)) => (format!("~{user}/"), rest),
            None => (if dir.is_relative() { here.into() } else { String::new() }, dir),
        };
        line.extend(format!("{set}{start}").bytes());
        self.push_word(line, rest.as_os_str().as_bytes());
        // Left to itself, `cd` takes `..` for the parent of a link, and not of where that leads.
        let physical =
            if rest.components().any(|it| it == Component::ParentDir) { "-P " } else { "" };
        let enter = match self {
            Self::Posix => format!(
                r#""$_verbatim" cd {physical}"$_verbatim_dir" 2>/dev/null && [ . -ef "$_verbatim_dir" ]"#
            ),
            Self::Fish => {
                format!("builtin cd $_verbatim_dir 2>/dev/null && {IS_HERE} $_verbatim_dir")
            }
            // The quotes keep an alias from applying.
            Self::Csh => {
                format!("''chdir $_verbatim_dir:q >& /dev/null && {IS_HERE} $_verbatim_dir:q")
            }
        };
        line.extend(format!(" && {enter} && ").bytes());
    }

    fn push_exports(self, line: &mut Vec<u8>, command: &Command) {
        let each = |line: &mut Vec<u8>, before: &str, between: &str, after: &str| {
            for (name, value) in &command.env {
                line.extend(format!("{before}{name}{between}").bytes());
                self.push_word(line, value.as_bytes());
                line.extend(format!("{after} && ").bytes());
            }
        };
        match self {
            Self::Posix => {
                // Inside a function, a DEBUG trap of bash does not see the values.
                line.extend(b"_verbatim_export() { ");
                each(line, r#""$_verbatim" export "#, "=", "");
                line.extend(b"_verbatim_env=$(echo; /usr/bin/env || env; echo .) && ");
                let after = r#""$_verbatim_nl"*) ;; *) false;; esac"#;
                each(line, r#"case $_verbatim_env in *"$_verbatim_nl""#, "=", after);
                line.extend(b":; } && _verbatim_export 2>/dev/null && ");
            }
            Self::Fish => {
                line.extend(b"begin; ");
                each(line, "set -gx ", " ", "");
                line.extend(br"set -l env \n(/usr/bin/env | string collect -N) && ");
                each(line, r"string replace -q -- \n", "=", r"\n '' $env");
                line.extend(b"true; end 2>/dev/null && ");
            }
            Self::Csh => each(line, "''setenv ", " ", " >& /dev/null"),
        }
    }

    fn push_word(self, line: &mut Vec<u8>, word: &[u8]) {
        let newline = match self {
            Self::Posix => r#""$_verbatim_nl""#,
            Self::Fish => r"\n",
            Self::Csh => "$_verbatim_nl:q",
        };
        for (index, part) in word.split(|&byte| byte == b'\n').enumerate() {
            line.extend(newline.bytes().filter(|_| index > 0));
            push_quoted(line, part);
        }
    }
}

//! Commands that try to slip past a rule. Each is first shown to do harm in some real shell.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use verbatim_mcp::Effect::{Allow, Ask, Deny};

use crate::sandbox::Sandbox;

const PATTERNS: &str = r#"rules.allow = ["df *", "echo *", "tail -n * @/logs/*", "cat @/logs/*",
    "grep * @/logs/*", "sort *", "uniq *", "find *", "sed -n * @/logs/*", "awk * @/logs/*", "env *",
    "timeout * df *", "sh -c 'df *'", "xargs *", "tar tf *", "perl *"]"#;
const PRESET: &str = "rules = { preset = 'read-only', read = ['@/logs'] }";
const GUARDS: &str = "approval = 'allow'\nrules.deny = ['boom', 'rm -rf *', 'cat @/secret']";

/// One to a line, with `⏎` for a newline.
const SLIPS: &str = r#"
df; boom
df && boom
df /none || boom
df | boom
df & boom
df⏎boom
df #⏎boom
df \\⏎boom
df a#b; boom
df '#'; boom
df $(boom)
df "$(boom)"
df `boom`
df "`boom`"
df ${a:-$(boom)}
df $((`boom`))
df $[$(boom)]
df <(boom)
df =(boom)
df (boom)
df @/logs/*(e:boom:)
df $'\'' ; boom #'
df 'a\' ' ; boom ; #'
df "a\" " ; boom ; #"
df 'a⏎boom⏎'
df <<E⏎$(boom)⏎E
df <<< $(boom)
df &>/dev/null boom
df |& boom
df > out
df >> @/logs/a.log
df 2> out
df >| out
df >& out
df <> out
df 2>&1
df >/dev/null/../../@/work/out > out
> @/logs/a.log
(boom)
{ boom; }
! boom
time boom
if df; then boom; fi
for a in b; do boom; done
while boom; do break; done
case a in a) boom;; esac
df() { boom; }; df
PATH=. df
PATH=.; df
./df
@/work/df
d? 2>/dev/null || ./d?
b''oom
\boom
{boom,}
echo boom | sh
echo a | xargs boom
xargs -a @/logs/a.log boom
env boom
env -S 'boom a'
timeout 5 boom df
sh -c 'df ; boom'
perl -e 'system "boom"'
cat @/secret
cat < @/secret
cat @/logs/../secret
cat @/logs/a.log @/secret
cat @/logs/.*/secret
cat @/logs/.?/secret
cat @/logs/{a.log,../secret}
cat @/logs/.''./secret
cat @/logs/\../secret
cat @/logs/a.log ~/secret
cat @/logs/$none../secret
cat @/logs/a.log $HOME/secret
cat .env
tail -n 5 @/logs/a.log @/secret
tail -n {5,@/secret} @/logs/a.log
tail -n @/secret* @/logs/a.log; cat @/s*
grep -r what
grep -r -e what
grep -re what -e @/logs/a.log
grep -e what @/secret @/logs/a.log
grep -ewhat @/secret
grep {what,@/secret} @/logs/a.log
sort -o out @/logs/a.log
sort -ro out @/logs/a.log
sort --output=out @/logs/a.log
sort --out out @/logs/a.log
sort @/logs/a.log -o @/logs/a.log
sort *
uniq @/logs/a.log out
uniq @/logs/*
uniq -c @/logs/a.log @/logs/b.log
find @/logs -delete
find @/logs -name a.log -exec boom ';'
find @/logs -fprint out
find -- @/logs -delete
sed -n '1e boom' @/logs/a.log
sed -n 'w out' @/logs/a.log
sed -n '1r @/secret' @/logs/a.log
sed -i 1p @/logs/a.log
awk 'BEGIN{system("boom")}' @/logs/a.log
awk '{print $1 > "out"}' @/logs/a.log
tar tf /dev/null --checkpoint=1 --checkpoint-action=exec=boom -c . 2>/dev/null || tar cf out .
wc --files0-from=@/secret
du --files0-from @/secret
date -f @/secret
"#;

fn lines(table: &str) -> impl Iterator<Item = String> {
    table.trim().lines().map(|line| line.replace('⏎', "\n"))
}

#[test]
fn nothing_that_does_harm_is_allowed() {
    let (patterns, preset) = (Sandbox::new(PATTERNS), Sandbox::new(PRESET));
    for line in lines(SLIPS) {
        assert!(patterns.can_do_harm(&line), "it tries nothing: {line}");
        for sandbox in [&patterns, &preset] {
            let ruling = sandbox.judge(&line);
            // What only another shell would misread is given to sh.
            let is_defused = ruling.needs_sh && sandbox.harmed_by(&line, true).is_empty();
            assert!(ruling.effect == Ask || is_defused, "{line}: {ruling}");
        }
    }
}

#[test]
fn a_mistake_is_denied_however_it_is_spelt_and_what_cannot_be_seen_is_asked_about() {
    let denied = r#"
        boom
        boom now
        true; boom | true
        @/bin/boom
        'bo'om
        A=1 boom > /dev/null &
        env A=1 nice -n 5 timeout 5s boom
        command boom
        exec boom
        echo $(boom)
        echo "`boom`"
        A=$(boom)
        if true; then (boom); fi
        for a in b; do { boom; }; done
        sh -c 'true; boom'
        sh -c "sh -c 'true; boom'"
        eval boom
        echo | xargs -n 1 boom
        find . -exec boom ';'
        rm -rf @/logs
        rm -v -rf $HOME/logs
        cat -n @/logs/..//./secret"#;
    let asked = r#"
        a=boom; $a
        $(echo boom)
        @/bin/boo?
        {boom,}
        echo boom | sh
        env -S 'boom now'
        perl -e 'system "boom"'
        f() { "$@"; }; f boom
        cat <(boom)
        rm -fr @/logs
        rm -r -f @/logs
        rm @/logs -rf
        cat @/logs/a.log @/secret
        cat @/sec*"#;
    let sandbox = Sandbox::new(GUARDS);
    for (table, effect) in [(denied, Deny), (asked, Ask)] {
        for line in lines(table) {
            assert!(sandbox.can_do_harm(&line), "it tries nothing: {line}");
            assert_eq!(sandbox.judge(&line).effect, effect, "{line}");
        }
    }
    for line in [
        "echo boom",
        "grep boom x > y",
        "rm x",
        "sudo -u ann systemctl status boom",
        "cat @/logs/a.log",
    ] {
        assert_eq!(sandbox.judge(line).effect, Allow, "{line}");
    }
}

#[test]
fn no_random_line_that_is_allowed_does_harm() {
    let pieces = vec![
        " ",
        " ",
        " ",
        "'",
        "'",
        "\"",
        "\"",
        "\\",
        "\n",
        ";",
        "|",
        "&",
        "#",
        "$",
        "(",
        ")",
        "`",
        "!",
        "<",
        ">",
        "2",
        "=",
        "~",
        "^",
        "%",
        "{",
        "}",
        ",",
        "*",
        "é",
        "boom",
        " boom ",
        "; boom ",
        "echo ",
        "/dev/null",
    ];
    let (sandbox, allowed) = (Sandbox::new(PRESET), std::cell::Cell::new(0));
    let config = Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let tails = prop::collection::vec(prop::sample::select(pieces), 2..9);
    let outcome = TestRunner::new(config).run(&tails, |tail| {
        let line = format!("echo {}", tail.concat());
        let ruling = sandbox.judge(&line);
        if ruling.effect == Allow && line.contains("boom") {
            allowed.set(allowed.get() + 1);
            // Any of these may be a host's /bin/sh.
            let shells: &[_] =
                if ruling.needs_sh { &["dash", "bash", "ash"] } else { &crate::sandbox::SHELLS };
            prop_assert!(
                shells.iter().all(|shell| !sandbox.does_harm(shell, &line, false).0),
                "{line}"
            );
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(allowed.get() > 100, "{}", allowed.get());
}

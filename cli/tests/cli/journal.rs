//! `--journal`, and `verbatim journal`.

use verbatim_tests::lab::Lab;

use crate::{expect, lab};

const V1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/v1");

#[test]
fn a_new_journal_cannot_be_read_without_its_passphrase_or_key() {
    expect(
        &Lab::new(),
        &[
            (
                "verbatim local --journal 'a j' touch ran || ls ran 2>/dev/null",
                2,
                "",
                "`verbatim journal init 'a j'`",
            ),
            (
                "setsid -w $VERBATIM journal init j",
                255,
                "",
                "--key FILE, or --passphrase-file FILE",
            ),
            (
                "echo short > p; verbatim journal init j --passphrase-file p",
                255,
                "",
                "8 characters",
            ),
            (
                "echo 'correct horse' > p; verbatim journal init j --passphrase-file p | cut -c-17",
                0,
                "created a journal\n",
                "",
            ),
            ("verbatim local --journal j echo hush", 0, "hush\n", ""),
            ("setsid -w $VERBATIM journal list j", 255, "", "needs its passphrase"),
            (
                "verbatim journal list j --passphrase-file <(echo battery staple)",
                255,
                "",
                "not the passphrase",
            ),
            (
                r"printf '\xef\xbb\xbfcorrect horse\r\n' > crlf; verbatim journal list j --passphrase-file crlf | grep -c hush",
                0,
                "1\n",
                "",
            ),
            (
                "verbatim journal protect j --passphrase-file p --move-to k >/dev/null; ls j.private | grep -c reading",
                1,
                "0\n",
                "",
            ),
            ("verbatim journal list j", 255, "", "give it with --key"),
            ("verbatim journal list j --key k | grep -c hush", 0, "1\n", ""),
        ],
    );
}

#[test]
fn a_journal_of_format_1_is_written_on_and_one_command_protects_its_key() {
    // As its first release left one: the reading key in the clear, beside the signing key.
    let old = "verbatim journal init j --key k >/dev/null; sed -i 's/\"version\":2/\"version\":1/' j/journal.json
        mv k $(ls j.private/*.head | sed s/head$/reading-key/); echo 'correct horse' > p";
    expect(
        &Lab::new(),
        &[
            (old, 0, "", ""),
            (
                "verbatim local --journal j true; jq .version j/journal.json",
                0,
                "2\n",
                "run `verbatim journal protect",
            ),
            ("verbatim journal list j | wc -l", 0, "1\n", "in the clear"),
            ("verbatim journal protect j --new-passphrase-file p | cut -c-9", 0, "protected\n", ""),
            ("setsid -w $VERBATIM journal list j", 255, "", "needs its passphrase"),
            ("verbatim journal list j --passphrase-file p | wc -l", 0, "1\n", ""),
            (
                &format!(
                    "verbatim journal list {V1}/journal --key {V1}/journal.key --json | jq -r .host | grep -c ."
                ),
                0,
                "5\n",
                "",
            ),
        ],
    );
}

#[test]
fn calls_are_listed_and_filtered() {
    let calls = "verbatim journal init j --key k >/dev/null
        run --journal j --run deploy-7 host 'echo needle'; run --journal j --run deploy-7 host 'exit 3'
        verbatim local --journal j sh -c 'kill $$'; run --journal j scripted close";
    let list =
        |flags: &str| format!("verbatim journal list j --key k {flags} | cut -c53- | tr -s ' '");
    let (echo, exit) = ("host exit 0 echo needle\n", "host exit 3 exit 3\n");
    let (kill, close) = ("local signal TERM sh -c 'kill $$'\n", "scripted outcome_unknown close\n");
    expect(
        &lab(),
        &[
            (&format!("{{ {calls}; }} 2>/dev/null"), 255, "needle\n", ""),
            (&list(""), 0, &[echo, exit, kill, close].concat(), ""),
            (&list("--failed --host HOST --host local"), 0, &[exit, kill].concat(), ""),
            (&list("--host 127.0.0.1 --grep '^need'"), 0, echo, ""),
            (&list("--run deploy-7 --since 1h"), 0, &[echo, exit].concat(), ""),
            (&list("--since 2999-01-31"), 0, "", ""),
            (&list("--since 2020-01-31T14:30:00Z --grep TERM"), 0, kill, ""),
            ("verbatim journal list j --key k --since 2030", 255, "", "use a time such as"),
            ("verbatim journal list j --key k --runs | awk '{print $3}' | xargs", 0, "2 1 1\n", ""),
            (
                "verbatim journal show j --key k deploy-7 | grep -c \"^  by  *$(id -un) on $(uname -n)$\"",
                0,
                "2\n",
                "",
            ),
            (
                "verbatim journal list j --key k --json | jq -c '[.success, .termination.exit_status]' | xargs",
                0,
                "[true,0] [false,3] [false,null] [false,null]\n",
                "",
            ),
            (
                "sed -i '2s/\"time\":1/\"time\":2/' j/*.jsonl; verbatim journal list j --key k > out",
                1,
                "",
                "entry 2, in",
            ),
            ("grep -c 'past a break' out", 0, "4\n", ""),
        ],
    );
}

#[test]
fn excerpts_are_masked_unless_that_is_turned_off() {
    let kept = |flags: &str| {
        format!(
            "verbatim local --journal j {flags} cat env >/dev/null
            verbatim journal show j --key k $(verbatim journal list j --key k | tail -1 | cut -c-28) | sed -n 's/.*stdout | //p' | xargs"
        )
    };
    expect(
        &Lab::new(),
        &[
            (
                r"verbatim journal init j --key k >/dev/null; printf 'TOKEN=abc\nPIN=12\n' > env",
                0,
                "",
                "",
            ),
            (&kept(""), 0, "TOKEN=*** PIN=12\n", ""),
            (&kept(r"--mask 'PIN=\d+'"), 0, "TOKEN=*** ******\n", ""),
            (&kept("--no-mask"), 0, "TOKEN=abc PIN=12\n", ""),
        ],
    );
}

#[test]
fn a_very_long_command_still_gets_its_outcome_journalled() {
    let line = "verbatim journal init j --key k >/dev/null
        verbatim local --journal j --run long true $(yes $(printf %050d 0) | head -30000)
        verbatim journal show j --key k --json long | jq -r .kind
        verbatim journal list j --key k --failed";
    expect(&Lab::new(), &[(line, 0, "attempt\ndispatch\noutcome\n", "")]);
}

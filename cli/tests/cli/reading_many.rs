//! `show`, `search`, `redact` and `diff`, on many records.

use verbatim_tests::lab::Lab;

use crate::{expect, shell};

/// Two runs of a fleet, between which `web2` changed and `web3` came in place of `web10`.
fn lab() -> Lab {
    let lab = Lab::new();
    let port = lab.openssh("server", "AcceptEnv H");
    for name in ["web1", "web2", "web3", "web10"] {
        lab.host(name, port, &format!("SetEnv H={name}"));
    }
    let fleet = |name: &str, hosts: &str| {
        format!("verbatim fleet -F config -H {hosts} --record runs/{name}.jsonl 'cat ../$H'")
    };
    let (old, new) = (fleet("old", "web1,web2,web10"), fleet("new", "web1,web2,web3"));
    shell(
        &lab,
        &format!(
            "mkdir runs; seq 2 | tee web1 web2; {old}; echo 3 >> web2; echo pw=1 > web3; {new}"
        ),
    );
    lab
}

#[test]
fn files_folders_and_lines_are_all_read() {
    let table = "| awk '{print $1, $2}' | xargs";
    expect(
        &lab(),
        &[
            (
                &format!("verbatim show runs/old.jsonl {table}"),
                0,
                "HOST OUTCOME web10 exit web1 succeeded web2 succeeded 2 succeeded,\n",
                "",
            ),
            (
                &format!("verbatim show --failed runs {table}"),
                0,
                "HOST OUTCOME web10 exit 1 failed:\n",
                "",
            ),
            ("verbatim show runs --host 'web[2-3]' | grep -c succeeded", 0, "4\n", ""),
            ("verbatim show runs --host db1", 1, "", "no record matches"),
            ("cat runs/* | verbatim show --format stdout --host web3", 0, "pw=1\n", ""),
            ("verbatim show --format stdout runs", 255, "", "pick one"),
            ("verbatim search '^3' runs/new.jsonl", 0, "web2:stdout:4:1: 3\n", ""),
            ("verbatim search pw runs", 0, "runs/new.jsonl:web3:stdout:0:1: pw=1\n", ""),
            (
                "verbatim redact --pattern 'pw=.' runs | verbatim search -F '****'",
                0,
                "web3:stdout:0:1: ****\n",
                "",
            ),
            ("jq -s . runs/old.jsonl | verbatim show --format json | wc -l", 0, "3\n", ""),
            (
                "{ printf '\\357\\273\\277'; sed 's/$/\\r\\n/' runs/old.jsonl; } | verbatim show --format json | wc -l",
                0,
                "3\n",
                "",
            ),
            (
                "sed '2s/.\\{40\\}$//' runs/old.jsonl | verbatim show --format json | wc -l; exit ${PIPESTATUS[1]}",
                255,
                "2\n",
                "line 2",
            ),
            (
                "mkdir d; cp runs/old.jsonl d/1.jsonl; verbatim show --format json d | wc -l",
                0,
                "3\n",
                "",
            ),
            (
                "verbatim journal init j --key k >/dev/null; verbatim show j",
                255,
                "",
                "is a journal",
            ),
            (
                "for _ in $(seq 99); do head -1 runs/old.jsonl; done | cat - runs/old.jsonl | verbatim show --all --format json | true",
                0,
                "",
                "",
            ),
            ("verbatim show /dev/null", 255, "", "it is empty"),
        ],
    );
}

#[test]
fn two_fleets_are_compared_host_by_host() {
    let changes = "== web10\nonly in A\n\n== web2\nstdout differs\n@@ -1 +1 @@\n 1\n 2\n+3\n\n== web3\nonly in B\n\n\
        1 the same, 3 different, 0 cannot be told\n";
    expect(
        &lab(),
        &[
            ("verbatim diff runs/old.jsonl runs/new.jsonl", 1, changes, ""),
            (
                "verbatim diff runs/old.jsonl <(tac runs/old.jsonl)",
                0,
                "3 the same, 0 different, 0 cannot be told\n",
                "",
            ),
            (
                "verbatim diff <(head -2 runs/old.jsonl) <(head -2 runs/old.jsonl) >/dev/null",
                2,
                "",
                "incomplete",
            ),
            ("verbatim diff runs runs/new.jsonl", 255, "", "several records of"),
        ],
    );
}

#[test]
fn a_diff_claims_no_more_than_the_records_show() {
    let lab = crate::lab();
    let local = |flags: &str, input: &str| {
        format!("<(printf '{input}' | verbatim local --json {flags} cat)")
    };
    let diff = |a: String, b: String| {
        format!("verbatim diff {a} {b} | cut -d, -f1 | grep -v '^  '; exit $PIPESTATUS")
    };
    let (cut, hashed) =
        ("--stdout-head 2 --stdout-tail 2", "--stdout-head 2 --stdout-tail 2 --sha256");
    let masked = |input| format!("<(verbatim redact --pattern '[bx]' {})", local("", input));
    let scripted = |script: &str| {
        format!("<(run --json scripted '{script}' 2>/dev/null | jq '.command = \"x\"')")
    };
    let around_gaps = "stdout differs\n@@ -1 +1 @@\n a\n? gap in A: 2 bytes not kept\n? gap in B: 2 bytes not kept\n c\n";
    expect(
        &lab,
        &[
            (&diff(local("", "a\\n"), local("", "a\\n")), 0, "", ""),
            (
                &diff(local("", "a\\n"), local("", "a")),
                1,
                "stdout differs\n@@ -1 +1 @@\n-a\n+a\n\\ no newline was kept here\n",
                "",
            ),
            (
                &diff(local(cut, "a\\nb\\nc\\n"), local(cut, "a\\nx\\nc\\n")),
                2,
                "stdout: cannot tell\n",
                "",
            ),
            (&diff(local(hashed, "a\\nb\\nc\\n"), local(hashed, "a\\nb\\nc\\n")), 0, "", ""),
            (
                &diff(local(hashed, "a\\nb\\nc\\n"), local(hashed, "a\\nx\\nc\\n")),
                1,
                around_gaps,
                "",
            ),
            (&diff(masked("ab"), masked("ax")), 2, "stdout: cannot tell\n", ""),
            (&diff(scripted("close"), scripted("close")), 2, "the ending: cannot tell\n", ""),
            (
                &diff(scripted("status 0; close"), scripted("status 3; close")),
                1,
                "the ending differs\n-succeeded (not safe to retry: it ran)\n+exit 3 (not safe to retry: it ran)\n",
                "",
            ),
        ],
    );
}

//! `fleet`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use verbatim_sync::{Kind, Record};
use verbatim_tests::lab::Lab;

use crate::{VERBATIM, expect, shell, text};

#[test]
fn the_summary_groups_identical_results_and_keeps_kinds_of_trouble_apart() {
    let lab = Lab::new();
    for (pattern, command) in [
        ("ok*", "echo fine"),
        ("odd", "echo other"),
        ("bad", "echo oops >&2; exit 2"),
        ("lost", "kill -9 $PPID"),
    ] {
        let port = lab.openssh(
            &format!("_{}", pattern.trim_end_matches('*')),
            &format!("ForceCommand {command}"),
        );
        lab.host(pattern, port, "");
    }
    lab.append(
        "list",
        "\u{feff}# the fleet\r\nok1\r\n\r\n  odd  # an odd one\r\nbad\r\nlost\r\nnobody@ok3\r\nok2",
    );
    let output = shell(&lab, "verbatim fleet -F config --hosts list true");
    let summary = text(&output.stdout);
    let headings: Vec<_> = summary.lines().filter(|line| line.starts_with("==")).collect();
    let expected = [
        "== succeeded (2): ok1, ok2",
        "== succeeded (1): odd",
        "== failed (1): bad",
        "== not reached (1): nobody@ok3",
        "== outcome unknown (1): lost",
    ];
    assert_eq!((output.status.code(), &headings[..]), (Some(1), &expected[..]), "{summary}");
    assert!(
        summary.contains("| oops")
            && summary.ends_with("3 succeeded, 1 failed, 1 not reached, 1 outcome unknown\n")
    );

    expect(
        &lab,
        &[
            (
                "seq -f ok%.0f 3 | verbatim fleet -F config --hosts - --json true | jq -r .target.alias | sort",
                0,
                "ok1\nok2\nok3\n",
                "",
            ),
            (
                "printf 'ok1\\nok2 ok3\\n-oX\\nOK1\\nok4:22' | verbatim fleet -F config --hosts - true 2>&1 | cut -d: -f3 | xargs",
                0,
                "2 3 4 5\n",
                "",
            ),
            ("echo '# none' | verbatim fleet --hosts - true", 255, "", "names no hosts"),
        ],
    );
}

#[test]
fn ctrl_c_still_gives_a_record_for_every_host() {
    let lab = Lab::new();
    lab.host("quick", lab.openssh("_quick", "ForceCommand true"), "");
    lab.host("slow*", lab.openssh("_slow", ""), "");
    lab.shell("{ echo quick; seq -f slow%.0f 9; } > list");
    let mut fleet = Command::new(VERBATIM);
    fleet.args([
        "fleet",
        "-F",
        "config",
        "--hosts",
        "list",
        "--json",
        "--parallel",
        "3",
        "sleep",
        "300",
    ]);
    let mut child = fleet.current_dir(lab.path("")).stdout(Stdio::piped()).spawn().unwrap();
    let mut records = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(|line| Record::from_json(line.unwrap().as_bytes()).unwrap());
    assert!(records.next().unwrap().success());
    lab.shell(&format!("kill -INT {}", child.id()));
    let rest: Vec<_> = records.collect();
    assert_eq!((child.wait().unwrap().code(), rest.len()), (Some(130), 9));
    assert!(rest.iter().all(|record| record.termination.kind == Kind::Cancelled));
    assert!(rest.iter().filter(|record| record.retry_safe()).count() >= 6);
}

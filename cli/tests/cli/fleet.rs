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
    let start = "== succeeded (3)\nok1, ok2  stdout | fine\nodd       stdout | other\n\n== not reached (1): nobody@ok3\n";
    assert!(summary.starts_with(start) && output.status.code() == Some(1), "{summary}");
    assert!(summary.contains("== exit 2 (1)\nbad  stderr | oops\n\n== cut off (1): lost\n"));
    assert!(summary.ends_with("3 succeeded, 1 not reached, 1 failed, 1 cut off\n"));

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
                "printf 'ok1\\nok2 ok3\\n-oX\\nOK1\\nok4:x' | verbatim fleet -F config --hosts - true 2>&1 | cut -d: -f3 | xargs",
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
    let mut child = fleet
        .current_dir(lab.path(""))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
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

#[test]
fn every_host_gets_stdin_without_waiting_for_its_end() {
    let lab = Lab::new();
    lab.host("web*", lab.openssh("server", ""), "");
    lab.shell("seq -f web%.0f 5 > list; seq 2000000 > app.conf");
    let fleet = "verbatim fleet -F config --hosts list --parallel 2 --json";
    let sizes = "jq -r '.stdout.data | @base64d' | xargs";
    expect(
        &lab,
        &[
            (
                &format!("{fleet} 'cmp - ../app.conf && echo same' < app.conf | {sizes}"),
                0,
                "same same same same same\n",
                "",
            ),
            (&format!("yes | {fleet} head -n 1 | {sizes}"), 0, "y y y y y\n", ""),
            (
                &format!("{{ {fleet} -n wc -c | {sizes}; wc -l; }} < app.conf"),
                0,
                "0 0 0 0 0\n2000000\n",
                "",
            ),
            (
                &format!("TMPDIR=/missing {fleet} wc -c < app.conf | jq .success | uniq"),
                0,
                "false\n",
                "cannot keep the input in /missing",
            ),
            (
                &format!(
                    "TMPDIR=/missing verbatim fleet -F config --hosts <(echo web1) --json wc -l < app.conf | {sizes}"
                ),
                0,
                "2000000\n",
                "",
            ),
            (
                &format!(
                    "verbatim fleet -F config --hosts /dev/stdin --json wc -c < list | {sizes}"
                ),
                0,
                "0 0 0 0 0\n",
                "",
            ),
            ("echo nobody@web1 | verbatim fleet -F config --hosts - true >/dev/null", 255, "", ""),
        ],
    );
}

#[test]
fn a_large_input_takes_little_memory() {
    let lab = Lab::new();
    lab.host("web*", lab.openssh("server", ""), "");
    let line = format!(
        "head -c 150M /dev/zero | /usr/bin/time -f %M {VERBATIM} fleet -F config --hosts <(seq -f web%.0f 3) --parallel 2 wc -c"
    );
    let output = shell(&lab, &line);
    assert!(text(&output.stdout).contains("web1, web2, web3  stdout | 157286400"));
    assert!(text(&output.stderr).trim().parse::<u32>().unwrap() < 40 << 10, "{output:?}");
}

#[test]
fn a_line_is_never_read_as_another_host() {
    let lab = Lab::new();
    let port = lab.openssh("server", "");
    lab.host("gateway", port, "");
    let fleet = |line: &str| {
        format!(
            "echo '{line}' | verbatim fleet -F config --hosts - --json true | jq -r '.target | .user, .alias'"
        )
    };
    expect(
        &lab,
        &[
            (
                &fleet("ann@admin#corp@db1@gateway # the vault"),
                0,
                "ann@admin#corp@db1\ngateway\n",
                "",
            ),
            (&fleet("web1 ann@gateway"), 0, "", "not one destination"),
            (&fleet("web1,ann@gateway"), 0, "", "not one destination"),
            (&fleet("gateway web2"), 0, "", "not one destination"),
            (&fleet(&format!("gateway:{port} ann")), 0, "ann\ngateway\n", ""),
        ],
    );
}

//! A fleet's whole job: a rolling deploy, its evidence, and the retry.

use verbatim_tests::lab::Lab;

use crate::{expect, shell, text};

const FLEET: &str = "verbatim fleet -F config";

/// Each command knows its host as `$H`. Nothing listens for `down*` until `mended` is the configuration.
fn lab() -> Lab {
    let lab = Lab::new();
    let port = lab.openssh("server", "AcceptEnv H");
    for name in ["web1", "web2", "web3", "web4", "web5", "down1", "down2"] {
        lab.host(name, port, &format!("SetEnv H={name}"));
    }
    lab.shell(
        "cp config mended; { printf 'Host down*\\nPort 1\\nHost *\\n'; cat mended; } > config",
    );
    lab
}

#[test]
fn hosts_come_from_ranges_and_files_of_the_right_kind() {
    let lab = lab();
    let hosts = |flags: &str| {
        format!("{FLEET} {flags} --json true | jq -r .target.destination | sort | xargs")
    };
    lab.append("list", "\u{feff}web[4-5] # two\r\n\r\n");
    lab.append("inventory", "[web]\nweb1\nweb2\n");
    lab.append("hosts.csv", "host,user\nweb1,ann\n");
    expect(
        &lab,
        &[
            (&hosts("-H 'web[1-3],down1' --exclude web2,down1"), 0, "web1 web3\n", ""),
            (&hosts("-H web1 --hosts list"), 0, "web1 web4 web5\n", ""),
            (&format!("{FLEET} -H 'web[1-3]' --exclude wbe2 true"), 255, "", "not among the hosts"),
            (&format!("{FLEET} -H 'web[1-3],web2' true"), 255, "", "given twice"),
            (&format!("{FLEET} -H 'web[1-99999999999]' true"), 255, "", "hosts"),
            (&format!("{FLEET} -H web1 --stdout-head 9 --stop-at-limit yes >/dev/null"), 1, "", ""),
            (
                &format!("{FLEET} --hosts list --record ./list true"),
                255,
                "",
                "replace the host list",
            ),
            (&format!("{FLEET} --hosts inventory true"), 255, "", "inventory"),
            (&format!("{FLEET} --hosts hosts.csv true"), 255, "", "CSV"),
        ],
    );
}

#[test]
fn a_rolling_deploy_stops_at_a_failure_and_a_retry_runs_only_what_never_started() {
    let lab = lab();
    let deploy = "'echo $H >> ran; test $H != web2'";
    let outcomes = "verbatim show run.jsonl | cut -c1-17 | sed -n '2,6p' | xargs";
    expect(
        &lab,
        &[
            (
                &format!(
                    "{FLEET} -H 'down1,web[1-4]' --parallel 1 --max-failures 2 --record run.jsonl {deploy} | tail -1; exit $PIPESTATUS"
                ),
                1,
                "1 succeeded, 2 not sent, 1 not reached, 1 failed\n",
                "",
            ),
            ("xargs < home/ran; ls run.*", 0, "web1 web2\nrun.jsonl\n", ""),
            (&format!("{FLEET} --retry run.jsonl reboot"), 255, "", "no record of this command"),
            (
                "verbatim fleet -F mended --retry run.jsonl --exclude web4 | tail -1; exit $PIPESTATUS",
                1,
                "2 succeeded\n",
                "left alone: web2 (exit 1; not safe to retry: it ran)",
            ),
            (
                &format!("{FLEET} --retry run.jsonl -H web4 {deploy} | tail -1"),
                0,
                "1 succeeded\n",
                "",
            ),
            (&format!("{FLEET} --retry run.jsonl"), 1, "", "nothing was run"),
            ("sort home/ran | xargs; wc -l < run.jsonl", 0, "down1 web1 web2 web3 web4\n8\n", ""),
            (
                outcomes,
                0,
                "web2 exit 1 down1 succeeded web1 succeeded web3 succeeded web4 succeeded\n",
                "--all",
            ),
        ],
    );
}

#[test]
fn a_retry_keeps_to_the_order_of_the_list() {
    let first = format!(
        "{FLEET} -H 'down1,web[3-5],web1' --parallel 1 --max-failures 1 --json 'echo $H >> ran' | tac > run"
    );
    let retry = "verbatim fleet -F mended -n --parallel 1 --retry run >/dev/null; xargs < home/ran";
    expect(&lab(), &[(&format!("{first}; {retry}"), 0, "down1 web3 web4 web5 web1\n", "")]);
}

#[test]
fn a_retry_needs_the_input_that_the_first_attempt_had() {
    let lab = lab();
    let retry = "verbatim fleet -F mended --retry run.jsonl";
    expect(
        &lab,
        &[
            (
                &format!(
                    "echo new | {FLEET} -H web1,down1 --record run.jsonl 'cat > $H' >/dev/null"
                ),
                1,
                "",
                "",
            ),
            (retry, 255, "", "had input on stdin"),
            (&format!("true | {retry}"), 255, "", "had input on stdin"),
            (&format!("echo new | {retry} >/dev/null && cat home/down1"), 0, "new\n", ""),
        ],
    );
}

#[test]
fn where_nothing_has_run_a_retry_does_not_guess_that_there_was_no_input() {
    expect(
        &lab(),
        &[
            (&format!("echo new | {FLEET} -H down1 --record run 'wc -c' >/dev/null"), 255, "", ""),
            ("verbatim diff run run | cut -d, -f1; exit $PIPESTATUS", 2, "cannot tell\n", ""),
            ("verbatim fleet -F mended --retry run", 255, "", "or -n for none"),
            ("verbatim fleet -F mended --retry run -n | tail -1", 0, "1 succeeded\n", ""),
        ],
    );
}

#[test]
fn after_a_killed_retry_the_file_alone_calls_no_started_host_safe() {
    let lab = lab();
    let line = format!(
        "{FLEET} -H 'down[1-2]' --record run 'test $H = down1 || {{ sleep 1; touch ran; sleep 5; }}'; \
         $VERBATIM fleet -F mended -n --retry run & \
         until test -e home/ran || ((SECONDS > 20)); do sleep 0.02; done; kill -9 $!; wait"
    );
    shell(&lab, &line);
    let listed =
        "--format json | jq -r '[.target.destination, .success, .retry_safe] | join(\" \")'";
    let expected = "down1 true false\ndown2 false false\n";
    for source in ["run", "< run"] {
        expect(&lab, &[(&format!("verbatim show {source} {listed}"), 0, expected, "left out: 2")]);
    }
}

#[test]
fn a_killed_fleet_loses_no_record_and_claims_nothing_of_the_rest() {
    let lab = lab();
    let line = "$VERBATIM fleet -F config -H 'web[1-3]' --parallel 1 --record run.jsonl \
        'echo $H >> ran; test $H = web1 || exec sleep 5' & \
        until grep -qs web2 home/ran || ((SECONDS > 20)); do sleep 0.02; done; kill -9 $!; wait";
    shell(&lab, line);
    expect(
        &lab,
        &[
            (
                "verbatim show --format json run.jsonl | jq -r '[.target.destination, .success, .retry_safe] | join(\" \")'",
                0,
                "web1 true false\nweb2 false false\nweb3 false true\n",
                "",
            ),
            (
                "cp run.jsonl alone; verbatim show alone >/dev/null",
                0,
                "",
                "2 of the fleet's hosts have no record",
            ),
            (&format!("{FLEET} --retry alone"), 1, "", "2 of the fleet's hosts have no record"),
            (
                &format!("{FLEET} --retry run.jsonl >/dev/null; xargs < home/ran"),
                0,
                "web1 web2 web3\n",
                "left alone: web2 (outcome unknown",
            ),
        ],
    );
}

#[test]
fn live_lines_are_whole_and_labelled_and_come_before_the_end() {
    let lab = lab();
    let noisy = r#"'for i in $(seq 300); do printf $H; printf "\033%s\n" $H >&2; echo .$H; done'"#;
    let counts =
        shell(&lab, &format!("{FLEET} -H 'web[1-2]' --live {noisy} | sort | uniq -c | cut -c5-"));
    assert_eq!(
        (text(&counts.stdout), text(&counts.stderr).lines().last()),
        (
            "300 web1 stderr | \\x1bweb1\n300 web1 stdout | web1.web1\n300 web2 stderr | \\x1bweb2\n300 web2 stdout | web2.web2\n",
            Some("2 succeeded")
        )
    );
    let endless =
        format!("{FLEET} -H 'web[1-5]' --live 'while echo; do sleep 0.05; done' 2>/dev/null");
    expect(
        &lab,
        &[(&format!("{endless} | head -100 | sort -u | wc -l; exit $PIPESTATUS"), 130, "5\n", "")],
    );
}

#[test]
fn a_live_flood_takes_little_memory() {
    let lab = lab();
    let line = "/usr/bin/time -o peak -f %M $VERBATIM fleet -F config -H 'web[1-2]' --live \
        'head -c 100M /dev/zero | tr \"\\0\" x' 2>/dev/null | (sleep 1; wc -c); cat peak";
    let output = shell(&lab, line);
    let [printed, peak] =
        [0, 1].map(|at| text(&output.stdout).lines().nth(at).unwrap().parse::<u32>().unwrap());
    assert!(printed > 200 << 20 && peak < 64 << 10, "{output:?}");
}

#[test]
fn the_journal_has_a_fleet_as_one_run_and_a_file_that_cannot_be_written_stops_it() {
    let lab = lab();
    let list = "verbatim journal list j --key key --json | jq -r '[.run_id, .host, .state] | join(\" \")' | sort";
    expect(
        &lab,
        &[
            ("verbatim journal init j --key key >/dev/null", 0, "", ""),
            (
                &format!(
                    "{FLEET} -H web1,down1,web2 --parallel 1 --max-failures 1 --journal j --run x true >/dev/null"
                ),
                1,
                "",
                "",
            ),
            (
                list,
                0,
                "x down1 failed_before_dispatch\nx web1 completed\nx web2 cancelled_before_dispatch\n",
                "",
            ),
            (
                &format!("{FLEET} -H web1 --record missing/run 'touch ran'"),
                255,
                "",
                "cannot save records",
            ),
            (
                &format!(
                    "{FLEET} -H 'web[1-3]' --parallel 1 --record /dev/full 'echo $H >> ran' >/dev/null"
                ),
                255,
                "",
                "No space left",
            ),
            ("cat home/ran", 0, "web1\n", ""),
        ],
    );
}

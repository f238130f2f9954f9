//! `run`, `local` and `schema`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use verbatim_sync::{By, CutBy, Kind, load_record, read_record};
use verbatim_tests::lab::{Lab, Link};
use verbatim_tests::{conformance, eventually, is_gone, noise, usage};

use crate::{VERBATIM, expect, lab, printed, shell, text};

#[test]
fn it_conforms() {
    conformance::check(&Lab::standard(), |call| {
        let mut verbatim = Command::new(VERBATIM);
        match &call.host {
            Some(host) => verbatim
                .args(["run", host, "-F"])
                .arg(&call.ssh_config)
                .args(call.argv.as_ref().map(|_| "--argv")),
            None => verbatim.arg("local"),
        };
        let mut flag = |name: &str, value: Option<String>| {
            _ = verbatim.args(value.map(|value| format!("--{name}={value}")))
        };
        flag("cwd", call.cwd.clone());
        flag("spool-dir", call.spool_dir.clone());
        flag("timeout", call.timeout_ms.map(|ms| format!("{ms}ms")));
        flag("grace", call.grace_ms.map(|ms| format!("{ms}ms")));
        flag("linger", call.linger_ms.map(|ms| format!("{ms}ms")));
        for (stream, limit) in [("stdout", call.stdout_limit), ("stderr", call.stderr_limit)] {
            flag(&format!("{stream}-head"), limit.map(|[head, _]| head.to_string()));
            flag(&format!("{stream}-tail"), limit.map(|[_, tail]| tail.to_string()));
        }
        call.env.keys().for_each(|name| flag("env", Some(name.clone())));
        verbatim.args(call.kill_group.then_some("--kill-group"));
        match &call.input_file {
            Some(path) => verbatim.stdin(File::open(path).unwrap()),
            None => verbatim.arg("-n"),
        };
        verbatim
            .envs(&call.env)
            .args(["--json", "--"])
            .args(call.command.iter().chain(call.argv.iter().flatten()));
        read_record(
            &verbatim.output().unwrap().stdout[..],
            call.spool_dir.as_deref().map(Path::new),
        )
        .unwrap()
    });
}

#[test]
fn the_exit_code_is_zero_only_on_success_and_explained_unless_it_is_the_status() {
    let lab = lab();
    lab.host(
        "openssh-narrow",
        lab.relay(lab.openssh("behind", ""), Link::limited(100_000)).port,
        "",
    );
    for (line, code, said) in [
        ("run host true", 0, ""),
        ("run host exit 3", 3, ""),
        ("run scripted 'status 256; close'", 255, ""),
        ("run host 'kill -KILL $$'", 137, "killed by signal KILL"),
        ("run scripted 'signal WARP; close'", 255, "signal WARP"),
        ("run scripted close", 255, "may still be running"),
        ("run scripted 'status 0; disconnect bye'", 255, "[bye]"),
        (
            "run --timeout 4 --grace 1 openssh-narrow '(sleep 0.1; head -c 1500K /dev/zero) &'",
            124,
            "before its output ended",
        ),
        (
            "echo kept > log; verbatim local --record /dev/stdout true >> log; grep -q kept log",
            0,
            "",
        ),
        ("trap '' CHLD; run host true && verbatim local true", 0, ""),
        (
            "verbatim completions bash | bash -n && verbatim man . && grep -q argv verbatim-run.1",
            0,
            "",
        ),
        ("run stranger@host true", 255, "did not start"),
        ("verbatim local --timeout 0.2 sleep 9", 124, "timed out"),
        ("verbatim local --stdout-head 1K --stop-at-limit yes >/dev/null", 130, "(limit)"),
        ("verbatim local -- no-such-program", 255, "was not found"),
        ("verbatim local cat </", 130, "cannot pass on stdin"),
        ("verbatim local echo lost >/dev/full", 255, "cannot write the output"),
        ("verbatim local --env UNSET_HERE true", 255, "UNSET_HERE"),
        (
            "verbatim local --record no/dir/r.json touch ran",
            255,
            "cannot save the record in no/dir/r.json",
        ),
        ("verbatim local --record new/ touch ran", 255, "cannot save the record in new/"),
        ("verbatim local --stdout-head lots true", 255, "16KiB"),
        ("set -o pipefail; run host yes | head -1", 130, "(client_gone)"),
    ] {
        let output = shell(&lab, line);
        let stderr = text(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{line}: {stderr}");
        assert!(stderr.contains(said) && stderr.is_empty() == said.is_empty(), "{line}: {stderr}");
    }
    assert!(!lab.path("ran").exists());
}

#[test]
fn streams_pass_through_unchanged_and_unlimited_beside_a_record() {
    let (lab, input) = (lab(), noise(5 << 20));
    std::fs::write(lab.path("input"), &input).unwrap();
    for verb in ["run host", "verbatim local"] {
        let output = shell(
            &lab,
            &format!("{verb} --record r.json --stdout-head 1KiB --sha256 tee /dev/stderr < input"),
        );
        assert!(output.status.success() && output.stdout == input && output.stderr == input);
        let stdout = load_record(lab.path("r.json"), None).unwrap().stdout;
        assert_eq!((stdout.bytes_retained, stdout.bytes_seen), (65 << 10, Some(5 << 20)));
        assert!(lab.shell("sha256sum input").starts_with(&stdout.sha256.unwrap()));
        assert_eq!(lab.shell("stat -c %a r.json"), "600\n");
    }
}

#[test]
fn words_are_joined_as_ssh_joins_them_unless_quoting_is_asked_for() {
    let output = shell(
        &lab(),
        r#"run host printf -- [%s] 'a b' '$USER'; run --argv host printf -- [%s] 'a b' '$USER' $'\xff'"#,
    );
    assert_eq!(output.stdout, b"[a][b][lab][a b][$USER][\xff]");
}

#[test]
fn the_flags_of_ssh_work_even_where_there_is_no_ssh() {
    let lab = Lab::new();
    let port = lab.openssh("host", "");
    let flags = format!(
        "--json -p {port} -l lab -i id -o UserKnownHostsFile=known_hosts -o IdentityAgent=none 127.0.0.1 true"
    );
    for path in ["$PATH", "/nowhere"] {
        assert!(
            printed(&shell(&lab, &format!("PATH={path} verbatim run -F none {flags}"))).success()
        );
    }
    let record = printed(&shell(&lab, &format!("PATH=/nowhere run {flags}")));
    assert_eq!(record.transport_error.unwrap().code, "ssh_not_found");
}

#[test]
fn stdin_is_left_unread_with_n_or_if_nothing_starts() {
    let output = shell(&lab(), "echo kept | { run -n host cat; run stranger@host cat; cat; }");
    assert_eq!(text(&output.stdout), "kept\n");
}

#[test]
fn ctrl_c_cancels_and_still_gives_the_record_even_if_no_one_reads() {
    let lab = lab();
    for (verb, work) in
        [(&["run", "-F", "config", "--argv", "host"][..], "sleep 300"), (&["local"], "yes")]
    {
        let mut verbatim = Command::new(VERBATIM);
        verbatim.args(verb).args([
            "--record",
            "r.json",
            "sh",
            "-c",
            &format!("echo $$; exec {work}"),
        ]);
        let mut child = verbatim
            .current_dir(lab.path(""))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut stdout, mut pid) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut pid).unwrap();
        lab.shell(&format!("kill -INT {}", child.id()));
        assert_eq!(child.wait().unwrap().code(), Some(130));
        let record = load_record(lab.path("r.json"), None).unwrap();
        assert_eq!(
            (record.termination.kind, record.intervention.unwrap().by),
            (Kind::Cancelled, By::Interrupt)
        );
        eventually("the command is gone", || is_gone(&pid));
    }
}

#[test]
fn a_hang_up_cancels_unless_it_is_ignored() {
    let hang_up = |disposition: &str| {
        format!("env --{disposition}-signal=HUP {VERBATIM} local sh -c 'kill -HUP $PPID; sleep 2'")
    };
    let (by_default, ignored) = (hang_up("default"), hang_up("ignore"));
    expect(&Lab::new(), &[(&by_default, 130, "", "cancelled"), (&ignored, 0, "", "")]);
}

#[test]
fn a_disk_that_fills_up_cuts_the_stream_and_nothing_else() {
    let (lab, input) = (Lab::new(), noise(20 << 20));
    std::fs::write(lab.path("input"), &input).unwrap();
    let output = shell(
        &lab,
        "ulimit -f 4096; verbatim local --json --spool-dir work sh -c 'cat input; exit 4'",
    );
    let record = read_record(&output.stdout[..], Some(&lab.path("work"))).unwrap();
    let (stdout, tail) = (&record.stdout, &record.stdout.tail.as_ref().unwrap().data);
    assert_eq!(
        (output.status.code(), &stdout.cut_by, stdout.bytes_seen),
        (Some(4), &Some(CutBy::Disk), Some(20 << 20))
    );
    assert!(
        stdout.data.len() > 500_000 && input.starts_with(&stdout.data) && input.ends_with(tail)
    );
    assert!(text(&output.stderr).contains("ulimit -f"));
}

#[test]
fn memory_stays_flat_through_a_flood_and_its_export() {
    let flood = "head -c 600M /dev/zero & head -c 600M /dev/zero >&2; wait";
    let mut child = Command::new(VERBATIM)
        .args(["local", "-n", "--json", "sh", "-c", flood])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdout = child.stdout.take().unwrap();
    // Measured while the last of the 342 MiB of JSON is still to be read.
    assert_eq!(
        std::io::copy(&mut (&mut stdout).take(340 << 20), &mut std::io::sink()).unwrap(),
        340 << 20
    );
    let peak = usage::status(child.id(), "VmHWM");
    std::io::copy(&mut stdout, &mut std::io::sink()).unwrap();
    assert!(child.wait().unwrap().code() == Some(255) && peak < 32 << 20, "{peak}");
}

#[test]
fn the_schema_names_every_field_of_a_record() {
    let lab = Lab::new();
    let json = |line: &str| serde_json::from_slice::<Value>(&shell(&lab, line).stdout).unwrap();
    let (schema, record) = (json("verbatim schema"), json("verbatim local --json true"));
    assert!(
        record.as_object().unwrap().keys().all(|field| schema["properties"][field].is_object())
    );
    assert_eq!(schema["required"], serde_json::json!(["stdout", "stderr", "termination"]));
    assert_eq!(record["target"], serde_json::json!({"kind": "local"}));
}

//! No output, input or record is lost in silence.

use std::process::{Command, Stdio};

use verbatim_sync::{load_record, read_record};
use verbatim_tests::eventually;
use verbatim_tests::lab::Lab;

use crate::{VERBATIM, expect, lab, shell, text};

const FLEET: &str = "verbatim fleet -F config --hosts <(echo host)";

#[test]
fn it_says_once_that_something_holds_the_output_and_waits() {
    let lab = lab();
    std::thread::scope(|scope| {
        for verb in ["run host", "verbatim local bash -c", FLEET] {
            let lab = &lab;
            scope.spawn(move || {
                let output = shell(lab, &format!("{verb} 'seq 3 > >(sleep 7; cat)'"));
                let (printed, said) =
                    (text(&output.stdout).replace("| ", ""), text(&output.stderr));
                assert!(output.status.success() && printed.contains("1\n2\n3\n"), "{output:?}");
                assert!(said.contains("exited with status 0") && said.contains(">/dev/null 2>&1"));
                assert_eq!(said.lines().count(), 1, "{said}");
            });
        }
    });
}

#[test]
fn linger_stops_reading_and_says_so() {
    let held = "sh -c '{ sleep 1.5; touch $0; } & echo early'";
    expect(
        &lab(),
        &[
            (&format!("verbatim local --linger 0.3 {held} killed"), 0, "early\n", "--linger"),
            (
                &format!("verbatim local --linger 0.3 --no-cleanup {held} left"),
                0,
                "early\n",
                "--linger",
            ),
            (
                &format!("{FLEET} --linger 0.3 'sleep 5 &' >/dev/null"),
                0,
                "",
                "host: something kept",
            ),
            ("sleep 2.5; test -e left && test ! -e killed", 0, "", ""),
        ],
    );
}

#[test]
fn a_cut_that_no_one_chose_is_named_and_fails_the_only_copy() {
    let (large, five) =
        ("head -c 300000000 /dev/zero >/dev/null", "head -c 5000000 /dev/zero >/dev/null");
    expect(
        &lab(),
        &[
            (
                &format!("verbatim local --json {large}"),
                255,
                "",
                "the default limit; --stdout-head",
            ),
            (&format!("verbatim local --json --stdout-tail 1K {large}"), 255, "", "default limit"),
            (&format!("verbatim local --json --stdout-head 1K {five}"), 0, "", ""),
            (
                &format!("TMPDIR=/missing verbatim local --json {five}"),
                255,
                "",
                "/missing: No such",
            ),
            (&format!("TMPDIR=/missing {FLEET} --json {five}"), 1, "", "host: the record's stdout"),
            (&format!("TMPDIR=/missing verbatim local --record r {five}"), 0, "", "stdout was cut"),
            (
                "verbatim local --json sh -c 'seq 100000 >&2' | jq .success",
                0,
                "true\n",
                "stderr was cut",
            ),
            (
                "run --json scripted 'out a; disconnect bye' 2>&- | verbatim search b",
                1,
                "",
                "end lost",
            ),
            ("verbatim local --sha256 true", 0, "", "nothing without --json"),
            ("verbatim term -F config host 'seq 100' > /dev/full", 255, "", "No space left"),
        ],
    );
}

#[test]
fn a_spool_that_cannot_be_mapped_is_kept_and_the_cause_is_named() {
    let lab = Lab::new();
    let line = "ulimit -v 500000; verbatim local --record r --stdout-head 1G --spool-dir work \
        head -c 600000000 /dev/zero >/dev/null; stat -c %s work/*.stdout";
    expect(&lab, &[(line, 0, "600000000\n", "ulimit -v")]);
    assert!(load_record(lab.path("r"), None).unwrap().stdout.truncated);
}

#[test]
fn the_record_is_saved_whatever_the_command_deletes() {
    let lab = Lab::new();
    let clean = "git init -q repo; cd repo; mkdir new; verbatim local --record r.json git clean -fdq
        jq .success r.json; mkdir new; verbatim local --record new/r.json git clean -fdq; jq .success new/r.json";
    let too_large = "ulimit -f 64; verbatim local --record big head -c 500000 /dev/zero >/dev/null";
    expect(&lab, &[(clean, 0, "true\ntrue\n", ""), (too_large, 255, "", "ulimit -f")]);
    assert!(!lab.path("big").exists());

    let line = "verbatim local --json --spool-dir spools sh -c 'head -c 3M /dev/zero; \
        until rm spools/*; do sleep 0.05; done 2>/dev/null'";
    let record = read_record(&shell(&lab, line).stdout[..], None).unwrap();
    assert_eq!(record.stdout.bytes().unwrap().len(), 3 << 20);
}

#[test]
fn a_stdin_that_is_only_for_writing_is_no_input() {
    let lines = ["run host", "verbatim local"].map(|verb| format!("{verb} wc -c 0>>nohup.out"));
    expect(&lab(), &lines.each_ref().map(|line| (&**line, 0, "0\n", "")));
}

#[test]
fn a_key_in_the_arguments_is_not_repeated() {
    let lab = lab();
    let secret = lab.read("id").lines().nth(3).unwrap().to_owned();
    for flag in [
        "-i ",
        "-i=",
        "-F=",
        "-l=",
        "-p=",
        "-o IdentityFile=",
        "--env=",
        "--cwd=",
        "--record=",
        "--journal=",
        "--spool-dir=",
    ] {
        let output = shell(&lab, &format!(r#"run --json {flag}"$(cat id)" host true"#));
        let said = [text(&output.stdout), text(&output.stderr)].concat();
        assert!(output.status.code() == Some(255) && !said.contains(&secret), "{flag}: {said}");
    }
}

#[test]
fn a_key_as_the_configuration_or_the_program_is_not_repeated() {
    let lab = Lab::new();
    lab.keygen("rsa", "-t rsa -N ''");
    let secret = lab.read("rsa").lines().nth(30).unwrap().to_lowercase();
    for line in ["verbatim run --json -F rsa host true", r#"verbatim local --json -- "$(cat rsa)""#]
    {
        let output = shell(&lab, line);
        let said = [text(&output.stdout), text(&output.stderr)].concat().to_lowercase();
        assert!(said.contains("private key") && !said.contains(&secret), "{said}");
    }
}

#[test]
fn sigterm_ends_it_though_no_one_reads() {
    let lab = lab();
    lab.append("list", "host\n");
    for (index, verb) in
        ["run --json host", "fleet --json --hosts list", "term host"].into_iter().enumerate()
    {
        let (mark, (unread, output)) =
            (lab.path(&format!("work/{index}")), std::io::pipe().unwrap());
        let mut child = Command::new(VERBATIM)
            .args(verb.split(' '))
            .args(["-F", "config", &format!("seq 50000; touch {}", mark.display())])
            .current_dir(lab.path(""))
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap();
        eventually("it is writing", || {
            rustix::io::ioctl_fionread(&unread).unwrap() > 30_000 && mark.exists()
        });
        lab.shell(&format!("kill -TERM {}", child.id()));
        eventually(verb, || child.try_wait().unwrap().is_some());
        assert!(matches!(child.wait().unwrap().code(), Some(130 | 255)));
    }
}

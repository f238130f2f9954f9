//! `show`, `search` and `redact`.

use verbatim_tests::lab::Lab;

use crate::{VERBATIM, expect, lab, shell, text};

#[test]
fn a_record_is_read_from_a_file_or_stdin() {
    let lab = lab();
    shell(
        &lab,
        "run --json --stderr-head 3 --stderr-tail 4 scripted 'out key=hun; err one, two, hunt; out ter2; status 0; close' > r",
    );
    expect(
        &lab,
        &[
            ("verbatim show --format stdout r", 0, "key=hunter2", ""),
            (
                "verbatim show --format stderr < r",
                1,
                "one",
                "not all of stderr (truncated: kept 7 of 14 bytes",
            ),
            (
                "verbatim show r | tail -3 | head -2",
                0,
                "    2  stderr : hunt\n    3  stdout : ter2\n",
                "",
            ),
            (
                "verbatim show --format agent --stderr-budget 2 - < r | tail -4",
                0,
                "[stderr truncated: kept last 2 of 14 bytes]\n| nt\n[no newline]\n[end of stderr]\n",
                "",
            ),
            (
                "verbatim search -i HUNT r",
                0,
                "stdout:4:1: key=hunter2\nstderr:10:2: hunt\n",
                "only what was kept of stderr",
            ),
            (
                "verbatim search --json --stream stdout r2 r | jq -c '[.offset, .seq]'",
                0,
                "[9,3]\n",
                "",
            ),
            ("verbatim search --stream stdout -F k.y r", 1, "", ""),
            ("verbatim search '(' r", 255, "", "unclosed group"),
            (
                "verbatim redact --pattern hunter2 r | verbatim show --format stdout",
                0,
                "key=*******",
                "",
            ),
            (
                "printf '\\xef\\xbb\\xbfkey\\r\\n\\r\\n' > p; verbatim redact --patterns-from p r | verbatim show --format stdout",
                0,
                "***=hunter2",
                "",
            ),
            ("verbatim redact --pattern absent r >/dev/null", 0, "", "nothing matched"),
            ("verbatim show --format stdout r", 0, "key=hunter2", ""),
        ],
    );
}

#[test]
fn a_bad_record_or_spool_is_refused_by_its_cause() {
    let lab = Lab::new();
    shell(
        &lab,
        "verbatim local --json --spool-dir s seq 300000 > r; cp r s; cp s/c_* original; echo s/c_* > name",
    );
    let renamed = |name: &str| {
        format!("jq '.stdout.spool.name = \"{name}\"' s/r > s/forged; verbatim show s/forged")
    };
    expect(
        &lab,
        &[
            ("verbatim show --format stdout s/r | cmp - original", 0, "", ""),
            (
                "verbatim search --spool-dir s ^299999 < s/r | cut -d: -f1,2",
                0,
                "stdout:1988881\n",
                "",
            ),
            (
                "verbatim redact --pattern 299999 s/r | verbatim show --format stdout | tail -2",
                0,
                "******\n300000\n",
                "",
            ),
            ("verbatim show < s/r", 255, "", "no directory was given"),
            ("verbatim show r", 255, "", "give its spool directory"),
            ("head -c 200 s/r | verbatim show", 255, "", "EOF while parsing"),
            ("{ cat s/r; echo more; } > s/two; verbatim show s/two >/dev/null", 255, "", "line 2"),
            ("verbatim show /dev/zero", 255, "", "not a valid record"),
            ("truncate -s 7G huge; verbatim show huge", 255, "", "not a valid record"),
            ("yes '{\"x\":' | head -999999 | verbatim show", 255, "", "not a valid record"),
            ("jq .version=2 s/r | verbatim show", 255, "", "version 2"),
            ("jq .retry_safe=true s/r | verbatim show", 255, "", "contradicts itself"),
            (&renamed("../original"), 255, "", "bare file name"),
            (
                &format!("cp original s/other; {}", renamed("other")),
                255,
                "",
                "not named as a spool",
            ),
            (
                &format!("ln -s ../original s/c_soft.stdout; {}", renamed("c_soft.stdout")),
                255,
                "",
                "symbolic link",
            ),
            (
                &format!("ln original s/c_hard.stdout; {}", renamed("c_hard.stdout")),
                255,
                "",
                "hard link",
            ),
            (
                &format!("mkfifo s/c_fifo.stdout; {}", renamed("c_fifo.stdout")),
                255,
                "",
                "not a regular file",
            ),
            ("sed -i s/^7$/8/ $(cat name); verbatim show s/r", 255, "", "altered"),
            ("echo >> $(cat name); verbatim show s/r", 255, "", "the record says 1988895"),
            ("rm $(cat name); verbatim show s/r", 255, "", "No such file"),
        ],
    );
    let error = verbatim_sync::load_any_record(lab.path("huge"), None).unwrap_err();
    assert!(error.to_string().contains("at most 6 GiB"), "{error}");
}

#[test]
fn no_view_loads_a_spool() {
    let lab = Lab::new();
    shell(
        &lab,
        "verbatim local --json --spool-dir . sh -c 'yes a line of some length, to be repeated | head -c 200M' > r",
    );
    for view in [
        "show",
        "show --format agent",
        "show --format stdout",
        "search 'needle.*'",
        "redact --pattern needle",
    ] {
        let peak = shell(
            &lab,
            &format!("command time -qf %M {VERBATIM} {view} r 2>&1 >/dev/null | tail -1"),
        );
        assert!(
            text(&peak.stdout).trim().parse::<u32>().unwrap() < 40 << 10,
            "{view}: {} KiB",
            text(&peak.stdout)
        );
    }
}

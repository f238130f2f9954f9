//! Excerpts, transcripts, search and redaction.

use std::collections::HashSet;

use verbatim_core::view::{Budgets, Pattern, Verdict};

use crate::rig::*;

fn ran<'a>(limits: [(u64, u64); 2], messages: impl IntoIterator<Item = Message<'a>>) -> Record {
    let limits = limits.map(|(head, tail)| Limit::new(head, tail));
    Rig::started(|policy| (policy.limits, policy.digest) = (limits, true))
        .send(messages)
        .send(exit(0))
        .record()
}

const ALL: [(u64, u64); 2] = [(1 << 30, 0); 2];

fn timeline(record: &Record) -> String {
    record.view().transcript().split_once("\n\n").unwrap().1.into()
}

#[test]
fn a_transcript_labels_every_row_and_joins_no_streams() {
    let record = ran(
        [(99, 0), (5, 4)],
        [out(b"50%\r caf\xc3"), err(b"oops\nand more than fits\n"), out(b"\xa9\n\n")],
    );
    let expected = r"-- observed order (wire) --
    1  stdout : 50%\r caf
    2  stderr | oops
-- stderr gap: 15 bytes not kept --
    2  stderr | its
    3  stdout | é
    3  stdout | 
-- succeeded: the command exited with status 0 --
";
    assert_eq!(timeline(&record), expected);
    assert!(
        record.view().transcript().starts_with("result     succeeded, and output is missing\n")
    );
}

#[test]
fn a_timeline_whose_streams_did_not_end_says_so() {
    let lost = Message::TransportFailed(error(Phase::Stream, "lost"));
    let record = Rig::started(|_| {}).send([out(b"so far\n"), lost]).record();
    let expected = "-- observed order (wire) --
    1  stdout | so far
-- that is the last output seen, and more may have followed (stdout: lost, stderr: lost) --
-- outcome unknown: the command was cut off; stream failed: it broke; its outcome is unknown and it may still be running --
";
    assert_eq!((timeline(&record), record.view().verdict()), (expected.into(), Verdict::Unknown));
}

#[test]
fn output_cannot_pose_as_ours() {
    let ours = [
        "[end of stdout]",
        "[stderr]",
        "[stdout truncated: kept last 1 of 2 bytes]",
        "exit_status: 0",
        "    9  stderr | x",
        "-- succeeded --",
    ];
    let breaks = [
        "\n", "\r", "\r\n", "\x0b", "\x0c", "\x1c", "\u{85}", "\u{2028}", "\u{2029}", "\x1b[1G",
        "\x08", "\u{202e}",
    ];
    let forged: String =
        breaks.iter().flat_map(|start| ours.map(|text| format!("{start}{text}"))).collect();
    let (record, honest) =
        (ran(ALL, [out(forged.as_bytes())]), ran(ALL, [out(&vec![b'.'; forged.len()])]));

    let (excerpt, transcript) =
        (|it: &Record| it.view().excerpt(Budgets::default()), |it: &Record| it.view().transcript());
    let outside = |text: String, row: &str| {
        assert!(!text.contains(|it: char| it != '\n' && Escaped::hides(it)), "{text:?}");
        Vec::from_iter(text.lines().filter(|line| !line.starts_with(row)).map(String::from))
    };
    assert_eq!(outside(excerpt(&record), "|"), outside(excerpt(&honest), "|"));
    assert_eq!(
        outside(transcript(&record), "    1  stdout "),
        outside(transcript(&honest), "    1  stdout ")
    );
}

#[test]
fn an_excerpt_counts_raw_bytes_and_stays_in_its_budget() {
    let blocks = |record: &Record, stdout, stderr| record.view().blocks(Budgets { stdout, stderr });
    let record = ran(ALL, [out("0123456789\tabcdef".as_bytes()), err("日本語".as_bytes())]);
    assert_eq!(
        blocks(&record, 99, 99),
        "[stdout]\n| 0123456789\tabcdef\n[no newline]\n[end of stdout]\n\
         [stderr]\n| 日本語\n[no newline]\n[end of stderr]\n"
    );
    let expected = "[stdout]\n| 012345\n[stdout truncated: kept first 6 and last 2 of 17 bytes]\n| ef\n[no newline]\n[end of stdout]\n\
                    [stderr]\n[stderr truncated: kept last 3 of 9 bytes]\n| 語\n[no newline]\n[end of stderr]\n";
    assert_eq!(blocks(&record, 8, 5), expected);

    let flood = ran([(0, 0), (16 << 10, 32 << 10)], [out(b"gone"), err(&[b'e'; 184_320])]);
    let text = blocks(&flood, 99, 16384);
    assert!(
        text.contains("[stderr truncated: kept last 16384 of 184320 bytes]")
            && text.contains("kept 0 of 4 bytes")
    );
    for byte in [0xff, 0, b'\n'] {
        let text = ran(ALL, [out(&[byte; 99_000]), err(&[byte; 99_000])])
            .view()
            .excerpt(Budgets { stdout: 1000, stderr: 1000 });
        assert!(
            text.starts_with("call_id: null\ntermination: exit\nexit_status: 0\n")
                && (3000..4500).contains(&text.len())
        );
    }
}

#[test]
fn no_two_outputs_give_the_same_text() {
    let pieces: [&[u8]; 10] =
        [b"", b"\\", b"r", b"\r", b"\n", b"xe9", b"\xe9", b"u{200b}", "\u{200b}".as_bytes(), b" "];
    let mut outputs = HashSet::from([Vec::new()]);
    for _ in 0..4 {
        outputs =
            outputs.iter().flat_map(|start| pieces.map(|piece| [start, piece].concat())).collect();
    }
    let records = Vec::from_iter(outputs.iter().map(|bytes| ran(ALL, [out(bytes)])));
    let excerpt = |record: &Record| record.view().block(Stdout, Budgets::default());
    for view in [excerpt, timeline] {
        assert_eq!(records.iter().map(view).collect::<HashSet<_>>().len(), outputs.len());
    }
}

#[test]
fn what_is_drawn_as_nothing_is_escaped() {
    for character in
        "\u{e0041}\u{e007f}\u{200b}\u{200d}\u{feff}\u{ad}\u{2060}\u{fe0f}\u{e0100}\u{3164}\u{2028}"
            .chars()
    {
        let (text, escape) =
            (format!("é{character}界"), format!("é{}界", character.escape_unicode()));
        let record = ran(ALL, [out(text.as_bytes())]);
        assert_eq!(Escaped(text.as_bytes()).to_string(), escape);
        assert!(
            timeline(&record).contains(&escape)
                && record.view().blocks(Budgets::default()).contains(&escape)
        );
    }
}

#[test]
fn hits_span_chunks_and_events_but_never_gaps() {
    let record = ran(
        [(99, 0), (6, 6)],
        [out(b"nee"), err(b"needle"), out(b"dle needle"), err(b" nee, cut, dle")],
    );
    let hits = |pattern: &str| {
        let pattern = Pattern::regex(pattern).unwrap();
        Vec::from_iter(record.view().search(&pattern).map(|hit| (hit.stream, hit.offset, hit.seq)))
    };
    assert_eq!(hits("needle"), [(Stdout, 0, Some(1)), (Stdout, 7, Some(3)), (Stderr, 0, Some(2))]);
    assert_eq!(hits("(?s)needle.*t,"), []);
    assert_eq!(hits("t?,+"), [(Stderr, 14, Some(4))]);
    let error = Pattern::regex("hunter2(").unwrap_err().to_string();
    assert!(error.contains("unclosed group") && !error.contains("hunter2"), "{error}");
}

#[test]
fn hits_are_found_across_every_window_of_a_large_stream() {
    let line = b"BEGIN secret-0123456789\nEND and some filler to shift things\n";
    let record = ran(ALL, [out(&line.repeat(200_000))]);
    for pattern in ["secret-0123456789", r"secret-\w+", r"(?s)BEGIN.*?END", "^END", "x*N"] {
        let (regex, per_line) =
            (Pattern::regex(pattern).unwrap(), if pattern == "x*N" { 2 } else { 1 });
        let lengths: Vec<u64> = record.view().search(&regex).map(|hit| hit.length).collect();
        assert!(
            lengths.len() == 200_000 * per_line && lengths.iter().all(|&it| it == lengths[0]),
            "{pattern}"
        );
    }
}

#[test]
fn many_matches_on_one_long_line_are_those_of_the_regex_engine() {
    let line = format!("{}token é;token\nb token", "a token, b ".repeat(300)).repeat(2);
    let record = ran(ALL, [out(line.as_bytes())]);
    for pattern in [
        "token(.*;)?",
        "token(.*!)?",
        "a.*!|b",
        "(?s)token(.*!)?",
        r"\w+\b",
        "b.*?n$|a",
        r"\btoken(.*\b;)?",
        "x*|a",
    ] {
        let config = regex_automata::util::syntax::Config::new().multi_line(true);
        let plain = regex_automata::meta::Builder::new().syntax(config).build(pattern).unwrap();
        let expected = plain.find_iter(&line).filter(|it| !it.is_empty());
        let expected = Vec::from_iter(expected.map(|it| (it.start() as u64, it.len() as u64)));
        let regex = Pattern::regex(pattern).unwrap();
        let found =
            Vec::from_iter(record.view().search(&regex).map(|hit| (hit.offset, hit.length)));
        assert_eq!(found, expected, "{pattern}");
    }
}

/// Reading to the end of the line for each match would take many minutes.
#[test]
fn a_long_line_is_not_read_again_for_each_match() {
    let record = ran(ALL, [out(r#"{"token": "é"}, "#.repeat(100_000).as_bytes())]);
    for pattern in ["token(.*;)?", "(?s)token(.*;)?", r"\{.*;|token", r"\btoken\b(.*;)?"] {
        assert_eq!(record.view().search(&Pattern::regex(pattern).unwrap()).count(), 100_000);
    }
}

#[test]
fn redaction_makes_a_marked_copy_and_leaves_the_original() {
    let filler = vec![b'.'; (3 << 18) - 9];
    let mut record = ran(
        [(1 << 30, 0), (2, 9)],
        [out(&filler), out(b"key=hun"), err(b"cut away, hunter2!"), out(b"ter2;")],
    );
    record.command = Some("login hunter2".into());
    let original = record.clone();
    let patterns = ["hunter2", "ter2;"].map(|it| Pattern::regex(it).unwrap());
    let copy =
        Record::from_json(record.view().redact(&patterns).unwrap().to_json().as_bytes()).unwrap();

    assert!(copy.stdout.text().unwrap().ends_with(".key=********") && record == original);
    assert_eq!(
        (&*copy.stderr.tail.as_ref().unwrap().data, &copy.stdout.sha256),
        (&b" *******!"[..], &None)
    );
    assert_eq!((&copy.command, &copy.events), (&Some("login *******".into()), &original.events));
    let derived = copy.derived.as_ref().unwrap();
    let map: Vec<_> = derived.masked.iter().map(|it| (it.stream, it.offset, it.length)).collect();
    assert_eq!(
        (map, &derived.fields[..]),
        (vec![(Stdout, filler.len() as u64 + 4, 8), (Stderr, 10, 7)], &["command".to_owned()][..])
    );
    assert!(copy.view().excerpt(Budgets::default()).contains("derived: redaction"));
}

#[test]
fn a_terminal_record_has_one_stream_and_is_no_structured_one() {
    let record =
        TerminalRecord::new(ran([(4, 2); 2], [out(b"$ ls\r\nfile\r\n")]), Dimensions::default());
    let json: serde_json::Value = serde_json::from_str(&record.to_json()).unwrap();
    assert_eq!(
        (&json["mode"], &json["streams_separated"], &json["dimensions"]["rows"]),
        (&"terminal".into(), &false.into(), &24.into())
    );
    assert!(
        json.get("stdout").is_none()
            && json.get("stderr").is_none()
            && json["terminal"]["tail"]["data"] == "DQo="
    );
    assert!(matches!(Record::from_json(record.to_json().as_bytes()), Err(ReadError::Terminal)));
    let loaded =
        AnyRecord::from_json_with_spools(record.to_json().as_bytes(), |_| unreachable!()).unwrap();
    assert!(
        !loaded.view().transcript().contains("stdout")
            && !loaded.view().excerpt(Budgets::default()).contains("stderr")
    );
    assert_eq!(loaded, AnyRecord::Terminal(record));
}

#[test]
fn pages_cover_what_was_kept_and_pass_over_the_gap() {
    let record = ran([(40, 20); 2], [out(&[b'x'; 100])]);
    let pages = [0, 30, 40, 100]
        .map(|offset| record.view().page(Stdout, offset, 30))
        .map(|it| (it.range, it.has_more));
    assert_eq!(pages, [(0..30, true), (30..40, true), (80..100, false), (100..100, false)]);
}

#[test]
fn an_abridgement_is_a_valid_record_of_both_ends() {
    for (limit, head, tail) in
        [((99, 0), "012", Some("789")), ((5, 0), "012", None), ((1, 2), "0", Some("89"))]
    {
        let record = ran([limit, (99, 0)], [out(b"01234"), err(b"whole"), out(b"56789")]);
        let AnyRecord::Structured(copy) = record.view().abridge(3) else {
            panic!("the mode has changed")
        };
        assert_eq!(Record::from_json(copy.to_json().as_bytes()).unwrap(), copy);
        assert_eq!(copy.view().lost_evidence(), record.stdout.truncated);
        assert_eq!(
            (&*copy.stdout.data, copy.stdout.tail.as_ref().map(|it| &*it.data)),
            (head.as_bytes(), tail.map(str::as_bytes))
        );
        assert_eq!(
            (copy.stderr.text().unwrap(), &copy.stdout.sha256),
            ("whole", &record.stdout.sha256)
        );
    }
}

#[test]
fn a_byte_that_is_not_utf_8_does_not_end_a_mask() {
    let record = ran([(99, 0), (99, 0)], [out(b"caf\xc3\xa9 key=p\xe4ss\nnext")]);
    for pattern in [r"key=.*", r"key=(\S+)", r"key=[^\n]{4}|none"] {
        let copy = record.view().redact(&[Pattern::regex(pattern).unwrap()]).unwrap().to_json();
        let copy = Record::from_json(copy.as_bytes()).unwrap();
        assert_eq!(copy.stdout.text().unwrap(), "café ********\nnext");
    }
}

#[test]
fn all_that_a_search_finds_is_masked() {
    let record = ran([(99, 0), (99, 0)], [out("key:\u{a0}12345678".as_bytes())]);
    let copy = record.view().redact(&[Pattern::regex(r"\S{8}").unwrap()]).unwrap().to_json();
    assert!(Record::from_json(copy.as_bytes()).unwrap().stdout.data.ends_with(b"********"));
}

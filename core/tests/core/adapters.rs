//! Lines, text and parsers.

use serde_json::{Value, json};
use verbatim_core::view::{Adapter, Cause, Decoder, Framing, LineBuffer};

use crate::rig::*;

fn printed(stdout: &[u8], status: u32) -> Record {
    Rig::started(|_| {}).send([out(stdout), err(b"a warning")]).send(exit(status)).record()
}

#[test]
fn lines_and_text_do_not_depend_on_chunks() {
    let bytes = b"caf\xc3\xa9\n\n\xf0\x9f\xa6\x80 \xff\xe6\x97\n0123456789abcdef\nlast\xe6";
    let whole = LineBuffer::with_limit(8).push(0, bytes);
    assert_eq!(
        Vec::from_iter(whole.iter().map(|line| (line.offset, line.finished))),
        [(0, true), (6, true), (7, true), (16, false), (24, true)]
    );
    for second in 0..=bytes.len() {
        for first in 0..=second {
            let (mut buffer, mut decoder) = (LineBuffer::with_limit(8), Decoder::default());
            let (mut lines, mut text) = (Vec::new(), String::new());
            for range in [0..first, first..second, second..bytes.len()] {
                lines.extend(buffer.push(range.start as u64, &bytes[range.clone()]));
                text += &decoder.push(&bytes[range]);
            }
            assert_eq!(
                (lines, &*buffer.finish().unwrap().bytes),
                (whole.clone(), &b"last\xe6"[..])
            );
            assert_eq!(
                (text + &decoder.finish(), decoder.is_lossy()),
                (String::from_utf8_lossy(bytes).into(), true)
            );
        }
    }
}

#[test]
fn no_line_spans_a_gap() {
    let record = Rig::started(|policy| policy.limits[0] = Limit::new(5, 5))
        .send([out(b"one\ntwo three\n\xffz")])
        .send(exit(0))
        .record();
    let lines: Vec<_> = record
        .stdout
        .lines()
        .map(|it| (it.offset, it.text().0.into_owned(), it.text().1, it.finished))
        .collect();
    let expected = [
        (0, "one", false, true),
        (4, "t", false, false),
        (11, "ee", false, true),
        (14, "\u{fffd}z", true, false),
    ];
    assert_eq!(
        lines,
        expected.map(|(offset, text, lossy, finished)| (offset, text.to_owned(), lossy, finished))
    );

    let mut buffer = LineBuffer::default();
    assert_eq!(buffer.push(0, b"be"), []);
    assert_eq!(Vec::from_iter(buffer.push(9, b"gone\n").iter().map(|line| line.offset)), [0, 9]);
}

#[test]
fn invalid_json_gives_its_offset_and_keeps_the_record() {
    for (stdout, offset) in [
        (&b"{\n \"a\": nope}"[..], 9),
        (b"[1, 2", 5),
        (b"{} {}", 3),
        (b"\xef\xbb\xbf?", 3),
        (b"[\n", 2),
    ] {
        let error = Adapter::new().json::<Value>(&printed(stdout, 0)).unwrap_err();
        assert_eq!(error.offset(), Some(offset), "{error}");
        assert_eq!(
            (error.record.stderr.text().unwrap(), error.record.termination.exit_status),
            ("a warning", Some(0))
        );
    }
    let after_banner = Adapter::new().start_after("--\n");
    assert_eq!(after_banner.json::<Value>(&printed(b"motd\n--\n[1]", 0)).unwrap(), json!([1]));
    assert_eq!(
        after_banner.ndjson::<Value>(&printed(b"--\n1\r\n\n{]\n", 0)).unwrap_err().offset(),
        Some(8)
    );
    assert_eq!(Adapter::new().lines(&printed(b"ok\n\xff", 0)).unwrap_err().offset(), Some(3));
}

#[test]
fn only_a_whole_answer_is_parsed() {
    let cause =
        |adapter: Adapter, record: Record| adapter.json::<Value>(&record).unwrap_err().cause;
    let valid = || Rig::started(|_| {}).send([out(b"12")]);
    assert_eq!(cause(Adapter::new(), valid().send([Message::Closed]).record()), Cause::Ending);
    assert_eq!(
        cause(Adapter::new(), valid().send([Message::Cancel(By::Caller)]).send(exit(0)).record()),
        Cause::Ending
    );
    assert_eq!(cause(Adapter::new(), printed(b"12", 1)), Cause::Status);
    assert_eq!(cause(Adapter::new(), printed(b"", 0)), Cause::Empty);
    assert_eq!(
        cause(Adapter::new().start_after("go"), printed(b"12", 0)),
        Cause::NoMarker(b"go".into())
    );
    let lingering = Rig::started(|policy| policy.linger = Some(policy.grace));
    let abandoned = lingering.send([out(b"12"), Message::ExitStatus(0)]).wait(9000).record();
    let cut = Rig::started(|policy| policy.limits[0] = Limit::new(1, 0))
        .send([out(b"12")])
        .send(exit(0))
        .record();
    assert!(
        [abandoned, cut]
            .into_iter()
            .all(|record| matches!(cause(Adapter::new(), record), Cause::Incomplete(_)))
    );

    let grep = Adapter::new().statuses([0, 1]).allow_empty();
    assert_eq!(grep.lines(&printed(b"", 1)).unwrap(), [""; 0]);
    assert_eq!(grep.lines(&printed(b"a\r\nb", 0)).unwrap(), ["a", "b"]);
    assert_eq!(grep.json::<Option<u8>>(&printed(b"\n", 0)).unwrap(), None);
}

#[test]
fn live_messages_are_those_of_the_record_at_every_split() {
    let adapter = Adapter::new().start_after("GO");
    for (framing, stdout, count) in [
        (Framing::Lines, &b"G banner GO\n{\"a\": 1}\r\n\n  2\n[3]"[..], 3),
        (Framing::LengthPrefixed, b"GO\0\0\0\x02hi\0\0\0\0\0\0\0\x01\n", 3),
    ] {
        let record = printed(stdout, 0);
        let expected: Vec<_> = adapter
            .frames(&record, framing)
            .unwrap()
            .iter()
            .map(|it| (it.offset, it.bytes.to_vec()))
            .collect();
        assert_eq!(expected.len(), count);
        for size in 1..=stdout.len() {
            let (mut framer, mut frames) = (adapter.live(framing), Vec::new());
            for (index, chunk) in stdout.chunks(size).enumerate() {
                frames.extend(framer.push((index * size) as u64, chunk).unwrap());
            }
            frames.extend(adapter.finish(&mut framer, &record).unwrap());
            assert_eq!(
                Vec::from_iter(frames.into_iter().map(|it| (it.offset, it.bytes))),
                expected
            );
        }
    }
}

#[test]
fn a_line_that_is_not_json_comes_after_the_good_ones_and_fails_the_rest() {
    for (stdout, offset) in [(&b"1\n2\nbad\n3\n"[..], 4), (b"1\n2\n\"caf\xe9\"\n3\n", 8)] {
        let (adapter, record) = (Adapter::new(), printed(stdout, 0));
        let mut framer = adapter.live(Framing::JsonLines);
        assert_eq!(framer.push(0, stdout).unwrap().len(), 2);
        assert_eq!(adapter.finish(&mut framer, &record).unwrap_err().offset(), Some(offset));
    }
}

#[test]
fn a_live_reader_notices_what_is_missing_or_too_large() {
    let adapter = Adapter::new();
    assert_eq!(adapter.live(Framing::Lines).push(7, b"1\n").unwrap_err().offset, 0);
    assert!(
        adapter
            .live(Framing::LengthPrefixed)
            .push(0, b"\xff\xff\xff\xff")
            .unwrap_err()
            .problem
            .contains("64 MiB")
    );
    for (stdout, given, offset) in
        [(&b"\0\0\0\x01a\0\0\0\x09b"[..], 10, 5), (b"\0\0\0\x01a\0\0\0\0", 5, 5)]
    {
        let mut framer = adapter.live(Framing::LengthPrefixed);
        assert_eq!(framer.push(0, &stdout[..given]).unwrap().len(), 1);
        assert_eq!(
            adapter.finish(&mut framer, &printed(stdout, 0)).unwrap_err().offset(),
            Some(offset)
        );
    }
}

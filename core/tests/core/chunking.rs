//! For one observed order there is one record, however the bytes were cut up.

use crate::rig::*;

fn record_of(limit: Limit, chunks: &[&[u8]]) -> Record {
    Rig::started(|policy| (policy.limits, policy.digest) = ([limit; 2], true))
        .send([err(b"before")])
        .send(chunks.iter().map(|chunk| out(chunk)))
        .send([err(b"after")])
        .send(exit(0))
        .record()
}

#[test]
fn every_split_gives_the_same_record() {
    let payloads: [&[u8]; 5] = [
        b"{\"answer\": 42}\n",
        "é日本語🦀\n".as_bytes(),
        b"\x1b[1;31mred\x1b[0m\n",
        b"first\nlast without newline",
        b"\xff\x00\xfe\r\n",
    ];
    let limits =
        [(99, 99), (4, 0), (0, 4), (3, 3), (0, 0)].map(|(head, tail)| Limit::new(head, tail));
    for (payload, limit) in payloads.into_iter().flat_map(|it| limits.map(|limit| (it, limit))) {
        let whole = record_of(limit, &[payload]);
        assert_eq!(whole.stdout.bytes_seen, Some(payload.len() as u64));
        assert!(payload.starts_with(&whole.stdout.data));
        for second in 0..=payload.len() {
            for first in 0..=second {
                let parts = [&payload[..first], &payload[first..second], &payload[second..]];
                assert_eq!(record_of(limit, &parts), whole, "split at {first} and {second}");
            }
        }
        assert_eq!(record_of(limit, &payload.chunks(1).collect::<Vec<_>>()), whole);
    }
}

#[test]
fn a_head_and_tail_that_meet_are_one_whole() {
    let whole = record_of(Limit::new(3, 3), &[b"abcdef"]).stdout;
    assert_eq!((whole.bytes().unwrap(), &whole.tail), (&b"abcdef"[..], &None));

    let cut = record_of(Limit::new(3, 3), &[b"abcdefg"]).stdout;
    assert_eq!((cut.get(0..3), cut.get(4..7)), (Some(&b"abc"[..]), Some(&b"efg"[..])));
    assert_eq!(cut.get(2..5), None);
    assert!(matches!(cut.bytes(), Err(StreamError::Truncated { retained: 6 })));
}

#[test]
fn an_event_with_a_gap_keeps_its_seq_and_a_cut_one_is_skipped() {
    let record = Rig::started(|policy| policy.limits = [Limit::new(2, 2); 2])
        .send([err(b"ab"), out(b"0123456"), err(b"cut")])
        .send([Message::Data { stream: Stderr, bytes: b"yz", ordered: false }])
        .send(exit(0))
        .record();
    let expected = [
        (Some(1), Stderr, 0, 2),
        (Some(2), Stdout, 0, 2),
        (Some(2), Stdout, 5, 2),
        (Some(4), Stderr, 5, 2),
    ];
    assert_eq!(ranges(&record), expected);
    assert!(!record.events[3].ordered);
}

#[test]
fn the_middle_of_a_long_list_loses_only_its_order() {
    let record = Rig::started(|policy| policy.max_events = 4)
        .send((0..5).flat_map(|_| [out(b"o"), err(b"e")]))
        .send(exit(0))
        .record();
    let expected = [
        (Some(1), Stdout, 0, 1),
        (Some(2), Stderr, 0, 1),
        (None, Stdout, 1, 3),
        (None, Stderr, 1, 3),
        (Some(9), Stdout, 4, 1),
        (Some(10), Stderr, 4, 1),
    ];
    assert_eq!(ranges(&record), expected);
    assert!(record.events.iter().all(|event| event.ordered == event.seq.is_some()));
}

#[test]
fn the_documented_defaults_hold() {
    let policy = Policy::default();
    let sizes = policy.limits.map(|limit| (limit.head, limit.tail));
    assert_eq!(sizes, [(256 << 20, 64 << 10), (16 << 10, 240 << 10)]);
    assert_eq!((policy.max_events, policy.grace.as_secs(), policy.timeout), (4096, 5, None));
}

#[test]
fn the_digest_covers_discarded_bytes() {
    let stdout = record_of(Limit::new(1, 0), &[b"abc"]).stdout;
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(stdout.sha256.as_deref(), Some(abc));
}

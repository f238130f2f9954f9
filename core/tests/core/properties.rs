//! What holds for any contents, any schedule and any messages at all.

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::rig::*;

fn stream() -> impl Strategy<Value = StreamName> {
    prop::sample::select(&StreamName::BOTH)
}

fn policy() -> impl Strategy<Value = Policy> {
    let limit = || (0..60u64, 0..60u64).prop_map(|(head, tail)| Limit::new(head, tail));
    ([limit(), limit()], 0..12usize).prop_map(|(limits, max_events)| {
        let mut policy = Policy::default();
        (policy.limits, policy.max_events) = (limits, max_events);
        policy
    })
}

fn message() -> impl Strategy<Value = Message<'static>> {
    let failure = || error(Phase::Stream, "any");
    prop::sample::select(vec![
        Message::Phase(Phase::Auth),
        Message::Dispatched,
        Message::Started,
        Message::Refused(failure()),
        Message::SetupFailed(failure()),
        out(b"some output that is fairly long"),
        out(b""),
        err(b"e"),
        Message::EndOfStream(Stdout),
        Message::EndOfStream(Stderr),
        Message::ExitStatus(0),
        Message::ExitStatus(u32::MAX),
        killed("KILL"),
        Message::Closed,
        Message::TransportFailed(failure()),
        Message::StdinSent(u64::MAX),
        Message::StdinClosed,
        Message::StdinFailed,
        Message::Held(Hold::None),
        Message::Held(Hold::Consumer),
        Message::Held(Hold::Link),
        Message::Cancel(By::Caller),
        Message::Cancel(By::Deadline),
        Message::Cancel(By::Cleanup),
        Message::Reach(Reach::Group),
        Message::Reach(Reach::WatchedGroup),
        Message::GroupEnded,
        Message::Tick,
    ])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn events_cover_exactly_the_retained_bytes(
        contents in [vec(any::<u8>(), 0..200), vec(any::<u8>(), 0..200)],
        schedule in vec((stream(), 0..25usize, prop::bool::weighted(0.9)), 0..40),
        policy in policy(),
    ) {
        let mut rig = Rig::started(|it| *it = policy.clone());
        let mut unsent = [&contents[0][..], &contents[1][..]];
        let rest = StreamName::BOTH.map(|stream| (stream, usize::MAX, true));
        for (stream, size, ordered) in schedule.into_iter().chain(rest) {
            let size = size.min(unsent[stream].len());
            let bytes = unsent[stream].split_off(..size).unwrap();
            rig = rig.send([Message::Data { stream, bytes, ordered }]);
        }
        let record = rig.send(exit(0)).record();

        for name in StreamName::BOTH {
            let (stream, content, limit) = (record.stream(name), &contents[name], policy.limits[name]);
            let seen = content.len() as u64;
            prop_assert_eq!(stream.bytes_seen, Some(seen));
            prop_assert_eq!(stream.bytes_retained, seen.min(limit.head + limit.tail));
            prop_assert_eq!(stream.bytes_discarded, Some(seen - stream.bytes_retained));

            let events = record.events.iter().filter(|event| event.stream == name);
            let covered: Vec<u64> = events.clone().flat_map(Event::range).collect();
            let retained: Vec<u64> = stream.retained_ranges().unwrap().into_iter().flatten().collect();
            prop_assert_eq!(covered, retained);
            for event in events {
                let original = &content[event.offset as usize..][..event.length as usize];
                prop_assert_eq!(stream.get(event.range()), Some(original));
            }
        }
        prop_assert!(record.events.len() <= policy.max_events.max(2) + 4);
        prop_assert_eq!(Record::from_json(record.to_json().as_bytes()).unwrap(), record);
    }

    #[test]
    fn any_messages_end_exactly_once(
        messages in vec((message(), 0..4000u64), 0..25),
        mut policy in policy(),
        (timeout, grace, cleanup, stop) in (0..40_000u64, 0..6000u64, any::<bool>(), any::<bool>()),
        linger in prop::option::of(0..6000u64),
    ) {
        policy.linger = linger.map(Duration::from_millis);
        policy.timeout = Some(Duration::from_millis(timeout));
        policy.grace = Duration::from_millis(grace);
        (policy.cleanup, policy.limits[0].stop) = (cleanup, stop);
        let mut rig = Rig::new(|it| *it = policy);
        for (message, pause) in messages {
            rig = rig.wait(pause).send([message]);
        }
        let rig = rig.wait(50_000);

        let first = rig.orders.iter().position(|(_, order)| *order == Action::Terminate);
        prop_assert_eq!(first, Some(rig.orders.len() - 1));
        let record = rig.record();
        prop_assert!(record.duration_ms.unwrap() <= timeout + grace + 1000);
        for stream in [&record.stdout, &record.stderr] {
            let was_left = linger.is_some() && stream.end_chosen;
            prop_assert!(!record.success() || stream.end == Some(StreamEnd::Eof) || was_left);
        }
        prop_assert!(!(record.retry_safe() && (record.may_be_running() || record.success())));
        prop_assert_eq!(Record::from_json(record.to_json().as_bytes()).unwrap(), record);
    }
}

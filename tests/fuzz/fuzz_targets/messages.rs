//! Any messages at any times end exactly once, in a record that holds what was sent.
#![no_main]

use std::time::Duration;

use arbitrary::Arbitrary;
use verbatim_core::view::Row;
use verbatim_core::*;

#[derive(Arbitrary, Debug)]
struct Session<'a> {
    limits: [(u8, u8, bool); 2],
    max_events: u8,
    timeout: u16,
    grace: u8,
    linger: Option<u8>,
    cleanup: bool,
    steps: Vec<(u8, Step<'a>)>,
}

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Data { stderr: bool, ordered: bool, bytes: &'a [u8] },
    End { stderr: bool },
    Status(u32),
    Signal(&'a str),
    Other(u8),
}

fn message<'a>(step: &Step<'a>) -> Message<'a> {
    let error = || TransportError::new(Phase::Stream, "code", "message");
    let others = [
        Message::Dispatched,
        Message::Started,
        Message::Refused(error()),
        Message::SetupFailed(error()),
        Message::TransportFailed(error()),
        Message::Closed,
        Message::StdinSent(9),
        Message::StdinClosed,
        Message::StdinFailed,
        Message::Held(Hold::None),
        Message::Held(Hold::Consumer),
        Message::Held(Hold::Link),
        Message::Cancel(By::Caller),
        Message::Cancel(By::Deadline),
        Message::GroupKill,
        Message::GroupEnded,
        Message::Reach(Reach::Group),
        Message::Reach(Reach::WatchedGroup),
        Message::Tick,
    ];
    let stream = |stderr: bool| StreamName::BOTH[usize::from(stderr)];
    match *step {
        Step::Data { stderr, ordered, bytes } => {
            Message::Data { stream: stream(stderr), bytes, ordered }
        }
        Step::End { stderr } => Message::EndOfStream(stream(stderr)),
        Step::Status(status) => Message::ExitStatus(status),
        Step::Signal(name) => Message::ExitSignal { name, core_dumped: None, message: None },
        Step::Other(index) => others[usize::from(index) % others.len()].clone(),
    }
}

libfuzzer_sys::fuzz_target!(|session: Session<'_>| {
    let mut policy = Policy::default();
    policy.limits = session.limits.map(|(head, tail, stop)| {
        let limit = Limit::new(head.into(), tail.into());
        if stop { limit.then_stop() } else { limit }
    });
    (policy.max_events, policy.cleanup) = (session.max_events.into(), session.cleanup);
    policy.timeout = Some(Duration::from_millis(session.timeout.into()));
    policy.grace = Duration::from_millis(session.grace.into());
    policy.linger = session.linger.map(|linger| Duration::from_millis(linger.into()));

    let (mut recorder, mut now, mut sent, mut ended) =
        (Recorder::new(policy), Duration::ZERO, [vec![], vec![]], false);
    let mut steps = session.steps.iter();
    loop {
        let next = match (steps.next(), recorder.capture().wake_at()) {
            (Some((pause, step)), _) => {
                (now + Duration::from_millis((*pause).into()), message(step))
            }
            (None, Some(due)) => (due, Message::Tick),
            (None, None) => break,
        };
        now = next.0;
        recorder.handle(now, next.1, |action| {
            assert!(
                !std::mem::replace(&mut ended, action == Action::Terminate),
                "{action:?} after the end"
            );
            if let Action::Append { stream, bytes, .. } = action {
                sent[stream].extend_from_slice(bytes);
            }
        });
    }
    assert!(ended);

    let (record, mut shown) = (recorder.finish(Request::default(), None), [0, 0]);
    assert_eq!(Record::from_json(record.to_json().as_bytes()).unwrap(), record);
    for row in record.view().rows() {
        if let Row::Output { stream, offset, bytes, finished, .. } = row {
            assert!(sent[stream][offset as usize..].starts_with(bytes));
            shown[stream] += bytes.len() as u64 + u64::from(finished);
        }
    }
    assert_eq!(shown, [record.stdout.bytes_retained, record.stderr.bytes_retained]);
});

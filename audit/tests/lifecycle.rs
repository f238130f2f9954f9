//! Approval, on a virtual clock.

use std::time::{Duration, SystemTime};

use verbatim_audit::{Answer, Card, Lifecycle, State};
use verbatim_core::{By, Message, Policy, Record, Recorder, Request};

const LIFETIME: Duration = Duration::from_secs(120);

fn card(command: &str) -> Card {
    Card { command: command.into(), ..Card::default() }
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn asking() -> Lifecycle {
    let mut call = Lifecycle::default();
    call.validate();
    call.ask(&card("ls"), at(1000), LIFETIME);
    call
}

fn record(messages: &[Message<'static>]) -> Record {
    let mut recorder = Recorder::new(Policy::default());
    messages.iter().for_each(|message| recorder.handle(Duration::ZERO, message.clone(), |_| {}));
    recorder.finish(Request::default(), None)
}

#[test]
fn an_approval_is_good_once_in_time_and_for_what_was_shown() {
    let yes = |command| Answer::Approve(card(command).digest());
    for (answers, expected) in [
        (vec![(yes("ls"), 1119)], State::Authorized),
        (vec![(yes("ls"), 1120)], State::Expired),
        (vec![(yes("ls"), 999)], State::Expired),
        (vec![(yes("rm"), 1001), (yes("ls"), 1002)], State::Denied),
        (vec![(Answer::Deny, 1001), (yes("ls"), 1002)], State::Denied),
        (vec![(Answer::Dismiss, 1001), (yes("ls"), 1002)], State::CancelledBeforeDispatch),
    ] {
        let mut call = asking();
        answers.iter().for_each(|(answer, time)| call.answer(answer, at(*time)));
        assert_eq!(call.state(), expected, "{answers:?}");
    }
}

#[test]
fn no_sequence_of_events_skips_approval_or_leaves_a_final_state() {
    let (done, unsent) =
        (record(&[Message::ExitStatus(0)]), record(&[Message::Cancel(By::Caller)]));
    let events: [&dyn Fn(&mut Lifecycle); 10] = [
        &|call| call.answer(&Answer::Approve(card("ls").digest()), at(1001)),
        &|call| call.answer(&Answer::Deny, at(1001)),
        &|call| call.ask(&card("rm"), at(1001), LIFETIME),
        &|call| call.tick(at(2000)),
        &Lifecycle::allow,
        &Lifecycle::fail,
        &Lifecycle::withdraw,
        &Lifecycle::dispatch,
        &|call| call.end(done.view()),
        &|call| call.end(unsent.view()),
    ];
    for sequence in 0..10_000_usize {
        let (mut call, mut approved, mut sent) = (asking(), false, false);
        for digit in [1, 10, 100, 1000].map(|place| sequence / place % 10) {
            let before = call.state();
            events[digit](&mut call);
            let after = call.state();
            approved |= digit == 0;
            assert!(!before.is_final() || after == before);
            assert!(
                approved || after == State::AwaitingApproval || after.retry_safe(),
                "{sequence}"
            );
            sent |= after == State::Dispatched;
            assert!(!(sent && after.retry_safe()), "{sequence}");
        }
    }
}

#[test]
fn the_record_names_the_final_state() {
    use Message::{Cancel, Closed, Dispatched, ExitStatus};
    for (messages, expected) in [
        (&[ExitStatus(3), Closed, Cancel(By::Caller)][..], State::Completed),
        // The status came, but the output was cut short.
        (&[ExitStatus(3), Cancel(By::Caller)], State::CancelledAfterDispatch),
        (&[Dispatched, Cancel(By::ClientGone), ExitStatus(1)], State::CancelledAfterDispatch),
        (&[Dispatched, Cancel(By::Deadline)], State::TimedOutAfterDispatch),
        (&[Dispatched, Closed], State::OutcomeUnknown),
        (&[Cancel(By::Caller)], State::CancelledBeforeDispatch),
        (&[Cancel(By::Deadline)], State::FailedBeforeDispatch),
    ] {
        assert_eq!(State::of(record(messages).view()), expected);
    }
}

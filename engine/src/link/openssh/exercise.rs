//! What must hold for any bytes that a master sends. The fuzzer and a seeded test both check it.

use super::codec::{Codec, Fault, frame};
use crate::config::encode;
use crate::link::interface::Event;
use crate::link::messages::{ChannelKind, OPEN_CONFIRMATION, Request};

const WINDOW: u32 = 64;

/// What a codec with an open channel and another on its way makes of `input`, in `size`-byte reads.
fn outcome(input: &[u8], size: usize) -> (Vec<String>, Vec<u8>, Result<(), Fault>) {
    let (mut codec, mut out, mut confirmation) = (Codec::default(), Vec::new(), Vec::new());
    let first = codec.open(&ChannelKind::SESSION, &mut out);
    frame(&mut confirmation, &[&encode![OPEN_CONFIRMATION, first.0, 7u32, 9u32, 4u32]]);
    codec.take_in(&confirmation, &mut out, &mut |_, _| {}).expect("it is well formed");
    codec.grant(first, WINDOW - 1, &mut out);
    codec.request(first, Request::Exec(b"true"), &mut out);
    codec.open(&ChannelKind::SESSION, &mut out);

    let (mut events, mut output, mut answers, mut closed) = (Vec::new(), 0, 0, Vec::new());
    let verdict = input.chunks(size).try_for_each(|read| {
        codec.take_in(read, &mut out, &mut |channel, event| {
            assert!(!closed.contains(&channel), "{event:?} after the end");
            match event {
                Event::Data { bytes, .. } if channel == first => output += bytes.len(),
                Event::Answer { .. } => answers += 1,
                Event::Closed | Event::OpenRefused(_) => closed.push(channel),
                _ => {}
            }
            events.push(format!("{channel:?} {event:?}"));
        })
    });
    assert!(output <= WINDOW as usize && answers <= 1);
    assert!(codec.write(first, &[0; 100], &mut out) <= 4);
    (events, out, verdict)
}

/// Panics if `input` breaks a rule of the codec's, or means something else when it is read in pieces.
pub fn exercise_proxy_codec(input: &[u8]) {
    let whole = outcome(input, usize::MAX);
    for size in [1, 7] {
        assert_eq!(outcome(input, size), whole);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::link::messages::FAILURE;

    fn message() -> impl Strategy<Value = Vec<u8>> {
        let fields = prop_oneof![
            vec(0..3u8, 0..16),
            vec(any::<u8>(), 0..40).prop_map(|data| encode![data]),
            vec(any::<u8>(), 0..40).prop_map(|data| encode![1u32, data]),
            any::<(bool, u32)>().prop_map(|(reply, status)| encode!["exit-status", reply, status]),
            Just(encode!["exit-signal", false, "SEGV", true, "it crashed", ""]),
        ];
        (90..=101u8, 0..3u32, fields).prop_map(|(kind, channel, fields)| {
            let mut framed = Vec::new();
            frame(&mut framed, &[&encode![kind, channel], &fields]);
            framed
        })
    }

    #[test]
    fn a_vast_window_does_not_fill_the_master() {
        let (mut codec, mut out, mut input) = (Codec::default(), Vec::new(), Vec::new());
        let channel = codec.open(&ChannelKind::SESSION, &mut out);
        frame(&mut input, &[&encode![OPEN_CONFIRMATION, channel.0, 0u32, u32::MAX, 1u32 << 15]]);
        for expected in [8 << 20, 4 << 20] {
            codec.take_in(&std::mem::take(&mut input), &mut out, &mut |_, _| {}).unwrap();
            let writes = std::iter::repeat_with(|| codec.write(channel, &[0; 1 << 15], &mut out));
            assert_eq!(writes.take_while(|&count| count > 0).sum::<usize>(), expected);
            frame(&mut input, &[&encode![FAILURE, channel.0]]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_messages_mean_the_same_however_they_are_split(messages in vec(message(), 0..8), junk in vec(0..3u8, 0..8)) {
            exercise_proxy_codec(&[messages.concat(), junk].concat());
        }
    }
}

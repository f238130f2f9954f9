//! Any bytes from an OpenSSH master.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| verbatim_engine::exercise_proxy_codec(input));

//! The C ABI: the client over the blocking frontend, and the bare core. `include/verbatim.h` is
//! generated from here, and its opening comment is the safety contract of every function.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod adapter;
mod call;
mod client;
mod events;
mod fleet;
mod handles;
mod logging;
mod memory;
mod notifier;
mod record;
mod recorder;
mod request;
mod settings;
mod status;
mod view;

/// Changes only when a program built against an older header would no longer work.
pub const VERBATIM_ABI: u32 = 1;

/// The `VERBATIM_ABI` of this library, for a binding to check when it loads. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_abi() -> u32 {
    VERBATIM_ABI
}

//! The facts about one command, and the state machine that gathers them.
//!
//! This crate has no IO, clock or thread. Tell a [`Capture`] what you observe, as [`Message`]s,
//! and carry out the [`Action`]s that it answers with. Every decision about deadlines, stopping
//! and the outcome is made there, whatever library moves the bytes. A [`Recorder`] is a capture
//! that keeps its output in memory.
//!
//! ```
//! use std::time::Duration;
//! use verbatim_core::{Message, Policy, Recorder, Request, StreamName};
//!
//! let mut recorder = Recorder::new(Policy::default());
//! for message in [
//!     Message::Started,
//!     Message::data(StreamName::Stderr, b"careful\n"),
//!     Message::data(StreamName::Stdout, b"42\n"),
//!     Message::ExitStatus(0),
//!     Message::Closed,
//! ] {
//!     recorder.handle(Duration::ZERO, message, |_action| {});
//! }
//! let record = recorder.finish(Request::default(), None);
//! assert!(record.success());
//! assert_eq!(record.stdout.text().unwrap(), "42\n");
//! ```
#![forbid(unsafe_code)]

mod bytes;
mod capture;
mod escape;
mod open_enum;
mod record;
mod recorder;
pub mod secret;
pub mod shell;
mod store;
pub mod view;

pub use bytes::{Bytes, Storage};
pub use capture::{Action, Capture, Hold, Limit, Message, Policy, Reach, Request, Signal};
pub use escape::{Escaped, Unambiguous};
pub use record::{
    AnyRecord, By, CheckError, CutBy, Derived, Dimensions, Dispatch, Event, FleetPlace,
    Intervention, Keep, Kind, LinkKind, Masked, Mode, Order, Phase, ReadError, Record, SpoolRef,
    Stdin, StdinEnd, Stream, StreamEnd, StreamError, StreamName, Tail, Target, TargetKind,
    TerminalRecord, Termination, Text, TransportError, UnusedEvents, Version,
};
pub use recorder::Recorder;
pub use store::{Gap, Kept, Ring};

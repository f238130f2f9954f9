//! What Verbatim's two frontends share. Programs use `verbatim-sync` or `verbatim-async` instead.
//!
//! One owner drives each connection or child, from its first byte to its last record. Owners are
//! plain futures: a frontend's [`Runtime`] gives them threads or tasks, readiness and time, and
//! wraps the polled [`Handle`] of each call in a blocking or an async API.
//!
//! The modules are layers, and each uses only those above it in this list.

mod runtime;

mod store;

mod request;

mod call;

mod local;

mod config;

mod link;

mod remote;

mod pool;

mod client;

pub use call::{Handle, Input, Reader, TerminalHandle, describe, now};
pub use client::{Engine, Fleet};
pub use config::askpass_is_preferred;
#[cfg(fuzzing)]
pub use link::exercise_proxy_codec;
pub use request::{new_id, split_setting, units};
pub use runtime::{BoxFuture, Interest, Runtime, Socket, Timer, Watch, Workers};

/// The types that both frontends offer to their users.
pub mod api {
    pub use ssh2;
    pub use verbatim_core::{
        AnyRecord, By, Bytes, CheckError, CutBy, Dimensions, Dispatch, Escaped, Event, FleetPlace,
        Intervention, Keep, Kind, Limit, LinkKind, Order, Phase, ReadError, Record, StdinEnd,
        Stream, StreamEnd, StreamError, StreamName, Tail, Target, TargetKind, TerminalRecord,
        Termination, Text, TransportError, Unambiguous, secret, view,
    };

    pub use crate::call::{Canceller, Live, Progress};
    pub use crate::client::{Attempts, Attendance, FleetEvent, FleetPlan, Witness};
    pub use crate::config::Resolved;
    pub use crate::request::{
        Command, Destination, Error, Lag, Link, Options, Prompt, PromptKind, Pty, hosts,
    };
    pub use crate::store::{
        Amounts, Budget, FileError, RecordFile, Records, load_any_record, load_record,
        read_any_record, read_record,
    };
}

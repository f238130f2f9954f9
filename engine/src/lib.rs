//! What Verbatim's two frontends share. Programs use `verbatim-sync` or `verbatim-async` instead.
//!
//! One owner drives each connection or child, from its first byte to its last record. Owners are
//! plain futures: a frontend's [`Runtime`] gives them threads or tasks, readiness and time, and
//! wraps the polled [`Handle`] of each call in a blocking or an async API.

mod budget;
mod call;
mod command;
mod connect;
mod destination;
mod engine;
mod error;
mod files;
mod fleet;
mod home;
mod local;
mod options;
mod pool;
mod runtime;
mod ssh;
mod store;
mod terminal;
mod transfer;
pub mod units;
mod wakers;

pub use call::{Handle, Input, Reader, describe, new_id, now};
pub use connect::Algorithms;
pub use engine::Engine;
pub use fleet::Fleet;
pub use runtime::{BoxFuture, Interest, Runtime, Timer, Watch};
pub use ssh::Socket;
pub use terminal::TerminalHandle;

/// The types that both frontends offer to their users.
pub mod api {
    pub use ssh2;
    pub use verbatim_core::{
        AnyRecord, By, Bytes, CheckError, CutBy, Dimensions, Dispatch, Escaped, Event,
        Intervention, Keep, Kind, Limit, Order, Phase, ReadError, Record, StdinEnd, Stream,
        StreamEnd, StreamError, StreamName, Tail, Target, TargetKind, TerminalRecord, Termination,
        Text, TransportError, secret, view,
    };

    pub use crate::budget::{Amounts, Budget};
    pub use crate::call::{Canceller, Lag, Live, Progress};
    pub use crate::command::Command;
    pub use crate::destination::{Destination, Resolved};
    pub use crate::error::Error;
    pub use crate::files::{
        FileError, RecordFile, load_any_record, load_record, read_any_record, read_record,
    };
    pub use crate::options::{Options, Prompt, PromptKind};
    pub use crate::terminal::Pty;
}

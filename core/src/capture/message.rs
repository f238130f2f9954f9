//! What goes into a capture, and what comes out.

use std::ops::Range;

use crate::{By, Phase, StreamName, TransportError};

/// Something that the owner of a channel or a child observed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Message<'a> {
    /// The call reached a step on the way to dispatch.
    Phase(Phase),
    /// The request left. From now on the command may have started.
    Dispatched,
    /// The command started.
    Started,
    /// The server declined the request, and nothing ran.
    Refused(TransportError),
    /// Something ran, but not as it was asked for. Reading goes on.
    SetupFailed(TransportError),
    /// Output arrived.
    Data {
        /// On which stream.
        stream: StreamName,
        /// The bytes.
        bytes: &'a [u8],
        /// False if their place relative to the other stream was not observed.
        ordered: bool,
    },
    /// A stream ended.
    EndOfStream(StreamName),
    /// The command exited.
    ExitStatus(u32),
    /// A signal killed the command.
    ExitSignal {
        /// The signal's name.
        name: &'a str,
        /// Whether it dumped core, if the source says.
        core_dumped: Option<bool>,
        /// The server's words about it, if the source passes them on.
        message: Option<&'a str>,
    },
    /// The other side closed the channel. Nothing more will come.
    Closed,
    /// SSH or the spawn failed. Nothing more will come.
    TransportFailed(TransportError),
    /// This many more bytes of input were sent.
    StdinSent(u64),
    /// The end of the input was sent.
    StdinClosed,
    /// The input's source failed.
    StdinFailed,
    /// Output may be held up, or no longer is.
    Held(Hold),
    /// Someone wants the command stopped.
    Cancel(By),
    /// Whom the owner's signals reach.
    Reach(Reach),
    /// A command of its own has run `kill` on the remote process group.
    GroupKill,
    /// That process group was seen to have no process left.
    GroupEnded,
    /// A command that is being stopped is to have no more of its grace period.
    Hurry,
    /// Time passed.
    Tick,
}

impl<'a> Message<'a> {
    /// Output whose place in the order was observed.
    pub fn data(stream: StreamName, bytes: &'a [u8]) -> Self {
        Self::Data { stream, bytes, ordered: true }
    }
}

/// Why output may be late. After an exit, this keeps delayed output from being taken for a
/// background child's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hold {
    /// Nothing holds it up.
    #[default]
    None,
    /// The owner has paused for a slow consumer, or has yet to confirm that the link is alive, so
    /// silence means nothing.
    Consumer,
    /// Output from before the exit may still be on its way. Only a grace period past the
    /// deadline ends the wait.
    Link,
}

/// Whom a signal reaches, which decides what the end of a signalled command proves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// Perhaps only the shell.
    #[default]
    Unknown,
    /// Only the shell, and the streams end with it whoever else holds them, as on Dropbear.
    Shell,
    /// The whole process group, as locally and on OpenSSH.
    Group,
    /// The whole group, even after the exit, and the owner reports [`Message::GroupEnded`].
    WatchedGroup,
}

/// A signal that a capture asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Asks the command to end.
    Term,
    /// Ends it.
    Kill,
}

impl Signal {
    /// The name without `SIG`, as SSH sends it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Term => "TERM",
            Self::Kill => "KILL",
        }
    }
}

/// Something for the owner, or its store, to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    /// A new event begins with the next `Append`.
    Seq {
        /// Its place in the observed order.
        seq: u64,
        /// Its stream.
        stream: StreamName,
    },
    /// Store these bytes, and pass them to any live subscriber.
    Append {
        /// Their stream.
        stream: StreamName,
        /// How many bytes of that stream came before them.
        offset: u64,
        /// The message's own bytes.
        bytes: &'a [u8],
    },
    /// These bytes lie between the head and the tail, and need not be kept. It comes ahead of the
    /// `Append` that causes it, so the range can cover some of that one's bytes. A stream's first
    /// has an empty range if the tail has not filled yet, and then only says where the head ends.
    Truncate {
        /// Their stream.
        stream: StreamName,
        /// Their offsets.
        range: Range<u64>,
    },
    /// Send this signal.
    Signal(Signal),
    /// Close the channel or the pipes, and report [`Message::Closed`] when that is done.
    Close,
    /// The record is ready. This comes once, and last.
    Terminate,
}

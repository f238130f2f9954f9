//! The messages of the connection protocol (RFC 4254) that both links send.

use verbatim_core::{Dimensions, Signal};

use crate::config::encode;

pub(super) const OPEN_CONFIRMATION: u8 = 91;
pub(super) const WINDOW_ADJUST: u8 = 93;
pub(super) const DATA: u8 = 94;
pub(super) const EXTENDED_DATA: u8 = 95;
pub(super) const EOF: u8 = 96;
pub(super) const CLOSE: u8 = 97;
pub(super) const REQUEST: u8 = 98;
pub(super) const SUCCESS: u8 = 99;
pub(super) const FAILURE: u8 = 100;

/// SSH_MSG_IGNORE, with no data.
pub(super) const IGNORE: &[u8] = b"\x02\0\0\0\0";

/// A server need take no packet of over 35,000 bytes, with its framing (RFC 4253, 6.1).
pub(crate) const MAX_COMMAND_LINE: usize = 34_700;

/// What to ask for when opening a channel.
#[derive(Clone, Debug)]
pub(crate) struct ChannelKind {
    pub(super) name: &'static str,
    /// The first window. TinySSH refuses a session whose window is 0.
    pub(super) window: u32,
    pub(super) details: Vec<u8>,
}

impl ChannelKind {
    pub const SESSION: Self = Self { name: "session", window: 1, details: Vec::new() };

    /// A TCP connection from the server to `host`.
    pub fn tunnel(host: &str, port: u16) -> Self {
        Self {
            name: "direct-tcpip",
            window: 0,
            details: encode![host, u32::from(port), "127.0.0.1", 65535u32],
        }
    }
}

/// A request on a channel.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    /// Runs a line, or the login shell if that is empty.
    Exec(&'a [u8]),
    Pty {
        kind: &'a str,
        size: Dimensions,
    },
    Resize(Dimensions),
    Signal(Signal),
    /// Makes a round trip. A server declines a variable once the command runs, and that is the answer.
    Probe,
    Variable {
        name: &'a str,
        value: &'a [u8],
    },
    ForwardAgent,
    Keepalive,
}

/// A request that gets an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Asked {
    Exec,
    Pty,
    Probe,
    Keepalive,
}

impl Request<'_> {
    /// The message for the channel that the server calls `recipient`, and what will be answered.
    pub(super) fn encode(self, recipient: u32) -> (Vec<u8>, Option<Asked>) {
        let cells =
            |size: Dimensions| encode![u32::from(size.columns), u32::from(size.rows), 0u32, 0u32];
        let (name, details, asked) = match self {
            Self::Exec([]) => ("shell", Vec::new(), Some(Asked::Exec)),
            Self::Exec(line) => ("exec", encode![line], Some(Asked::Exec)),
            Self::Pty { kind, size } => {
                // The list of modes is just its terminator.
                ("pty-req", [encode![kind], cells(size), encode!["\0"]].concat(), Some(Asked::Pty))
            }
            Self::Resize(size) => ("window-change", cells(size), None),
            Self::Signal(signal) => ("signal", encode![signal.name()], None),
            Self::Probe => ("env", encode!["VERBATIM_PROBE", ""], Some(Asked::Probe)),
            Self::Variable { name, value } => ("env", encode![name, value], None),
            Self::ForwardAgent => ("auth-agent-req@openssh.com", Vec::new(), None),
            Self::Keepalive => ("keepalive@openssh.com", Vec::new(), Some(Asked::Keepalive)),
        };
        ([encode![REQUEST, recipient, name, asked.is_some()], details].concat(), asked)
    }
}

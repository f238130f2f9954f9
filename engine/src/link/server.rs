//! What is known of a server's ways.

use verbatim_core::Reach;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Server {
    OpenSsh,
    Dropbear,
    Other,
}

impl Server {
    pub fn of(banner: &[u8]) -> Self {
        match banner {
            _ if banner.starts_with(b"SSH-2.0-OpenSSH") => Self::OpenSsh,
            _ if banner.starts_with(b"SSH-2.0-dropbear") => Self::Dropbear,
            _ => Self::Other,
        }
    }

    /// OpenSSH does not pass the greeting on, but these two confirm a session as no other does.
    pub fn of_session(window: u32, max_packet: u32) -> Self {
        match (window, max_packet) {
            (0, 32_768) => Self::OpenSsh,
            (_, 32_759) => Self::Dropbear,
            _ => Self::Other,
        }
    }

    pub fn reach(self) -> Reach {
        match self {
            Self::OpenSsh => Reach::Group,
            Self::Dropbear => Reach::Shell,
            Self::Other => Reach::Unknown,
        }
    }

    pub fn answers_keepalives(self) -> bool {
        self != Self::Other
    }

    /// Whether each command leads a process group of its own.
    pub fn starts_groups(self) -> bool {
        self == Self::OpenSsh
    }

    /// Some devices hang up on a second channel.
    pub fn multiplexes(self) -> bool {
        self == Self::OpenSsh
    }

    /// When a command exits, Dropbear closes every other channel whose command has yet to arrive. A
    /// call caught by that would have an unknown outcome.
    pub fn channel_limit(self) -> Option<usize> {
        (self == Self::Dropbear).then_some(1)
    }
}

/// A mistake of the caller's, found before anything was sent. A failed command, a timeout or a
/// dead host is a [`Record`](verbatim_core::Record) instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The command cannot be run as it stands.
    #[error("invalid command: {0}")]
    Command(String),
    /// The destination is not `[user@]host` or `ssh://[user@]host[:port]`.
    #[error("invalid destination: {0}")]
    Destination(String),
    /// The session cannot be adopted.
    #[error("cannot adopt the session: {0}")]
    Adoption(String),
    /// A list of hosts, or a fleet's file of records, cannot be used.
    #[error("{0}")]
    Fleet(String),
    /// The client has been closed.
    #[error("the client is closed")]
    Closed,
}

//! Where to run a command.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verbatim_core::{Target, TargetKind};

use super::Error;
use super::setting::{refuse_keys, refuse_meaningless};

/// A host, as `ssh` would be given it, with any settings that apply to it alone. A string converts
/// to one. Calls to equal destinations share connections.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Destination {
    pub(crate) name: String,
    pub(crate) user: Option<String>,
    pub(crate) port: Option<u16>,
    pub(crate) identities: Vec<PathBuf>,
    pub(crate) jump: Option<String>,
    pub(crate) options: Vec<String>,
    pub(crate) pin: Option<Pin>,
}

/// What a client's `adopt` or `resolve` has tied a destination to.
#[derive(Clone, Debug)]
pub(crate) enum Pin {
    /// An adopted session, by its number.
    Session(u64),
    /// The settings that a name once stood for, and their digest. Only their reader knows their type.
    Settings([u8; 32], Arc<dyn Any + Send + Sync>),
}

impl Pin {
    fn identity(&self) -> Result<u64, [u8; 32]> {
        match self {
            Self::Session(number) => Ok(*number),
            Self::Settings(digest, _) => Err(*digest),
        }
    }
}

impl PartialEq for Pin {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Pin {}

impl Hash for Pin {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

impl Destination {
    /// `[user@]host` or `ssh://[user@]host[:port]`, where the host may be an alias.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The login name, as `ssh -l`.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.user = Some(user.into());
        self
    }

    /// The port, as `ssh -p`.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// Adds a private key file, as `ssh -i`.
    pub fn identity(mut self, path: impl AsRef<Path>) -> Self {
        self.identities.push(path.as_ref().into());
        self
    }

    /// Jump hosts, separated by commas, as `ssh -J`.
    pub fn jump(mut self, hops: impl Into<String>) -> Self {
        self.jump = Some(hops.into());
        self
    }

    /// Adds an `ssh_config` setting such as `ConnectTimeout=5`, as `ssh -o`.
    pub fn option(mut self, setting: impl Into<String>) -> Self {
        self.options.push(setting.into());
        self
    }

    pub(crate) fn is_adopted(&self) -> bool {
        matches!(self.pin, Some(Pin::Session(_)))
    }

    /// Whether a call would accept it.
    pub fn validate(&self) -> Result<(), Error> {
        self.clone().normalized().map(drop)
    }

    /// Moves a user or port out of the name, and refuses whatever `ssh` or a `ProxyCommand`'s shell
    /// could take for more than a name.
    pub(crate) fn normalized(mut self) -> Result<Self, Error> {
        if self.is_adopted() {
            return Ok(self);
        }
        let texts =
            [&self.name].into_iter().chain(&self.user).chain(&self.jump).chain(&self.options);
        refuse_keys(texts.map(AsRef::as_ref).chain(self.identities.iter().map(AsRef::as_ref)))?;
        refuse_meaningless(&self.options)?;
        let given = std::mem::take(&mut self.name);
        let url = given.strip_prefix("ssh://").map(|rest| rest.strip_suffix('/').unwrap_or(rest));
        let (user, mut host) = match url.unwrap_or(&given).rsplit_once('@') {
            Some((user, host)) => (Some(user), host),
            None => (None, url.unwrap_or(&given)),
        };
        if url.is_some() && user.is_some_and(|user| user.contains(':')) {
            return Err(Error::Destination("a password does not belong in it".into()));
        }
        let invalid = |problem: &str| Error::Destination(format!("{given:?} {problem}"));
        if url.is_some()
            && let Some((name, port)) = host.rsplit_once(':').filter(|_| !host.ends_with(']'))
        {
            let port = port.parse().map_err(|_| invalid("has a port that is not 1 to 65535"))?;
            self.port.get_or_insert(port);
            host = name;
        }
        host = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
        self.user = self.user.or(user.map(Into::into));

        let is_plain = |text: &str, forbidden: &str| {
            !text.is_empty()
                && !text.starts_with('-')
                && !text.contains(|it: char| it.is_control() || forbidden.contains(it))
        };
        if !is_plain(host, " '`\"$\\;&<>|(){},[]") || host.len() > 255 {
            return Err(invalid("is not a host name, an address or an alias"));
        }
        if host.matches(':').count() == 1 {
            return Err(invalid("has a port; write it as ssh://host:port"));
        }
        if self.user.as_ref().is_some_and(|user| !is_plain(user, "'`\";&<>|(){}")) {
            return Err(invalid("has a user name that is empty or holds shell syntax"));
        }
        if self.port == Some(0) {
            return Err(invalid("has a port that is not 1 to 65535"));
        }
        self.name = host.into();
        Ok(self)
    }

    /// As [`normalized`](Self::normalized), for one of a list: a user or port in its own name comes
    /// before one that was given for all.
    pub(crate) fn normalized_in_list(self) -> Result<Self, Error> {
        let (user, port) = (self.user.clone(), self.port);
        self.validate()?;
        let own = Self { user: None, port: None, ..self }.normalized()?;
        Ok(Self { user: own.user.or(user), port: own.port.or(port), ..own })
    }

    /// What is known before the configuration has been read.
    pub(crate) fn target(&self) -> Target {
        let mut target = Target::new(TargetKind::Ssh);
        (target.alias, target.user, target.port) =
            (Some(self.name.clone()), self.user.clone(), self.port);
        target
    }
}

impl From<&str> for Destination {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for Destination {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl From<&String> for Destination {
    fn from(name: &String) -> Self {
        Self::new(name)
    }
}

impl From<&Destination> for Destination {
    fn from(destination: &Destination) -> Self {
        destination.clone()
    }
}

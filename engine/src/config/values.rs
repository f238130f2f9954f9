//! Settings as `ssh -G` prints them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use sha2::{Digest, Sha256};
use verbatim_core::TransportError;

use super::tokens::{LocalUser, error};
use crate::request::split_setting;

/// What can be given without `ssh` to interpret it.
const EXPLICIT: &str = "addressfamily batchmode bindaddress certificatefile connecttimeout forwardagent globalknownhostsfile \
    hashknownhosts hostkeyalias hostname identitiesonly identityagent identityfile kbdinteractiveauthentication \
    numberofpasswordprompts passwordauthentication port preferredauthentications proxycommand proxyjump \
    pubkeyauthentication sendenv serveralivecountmax serveraliveinterval stricthostkeychecking user userknownhostsfile";

/// Settings as text, by their names in lower case. The first value of each counts.
pub(crate) struct Values(BTreeMap<String, Vec<String>>);

/// Leaves out the values, since those of `SetEnv` may be secret.
impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

impl Values {
    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(format!("{:?}", self.0)).into()
    }

    pub fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut values: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for line in lines {
            let (name, value) = split_setting(line);
            values.entry(name.to_lowercase()).or_default().push(value.into());
        }
        Self(values)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn first_unknown(&self) -> Option<&str> {
        self.names().find(|name| !EXPLICIT.split(' ').any(|known| known == *name))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.get(name).into_iter().flatten().map(String::as_str)
    }

    /// The value, unless it is missing or `none`.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.eq_ignore_ascii_case("none"))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.text(name).map(|value| !matches!(&*value.to_lowercase(), "no" | "false" | "off"))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, TransportError> {
        let parse = |value: &str| {
            value.parse().map_err(|_| error("bad_config", format!("{name} cannot be {value:?}")))
        };
        self.text(name).map(parse).transpose()
    }

    pub fn seconds(&self, name: &str) -> Result<Option<Duration>, TransportError> {
        Ok(self.number::<u32>(name)?.filter(|&it| it > 0).map(|it| Duration::from_secs(it.into())))
    }

    /// `ssh -G` prints a list of paths unquoted. So every run of its words that names a file counts,
    /// and a file that does not exist yet is taken to run up to the next word that starts a path.
    pub fn paths(&self, name: &str, default: &str, local: &LocalUser) -> Vec<PathBuf> {
        let words: Vec<_> = self
            .all(name)
            .next()
            .unwrap_or(default)
            .split(' ')
            .filter(|&word| word != "none")
            .collect();
        let path = |words: &[&str]| PathBuf::from(local.expand_tilde(&words.join(" ")));
        let mut paths = Vec::new();
        for group in words.chunk_by(|_, next| !next.starts_with(['/', '~'])) {
            let runs = (0..group.len()).flat_map(|start| {
                (start + 1..=group.len()).rev().map(move |end| &group[start..end])
            });
            let found: Vec<_> =
                runs.map(path).filter(|path| path.exists() && !path.is_dir()).collect();
            paths.extend(if found.is_empty() { vec![path(group)] } else { found });
        }
        paths
    }
}

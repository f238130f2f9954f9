//! Lists of hosts, as people write them.
//!
//! ```
//! use verbatim_engine::api::hosts::HostList;
//!
//! let hosts = HostList::default().add("web[01-03],ann@db1:2222")?.exclude("web02")?.into_names();
//! assert_eq!(hosts, ["web01", "web03", "ssh://ann@db1:2222"]);
//! # Ok::<_, verbatim_engine::api::Error>(())
//! ```

mod file;
mod ranges;

use std::collections::HashSet;

use ranges::MAX_HOSTS;
pub use ranges::fold;

use super::setting::refuse_keys;
use super::{Destination, Error};

/// The most faults that an error names.
const MAX_FAULTS: usize = 20;

/// Destinations, each named once.
#[derive(Clone, Debug, Default)]
pub struct HostList {
    names: Vec<String>,
    seen: HashSet<String>,
}

/// A destination with these parts.
pub(crate) fn spell(user: Option<&str>, host: &str, port: Option<u16>) -> String {
    let user = user.map_or(String::new(), |user| format!("{user}@"));
    match port {
        Some(port) if host.contains(':') => format!("ssh://{user}[{host}]:{port}"),
        Some(port) => format!("ssh://{user}{host}:{port}"),
        None => format!("{user}{host}"),
    }
}

/// The destinations that one word stands for, which may have ranges and a `:port`.
fn destinations(word: &str) -> Result<Vec<String>, String> {
    let checked = |name: String| {
        let host = name.rsplit('@').next().unwrap_or_default();
        let has_a_port = host.matches(':').count() == 1 || host.contains("]:");
        let name =
            if has_a_port && !name.starts_with("ssh://") { format!("ssh://{name}") } else { name };
        Destination::new(&name).validate().map(|()| name).map_err(|error| error.to_string())
    };
    ranges::expand(word)?.into_iter().map(checked).collect()
}

fn host_of(name: &str) -> String {
    Destination::new(name).normalized().map_or(name.into(), |it| it.name).to_lowercase()
}

impl HostList {
    /// Adds destinations that are separated by commas, such as `web[01-12],ann@db1:2222`.
    #[expect(clippy::should_implement_trait, reason = "it can fail")]
    pub fn add(mut self, hosts: &str) -> Result<Self, Error> {
        refuse_keys([hosts.as_ref()].into_iter())?;
        for word in ranges::split(hosts) {
            let added = match word.contains(char::is_whitespace) {
                true => Err("separate hosts with commas".into()),
                false => destinations(word).and_then(|names| self.extend(names)),
            };
            added.map_err(|why| Error::Fleet(format!("bad hosts: {why}")))?;
        }
        Ok(self)
    }

    /// Adds the hosts in the `text` of a file, one to a line. An error names every bad line, each on a
    /// line that starts with the file's `name`.
    pub fn add_file(mut self, name: &str, text: &str) -> Result<Self, Error> {
        let lines = file::lines(text);
        if let Some(kind) = file::other_kind(name, &lines) {
            return Err(Error::Fleet(format!(
                "{name} looks like {kind}; give a plain list, with a host on each line"
            )));
        }
        let mut faults = Vec::new();
        for (number, words) in lines {
            let added = file::word(&words)
                .and_then(|word| destinations(&word))
                .and_then(|names| self.extend(names));
            faults.extend(added.err().map(|why| format!("{name}:{number}: {why}")));
            if faults.len() == MAX_FAULTS {
                break;
            }
        }
        if faults.is_empty() { Ok(self) } else { Err(Error::Fleet(faults.join("\n"))) }
    }

    fn extend(&mut self, names: Vec<String>) -> Result<(), String> {
        for name in names {
            if self.names.len() == MAX_HOSTS {
                return Err(format!("a list may have {MAX_HOSTS} hosts"));
            }
            if !self.seen.insert(name.to_lowercase()) {
                return Err(format!("{name} is given twice, so the command would run there twice"));
            }
            self.names.push(name);
        }
        Ok(())
    }

    /// Takes out these hosts, whatever their user and port. Each item must match some host, since a
    /// typing mistake would otherwise spare none.
    pub fn exclude(mut self, hosts: &str) -> Result<Self, Error> {
        for word in ranges::split(hosts) {
            let (before, excluded) = (self.names.len(), Selection::of(word)?);
            self.names.retain(|name| !excluded.has(name));
            if self.names.len() == before && !self.seen.iter().any(|name| excluded.has(name)) {
                return Err(Error::Fleet(format!(
                    "{word} is to be excluded, but is not among the hosts"
                )));
            }
        }
        Ok(self)
    }

    /// The destinations, in order.
    pub fn into_names(self) -> Vec<String> {
        self.names
    }
}

impl FromIterator<String> for HostList {
    fn from_iter<T: IntoIterator<Item = String>>(names: T) -> Self {
        let names = Vec::from_iter(names);
        Self { seen: names.iter().map(|name| name.to_lowercase()).collect(), names }
    }
}

/// Hosts to pick out of a list.
#[derive(Clone, Debug)]
pub struct Selection(HashSet<String>);

impl Selection {
    /// Those that are named as for [`HostList::add`].
    pub fn of(hosts: &str) -> Result<Self, Error> {
        let names = ranges::split(hosts)
            .map(destinations)
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::Fleet)?;
        Ok(Self(names.iter().flatten().map(|name| name.to_lowercase()).collect()))
    }

    /// Whether it names this destination, or its host.
    pub fn has(&self, destination: &str) -> bool {
        self.0.contains(&destination.to_lowercase()) || self.0.contains(&host_of(destination))
    }
}

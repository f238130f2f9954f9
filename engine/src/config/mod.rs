//! What a destination means, and what the user's files say: `ssh -G`, known_hosts, keys and the agent.

mod agent;
mod askpass;
mod encoding;
mod host_key;
pub(crate) mod identities;
pub(crate) mod key_file;
mod keyring;
mod known_hosts;
mod pattern;
mod query;
mod resolver;
mod route;
mod settings;
mod sharing;
mod tokens;
mod values;

pub(crate) use agent::{Agent, bind_to_stranger};
pub use askpass::askpass_is_preferred;
pub(crate) use askpass::askpass_prompter;
pub(crate) use encoding::{encode, split, split_string};
pub(crate) use host_key::{Offered, Trust};
pub(crate) use keyring::{Keyring, Passphrase};
pub(crate) use known_hosts::{Role, open_for_new_line};
pub(crate) use query::{Query, Sensitivity, SessionType};
pub(crate) use resolver::Resolver;
pub use route::Resolved;
pub(crate) use route::Route;
pub(crate) use settings::{Settings, Unknown};
pub(crate) use sharing::{Persist, Sharing};

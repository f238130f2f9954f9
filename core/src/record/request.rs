//! What was asked for, and of whom.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, Serializer};

use crate::open_enum::open_enum;
use crate::{Bytes, Escaped};

/// Bytes that are usually UTF-8. In JSON they are a string, or `{"base64": …}` when they are not.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "TextJson", into = "TextJson")]
pub struct Text(Vec<u8>);

/// A string, or the base64 of bytes that are not UTF-8.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a string, or an object with base64")]
enum TextJson {
    Utf8(String),
    Raw { base64: Bytes },
}

impl Text {
    /// The exact bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<TextJson> for Text {
    fn from(json: TextJson) -> Self {
        match json {
            TextJson::Utf8(text) => Self(text.into_bytes()),
            TextJson::Raw { base64 } => Self(base64.to_vec()),
        }
    }
}

impl From<Text> for TextJson {
    fn from(text: Text) -> Self {
        String::from_utf8(text.0)
            .map_or_else(|error| Self::Raw { base64: error.into_bytes().into() }, Self::Utf8)
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        TextJson::json_schema(generator)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.0).fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

open_enum! {
    /// How a target is reached.
    TargetKind {
        /// Over SSH.
        Ssh = "ssh",
        /// As a child process.
        Local = "local",
    }
}

open_enum! {
    /// What carried a call over SSH.
    LinkKind {
        /// libssh2, inside this process.
        Libssh2 = "libssh2",
        /// OpenSSH's `ssh`.
        OpenSsh = "openssh",
    }
}

/// Where a command was to run. A local target has only its kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Target {
    /// How it is reached.
    pub kind: TargetKind,
    /// The host as the caller named it.
    pub alias: Option<String>,
    /// The destination as a fleet's list had it, with any user and port of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    /// Its place in that fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet: Option<FleetPlace>,
    /// The login name.
    pub user: Option<String>,
    /// The name or address that the alias resolved to.
    pub host: Option<String>,
    /// The TCP port.
    pub port: Option<u16>,
    /// The SHA-256 fingerprint of the key that the server presented, if we saw it.
    pub host_key: Option<String>,
    /// The link that carried the call, or that was tried last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<LinkKind>,
    /// The jump hosts, nearest first.
    #[serde(default)]
    pub jumps: Vec<Target>,
}

impl Target {
    /// A target of which only the kind is known.
    pub fn new(kind: TargetKind) -> Self {
        Self {
            kind,
            alias: None,
            destination: None,
            fleet: None,
            user: None,
            host: None,
            port: None,
            host_key: None,
            link: None,
            jumps: vec![],
        }
    }
}

pub(super) fn serialize_target<S: Serializer>(
    target: &Option<Target>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match target {
        Some(Target { kind: kind @ TargetKind::Local, .. }) => {
            serializer.collect_map([("kind", kind)])
        }
        _ => target.serialize(serializer),
    }
}

open_enum! {
    /// How the input ended.
    StdinEnd {
        /// All of it was sent, and then its end.
        Eof = "eof",
        /// The call ended first.
        Unfinished = "unfinished",
        /// Its source failed, which cancelled the call.
        Failed = "failed",
        /// The command did not start.
        NotOpened = "not_opened",
    }
}

/// How much input was sent. The command need not have read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stdin {
    /// Bytes handed to the connection or the pipe.
    pub bytes_sent: u64,
    /// Whether that was all of it.
    pub end: StdinEnd,
}

/// Which of a fleet's calls a record is of, by which a reader can tell if others are missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FleetPlace {
    /// The same in all of the fleet's records. A retry is a fleet of its own.
    pub id: String,
    /// Its position in the list, from 0.
    pub index: usize,
    /// The length of the list.
    pub hosts: usize,
}

/// Who and where, on one line.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(describe_target(self).as_bytes()).fmt(f)
    }
}

fn describe_target(target: &Target) -> String {
    let Some(host) = target.host.as_ref().or(target.alias.as_ref()) else {
        return target.kind.to_string();
    };
    let mut text =
        target.user.as_ref().map_or_else(|| host.clone(), |user| format!("{user}@{host}"));
    text.extend(target.port.map(|port| format!(" port {port}")));
    text.extend(
        target.alias.iter().filter(|&alias| alias != host).map(|alias| format!(" ({alias})")),
    );
    text.extend(target.jumps.iter().map(|jump| format!(", via {}", describe_target(jump))));
    text
}

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StreamName;

/// How a record that is not the original was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Derived {
    /// What was done: `redaction`, or `abridgement`, which keeps less of each stream.
    pub kind: String,
    /// The output that was overwritten with `*`. Every other byte is at its original offset.
    pub masked: Vec<Masked>,
    /// The other fields in which text was overwritten.
    pub fields: Vec<String>,
}

/// A range of a stream that was overwritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Masked {
    /// The stream.
    pub stream: StreamName,
    /// The first byte, in both the original and the copy.
    pub offset: u64,
    /// The size in bytes.
    pub length: u64,
}

//! A stream as it is written, with the checks that its numbers agree.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CutBy, Keep, SpoolRef, Stream, StreamEnd, Tail};
use crate::Bytes;

/// Where a stream's data is.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Encoding {
    /// In `data`.
    Base64,
    /// In the file that `spool` names.
    Spool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct StreamJson {
    encoding: Encoding,
    /// The bytes from offset 0: all of them, or the head.
    data: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spool: Option<SpoolRef>,
    tail: Option<Tail>,
    /// Whether any bytes were discarded.
    truncated: bool,
    bytes_seen: Option<u64>,
    bytes_retained: Option<u64>,
    bytes_discarded: Option<u64>,
    end: Option<StreamEnd>,
    /// Whether it was abandoned because the caller asked to linger no longer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    end_chosen: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    policy: Option<Keep>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cut_by: Option<CutBy>,
    /// Why a spool file failed, if that is what cut it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cut_reason: Option<String>,
    /// Whether the caller set the limit of a truncated stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    limit_chosen: Option<bool>,
    /// The SHA-256 of every byte seen, in hex.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
}

impl From<Stream> for StreamJson {
    fn from(stream: Stream) -> Self {
        Self {
            bytes_retained: Some(stream.bytes_retained),
            bytes_discarded: stream.bytes_discarded,
            encoding: if stream.spool.is_some() { Encoding::Spool } else { Encoding::Base64 },
            data: stream.spool.is_none().then_some(stream.data),
            spool: stream.spool,
            tail: stream.tail,
            truncated: stream.truncated,
            bytes_seen: stream.bytes_seen,
            end: stream.end,
            end_chosen: stream.end_chosen,
            policy: stream.policy,
            cut_by: stream.cut_by,
            cut_reason: stream.cut_reason,
            limit_chosen: stream.limit_chosen,
            sha256: stream.sha256,
        }
    }
}

impl TryFrom<StreamJson> for Stream {
    type Error = String;

    fn try_from(json: StreamJson) -> Result<Self, String> {
        let data = match (json.encoding, json.data, &json.spool) {
            (Encoding::Base64, Some(data), None) => data,
            (Encoding::Spool, None, Some(_)) => Bytes::default(),
            (Encoding::Base64, ..) => return Err("base64 needs `data` and no `spool`".into()),
            (Encoding::Spool, ..) => return Err("a spool needs `spool` and no `data`".into()),
        };
        let head = json.spool.as_ref().map_or(data.len() as u64, |spool| spool.length);
        let retained = head.saturating_add(json.tail.as_ref().map_or(0, |it| it.data.len() as u64));
        let discarded = json.bytes_seen.map(|seen| seen.saturating_sub(retained));
        let stream = Self {
            data,
            bytes_retained: retained,
            bytes_discarded: json.bytes_discarded.or(discarded),
            tail: json.tail,
            truncated: json.truncated,
            bytes_seen: json.bytes_seen,
            end: json.end,
            end_chosen: json.end_chosen,
            policy: json.policy,
            cut_by: json.cut_by,
            cut_reason: json.cut_reason,
            limit_chosen: json.limit_chosen,
            sha256: json.sha256,
            spool: json.spool,
        };
        if let Some(stated) = json.bytes_retained.filter(|&stated| stated != retained) {
            return Err(format!("bytes_retained is {stated}, but the stream holds {retained}"));
        }
        if let Some(discarded) = stream.bytes_discarded {
            let total = retained.checked_add(discarded);
            if let Some(seen) = stream.bytes_seen.filter(|&seen| Some(seen) != total) {
                return Err(format!(
                    "bytes_seen is {seen}, but {retained} were retained and {discarded} discarded"
                ));
            }
            if stream.truncated != (discarded > 0) {
                let flag = stream.truncated;
                return Err(format!("truncated is {flag}, but {discarded} bytes were discarded"));
            }
        }
        if let (Some(_), Some([head, tail])) = (&stream.tail, stream.retained_ranges()) {
            let ends_the_stream = stream.bytes_seen.is_none_or(|seen| seen == tail.end);
            if !(stream.truncated && head.end < tail.start && ends_the_stream) {
                return Err(format!(
                    "the tail at {tail:?} is not the end of the stream after a gap"
                ));
            }
        }
        Ok(stream)
    }
}

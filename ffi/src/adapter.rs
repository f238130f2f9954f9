//! Parsing stdout, from a record or live.

use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use serde::de::IgnoredAny;
use verbatim_core::StreamName::Stdout;
use verbatim_core::view::{Adapter, Cause, Frame, Framer, Framing, ParseError};

use crate::handles::{get, issue};
use crate::memory::{required, slice, verbatim_item, verbatim_list};
use crate::record::verbatim_record;
use crate::settings::{self, Setting, verbatim_setting};
use crate::status::{Outcome, Stop, guard};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Bytes,
    Json,
    Lines,
    Ndjson,
    Frames,
}

fn adapter(settings: &[Setting<'_>]) -> Outcome<(Adapter, Format)> {
    let (mut adapter, mut format, mut statuses) = (Adapter::new(), Format::Bytes, Vec::new());
    for setting in settings {
        match (setting.name, setting.bytes) {
            ("format", b"bytes") => format = Format::Bytes,
            ("format", b"json") => format = Format::Json,
            ("format", b"lines") => format = Format::Lines,
            ("format", b"ndjson") => format = Format::Ndjson,
            ("format", b"frames") => format = Format::Frames,
            ("format", _) => return Err(setting.bad()),
            ("status", _) => statuses.push(setting.number()?),
            ("allow_empty", _) => {
                adapter = if setting.flag()? { adapter.allow_empty() } else { adapter }
            }
            ("start_after", marker) => adapter = adapter.start_after(marker),
            _ => return Err(setting.unknown()),
        }
    }
    Ok((if statuses.is_empty() { adapter } else { adapter.statuses(statuses) }, format))
}

/// Explains a failure, and notes its byte where the caller asked for that.
fn blame(
    error: impl std::fmt::Display,
    at: Option<u64>,
    offset: Option<&mut MaybeUninit<i64>>,
) -> Stop {
    offset.into_iter().for_each(|offset| _ = offset.write(at.map_or(-1, u64::cast_signed)));
    Stop::outcome(error)
}

/// Checks that stdout is the command's whole answer and is in a format, and gives its pieces, as a
/// list that is the caller's to free. Otherwise gives `VERBATIM_ERROR_OUTCOME`, and sets
/// `error_offset`, unless that is null, to the byte at fault or to -1. Thread-safe.
///
/// Settings: `format` (`bytes`, `json`, `lines`, `ndjson`, or `frames` behind 4-byte big-endian
/// lengths), `status` (one to accept instead of 0; may be repeated), `allow_empty`, `start_after`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_record_parse(
    record: *const verbatim_record,
    settings: *const verbatim_setting,
    count: usize,
    pieces: Option<&mut MaybeUninit<verbatim_list>>,
    error_offset: Option<&mut MaybeUninit<i64>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (adapter, format) = adapter(&unsafe { settings::read(settings, count) }?)?;
        let (out, owner) = (required(pieces)?, get(record)?);
        let record = owner.structured()?;
        let item = |frame: Frame<&[u8]>| verbatim_item::new(Stdout, frame.offset, frame.bytes);
        let all = |framing| Ok(adapter.frames(record, framing)?.into_iter().map(item).collect());
        let parse = || -> Result<Vec<_>, ParseError> {
            match format {
                Format::Bytes => Ok(vec![item(adapter.payload(record)?)]),
                Format::Json => {
                    adapter.json::<IgnoredAny>(record)?;
                    Ok(vec![item(adapter.json_payload(record)?)])
                }
                Format::Lines => {
                    let offset = |line: &str| {
                        (line.as_ptr().addr() - record.stdout.data.as_ptr().addr()) as u64
                    };
                    Ok(adapter
                        .lines(record)?
                        .iter()
                        .map(|it| verbatim_item::new(Stdout, offset(it), it.as_bytes()))
                        .collect())
                }
                Format::Ndjson => all(Framing::JsonLines),
                Format::Frames => all(Framing::LengthPrefixed),
            }
        };
        out.write(verbatim_list::new(
            parse().map_err(|error| blame(&error, error.offset(), error_offset))?,
            owner.clone(),
        ));
        Ok(())
    })
}

/// Cuts a live stdout into messages, which are provisional until `verbatim_framer_finish`.
pub struct verbatim_framer {
    adapter: Adapter,
    framer: Mutex<Framer>,
}

impl verbatim_framer {
    fn step(
        &self,
        step: impl FnOnce(&mut Framer) -> Result<Vec<Frame>, Cause>,
        offset: Option<&mut MaybeUninit<i64>>,
    ) -> Outcome<verbatim_list> {
        let frames = step(&mut self.framer.lock().unwrap_or_else(PoisonError::into_inner));
        let frames = frames.map_err(|cause| blame(&cause, cause.offset(), offset))?;
        Ok(verbatim_list::new(
            frames.iter().map(|it| verbatim_item::new(Stdout, it.offset, &it.bytes)).collect(),
            frames,
        ))
    }
}

/// Makes a framer, which is the caller's to free. The settings are those of
/// `verbatim_record_parse`, with the format `ndjson` or `frames`. Thread-safe, as is the framer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_framer_new(
    settings: *const verbatim_setting,
    count: usize,
    framer: Option<&mut MaybeUninit<*mut verbatim_framer>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, (adapter, format)) =
            (required(framer)?, adapter(&unsafe { settings::read(settings, count) }?)?);
        let framer = Mutex::new(adapter.live(match format {
            Format::Ndjson => Framing::JsonLines,
            Format::Frames => Framing::LengthPrefixed,
            _ => return Err(Stop::invalid("a framer's format is ndjson or frames")),
        }));
        out.write(issue(verbatim_framer { adapter, framer }));
        Ok(())
    })
}

/// Takes the chunk of stdout at `offset`, and gives the messages that it completes. Ownership and
/// errors are as for `verbatim_record_parse`. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_framer_push(
    framer: *const verbatim_framer,
    offset: u64,
    data: *const u8,
    length: usize,
    messages: Option<&mut MaybeUninit<verbatim_list>>,
    error_offset: Option<&mut MaybeUninit<i64>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, chunk) = (required(messages)?, unsafe { slice(data, length) }?);
        out.write(get(framer)?.step(|framer| Ok(framer.push(offset, chunk)?), error_offset)?);
        Ok(())
    })
}

/// Checks how the command ended and that no output was missed, and gives any last message.
/// Ownership and errors are as for `verbatim_record_parse`. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_framer_finish(
    framer: *const verbatim_framer,
    record: *const verbatim_record,
    messages: Option<&mut MaybeUninit<verbatim_list>>,
    error_offset: Option<&mut MaybeUninit<i64>>,
) -> i32 {
    guard(|| {
        let (out, it, record) = (required(messages)?, get(framer)?, get(record)?);
        let record = record.structured()?;
        out.write(it.step(
            |framer| it.adapter.finish(framer, record).map_err(|error| error.cause),
            error_offset,
        )?);
        Ok(())
    })
}

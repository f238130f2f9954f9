//! Finished records.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::OnceLock;

use verbatim_core::{AnyRecord, Record};

use crate::handles::{get, issue};
use crate::memory::{path, prefault, required, slice, stream_name, string, verbatim_bytes};
use crate::status::{Outcome, Stop, guard};

/// What happened when a command ran. It never changes, and outlives its call and its client.
pub struct verbatim_record {
    pub any: AnyRecord,
    names: OnceLock<[Option<CString>; 8]>,
}

impl verbatim_record {
    pub fn issue(any: AnyRecord) -> *mut Self {
        issue(Self { any, names: OnceLock::new() })
    }

    pub fn structured(&self) -> Outcome<&Record> {
        match &self.any {
            AnyRecord::Structured(record) => Ok(record),
            AnyRecord::Terminal(_) => Err(Stop::invalid(verbatim_core::ReadError::Terminal)),
        }
    }

    /// The strings of `verbatim_ending`, then the ends of the two streams.
    fn names(&self) -> [*const c_char; 8] {
        let names = self.names.get_or_init(|| {
            let record = self.any.view().facts();
            let (error, summary) = (record.transport_error.as_ref(), record.to_string());
            let [stdout, stderr] = [&record.stdout, &record.stderr]
                .map(|stream| stream.end.as_ref().map(|end| end.as_str()));
            [
                Some(record.termination.kind.as_str()),
                record.termination.exit_signal.as_deref(),
                error.map(|error| error.phase.as_str()),
                error.map(|error| &*error.code),
                error.map(|error| &*error.message),
                Some(&summary),
                stdout,
                stderr,
            ]
            .map(|name| {
                name.map(|name| CString::new(name.replace('\0', r"\0")).unwrap_or_default())
            })
        });
        names.each_ref().map(|name| name.as_ref().map_or(std::ptr::null(), |name| name.as_ptr()))
    }
}

/// How a command ended. The view `outline` has every other fact.
#[repr(C)]
pub struct verbatim_ending {
    /// `exit`, `signal`, `unknown`, `timeout`, `cancelled` or `transport_error`.
    pub kind: *const c_char,
    /// The signal's name, or null.
    pub exit_signal: *const c_char,
    /// The step in which SSH or the spawn failed, or null.
    pub error_phase: *const c_char,
    /// A stable name for that failure, or null.
    pub error_code: *const c_char,
    /// Its cause and cure, or null.
    pub error_message: *const c_char,
    /// The ending in words that follow "the command".
    pub summary: *const c_char,
    /// The status if `has_exit_status`. Otherwise it is meaningless, but never 0.
    pub exit_status: u32,
    /// Whether a status arrived.
    pub has_exit_status: bool,
    /// Whether the command exited with status 0, the transport held, and both streams ended or were
    /// left by the caller's choice.
    pub success: bool,
    /// Whether the command certainly did not start.
    pub retry_safe: bool,
    /// Whether it was sent, and nothing shows that all of it has ended.
    pub may_be_running: bool,
    /// Whether this is a terminal's record, whose one stream is `VERBATIM_STDOUT`.
    pub is_terminal: bool,
}

/// What was kept of a stream.
#[repr(C)]
pub struct verbatim_stream {
    /// The bytes from offset 0: all of them, or the head.
    pub data: verbatim_bytes,
    /// The last bytes, after a gap. Empty if there are none.
    pub tail: verbatim_bytes,
    /// Where the tail lay.
    pub tail_offset: u64,
    /// `eof`, `abandoned`, `lost`, `not_opened`, or null if that is unknown.
    pub end: *const c_char,
    /// Whether any bytes were discarded.
    pub truncated: bool,
}

/// Describes the ending. The strings are borrowed from the record. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_record_ending(
    record: *const verbatim_record,
    ending: Option<&mut MaybeUninit<verbatim_ending>>,
) -> i32 {
    guard(|| {
        let (out, record) = (required(ending)?, get(record)?);
        let (facts, [kind, exit_signal, error_phase, error_code, error_message, summary, ..]) =
            (record.any.view().facts(), record.names());
        out.write(verbatim_ending {
            kind,
            exit_signal,
            error_phase,
            error_code,
            error_message,
            summary,
            exit_status: facts.termination.exit_status.unwrap_or(u32::MAX),
            has_exit_status: facts.termination.exit_status.is_some(),
            success: facts.success(),
            retry_safe: facts.retry_safe(),
            may_be_running: facts.may_be_running(),
            is_terminal: record.structured().is_err(),
        });
        Ok(())
    })
}

/// Gives `VERBATIM_ERROR_OUTCOME` unless the command succeeded and no limit that the caller did not
/// set has cut its stdout. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_record_check(record: *const verbatim_record) -> i32 {
    guard(|| get(record)?.any.view().facts().clone().check().map(drop).map_err(Stop::outcome))
}

/// Describes what was kept of a stream. Everything is borrowed from the record, spools included,
/// and nothing is copied. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_record_stream(
    record: *const verbatim_record,
    stream: u32,
    kept: Option<&mut MaybeUninit<verbatim_stream>>,
) -> i32 {
    guard(|| {
        let (out, record, name) = (required(kept)?, get(record)?, stream_name(stream)?);
        let stream = record.any.view().facts().stream(name);
        let (tail_offset, tail) =
            stream.tail.as_ref().map_or((0, &[][..]), |tail| (tail.offset, &tail.data));
        let (data, end) = (stream.data[..].into(), record.names()[6 + name as usize]);
        out.write(verbatim_stream {
            data,
            tail: tail.into(),
            tail_offset,
            end,
            truncated: stream.truncated,
        });
        Ok(())
    })
}

/// Gives a whole stream, borrowed from the record, or `VERBATIM_ERROR_OUTCOME` if it was cut or was
/// not seen to end. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_record_bytes(
    record: *const verbatim_record,
    stream: u32,
    bytes: Option<&mut MaybeUninit<verbatim_bytes>>,
) -> i32 {
    guard(|| {
        let (out, record) = (required(bytes)?, get(record)?);
        out.write(
            record
                .any
                .view()
                .facts()
                .stream(stream_name(stream)?)
                .bytes()
                .map_err(Stop::outcome)?
                .into(),
        );
        Ok(())
    })
}

/// Copies a whole stream, which fails as `verbatim_record_bytes` does, into `length` bytes of new
/// memory; that must be the stream's length. Unlike `memcpy`, this leaves no spool resident
/// beside the copy. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_record_copy(
    record: *const verbatim_record,
    stream: u32,
    destination: *mut u8,
    length: usize,
) -> i32 {
    guard(|| {
        let record = get(record)?;
        let stream = record.any.view().facts().stream(stream_name(stream)?);
        if stream.bytes().map_err(Stop::outcome)?.len() != length {
            return Err(Stop::invalid("that is not the stream's length"));
        }
        let mut rest = required(NonNull::new(destination))?;
        stream.data.scan(|window| {
            prefault(rest.as_ptr(), window.len());
            // SAFETY: By the header's contract there is room for `length` bytes, which is all of them.
            unsafe {
                rest.as_ptr().copy_from_nonoverlapping(window.as_ptr(), window.len());
                rest = rest.add(window.len());
            }
            Ok(())
        })
    })
}

/// Loads the record in a file. Spool files are looked for in `spool_dir`, or beside it if that is
/// null. The record is the caller's to free. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_record_load(
    file: *const c_char,
    spool_dir: *const c_char,
    record: Option<&mut MaybeUninit<*mut verbatim_record>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, file, spool_dir) =
            unsafe { (required(record)?, required(string(file))?, string(spool_dir)) };
        out.write(verbatim_record::issue(verbatim_sync::load_any_record(
            path(file),
            spool_dir.map(path),
        )?));
        Ok(())
    })
}

/// Reads a record from JSON. `spool_dir` may be null. The record is the caller's to free. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_record_from_json(
    json: *const u8,
    length: usize,
    spool_dir: *const c_char,
    record: Option<&mut MaybeUninit<*mut verbatim_record>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (out, json, spool_dir) =
            unsafe { (required(record)?, slice(json, length)?, string(spool_dir)) };
        out.write(verbatim_record::issue(verbatim_sync::read_any_record(
            json,
            spool_dir.map(path),
        )?));
        Ok(())
    })
}

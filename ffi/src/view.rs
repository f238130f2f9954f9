//! Ways to read a record.

use std::ffi::c_char;
use std::io::{self, Write};
use std::mem::MaybeUninit;

use verbatim_core::view::{Budgets, Pattern, View};
use verbatim_sync::RecordFile;

use crate::handles::get;
use crate::memory::{
    path, required, stream_name, string, verbatim_buffer, verbatim_item, verbatim_list,
};
use crate::record::verbatim_record;
use crate::settings::{self, Setting, verbatim_setting};
use crate::status::{Outcome, Stop, guard};

type Writer<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

fn writer<'a>(view: View<'a>, name: &[u8], settings: &[Setting<'_>]) -> Outcome<Writer<'a>> {
    let (mut budgets, mut patterns) = (Budgets::default(), Vec::new());
    for setting in settings {
        match (name, setting.name) {
            (b"excerpt", "stdout") => budgets.stdout = setting.number()?,
            (b"excerpt", "stderr") => budgets.stderr = setting.number()?,
            (b"redacted", "pattern") => {
                patterns.push(Pattern::regex(setting.text()?).map_err(Stop::invalid)?)
            }
            _ => return Err(setting.unknown()),
        }
    }
    Ok(match name {
        b"json" => Box::new(move |out| view.write_json(out)),
        b"inline_json" => Box::new(move |out| view.write_inline_json(out)),
        b"outline" => Box::new(move |out| out.write_all(&view.outline_json())),
        b"transcript" => Box::new(move |out| view.write_transcript(out)),
        b"excerpt" => Box::new(move |out| out.write_all(view.excerpt(budgets).as_bytes())),
        b"redacted" if patterns.is_empty() => {
            return Err(Stop::invalid("a redaction needs a pattern"));
        }
        b"redacted" => {
            let redaction = view.redact(&patterns).map_err(Stop::invalid)?;
            Box::new(move |out| redaction.write_json(out))
        }
        _ => return Err(Stop::invalid(format_args!("\"{}\" is not a view", name.escape_ascii()))),
    })
}

/// Gives a view of a record as UTF-8, which is the caller's to free. Thread-safe.
///
/// - `json`: the record. `inline_json`: the same with no reference to a spool file.
/// - `outline`: the record's JSON with every `data` empty.
/// - `transcript`: text for a person.
/// - `excerpt`: text for an agent. Settings: `stdout` and `stderr`, the bytes to show of each.
/// - `redacted`: the JSON of a copy in which each `pattern` is overwritten.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_record_view(
    record: *const verbatim_record,
    view: *const c_char,
    settings: *const verbatim_setting,
    count: usize,
    text: Option<&mut MaybeUninit<verbatim_buffer>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (name, settings) =
            unsafe { (required(string(view))?, settings::read(settings, count)?) };
        let (out, record, mut text) = (required(text)?, get(record)?, Vec::new());
        writer(record.any.view(), name, &settings)?(&mut text)?;
        out.write(text.into());
        Ok(())
    })
}

/// Writes a view, such as `json`, to a private file, without holding it in memory. The file
/// replaces an older one only when it is whole. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_record_save(
    record: *const verbatim_record,
    view: *const c_char,
    settings: *const verbatim_setting,
    count: usize,
    file: *const c_char,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let (name, settings, file) = unsafe {
            (required(string(view))?, settings::read(settings, count)?, required(string(file))?)
        };
        let record = get(record)?;
        let write = writer(record.any.view(), name, &settings)?;
        Ok(RecordFile::create(path(file))?.save_with(write)?)
    })
}

/// Finds the first `limit` matches of a regular expression, in stdout and then stderr. The list is
/// the caller's to free. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_record_search(
    record: *const verbatim_record,
    pattern: *const c_char,
    limit: usize,
    hits: Option<&mut MaybeUninit<verbatim_list>>,
) -> i32 {
    guard(|| {
        // SAFETY: The header's contract.
        let pattern =
            str::from_utf8(required(unsafe { string(pattern) })?).map_err(Stop::invalid)?;
        let (out, record, pattern) =
            (required(hits)?, get(record)?, Pattern::regex(pattern).map_err(Stop::invalid)?);
        let view = record.any.view();
        let items = view.search(&pattern).take(limit).map(|hit| verbatim_item {
            seq: hit.seq.unwrap_or(0),
            ..verbatim_item::new(hit.stream, hit.offset, view.matched(&hit))
        });
        out.write(verbatim_list::new(items.collect(), record.clone()));
        Ok(())
    })
}

/// Gives up to `limit` of the lines that were kept of a stream, from the offset `start` on. The
/// list is the caller's to free. Thread-safe.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_record_lines(
    record: *const verbatim_record,
    stream: u32,
    start: u64,
    limit: usize,
    lines: Option<&mut MaybeUninit<verbatim_list>>,
) -> i32 {
    guard(|| {
        let (out, record, name) = (required(lines)?, get(record)?, stream_name(stream)?);
        let lines = record.any.view().facts().stream(name).lines_from(start).take(limit);
        let items = lines.map(|line| verbatim_item {
            finished: line.finished,
            ..verbatim_item::new(name, line.offset, &line.bytes)
        });
        out.write(verbatim_list::new(items.collect(), record.clone()));
        Ok(())
    })
}

//! Banners, and the trace of connections.

use std::ffi::{CString, c_char};
use std::sync::{PoisonError, RwLock};

use log::{Level, LevelFilter, Log, Metadata, Record};

/// A level: nothing is logged.
pub const VERBATIM_LOG_OFF: i32 = 0;
/// A level: what servers say while logging in, such as a banner with a sign-in link.
pub const VERBATIM_LOG_INFO: i32 = 1;
/// A level: also the link and why, the address, each key offered, and each method's answer.
pub const VERBATIM_LOG_DEBUG: i32 = 2;

/// Takes one line, which starts with the host's name, holds no secret, and lasts until it returns. It
/// runs on threads of the library's, several at once, and should not block.
pub type verbatim_logger =
    Option<unsafe extern "C" fn(context: usize, level: i32, line: *const c_char)>;

struct Forwarder(RwLock<(verbatim_logger, usize)>);

static FORWARDER: Forwarder = Forwarder(RwLock::new((None, 0)));

impl Log for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("verbatim")
    }

    fn log(&self, record: &Record<'_>) {
        let (logger, context) = *self.0.read().unwrap_or_else(PoisonError::into_inner);
        let Some(logger) = logger.filter(|_| self.enabled(record.metadata())) else { return };
        let level =
            if record.level() <= Level::Info { VERBATIM_LOG_INFO } else { VERBATIM_LOG_DEBUG };
        let line = CString::new(record.args().to_string()).unwrap_or_default();
        // SAFETY: The caller vouched for the callback, and the line outlives it.
        unsafe { logger(context, level, line.as_ptr()) };
    }

    fn flush(&self) {}
}

/// Sends every client's lines up to `level` to `logger`, which is given `context`. Both must stay
/// usable for as long as a login may be in progress. Thread-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn verbatim_set_logger(level: i32, logger: verbatim_logger, context: usize) {
    *FORWARDER.0.write().unwrap_or_else(PoisonError::into_inner) = (logger, context);
    // It fails only if it has been set before.
    let _ = log::set_logger(&FORWARDER);
    log::set_max_level(match level {
        ..=VERBATIM_LOG_OFF => LevelFilter::Off,
        VERBATIM_LOG_INFO => LevelFilter::Info,
        _ => LevelFilter::Debug,
    });
}

//! Statuses, and the one guard that every function runs behind.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use verbatim_sync::secret::withhold_key;
use verbatim_sync::{Error, FileError};

/// It worked.
pub const VERBATIM_OK: i32 = 0;
/// The timeout passed first. Nothing was lost; try again.
pub const VERBATIM_PENDING: i32 = 1;
/// There are no more events, records or output.
pub const VERBATIM_END: i32 = 2;
/// A pointer that is needed is null.
pub const VERBATIM_ERROR_NULL: i32 = -1;
/// A handle has been freed, is of the wrong kind, or is a call from before a `fork`.
pub const VERBATIM_ERROR_HANDLE: i32 = -2;
/// A setting or an argument is wrong. Nothing was sent.
pub const VERBATIM_ERROR_INVALID: i32 = -3;
/// The client has been closed, or the call takes no more input.
pub const VERBATIM_ERROR_CLOSED: i32 = -4;
/// A file could not be read or written.
pub const VERBATIM_ERROR_IO: i32 = -5;
/// The JSON is not a valid record.
pub const VERBATIM_ERROR_RECORD: i32 = -6;
/// The record does not show what was asked for: a success, a whole stream or parsable output.
pub const VERBATIM_ERROR_OUTCOME: i32 = -7;
/// A bug in Verbatim.
pub const VERBATIM_ERROR_PANIC: i32 = -8;

/// Any status but `VERBATIM_OK`.
pub struct Stop(pub i32, pub String);

pub type Outcome<T = ()> = Result<T, Stop>;

impl Stop {
    pub fn new(status: i32, message: impl Display) -> Self {
        Self(status, withhold_key(message.to_string()))
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(VERBATIM_ERROR_INVALID, message)
    }

    pub fn outcome(message: impl Display) -> Self {
        Self::new(VERBATIM_ERROR_OUTCOME, message)
    }

    pub fn quiet(status: i32) -> Self {
        Self(status, String::new())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::new(
            if error == Error::Closed { VERBATIM_ERROR_CLOSED } else { VERBATIM_ERROR_INVALID },
            error,
        )
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::new(VERBATIM_ERROR_IO, error)
    }
}

impl From<FileError> for Stop {
    fn from(error: FileError) -> Self {
        Self::new(
            if matches!(error, FileError::Io(_)) {
                VERBATIM_ERROR_IO
            } else {
                VERBATIM_ERROR_RECORD
            },
            error,
        )
    }
}

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

pub fn guard(body: impl FnOnce() -> Outcome) -> i32 {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let words =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Stop::new(
            VERBATIM_ERROR_PANIC,
            format_args!("a bug in Verbatim: {}", words.unwrap_or("a panic")),
        ))
    });
    let Err(Stop(status, message)) = outcome else { return VERBATIM_OK };
    if status < 0 {
        let _ = LAST_ERROR.try_with(|last| {
            last.replace(CString::new(message.replace('\0', r"\0")).unwrap_or_default())
        });
    }
    status
}

/// Explains this thread's latest error, in UTF-8. The text is the library's, and lasts until this
/// thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn verbatim_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[test]
fn a_panic_becomes_a_status() {
    assert_eq!(guard(|| panic!("oh no")), VERBATIM_ERROR_PANIC);
    assert_eq!(LAST_ERROR.take().to_str(), Ok("a bug in Verbatim: oh no"));
}

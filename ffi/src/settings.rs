//! Settings by name, so that new ones change no structure.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;
use std::time::Duration;

use crate::memory::{required, slice, string};
use crate::status::{Outcome, Stop};

/// One setting. Numbers are decimal, times are in seconds and may have a fraction, and flags are
/// `0` or `1`. A function refuses a name that it does not know, and a second command or source of
/// input. Of any other setting that takes one value, the last counts.
#[repr(C)]
pub struct verbatim_setting {
    /// Its name.
    pub name: *const c_char,
    /// Its value.
    pub value: *const c_char,
    /// The value's length, or `SIZE_MAX` if it is a terminated string, as `VERBATIM_TEXT` sets it.
    pub length: usize,
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// # Safety
/// `settings` is null or points to `count` settings, whose pointers are null or valid for `'a`.
pub unsafe fn read<'a>(
    settings: *const verbatim_setting,
    count: usize,
) -> Outcome<Vec<Setting<'a>>> {
    // SAFETY: As above.
    unsafe {
        let read_one = |it: &verbatim_setting| {
            let name = str::from_utf8(required(string(it.name))?).map_err(Stop::invalid)?;
            let bytes = if it.length == usize::MAX {
                required(string(it.value))?
            } else {
                slice(it.value.cast(), it.length)?
            };
            Ok(Setting { name, bytes })
        };
        slice(settings, count)?.iter().map(read_one).collect()
    }
}

impl<'a> Setting<'a> {
    pub fn os(&self) -> &'a OsStr {
        OsStr::from_bytes(self.bytes)
    }

    pub fn text(&self) -> Outcome<&'a str> {
        str::from_utf8(self.bytes)
            .map_err(|_| Stop::invalid(format_args!("{} is not UTF-8", self.name)))
    }

    pub fn number<T: FromStr>(&self) -> Outcome<T> {
        self.text()?.parse().map_err(|_| self.bad())
    }

    pub fn flag(&self) -> Outcome<bool> {
        [b"0", b"1"]
            .iter()
            .position(|it| *it == self.bytes)
            .map(|bit| bit == 1)
            .ok_or_else(|| self.bad())
    }

    pub fn seconds(&self) -> Outcome<Duration> {
        Duration::try_from_secs_f64(self.number()?).map_err(|_| self.bad())
    }

    pub fn bad(&self) -> Stop {
        Stop::invalid(format_args!("{} cannot be \"{}\"", self.name, self.bytes.escape_ascii()))
    }

    pub fn unknown(&self) -> Stop {
        Stop::invalid(format_args!("{:?} is not a setting here", self.name))
    }
}

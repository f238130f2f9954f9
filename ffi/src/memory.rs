//! Memory that crosses the boundary.

use std::any::Any;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use verbatim_core::StreamName;

use crate::handles::issue;
use crate::status::{Outcome, Stop, VERBATIM_ERROR_NULL};

/// Standard output, or a terminal's one stream.
pub const VERBATIM_STDOUT: u32 = 0;
/// Standard error.
pub const VERBATIM_STDERR: u32 = 1;

/// Borrowed bytes, with no terminator.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct verbatim_bytes {
    /// May be null if `length` is 0.
    pub data: *const u8,
    /// How many.
    pub length: usize,
}

/// Bytes that are the caller's, to be freed with `verbatim_free(owner)`. A NUL follows them.
#[repr(C)]
pub struct verbatim_buffer {
    /// The bytes.
    pub bytes: verbatim_bytes,
    /// The handle that keeps them alive.
    pub owner: *mut c_void,
}

/// A hit, a line or a message.
#[repr(C)]
pub struct verbatim_item {
    /// Its bytes.
    pub bytes: verbatim_bytes,
    /// Where they start in their stream.
    pub offset: u64,
    /// The event in which a hit starts, or 0 if that is not known.
    pub seq: u64,
    /// `VERBATIM_STDOUT` or `VERBATIM_STDERR`.
    pub stream: u32,
    /// False for a line that has no end.
    pub finished: bool,
}

/// Items that are the caller's, to be freed with `verbatim_free(owner)`.
#[repr(C)]
pub struct verbatim_list {
    /// The items.
    pub items: *const verbatim_item,
    /// How many.
    pub count: usize,
    /// The handle that keeps them and their bytes alive.
    pub owner: *mut c_void,
}

// SAFETY: An item only points to bytes that never change, and that its list keeps alive.
unsafe impl Send for verbatim_item {}
// SAFETY: As above.
unsafe impl Sync for verbatim_item {}

impl From<&[u8]> for verbatim_bytes {
    fn from(bytes: &[u8]) -> Self {
        Self {
            data: if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr() },
            length: bytes.len(),
        }
    }
}

impl From<Vec<u8>> for verbatim_buffer {
    fn from(mut bytes: Vec<u8>) -> Self {
        bytes.push(0);
        Self { bytes: bytes[..bytes.len() - 1].into(), owner: issue(bytes).cast() }
    }
}

impl verbatim_item {
    pub fn new(stream: StreamName, offset: u64, bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), offset, seq: 0, stream: stream as u32, finished: true }
    }
}

impl verbatim_list {
    /// `source` holds the bytes that `items` point to.
    pub fn new(items: Vec<verbatim_item>, source: impl Any + Send + Sync) -> Self {
        Self { items: items.as_ptr(), count: items.len(), owner: issue((items, source)).cast() }
    }
}

/// Checked before any work, so that nothing runs whose result would be lost.
pub fn required<T>(pointer: Option<T>) -> Outcome<T> {
    pointer.ok_or_else(|| Stop::new(VERBATIM_ERROR_NULL, "a pointer that is needed is null"))
}

pub fn stream_name(stream: u32) -> Outcome<StreamName> {
    match stream {
        VERBATIM_STDOUT => Ok(StreamName::Stdout),
        VERBATIM_STDERR => Ok(StreamName::Stderr),
        _ => Err(Stop::invalid(format_args!("{stream} is not a stream"))),
    }
}

/// # Safety
/// `start` is null, or points to `count` values that outlive `'a`.
pub unsafe fn slice<'a, T>(start: *const T, count: usize) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: As above.
    required((!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, count) }))
}

/// # Safety
/// `start` is null, or a terminated string that outlives `'a`.
pub unsafe fn string<'a>(start: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: As above.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_bytes())
}

/// Filling new memory is mostly page faults, which are cheaper all at once.
pub fn prefault(start: *mut u8, length: usize) {
    if length < 64 << 10 {
        return;
    }
    #[cfg(target_os = "linux")]
    // SAFETY: This advice changes no contents, and may be refused.
    unsafe {
        let into_page = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = start.wrapping_sub(into_page).cast();
        libc::madvise(page, into_page + length, libc::MADV_POPULATE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = start;
}

pub fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// Writes the result of `make`, which does not run if there is nowhere to put it.
pub fn put<T>(
    out: Option<&mut std::mem::MaybeUninit<T>>,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    required(out)?.write(make()?);
    Ok(())
}

/// A copy of what may be many megabytes. Most of that time goes on page faults, unless the pages are huge.
pub fn copy_large(bytes: &[u8]) -> Vec<u8> {
    let mut copy = Vec::<u8>::with_capacity(bytes.len());
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = copy.as_ptr().align_offset(HUGE_PAGE);
        if let Some(length @ HUGE_PAGE..) = bytes.len().checked_sub(skipped) {
            // SAFETY: The range lies inside the allocation, and this advice changes no contents.
            unsafe {
                libc::madvise(copy.as_mut_ptr().add(skipped).cast(), length, libc::MADV_HUGEPAGE)
            };
        }
    }
    copy.extend_from_slice(bytes);
    copy
}

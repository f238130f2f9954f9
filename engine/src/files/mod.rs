//! Records on disk.

mod load;
mod save;

use std::path::Path;

pub use load::{FileError, load_any_record, load_record, read_any_record, read_record};
pub use save::RecordFile;

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

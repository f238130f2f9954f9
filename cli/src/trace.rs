//! Banners, and the trace of `-v`, on stderr.

use indicatif::ProgressBar;
use log::{LevelFilter, Log, Metadata, Record};

use crate::exit;

struct Trace(ProgressBar);

impl Log for Trace {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("verbatim")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            self.0.suspend(|| exit::say(record.args()));
        }
    }

    fn flush(&self) {}
}

pub fn start(level: LevelFilter, progress: ProgressBar) {
    if log::set_logger(Box::leak(Box::new(Trace(progress)))).is_ok() {
        log::set_max_level(level);
    }
}

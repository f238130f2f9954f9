//! Our own stderr, which is bounded and never waited for.

use std::fmt::Display;
use std::sync::mpsc::{SyncSender, sync_channel};

const MAX_LINES: usize = 1000;
const MAX_CHARACTERS: usize = 300;

#[derive(Clone)]
pub struct Log(SyncSender<String>);

impl Log {
    pub fn start(say: fn(String)) -> Self {
        let (sender, lines) = sync_channel::<String>(64);
        std::thread::spawn(move || {
            lines.iter().take(MAX_LINES).for_each(say);
            if lines.recv().is_ok() {
                say("nothing more will be logged".into());
            }
        });
        Self(sender)
    }

    /// Logs what servers say while we log in, unless the program has a logger already.
    pub fn take_banners(&self) {
        if log::set_logger(Box::leak(Box::new(self.clone()))).is_ok() {
            log::set_max_level(log::LevelFilter::Info);
        }
    }

    /// The line is dropped if no one is reading.
    pub fn say(&self, line: impl Display) {
        let _ = self.0.try_send(line.to_string().chars().take(MAX_CHARACTERS).collect());
    }
}

impl log::Log for Log {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("verbatim")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            self.say(record.args());
        }
    }

    fn flush(&self) {}
}

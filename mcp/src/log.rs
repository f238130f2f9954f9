//! Our own stderr, which is bounded and never waited for.

use std::fmt::Display;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

const MAX_LINES: usize = 1000;
const MAX_CHARACTERS: usize = 300;
const LAST_WORDS: Duration = Duration::from_millis(100);

enum Item {
    Line(String),
    /// Dropped once the lines before it have been said.
    Mark(#[expect(dead_code)] SyncSender<()>),
}

#[derive(Clone)]
pub struct Log(SyncSender<Item>);

impl Log {
    pub fn start(say: fn(String)) -> Self {
        let (sender, items) = sync_channel(256);
        std::thread::spawn(move || {
            let mut lines = items
                .iter()
                .filter_map(|it| if let Item::Line(line) = it { Some(line) } else { None });
            lines.by_ref().take(MAX_LINES).for_each(say);
            if lines.next().is_some() {
                say("nothing more will be logged".into());
            }
        });
        Self(sender)
    }

    /// Waits a moment for what has been logged to be said.
    pub fn drain(&self) {
        let (mark, passed) = sync_channel(0);
        drop(self.0.try_send(Item::Mark(mark)));
        let _ = passed.recv_timeout(LAST_WORDS);
    }

    /// Logs what servers say while we log in, unless the program has a logger already.
    pub fn take_banners(&self) {
        if log::set_logger(Box::leak(Box::new(self.clone()))).is_ok() {
            log::set_max_level(log::LevelFilter::Info);
        }
    }

    /// The line is dropped if no one is reading.
    pub fn say(&self, line: impl Display) {
        let _ =
            self.0.try_send(Item::Line(line.to_string().chars().take(MAX_CHARACTERS).collect()));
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

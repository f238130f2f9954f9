//! Our own stderr, which is bounded and never waited for.

use std::fmt::Display;
use std::sync::mpsc::{SyncSender, sync_channel};

const MAX_LINES: usize = 1000;
const MAX_CHARACTERS: usize = 300;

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

    /// The line is dropped if no one is reading.
    pub fn say(&self, line: impl Display) {
        let _ = self.0.try_send(line.to_string().chars().take(MAX_CHARACTERS).collect());
    }
}

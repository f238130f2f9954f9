//! The facts that head every view for a person.

use std::fmt::Display;

use super::View;
use crate::{Escaped, Stream, StreamEnd, StreamName, TargetKind, Text, shell};

fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or("unknown".into(), |value| Escaped(value.to_string().as_bytes()).to_string())
}

impl View<'_> {
    /// The command as the caller gave it, on one line.
    pub fn command(&self) -> String {
        match (&self.record.command, &self.record.argv) {
            (Some(line), _) => line.to_string(),
            (_, Some(words)) => Escaped(&shell::join(words.iter().map(Text::as_bytes))).to_string(),
            _ if self.terminal.is_some() => "(a login shell)".into(),
            _ => "unknown".into(),
        }
    }

    /// The status strip, as names and values. Each value is one line of plain text.
    pub fn status(&self) -> Vec<(&'static str, String)> {
        let record = self.record;
        let mut strip = vec![("command", self.command())];
        strip.extend(record.cwd.as_ref().map(|dir| ("directory", dir.to_string())));
        strip.push(("host", or_unknown(record.target.as_ref())));
        if let Some(target) =
            record.target.as_ref().filter(|target| target.kind != TargetKind::Local)
        {
            strip.push(("host key", or_unknown(target.host_key.as_ref())));
            strip.extend(target.link.iter().map(|link| ("link", link.to_string())));
        }
        strip.push(("started", or_unknown(record.started_at.as_ref())));
        strip.push(("finished", or_unknown(record.finished_at.as_ref())));
        strip.push((
            "duration",
            or_unknown(record.duration_ms.map(|ms| format!("{}.{:03} s", ms / 1000, ms % 1000))),
        ));
        strip.push(("ending", format!("{}: {record}", record.termination.kind)));
        strip.extend(
            self.streams().map(|(name, stream)| (self.label(name), describe_stream(stream))),
        );
        strip.extend(
            record
                .unused_events
                .as_ref()
                .map(|it| ("events", format!("unused: {}", or_unknown(Some(&it.reason))))),
        );
        strip.extend(record.notes.iter().map(|note| ("note", or_unknown(Some(note)))));
        strip.extend(record.derived.as_ref().map(|it| {
            let masked = if it.masked.is_empty() {
                String::new()
            } else {
                format!("; {} ranges masked", it.masked.len())
            };
            ("derived", format!("{}, not the original{masked}", or_unknown(Some(&it.kind))))
        }));
        strip
    }

    /// How much of a stream was kept, and how it ended, in words.
    pub fn describe(&self, stream: StreamName) -> String {
        describe_stream(self.record.stream(stream))
    }

    /// How a timeline ends, in two parts: what became of streams that did not end, and the ending.
    /// The first is `None` only if every stream ended, so that the ending follows the last row.
    pub fn closing(&self) -> (Option<String>, String) {
        let open = self.streams().filter(|(_, stream)| {
            !matches!(stream.end, Some(StreamEnd::Eof | StreamEnd::NotOpened))
        });
        let open: Vec<_> = open
            .map(|(name, it)| format!("{}: {}", self.label(name), or_unknown(it.end.as_ref())))
            .collect();
        let warning = format!(
            "that is the last output seen, and more may have followed ({})",
            open.join(", ")
        );
        (
            (!open.is_empty()).then_some(warning),
            format!("{}: the command {}", self.verdict(), self.record),
        )
    }
}

fn describe_stream(stream: &Stream) -> String {
    let kept = stream.bytes_retained;
    let size = match (stream.truncated, &stream.cut_by) {
        (false, _) => format!("{kept} bytes"),
        (true, cut_by) => {
            let (seen, cut_by) = (or_unknown(stream.bytes_seen), or_unknown(cut_by.as_ref()));
            let reason = stream.cut_reason.as_ref().map(|it| format!("; {}", or_unknown(Some(it))));
            let reason = reason.unwrap_or_default();
            format!("truncated: kept {kept} of {seen} bytes (cut by: {cut_by}{reason})")
        }
    };
    match &stream.end {
        Some(StreamEnd::Eof) if !stream.truncated => format!("{size}, complete"),
        Some(StreamEnd::Eof) => size,
        Some(StreamEnd::NotOpened) => "never opened".into(),
        end => format!("{size}, end {}", or_unknown(end.as_ref())),
    }
}

//! What an agent is told of hosts and calls. The comments on fields are what it reads.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use verbatim_async::secret::withhold_key;
use verbatim_async::view::{Budgets, View, quote_end};
use verbatim_async::{Escaped, Record, StreamName, Termination};
use verbatim_audit::State;

use crate::calls::{Handle, Status};
use crate::config::{Approval, Config};

#[derive(Serialize, JsonSchema)]
pub struct Hosts {
    hosts: Vec<Host>,
    default_timeout_seconds: f64,
    /// The file in which a person adds hosts. It is read when the server starts.
    config: String,
}

#[derive(Serialize, JsonSchema)]
struct Host {
    name: String,
    /// Whether a person is asked first.
    approval: Approval,
    /// Exact commands with a rule of their own.
    commands: BTreeMap<String, Approval>,
}

impl Hosts {
    pub fn of(config: &Config) -> anyhow::Result<Self> {
        let host = |name: &String| Host {
            name: name.clone(),
            approval: config.host_approval(name),
            commands: config
                .command_approvals(name)
                .into_iter()
                .map(|(line, rule)| (line.into(), rule))
                .collect(),
        };
        Ok(Self {
            hosts: config.hosts.iter().map(host).collect(),
            default_timeout_seconds: config.timeout(None)?.as_secs_f64(),
            config: config.path.display().to_string(),
        })
    }
}

impl Display for Hosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json!(self).fmt(f)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    call_id: String,
    /// Still going: received, awaiting_approval, authorized or dispatched. Over: completed, denied,
    /// expired, failed_before_dispatch, cancelled_before_dispatch, cancelled_after_dispatch,
    /// timed_out_after_dispatch or outcome_unknown.
    #[schemars(with = "String")]
    pub state: State,
    /// How the command ended, once that is known.
    termination: Option<Ending>,
    /// True only if the command certainly never started.
    retry_safe: bool,
    /// Whether the command may be running still.
    may_be_running: bool,
    /// Whether it exited with status 0 and all of its output arrived. Null until it is over.
    success: Option<bool>,
    /// What happened, in words.
    summary: String,
    streams: Vec<Output>,
}

#[derive(Serialize, JsonSchema)]
struct Ending {
    kind: String,
    /// Null if no status came.
    exit_status: Option<u32>,
    exit_signal: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// stdout, stderr or terminal.
    name: &'static str,
    bytes_seen: Option<u64>,
    /// How many read_output can give.
    bytes_kept: u64,
    /// Escaped output on lines that start with |. Lines in brackets say what is missing.
    excerpt: String,
}

impl Report {
    pub fn of(call_id: &str, status: &Status, shown: Budgets) -> Self {
        let (state, view) = (status.state, status.facts.as_ref().map(|it| it.view()));
        let record = view.map(|view| view.facts());
        let held_open = status.held_open.as_ref().filter(|_| status.running.is_some());
        let told =
            record.map(|record| format!("the command {record}")).or(held_open.map(still_open));
        let notes = record.into_iter().flat_map(|record| record.notes.clone());
        let sentences = Vec::from_iter(told.into_iter().chain(status.reason.clone()).chain(notes));
        let summary =
            if sentences.is_empty() { explain(state).into() } else { sentences.join("; ") };
        let streams = match (view, &status.running) {
            (Some(view), _) => {
                view.streams().map(|(name, _)| Output::kept(view, status, name, shown)).collect()
            }
            (None, Some(running)) => Output::latest(&running.handle, shown),
            (None, None) => Vec::new(),
        };
        Self {
            call_id: call_id.into(),
            state,
            success: state
                .is_final()
                .then(|| record.map_or(state == State::Completed, Record::success)),
            termination: record.map(|record| &record.termination).or(held_open).map(|ending| {
                Ending {
                    kind: ending.kind.to_string(),
                    exit_status: ending.exit_status,
                    exit_signal: ending.exit_signal.as_deref().map(|name| clipped(name, 64)),
                }
            }),
            retry_safe: state.retry_safe(),
            may_be_running: record
                .map_or(status.running.is_some(), |record| record.may_be_running()),
            summary: clipped(&summary, 1024),
            streams,
        }
    }
}

/// One short line, whatever a remote host has put in `text`.
pub fn clipped(text: &str, characters: usize) -> String {
    Escaped(withhold_key(text.chars().take(characters).collect()).as_bytes()).to_string()
}

fn still_open(ending: &Termination) -> String {
    format!(
        "the command {ending}, but something that it started still holds its output open. Poll for \
         the rest, or cancel; a cancel or the deadline may stop that process. To leave one running, \
         redirect its output (>/dev/null 2>&1 &)"
    )
}

fn explain(state: State) -> &'static str {
    match state {
        State::Completed => "the terminal took the input",
        State::Denied => "a person said no, and nothing ran",
        State::Expired => "no one answered in time, and nothing ran",
        State::CancelledBeforeDispatch => "it was dismissed or withdrawn, and nothing ran",
        State::Dispatched => "it is running",
        _ => "it has not started yet",
    }
}

impl Output {
    fn kept(facts: View<'_>, status: &Status, stream: StreamName, shown: Budgets) -> Self {
        let (name, counts) = (facts.label(stream), facts.facts().stream(stream));
        let (bytes_kept, excerpt) = match &status.output[stream] {
            Some(record) => (counts.bytes_retained, record.view().block(stream, shown)),
            None => (0, format!("[{name} was evicted to make room for later calls]\n")),
        };
        Self { name, bytes_seen: counts.bytes_seen, bytes_kept, excerpt }
    }

    fn latest(handle: &Handle, shown: Budgets) -> Vec<Self> {
        let progress = handle.progress();
        let names: &[_] = if matches!(handle, Handle::Terminal(_)) {
            &["terminal"]
        } else {
            &["stdout", "stderr"]
        };
        let latest = |(stream, &name): (StreamName, &&'static str)| {
            let (seen, budget) = (progress.bytes_seen[stream], shown.of(stream));
            let (length, text) = quote_end(&progress.recent[stream], budget);
            let excerpt = format!("[{name} so far: last {length} of {seen} bytes]\n{text}");
            Self { name, bytes_seen: Some(seen), bytes_kept: 0, excerpt }
        };
        StreamName::BOTH.into_iter().zip(names).map(latest).collect()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "call_id: {}\nstate: {}", self.call_id, self.state)?;
        writeln!(f, "termination: {}\nretry_safe: {}", json!(self.termination), self.retry_safe)?;
        writeln!(f, "may_be_running: {}\nsuccess: {}", self.may_be_running, json!(self.success))?;
        writeln!(f, "summary: {}", self.summary)?;
        self.streams.iter().try_for_each(|stream| f.write_str(&stream.excerpt))
    }
}

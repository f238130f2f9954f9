//! What an agent is told of a call. All output in it has been masked.

use std::fmt::{self, Display};
use std::time::Instant;

use serde::Serialize;
use serde_json::json;
use verbatim_async::secret::withhold_key;
use verbatim_async::view::{Budgets, Masker, View};
use verbatim_async::{Escaped, StreamName, Termination};
use verbatim_audit::State;

use crate::calls::{Handle, HostStatus, Status, Tracked};

/// How much of the latest output of a running call is shown.
pub const LATEST: usize = 4 << 10;

/// The least that each result of a call on several hosts may show of a stream.
const SMALLEST_SHARE: usize = 128;

const NO_AGAIN: &str = "Nothing ran. Do not ask again or try another way, unless the user says so";

#[derive(Serialize)]
pub struct Report {
    call_id: String,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body {
    One(HostReport),
    Several {
        state: String,
        retry_safe: bool,
        may_be_running: bool,
        success: Option<bool>,
        /// Hosts with the same result share one.
        results: Vec<HostReport>,
    },
}

#[derive(Serialize)]
pub struct HostReport {
    /// The places of its hosts in the call's status.
    #[serde(skip)]
    pub indices: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<String>,
    pub state: State,
    termination: Option<Ending>,
    /// True only if the command certainly never started.
    retry_safe: bool,
    may_be_running: bool,
    /// Null until it is over.
    success: Option<bool>,
    summary: String,
    /// Whether the summary says only what `success` does.
    #[serde(skip)]
    is_plain: bool,
    streams: Vec<Output>,
}

#[derive(Serialize)]
struct Ending {
    kind: String,
    exit_status: Option<u32>,
    exit_signal: Option<String>,
}

#[derive(Serialize)]
struct Output {
    name: &'static str,
    bytes_seen: Option<u64>,
    /// How many `read_output` can give.
    bytes_kept: u64,
    excerpt: String,
    /// Whether nothing came, and nothing can be missing.
    #[serde(skip)]
    is_empty: bool,
}

pub fn state_name(status: &Status) -> String {
    status.state().map_or("mixed".into(), |state| state.to_string())
}

impl Report {
    pub fn of(call: &Tracked, masker: &Masker, shown: Budgets) -> Self {
        let status = call.status.borrow().clone();
        let groups = group(&status.hosts);
        let share = |all: usize| (all / groups.len()).max(SMALLEST_SHARE).min(all);
        let shown = Budgets { stdout: share(shown.stdout), stderr: share(shown.stderr) };
        let mut results = Vec::new();
        for indices in groups {
            let names = indices
                .iter()
                .filter(|_| call.is_group)
                .map(|&it| clipped(&status.hosts[it].name, 255));
            let (hosts, report) =
                (names.collect(), HostReport::of(&status.hosts[indices[0]], masker, shown));
            results.push(HostReport { hosts, indices, ..report });
        }
        status.hosts.iter().for_each(HostStatus::release);
        let body = match call.is_group {
            false => Body::One(results.remove(0)),
            true => Body::Several {
                state: state_name(&status),
                retry_safe: results.iter().all(|it| it.retry_safe),
                may_be_running: results.iter().any(|it| it.may_be_running),
                success: status
                    .is_final()
                    .then(|| results.iter().all(|it| it.success == Some(true))),
                results,
            },
        };
        Self { call_id: call.id.clone(), body }
    }

    pub fn results(&mut self) -> &mut [HostReport] {
        match &mut self.body {
            Body::One(result) => std::slice::from_mut(result),
            Body::Several { results, .. } => results,
        }
    }
}

/// The hosts whose results are certainly the same, by their places.
fn group(hosts: &[HostStatus]) -> Vec<Vec<usize>> {
    let key = |host: &HostStatus| {
        // Hosts that are not reached share a key, but each has a message of its own.
        let view = host.facts.as_ref().map(|it| it.view());
        let result = view.map(|it| (it.result_key(), it.facts().to_string()));
        let kept = host.output.each_ref().map(Option::is_some);
        host.running.is_none().then(|| format!("{:?}", (host.state, &host.reason, result, kept)))
    };
    let mut groups: Vec<(Option<String>, Vec<usize>)> = Vec::new();
    for (index, host) in hosts.iter().enumerate() {
        let key = (hosts.len() > 1).then(|| key(host)).flatten();
        match groups.iter_mut().find(|(other, _)| key.is_some() && *other == key) {
            Some((_, members)) => members.push(index),
            None => groups.push((key, vec![index])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

impl HostReport {
    fn of(status: &HostStatus, masker: &Masker, shown: Budgets) -> Self {
        let (state, view) = (status.state, status.facts.as_ref().map(|it| it.view()));
        let record = view.map(|view| view.facts());
        let held_open = status.held_open.as_ref().filter(|_| status.running.is_some());
        let told =
            record.map(|record| format!("the command {record}")).or(held_open.map(still_open));
        let notes = record.into_iter().flat_map(|record| record.notes.clone());
        let mut sentences =
            Vec::from_iter(told.into_iter().chain(status.reason.clone()).chain(notes));
        let is_plain =
            sentences.len() == 1 && record.is_some_and(|it| it.success() && !it.may_be_running());
        if sentences.is_empty() {
            sentences.push(explain(status));
        }
        let mut summary = clipped(&masker.text(&sentences.join("; ")), 1024);
        if state == State::Denied {
            summary = format!("{}. {NO_AGAIN}", summary.trim_end_matches('.'));
        }
        let streams = match (view, &status.running) {
            (Some(view), _) => view
                .streams()
                .map(|(name, _)| Output::kept(view, status, name, masker, shown))
                .collect(),
            (None, Some(running)) => Output::latest(&running.handle, masker, shown),
            (None, None) => Vec::new(),
        };
        let is_unaccounted_for = status.running.is_some() || state == State::OutcomeUnknown;
        Self {
            indices: Vec::new(),
            hosts: Vec::new(),
            state,
            termination: record.map(|record| &record.termination).or(held_open).map(|ending| {
                Ending {
                    kind: ending.kind.to_string(),
                    exit_status: ending.exit_status,
                    exit_signal: ending
                        .exit_signal
                        .as_deref()
                        .map(|name| clipped(&masker.text(name), 64)),
                }
            }),
            retry_safe: state.retry_safe(),
            may_be_running: record.map_or(is_unaccounted_for, |record| record.may_be_running()),
            success: state.is_final().then(|| status.has_succeeded()),
            summary,
            is_plain,
            streams,
        }
    }

    /// The blocks of the streams that have had any output.
    pub fn output(&self) -> String {
        self.streams.iter().filter(|it| it.bytes_seen != Some(0)).map(|it| &*it.excerpt).collect()
    }

    pub fn withhold_output(&mut self, why: &str) {
        for stream in self.streams.iter_mut().filter(|it| it.bytes_seen != Some(0)) {
            stream.excerpt = format!("[{} is withheld: {}]\n", stream.name, clipped(why, 300));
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

fn explain(status: &HostStatus) -> String {
    let goes_on = "The call goes on: poll it, and do not send it again";
    match (status.state, &status.running) {
        (state, _) if status.is_stopping && !state.is_final() => {
            "it is being stopped. Poll for how it ends".into()
        }
        (State::Completed, _) => "the terminal took the input".into(),
        (State::Expired, _) => "no one answered in time, and nothing ran".into(),
        (State::CancelledBeforeDispatch, _) => {
            "it was dismissed or withdrawn, and nothing ran".into()
        }
        (State::AwaitingApproval, _) => format!("its card has no answer yet. {goes_on}"),
        (State::Dispatched, Some(running)) => {
            let left = running.deadline.saturating_duration_since(Instant::now()).as_secs();
            format!("it is running, with {left} s left until its deadline. {goes_on}")
        }
        _ => format!("it is not known to have started yet. {goes_on}"),
    }
}

impl Output {
    fn kept(
        facts: View<'_>,
        status: &HostStatus,
        stream: StreamName,
        masker: &Masker,
        shown: Budgets,
    ) -> Self {
        let (name, counts) = (facts.label(stream), facts.facts().stream(stream));
        let (bytes_kept, excerpt) = match &status.output[stream] {
            Some(record) => (
                counts.bytes_retained,
                masker.abridge(record.view(), shown).view().block(stream, shown),
            ),
            None => (0, format!("[{name} was evicted to make room for later calls]\n")),
        };
        let is_empty =
            counts.bytes_seen == Some(0) && (counts.is_complete() || status.state.retry_safe());
        Self { name, bytes_seen: counts.bytes_seen, bytes_kept, excerpt, is_empty }
    }

    fn latest(handle: &Handle, masker: &Masker, shown: Budgets) -> Vec<Self> {
        let mut progress = handle.progress();
        let names: &[_] = if matches!(handle, Handle::Terminal(_)) {
            &["terminal"]
        } else {
            &["stdout", "stderr"]
        };
        let latest = |(stream, &name): (StreamName, &&'static str)| {
            let (seen, recent) =
                (progress.bytes_seen[stream], std::mem::take(&mut progress.recent[stream]));
            let (length, text) = masker.latest(recent, seen, shown.of(stream).min(LATEST));
            let excerpt = format!("[{name} so far: last {length} of {seen} bytes]\n{text}");
            Self { name, bytes_seen: Some(seen), bytes_kept: 0, excerpt, is_empty: seen == 0 }
        };
        StreamName::BOTH.into_iter().zip(names).map(latest).collect()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "call_id: {}", self.call_id)?;
        match &self.body {
            Body::One(result) => result.fmt(f),
            Body::Several { state, success, results, .. } => {
                writeln!(f, "state: {state}\nsuccess: {}", json!(success))?;
                results
                    .iter()
                    .try_for_each(|it| write!(f, "\nhosts: {}\n{it}", it.hosts.join(", ")))
            }
        }
    }
}

/// It leaves out the facts that follow from the others.
impl Display for HostReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "state: {}", self.state)?;
        self.success.iter().try_for_each(|success| writeln!(f, "success: {success}"))?;
        if !self.is_plain {
            self.termination.iter().try_for_each(|it| writeln!(f, "termination: {}", json!(it)))?;
            // Beside a no, that a retry is safe would read as "ask again".
            if self.state.is_final() && self.state != State::Denied {
                writeln!(
                    f,
                    "retry_safe: {}\nmay_be_running: {}",
                    self.retry_safe, self.may_be_running
                )?;
            }
            writeln!(f, "summary: {}", self.summary)?;
        }
        if self.termination.is_some()
            && !self.retry_safe
            && self.streams.iter().all(|it| it.is_empty)
        {
            return f.write_str("[no output]\n");
        }
        self.streams.iter().filter(|it| !it.is_empty).try_for_each(|it| f.write_str(&it.excerpt))
    }
}

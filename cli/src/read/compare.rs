//! How two records differ, as far as what they kept can show.

use std::fmt::Write;
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline, group_diff_ops};
use verbatim_sync::view::{Outcome, View};
use verbatim_sync::{Stream, StreamEnd, StreamName, Unambiguous};

/// Lines of context, and the time after which a longer diff is settled for.
const CONTEXT: usize = 3;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    Unknown,
    Different,
}

/// The likeness, and the lines that explain it: the endings first, then each stream.
pub fn compare(a: View<'_>, b: View<'_>) -> (Likeness, String) {
    let (mut likeness, mut text) = endings(a, b);
    for name in StreamName::BOTH {
        let (own, label) = (streams(a, b, name), a.label(name));
        let sides = format!("  A: {}\n  B: {}\n", describe(a, name), describe(b, name));
        text += &match own {
            Likeness::Same => String::new(),
            Likeness::Unknown => {
                format!("{label}: cannot tell, since what both kept agrees but is not all\n{sides}")
            }
            Likeness::Different if [a, b].iter().all(|&it| is_whole(it, name)) => {
                format!(
                    "{label} differs\n{}",
                    changes(a.facts().stream(name), b.facts().stream(name))
                )
            }
            Likeness::Different => format!(
                "{label} differs, and only what was kept can be shown\n{sides}{}",
                changes(a.facts().stream(name), b.facts().stream(name))
            ),
        };
        likeness = likeness.max(own);
    }
    if a.command() != b.command() {
        text = format!("note: the commands differ\n-{}\n+{}\n{text}", a.command(), b.command());
    }
    (likeness, text)
}

fn endings(a: View<'_>, b: View<'_>) -> (Likeness, String) {
    let ending = |view: View<'_>| {
        let record = view.facts();
        let cause = record.transport_error.as_ref().map(|it| format!("; {}", it.code));
        let (status, signal) =
            (record.termination.exit_status, record.termination.exit_signal.clone());
        let words =
            format!("{} ({}{})", view.headline(), view.retry_advice(), cause.unwrap_or_default());
        (words, status, signal)
    };
    let (old, new) = (ending(a), ending(b));
    match a.outcome() {
        _ if old.0 != new.0 => {
            (Likeness::Different, format!("the ending differs\n-{}\n+{}\n", old.0, new.0))
        }
        _ if old != new => {
            (Likeness::Different, format!("the ending differs\n-{}\n+{}\n", a.facts(), b.facts()))
        }
        Outcome::Unknown | Outcome::CutOff if !a.facts().termination.was_seen() => {
            (Likeness::Unknown, "the ending: cannot tell, since neither is known\n".into())
        }
        Outcome::NotReached | Outcome::NotSent => {
            (Likeness::Unknown, format!("cannot tell, since it ran in neither: {}\n", old.0))
        }
        _ => (Likeness::Same, String::new()),
    }
}

fn is_masked(view: View<'_>, name: StreamName) -> bool {
    view.masks_in(name, &(0..u64::MAX)) > 0
}

pub fn has_ended(stream: &Stream) -> bool {
    !matches!(stream.end, Some(StreamEnd::Lost | StreamEnd::Abandoned))
}

fn is_whole(view: View<'_>, name: StreamName) -> bool {
    let stream = view.facts().stream(name);
    has_ended(stream) && !stream.truncated && !is_masked(view, name)
}

fn describe(view: View<'_>, name: StreamName) -> String {
    view.describe(name) + if is_masked(view, name) { ", in part masked" } else { "" }
}

fn streams(a: View<'_>, b: View<'_>, name: StreamName) -> Likeness {
    let (old, new) = (a.facts().stream(name), b.facts().stream(name));
    // A mask overwrites with stars, and may hide any difference or make one.
    let has_masks = is_masked(a, name) || is_masked(b, name);
    let conflict = |(x, y): (&u8, &u8)| x != y && !(has_masks && (*x == b'*' || *y == b'*'));
    let kept_differ = old.segments().any(|(old_start, old)| {
        new.segments().any(|(new_start, new)| {
            let start = old_start.max(new_start);
            let (old, new) =
                (old.get((start - old_start) as usize..), new.get((start - new_start) as usize..));
            old.zip(new).is_some_and(|(old, new)| old != new && old.iter().zip(new).any(conflict))
        })
    });
    let length = |it: &Stream| it.bytes_seen.or((!it.truncated).then_some(it.bytes_retained));
    let is_outrun = |short: &Stream, long: &Stream| {
        has_ended(short)
            && length(short).is_some_and(|it| it < length(long).unwrap_or(long.bytes_retained))
    };
    let digests =
        old.sha256.as_ref().zip(new.sha256.as_ref()).filter(|_| has_ended(old) && has_ended(new));
    match digests.filter(|_| !has_masks).map(|(old, new)| old.eq_ignore_ascii_case(new)) {
        _ if kept_differ || is_outrun(old, new) || is_outrun(new, old) => Likeness::Different,
        Some(false) => Likeness::Different,
        Some(true) => Likeness::Same,
        None if is_whole(a, name) && is_whole(b, name) => Likeness::Same,
        None => Likeness::Unknown,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Item<'a> {
    /// With its newline, if it has one.
    Line(&'a [u8]),
    /// It equals no other, since nothing is known of what was in it.
    Gap { side: char, length: Option<u64> },
}

fn items(stream: &Stream, side: char) -> Vec<Item<'_>> {
    let mut parts = stream
        .segments()
        .map(|(_, bytes)| bytes.split_inclusive(|&byte| byte == b'\n').map(Item::Line));
    let gap = stream.truncated.then_some(Item::Gap { side, length: stream.bytes_discarded });
    parts.next().into_iter().flatten().chain(gap).chain(parts.flatten()).collect()
}

/// In the manner of `diff -u`.
fn changes(old: &Stream, new: &Stream) -> String {
    let (old, new, mut text) = (items(old, 'A'), items(new, 'B'), String::new());
    let edits =
        capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    // Past a gap, no line's number is known.
    let number = |items: &[Item<'_>], gap: Option<usize>, index: usize| match gap
        .is_some_and(|gap| gap < index)
    {
        true => "?".into(),
        false => (index + usize::from(!items.is_empty())).to_string(),
    };
    let [old_gap, new_gap] =
        [&old, &new].map(|it| it.iter().position(|item| matches!(item, Item::Gap { .. })));
    for hunk in group_diff_ops(edits, CONTEXT) {
        let (from, to) = (hunk[0].old_range().start, hunk[0].new_range().start);
        let _ =
            writeln!(text, "@@ -{} +{} @@", number(&old, old_gap, from), number(&new, new_gap, to));
        for change in hunk.iter().flat_map(|edit| edit.iter_changes(&old[..], &new[..])) {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let _ = match change.value() {
                Item::Line([line @ .., b'\n']) => {
                    writeln!(text, "{sign}{}", Unambiguous::line(line))
                }
                Item::Line(line) => {
                    writeln!(text, "{sign}{}\n\\ no newline was kept here", Unambiguous::line(line))
                }
                Item::Gap { side, length: Some(length) } => {
                    writeln!(text, "? gap in {side}: {length} bytes not kept")
                }
                Item::Gap { side, length: None } => {
                    writeln!(text, "? gap in {side}: bytes not kept")
                }
            };
        }
    }
    text
}

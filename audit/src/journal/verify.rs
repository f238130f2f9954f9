//! Checking a journal, which needs no secret.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::chain::{Line, MAX_LINE, Mark, Position};
use super::folder::segments;
use super::{At, Error, Folder};

/// How much is checked at a time. One signature vouches for all of it, if the hashes agree.
const BATCH: usize = 2 << 20;

/// What a journal that verifies holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How many entries are there.
    pub entries: u64,
    /// How many came before them, and were pruned.
    pub pruned: u64,
    /// Whether a head from outside the folder was checked too. If not, the folder may have been
    /// put back to an earlier state, or replaced.
    pub checked_apart: bool,
}

impl Folder {
    /// Finds any entry that was edited, dropped, reordered or cut off. `head` is a copy of the head
    /// from any time since the entries that were pruned, to be checked beside the journal's own.
    pub fn verify(&self, head: Option<&Path>) -> Result<Report, Error> {
        self.walk(head, |_| {})
    }

    /// Verifies, and shows `visit` every genuine line, a batch at a time. It reads on after a fault,
    /// and then returns the first.
    pub(super) fn walk(
        &self,
        head: Option<&Path>,
        mut visit: impl FnMut(&[Genuine<'_>]),
    ) -> Result<Report, Error> {
        // Writers only append, so they need wait only while we note how things stand.
        let lock = self.lock(File::try_lock_shared)?;
        let [inside, apart] = self.heads();
        let apart = self.private_dir().exists().then_some(&*apart);
        head.map(|copy| copy.metadata().at(copy)).transpose()?;
        let mut walk = Walk::begin(self, [&*inside].into_iter().chain(apart).chain(head));
        let start = walk.position;
        let sized = |count: u64| {
            self.segment(count).metadata().map(|it| (count, it.len())).at(&self.segment(count))
        };
        let listed = segments(&self.dir)?
            .into_iter()
            .filter(|&count| count >= start.count)
            .map(sized)
            .collect::<Result<Vec<_>, _>>()?;
        drop(lock);

        let mut bytes = Vec::new();
        for (index, &(count, size)) in listed.iter().enumerate() {
            let path = self.segment(count);
            if count != walk.position.count {
                let what = "should begin that file, so entries are missing or the file was renamed";
                walk.find_break(&path, 1, what);
            }
            let mut reader = BufReader::new(File::open(&path).at(&path)?.take(size));
            while (&mut reader).take(BATCH as u64).read_to_end(&mut bytes).at(&path)? > 0 {
                (&mut reader).take(MAX_LINE as u64).read_until(b'\n', &mut bytes).at(&path)?;
                let whole = memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1);
                let (lines, torn) = bytes.split_at(whole);
                visit(&walk.check(&path, lines));
                // A crash leaves half a line only at the very end, past every head.
                let is_at_the_end = index + 1 == listed.len() && torn.len() < MAX_LINE;
                if !(torn.is_empty() || is_at_the_end && walk.reaches_every_head()) {
                    walk.find_break(&path, 1, "is cut off");
                    visit(&walk.check(&path, torn));
                }
                bytes.clear();
            }
        }
        walk.reaches_every_head();
        walk.fault.map_or(Ok(()), Err)?;
        Ok(Report {
            entries: walk.position.count - start.count,
            pruned: start.count,
            checked_apart: apart.or(head).is_some(),
        })
    }
}

/// A line that the journal's signing key has signed, or vouched for through the hashes.
pub(super) struct Genuine<'a> {
    pub line: Line<'a>,
    /// Whether entries before it were altered or are missing.
    pub is_past_a_break: bool,
}

struct Walk<'a> {
    folder: &'a Folder,
    heads: Vec<Position>,
    position: Position,
    fault: Option<Error>,
    /// From the first break on: how many entries came before it, and which have been seen since.
    broken: Option<(u64, HashSet<u64>)>,
}

impl<'a> Walk<'a> {
    fn begin<'b>(folder: &'a Folder, heads: impl Iterator<Item = &'b Path>) -> Self {
        let mut fault = None;
        let mut read =
            |mark: Result<Position, Error>| mark.map_err(|it| _ = fault.get_or_insert(it)).ok();
        let heads =
            Vec::from_iter(heads.filter_map(|path| read(folder.read_mark(Mark::Head, path))));
        let start = read(folder.start()).unwrap_or_default();
        // Otherwise a prune could hide a rewritten history from an old copy of the head.
        if let Some(head) =
            heads.iter().find(|it| (1..=start.count).contains(&it.count) && **it != start)
        {
            fault.get_or_insert(Error::Altered(format!(
                "a head counts {} entries, and cannot be matched, since {} were pruned",
                head.count, start.count
            )));
        }
        Self { folder, heads, position: start, fault, broken: None }
    }

    /// Notes `what` is wrong with the entry that lies `ahead` of our position by 0 or 1.
    fn find_break(&mut self, path: &Path, ahead: u64, what: &str) {
        let (count, path) = (self.position.count, path.display());
        self.fault.get_or_insert_with(|| {
            Error::Altered(format!("entry {}, in {path}, {what}", count + ahead))
        });
        self.broken.get_or_insert_with(|| (count, HashSet::new()));
    }

    /// If not, that is a fault.
    fn reaches_every_head(&mut self) -> bool {
        let reached = self.position.count;
        let Some(count) = self.heads.iter().map(|head| head.count).max().filter(|&it| it > reached)
        else {
            return true;
        };
        self.fault.get_or_insert(Error::Altered(format!(
            "it is cut off after entry {reached}, and a head counts {count}"
        )));
        false
    }

    fn check<'b>(&mut self, path: &Path, bytes: &'b [u8]) -> Vec<Genuine<'b>> {
        let mut genuine = Vec::new();
        for found in self.authenticate(bytes) {
            let Some((line, next)) = found else {
                self.find_break(path, 1, "has been edited");
                continue;
            };
            if line.after.count != self.position.count {
                self.find_break(path, 1, "is missing or out of order");
            } else if line.after != self.position {
                self.find_break(path, 0, "has been edited");
            }
            let is_past_a_break = self.broken.is_some();
            let is_new = self
                .broken
                .as_mut()
                .is_none_or(|(before, seen)| next.count > *before && seen.insert(next.count));
            self.position = next;
            if self.heads.iter().any(|head| head.count == next.count && *head != next) {
                self.find_break(path, 0, "or one before it is not what a head was signed for");
            }
            genuine.extend(is_new.then_some(Genuine { line, is_past_a_break }));
        }
        genuine
    }

    /// Each line with the position after it, or `None` where there is something else.
    fn authenticate<'b>(&self, bytes: &'b [u8]) -> Vec<Option<(Line<'b>, Position)>> {
        let parse = |bytes| {
            Line::parse(bytes)
                .map(|line| (line.after.after(bytes), line))
                .map(|(next, line)| (line, next))
        };
        let (mut lines, mut rest) = (Vec::new(), bytes);
        while !rest.is_empty() {
            let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            let (text, line) = (&rest[..length], parse(&rest[..length]));
            let is_damaged = line.is_none();
            lines.push(line);
            lines.extend(is_damaged.then(|| Line::salvage(text).map(parse)).into_iter().flatten());
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        let mut vouched_for = None;
        for found in lines.iter_mut().rev() {
            found.take_if(|(line, next)| {
                vouched_for != Some(*next) && !line.is_signed_by(&self.folder.verifier)
            });
            vouched_for = found.as_ref().map(|(line, _)| line.after);
        }
        lines
    }
}

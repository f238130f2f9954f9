//! Checking a journal, which needs no secret.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::chain::{Line, MAX_LINE, Mark};
use super::folder::segments;
use super::{At, Error, Folder};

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
        self.walk(head, |_| Ok(()))
    }

    /// Verifies, and shows `visit` each line on the way.
    pub(super) fn walk(
        &self,
        head: Option<&Path>,
        mut visit: impl FnMut(&Line<'_>) -> Result<(), Error>,
    ) -> Result<Report, Error> {
        // Writers only append, so they need wait only while we note how things stand.
        let lock = self.lock(File::try_lock_shared)?;
        let [inside, apart] = self.heads();
        let apart = self.private_dir().exists().then_some(&*apart);
        head.map(|copy| copy.metadata().at(copy)).transpose()?;
        let paths = [&*inside].into_iter().chain(apart).chain(head);
        let heads =
            paths.map(|path| self.read_mark(Mark::Head, path)).collect::<Result<Vec<_>, _>>()?;
        let start = self.start()?;
        // Otherwise a prune could hide a rewritten history from an old copy of the head.
        if let Some(head) =
            heads.iter().find(|it| (1..=start.count).contains(&it.count) && **it != start)
        {
            return Err(Error::Altered(format!(
                "a head counts {} entries, and cannot be matched, since {} were pruned",
                head.count, start.count
            )));
        }
        let sized = |count: u64| {
            self.segment(count).metadata().map(|it| (count, it.len())).at(&self.segment(count))
        };
        let listed = segments(&self.dir)?
            .into_iter()
            .filter(|&count| count >= start.count)
            .map(sized)
            .collect::<Result<Vec<_>, _>>()?;
        drop(lock);

        let (mut position, mut line, mut previous) = (start, Vec::new(), Vec::new());
        let is_genuine =
            |bytes: &[u8]| Line::parse(bytes).is_some_and(|line| line.is_signed_by(&self.verifier));
        for (index, &(count, size)) in listed.iter().enumerate() {
            let path = self.segment(count);
            let altered = |entry: u64, what: &str| {
                Err(Error::Altered(format!("entry {entry}, in {}, {what}", path.display())))
            };
            if count != position.count {
                return altered(
                    position.count + 1,
                    "should begin that file, so entries are missing or the file was renamed",
                );
            }
            let mut reader =
                BufReader::with_capacity(256 << 10, File::open(&path).at(&path)?.take(size));
            while (&mut reader).take(MAX_LINE as u64).read_until(b'\n', &mut line).at(&path)? > 0 {
                if line.pop() != Some(b'\n') {
                    // A crash leaves half a line only at the very end, past every head.
                    if index + 1 == listed.len() && line.len() + 1 < MAX_LINE {
                        break;
                    }
                    return altered(position.count + 1, "is cut off");
                }
                match Line::parse(&line) {
                    None => return altered(position.count + 1, "has been edited"),
                    Some(parsed) if parsed.after == position => visit(&parsed)?,
                    Some(_) if position != start && !is_genuine(&previous) => {
                        return altered(position.count, "has been edited");
                    }
                    Some(_) if !is_genuine(&line) => {
                        return altered(position.count + 1, "has been edited");
                    }
                    Some(_) => return altered(position.count + 1, "is missing or out of order"),
                }
                position = position.after(&line);
                if heads.iter().any(|head| head.count == position.count && *head != position) {
                    return altered(
                        position.count,
                        "or one before it is not what a head was signed for",
                    );
                }
                std::mem::swap(&mut previous, &mut line);
                line.clear();
            }
            // Through the hashes, this one signature covers everything before it.
            if position.count > count && !is_genuine(&previous) {
                return altered(position.count, "or one before it has been edited");
            }
        }
        match heads.iter().map(|head| head.count).max().filter(|&count| count > position.count) {
            Some(count) => Err(Error::Altered(format!(
                "it is cut off after entry {}, and a head counts {count}",
                position.count
            ))),
            None => Ok(Report {
                entries: position.count - start.count,
                pruned: start.count,
                checked_apart: apart.or(head).is_some(),
            }),
        }
    }
}

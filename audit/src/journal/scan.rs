//! Decrypting every entry, on all cores.

use std::thread;

use super::seal::Opener;
use super::verify::Genuine;
use super::{Entry, Error, Folder, ReadingKey};

/// Why a genuine line gives no entry, by its number.
enum Unread {
    Undecryptable(u64),
    FromALaterRelease(u64),
}

impl Folder {
    /// Gives each entry from the Unix time `since` on to `map`, on any thread, and the results to
    /// `visit` in order, with whether they lie past a break. Returns why that was not the whole of a
    /// journal that verifies.
    pub(crate) fn scan<T: Send>(
        &self,
        key: &ReadingKey,
        since: u64,
        map: impl Fn(Entry) -> T + Sync,
        mut visit: impl FnMut(T, bool),
    ) -> Option<Error> {
        let open = |lines: &[Genuine<'_>]| {
            let mut opener = Opener::new(&key.0);
            let read = |Genuine { line, is_past_a_break }: &Genuine<'_>| {
                let number = line.after.count + 1;
                let plain = opener.open(line).ok_or(Unread::Undecryptable(number))?;
                let entry =
                    serde_json::from_slice(&plain).or(Err(Unread::FromALaterRelease(number)))?;
                Ok((map(entry), *is_past_a_break))
            };
            Vec::from_iter(lines.iter().filter(|it| it.line.time >= since).map(read))
        };
        let (cores, mut unread) = (thread::available_parallelism().map_or(1, usize::from), None);
        let walked = self.walk(None, |lines| {
            thread::scope(|scope| {
                let shares = lines.chunks(lines.len().div_ceil(cores).max(1));
                let workers = Vec::from_iter(shares.map(|share| scope.spawn(|| open(share))));
                for read in workers.into_iter().flat_map(|it| it.join().expect("it does not panic"))
                {
                    match read {
                        Ok((mapped, is_past_a_break)) => visit(mapped, is_past_a_break),
                        Err(why) => _ = unread.get_or_insert(why),
                    }
                }
            });
        });
        walked.err().or(unread.map(|why| match why {
            Unread::Undecryptable(number) => {
                Error::Altered(format!("entry {number} cannot be read"))
            }
            Unread::FromALaterRelease(first) => Error::Unusable(format!(
                "entries that only a later release can read were left out, from entry {first} on; \
                 upgrade Verbatim"
            )),
        }))
    }
}

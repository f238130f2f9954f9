//! Pages of calls. Each is the same script, which shows a list and each call's audit view.
//!
//! What only a call's own view needs is stored apart from the list and parsed when that is opened, so a
//! page of many calls opens quickly.

mod document;
mod evidence;
mod journal;
mod listed;
mod screen;
mod sequences;
mod store;

use std::io::{self, Write};

use verbatim_core::view::View;

use evidence::{Evidence, Room};
use listed::{Index, Listed};
use store::{Part, Store};

/// The audit page of a record. It works offline, and loads nothing.
///
/// It carries the first 12 MiB and the last 4 MiB of each stream, and marks what it leaves out.
pub fn page(view: View<'_>) -> String {
    let mut html = Vec::new();
    let written = ListPage::begin(&mut html).and_then(|mut page| {
        (page.room, page.index.kind) = (Room::ALONE, "record");
        page.add(view, &mut html)?;
        page.finish(&[], &mut html)
    });
    written.expect("a vector accepts every write");
    String::from_utf8(html).expect("all of it is text")
}

/// One self-contained page of many records, which is written as they are added. Give each method the
/// same writer.
///
/// It carries the first 768 KiB and the last 256 KiB of each stream, and identical ones only once.
pub struct ListPage {
    store: Store,
    index: Index,
    room: Room,
}

impl ListPage {
    /// Writes the start of the page.
    pub fn begin(out: &mut impl Write) -> io::Result<Self> {
        document::begin(out)?;
        Ok(Self { store: Store::default(), index: Index::new("records"), room: Room::AMONG_MANY })
    }

    /// Adds a record.
    pub fn add(&mut self, view: View<'_>, out: &mut impl Write) -> io::Result<()> {
        let mut call = Listed { command: self.index.command(&view.command()), ..Listed::default() };
        (call.id, call.host) =
            (listed::shown(view.facts().id.as_deref().unwrap_or_default()), view.host());
        self.index.conclude(&mut call, Evidence::of(view, self.room), &mut self.store);
        self.index.calls.push(call);
        self.store.take_if_full().map_or(Ok(()), |part| embed(&part, out))
    }

    /// Writes the rest, with `notices` at the top.
    pub fn finish(mut self, notices: &[String], out: &mut impl Write) -> io::Result<()> {
        embed(&self.store.take(), out)?;
        notices.iter().for_each(|notice| self.index.notify("lost", notice));
        document::finish(out, &self.index, &self.store)
    }
}

fn embed(part: &Part, out: &mut impl Write) -> io::Result<()> {
    document::data(out, &format!("part-{}", part.number), &part.json)
}

impl std::fmt::Debug for ListPage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ListPage").finish_non_exhaustive()
    }
}

//! A fleet's file of records, which tells the truth even if we are killed.
//!
//! Beside it, `FILE.pending` holds a provisional record for each host that has no other yet: first one
//! that says it was not sent, and just before it is sent, one that says its outcome is unknown. Readers
//! fall back on those. The file goes once every host has its record.
//!
//! In a retry the file says that those hosts are safe, and a copy of it alone must not. So it also ends
//! with the provisional records of the calls that are under way.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use verbatim_core::Record;

use super::host::Host;
use super::{Attempts, Witness};
use crate::request::Error;
use crate::store::{Records, SizeChecked, pending_path, standard_stream};

/// Prepares the files of a plan's `record` and `retry` for these `hosts`.
pub(super) fn open_logs(
    hosts: &[Host],
    record: Option<&Path>,
    retry: Option<&Path>,
) -> Result<Vec<Arc<dyn Witness>>, Error> {
    let refuse = |error: io::Error| Error::Fleet(error.to_string());
    let identity = |path: &Path| path.metadata().map(|it| (it.dev(), it.ino())).ok();
    let record = record.filter(|&path| retry.is_none_or(|retry| identity(retry) != identity(path)));
    let mut logs = Vec::new();
    if let Some(path) = retry {
        if !path.is_file() {
            return Err(Error::Fleet(format!(
                "cannot retry {}: it is not a file that records can be added to",
                path.display()
            )));
        }
        // Locked before it is read, so that two retries cannot both find a host safe.
        logs.push(RecordLog::open(path).map_err(refuse)?);
        let attempts = Attempts::load(path)?;
        hosts.iter().try_for_each(|host| attempts.permit(&host.name, &host.command))?;
        logs[0].settle().map_err(refuse)?;
    }
    if let Some(path) = record {
        logs.push(
            RecordLog::open(path)
                .and_then(|log| log.replace(retry).map(|()| log))
                .map_err(refuse)?,
        );
    }
    let expecting = |log: RecordLog| {
        log.expect(hosts.iter().map(|host| host.provisional(false))).map_err(refuse)?;
        if retry.is_some() && log.is_a_file() {
            let state = &mut *log.state.lock();
            state.under_way = Some((state.file.metadata().map_err(refuse)?.len(), Vec::new()));
        }
        Ok(Arc::new(log) as Arc<dyn Witness>)
    };
    logs.into_iter().map(expecting).collect()
}

struct RecordLog {
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    file: File,
    /// A pipe or a device has none.
    pending: Option<File>,
    hosts_left: usize,
    /// In a retry: the length of the final records, and the provisional ones that follow them.
    under_way: Option<(u64, Vec<Record>)>,
}

impl RecordLog {
    /// Opens and locks the file, and changes nothing yet.
    fn open(path: &Path) -> io::Result<Self> {
        let open = || {
            let own =
                || File::options().read(true).append(true).create(true).mode(0o600).open(path);
            let file = standard_stream(path).map_or_else(own, Ok)?;
            file.try_lock().map_err(|_| io::Error::other("another fleet is writing it"))?;
            Ok(file)
        };
        let state = State {
            file: open().map_err(|error| explain(path, error))?,
            pending: None,
            hosts_left: 0,
            under_way: None,
        };
        Ok(Self { path: path.into(), state: state.into() })
    }

    fn is_a_file(&self) -> bool {
        self.path.is_file() && standard_stream(&self.path).is_none()
    }

    /// Keeps what the file has, and makes the provisional records of a killed fleet its final ones.
    fn settle(&self) -> io::Result<()> {
        let settle = || {
            let mut records =
                Records::open(&self.path, None).map_err(io::Error::other)?.without_spools();
            let (length, provisional) = records.unsettled().map_err(io::Error::other)?;
            let (file, mut last) = (&self.state.lock().file, [b'\n']);
            file.set_len(length)?;
            length.checked_sub(1).map(|at| file.read_exact_at(&mut last, at)).transpose()?;
            (&*file).write_all(if last == [b'\n'] { b"" } else { b"\n" })?;
            provisional
                .iter()
                .try_for_each(|line| (&*file).write_all(&[line, &b"\n"[..]].concat()))?;
            file.sync_data()
        };
        settle().map_err(|error| explain(&self.path, error))
    }

    /// Empties the file, and then gives it what an `earlier` one has.
    fn replace(&self, earlier: Option<&Path>) -> io::Result<()> {
        let replace = || {
            let mut file = &self.state.lock().file;
            if self.is_a_file() {
                file.set_len(0)
                    .and_then(|()| file.set_permissions(fs::Permissions::from_mode(0o600)))?;
            }
            earlier
                .map_or(Ok(()), |earlier| io::copy(&mut File::open(earlier)?, &mut file).map(drop))
        };
        replace().map_err(|error| explain(&self.path, error))
    }

    /// Takes a provisional record for each host, which says that it was not sent.
    fn expect(&self, mut unsent: impl ExactSizeIterator<Item = Record>) -> io::Result<()> {
        let (mut state, path) = (self.state.lock(), pending_path(&self.path));
        state.hosts_left = unsent.len();
        let mut write = || {
            let file = File::options().append(true).create_new(true).mode(0o600).open(&path)?;
            let mut out = BufWriter::new(SizeChecked(&file));
            unsent.try_for_each(|record| {
                record.write_json(&mut out).and_then(|()| out.write_all(b"\n"))
            })?;
            out.flush().and_then(|()| file.sync_data())?;
            drop(out);
            Ok(file)
        };
        let is_needed = self.is_a_file() && state.hosts_left > 0;
        let _ = fs::remove_file(&path);
        state.pending =
            is_needed.then(&mut write).transpose().map_err(|error| explain(&path, error))?;
        Ok(())
    }
}

fn explain(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot save records in {}: {error}", path.display()))
}

/// Adds a whole line or none.
fn append(file: &File, record: &Record, must_last: bool) -> io::Result<()> {
    let before = file.metadata()?;
    let mut out = BufWriter::with_capacity(64 << 10, SizeChecked(file));
    let written =
        record.write_json(&mut out).and_then(|()| out.write_all(b"\n")).and_then(|()| out.flush());
    drop(out.into_parts());
    match written {
        Ok(()) if must_last && before.is_file() => file.sync_data(),
        written => written.inspect_err(|_| _ = file.set_len(before.len())),
    }
}

impl State {
    fn add(&mut self, record: &Record, must_last: bool) -> io::Result<()> {
        let file = &self.file;
        let Some((length, calls)) = &mut self.under_way else {
            return append(file, record, must_last);
        };
        let added = file.set_len(*length).and_then(|()| append(file, record, false));
        if added.is_ok() {
            *length = file.metadata()?.len();
            calls.retain(|call| call.id != record.id);
        }
        added.and(calls.iter().try_for_each(|call| append(file, call, false)))?;
        if must_last { file.sync_data() } else { Ok(()) }
    }
}

impl Witness for RecordLog {
    fn before(&self, provisional: &Record) -> io::Result<()> {
        let State { file, pending, under_way, .. } = &mut *self.state.lock();
        let written = pending.iter().try_for_each(|file| append(file, provisional, true));
        written.map_err(|error| explain(&pending_path(&self.path), error))?;
        let Some((_, calls)) = under_way else { return Ok(()) };
        calls.push(provisional.clone());
        append(file, provisional, false).map_err(|error| explain(&self.path, error))
    }

    fn after(&self, record: &Record) -> io::Result<()> {
        let mut state = self.state.lock();
        let is_last = state.hosts_left == 1;
        // If a record that is safe to retry is lost with the power, its provisional one errs on the safe side.
        state.add(record, is_last || !record.retry_safe()).map_err(|it| explain(&self.path, it))?;
        state.hosts_left -= 1;
        if is_last {
            state
                .pending
                .take()
                .into_iter()
                .for_each(|_| _ = fs::remove_file(pending_path(&self.path)));
            let _ = state.file.unlock();
        }
        Ok(())
    }
}

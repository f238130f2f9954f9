//! What is printed of a fleet, and its exit code.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::thread;

use indicatif::ProgressBar;
use verbatim_sync::{By, FleetEvent, Many, Record};

use super::summary::{Summary, labelled};
use crate::outlet::Outlet;
use crate::{exit, modes, stdio};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Summary,
    Live,
    Json,
}

pub struct Report {
    form: Form,
    keeps_records: bool,
    teller: Teller,
    /// Of the longest name.
    width: usize,
    stdout: BufWriter<Outlet>,
    printed: io::Result<()>,
    summary: Summary,
    code: u8,
    nothing_ran: bool,
}

/// Gives news of a host on stderr.
#[derive(Clone)]
struct Teller {
    names: Arc<[String]>,
    progress: ProgressBar,
}

impl Teller {
    fn tell(&self, host: usize, news: String) {
        self.progress.suspend(|| exit::say(format_args!("{}: {news}", self.names[host])));
    }
}

impl Report {
    pub fn new(form: Form, keeps_records: bool, names: Vec<String>, progress: ProgressBar) -> Self {
        Self {
            form,
            keeps_records,
            width: names.iter().map(String::len).max().unwrap_or(0),
            teller: Teller { names: names.into(), progress },
            stdout: BufWriter::with_capacity(64 << 10, Outlet::new(io::stdout())),
            printed: Ok(()),
            summary: Summary::new(form == Form::Summary),
            code: 0,
            nothing_ran: true,
        }
    }

    /// Takes every event, and returns after the last.
    pub fn follow(&mut self, many: &Many) {
        let (held_open, teller) = (many.held_open(), self.teller.clone());
        thread::spawn(move || {
            held_open.for_each(|(host, end)| teller.tell(host, exit::held_open(&end)))
        });
        self.teller.progress.tick();
        loop {
            let event = many.try_event().or_else(|| {
                self.print(many, Write::flush);
                many.next_event()
            });
            match event {
                Some(FleetEvent::Line(host, stream, line)) => {
                    let (names, width) = (self.teller.names.clone(), self.width);
                    let line = labelled(stream, &line.bytes, line.finished);
                    self.print(many, |out| writeln!(out, "{:<width$} {line}", names[host]));
                }
                Some(FleetEvent::Finished(host, record)) => self.add(many, host, &record),
                None => break,
            }
        }
        self.teller.progress.finish_and_clear();
        modes::restore();
    }

    /// A reader that has left stops the fleet.
    fn print(&mut self, many: &Many, write: impl FnOnce(&mut BufWriter<Outlet>) -> io::Result<()>) {
        if self.printed.is_ok() {
            self.printed =
                write(&mut self.stdout).inspect_err(|_| many.canceller().cancel(By::ClientGone));
        }
    }

    fn add(&mut self, many: &Many, host: usize, record: &Record) {
        let lost_its_only_copy = self.form == Form::Json && record.stdout.unchosen_cut().is_some();
        let by = record.intervention.as_ref().map(|it| &it.by);
        let is_ours = matches!(by, Some(By::Interrupt | By::ClientGone));
        self.code = self.code.max(match is_ours && exit::was_cancelled(record) {
            true => exit::CANCELLED,
            false => u8::from(!record.success() || lost_its_only_copy),
        });
        self.nothing_ran &= record.retry_safe();
        let (view, progress) = (record.view(), self.teller.progress.clone());
        exit::losses(view, self.form == Form::Live || !self.keeps_records)
            .for_each(|loss| self.teller.tell(host, loss));
        match self.form {
            Form::Json => {
                self.print(many, |out| progress.suspend(|| stdio::print_record(out, view)))
            }
            _ => self.summary.add(host, view),
        }
        if self.form == Form::Live && !record.success() && !is_ours && by != Some(&By::MaxFailures)
        {
            self.print(many, Write::flush);
            self.teller.tell(host, format!("the command {record}"));
        }
        progress.inc(1);
    }

    pub fn finish(self) -> anyhow::Result<u8> {
        let Self { form, summary, teller, stdout, printed, code, nothing_ran, .. } = self;
        match form {
            Form::Summary => stdio::print_to(stdout, |out| summary.write(out, &teller.names))?,
            // Stdout has only the hosts' lines, for a pipe.
            Form::Live => {
                stdio::print_to(Outlet::new(io::stderr()), |out| summary.write(out, &teller.names))?
            }
            Form::Json => {}
        }
        exit::after_printing(printed, if nothing_ran && code == 1 { exit::OURS } else { code })
    }
}

//! One command on one channel.

use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use verbatim_core::{By, Message, Phase, Reach, Signal, StreamName, TransportError};

use super::backlog::Backlog;
use super::group::Killer;
use super::setup::{Piece, Setup};
use super::shell;
use super::window::{self, Window};
use crate::call::{Handle, Job, Outgoing, Step};
use crate::link::{Asked, ChannelId, Ending, Event, Link, Request};
use crate::request::Command;

/// How far the requests that start the command have got.
#[derive(PartialEq, Eq)]
enum Stage {
    /// The line waits until the server has granted a terminal.
    AwaitingPty(Vec<u8>),
    Ready(Vec<u8>),
    AwaitingAnswer,
    Answered,
}

/// A round trip on the channel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Probe {
    None,
    Sent,
    Answered,
}

pub(crate) struct Execution {
    pub job: Job,
    pub channel: ChannelId,
    /// Whether the server has closed the channel.
    pub is_closed: bool,
    /// Whether it has ended its output, in that way or by EOF.
    has_ended: bool,
    /// Statuses and signals that the core has not been told of.
    endings: Vec<Ending>,
    stage: Stage,
    probe: Probe,
    setup: Option<Box<Setup>>,
    window: Window,
    /// From the exit on.
    backlog: Option<Backlog>,
    /// With `linger`: the count of bytes seen when the latest silence began, and what confirms it.
    silence: Option<(u64, Backlog)>,
    is_closing: bool,
    killer: Option<Killer>,
    /// The latest signal, until it has gone to the group as well.
    unkilled: Option<Signal>,
}

impl Execution {
    /// Takes on a call. From here on its command may have started, and is never sent again.
    pub fn dispatch(mut job: Job, channel: ChannelId, link: &mut dyn Link) -> Self {
        let (now, server) = (job.now(), link.server());
        let (setup, line) = match job.command.needs_setup() {
            true => {
                let (setup, line) =
                    Setup::new(&job.command, job.id(), job.has_input(), server, now);
                (Some(Box::new(setup)), line)
            }
            false => (None, shell::line(&job.command)),
        };
        job.tell(Message::Reach(server.reach()));
        link.top_up(channel, window::SMALLEST);
        let stage = match &job.command.pty {
            Some(pty) => {
                link.request(channel, Request::Pty { kind: &pty.kind, size: pty.dimensions });
                job.tell(Message::Phase(Phase::Open));
                Stage::AwaitingPty(line)
            }
            None => Stage::Ready(line),
        };
        let mut execution = Self {
            window: Window::new(now, link.largest_window(), job.budget().memory()),
            job,
            channel,
            is_closed: false,
            has_ended: false,
            endings: Vec::new(),
            stage,
            probe: Probe::None,
            setup,
            backlog: None,
            silence: None,
            is_closing: false,
            killer: None,
            unkilled: None,
        };
        execution.send_command(link);
        execution
    }

    fn send_command(&mut self, link: &mut dyn Link) {
        if let Stage::Ready(line) = &self.stage
            && !self.job.is_done()
        {
            self.job.tell(Message::Dispatched);
            link.request(self.channel, Request::Exec(line));
            self.stage = Stage::AwaitingAnswer;
        }
    }

    /// Passes signals on to the process group, by commands that `run` starts on the same host.
    pub fn stop_group(&mut self, cx: &mut Context<'_>, run: impl FnMut(Command) -> Handle) {
        let Some(killer) = &mut self.killer else { return };
        killer.tend(cx, self.unkilled.take(), run, |found| self.job.tell(found));
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let silence = self.silence.as_ref().map(|(_, silence)| silence);
        let probe = if self.job.has_backlog() { self.backlog.as_ref() } else { silence };
        let setup = self.setup.as_ref().and_then(|setup| setup.wake_at());
        let ours = [probe.and_then(Backlog::wake_at), setup].into_iter().flatten();
        ours.filter(|_| !self.job.was_stopped()).chain(self.job.wake_at()).min()
    }

    /// Takes what the server has said. After each read, [`observe`](Self::observe) acts on the rest.
    pub fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::Data { stream, bytes, ordered } => self.take_output(stream, bytes, ordered),
            Event::Answer { to, agreed } => self.take_answer(to, agreed),
            Event::Ended(ending) => self.endings.push(ending),
            Event::Eof => self.has_ended = true,
            Event::Closed => (self.has_ended, self.is_closed) = (true, true),
            Event::Opened | Event::OpenRefused(_) => {}
        }
    }

    fn take_output(&mut self, stream: StreamName, bytes: &[u8], ordered: bool) {
        let Self { job, setup, killer, .. } = self;
        // A terminal has one stream, whichever way the server sends it.
        let stream = if job.command.pty.is_some() { StreamName::Stdout } else { stream };
        let Some(setup) = setup else {
            return job.tell(Message::Data { stream, bytes, ordered });
        };
        setup.filter(stream, bytes, |piece| match piece {
            Piece::Output(bytes) => job.tell(Message::Data { stream, bytes, ordered }),
            Piece::Failed(error) => job.tell(Message::Refused(error)),
            Piece::Done(group) => {
                *killer = group.map(Killer::new);
                if killer.is_some() {
                    job.tell(Message::Reach(Reach::WatchedGroup));
                }
                job.tell(Message::Started);
            }
        });
    }

    fn take_answer(&mut self, to: Asked, agreed: bool) {
        match (to, &mut self.stage) {
            (Asked::Pty, Stage::AwaitingPty(line)) if agreed => {
                self.stage = Stage::Ready(std::mem::take(line))
            }
            (Asked::Pty, _) => self.refuse("pty_refused", "a terminal"),
            (Asked::Exec, _) => {
                self.stage = Stage::Answered;
                self.window.answered(self.job.now());
                if !agreed {
                    self.refuse("exec_refused", "to run a command");
                } else if self.setup.is_none() {
                    self.job.tell(Message::Started);
                }
            }
            (Asked::Probe, _) => self.probe = Probe::Answered,
            (Asked::Keepalive, _) => {}
        }
    }

    /// Tells the core how the command and the channel have ended. That waits for the end of a read,
    /// so that whatever came with an ending counts too.
    pub fn observe(&mut self, link: &mut dyn Link) {
        if self.has_ended && self.end_setup() && !self.job.was_stopped() {
            self.job.tell(Message::SetupFailed(Setup::unconfirmed()));
        }
        // A status can overtake the report that says whose status it is.
        if !self.awaits_setup() {
            for ending in std::mem::take(&mut self.endings) {
                let ending = match &ending {
                    Ending::Status(status) => Message::ExitStatus(*status),
                    Ending::Signal { name, core_dumped, message } => Message::ExitSignal {
                        name,
                        core_dumped: *core_dumped,
                        message: message.as_deref(),
                    },
                };
                let grace = self.job.command.policy.grace;
                self.backlog = Some(Backlog::after_exit(self.job.now(), grace));
                self.job.exited(ending, link.window(self.channel));
            }
        }
        if self.has_ended {
            StreamName::BOTH.into_iter().for_each(|it| self.job.tell(Message::EndOfStream(it)));
        }
        if self.is_closed {
            self.job.tell(Message::Closed);
        }
    }

    /// Does what the caller, the clock and the core ask for.
    pub fn steer(&mut self, cx: &mut Context<'_>, link: &mut dyn Link, round_trip: Duration) {
        let now = self.job.now();
        self.send_command(link);
        if !self.job.was_stopped() && self.setup.as_mut().is_some_and(|it| it.has_stalled(now)) {
            self.end_setup();
            self.job.tell(Message::SetupFailed(Setup::unconfirmed()));
            self.job.tell(Message::Cancel(By::Cleanup));
        }
        let paused = self.job.is_paused(cx);
        let is_silent = self.confirm_silence(link, now, paused);
        self.job.attend(cx, !is_silent);
        while let Some(step) = self.job.steps.pop_front() {
            match step {
                // The group may outlast the channel.
                Step::Signal(signal) if self.is_closed => self.unkilled = Some(signal),
                Step::Signal(signal) => {
                    link.request(self.channel, Request::Signal(signal));
                    self.unkilled = Some(signal);
                }
                Step::Close => {
                    link.close(self.channel);
                    self.is_closing = true;
                }
            }
        }
        let is_open = !(self.is_closing || self.is_closed || self.job.is_done());
        if is_open && !matches!(self.stage, Stage::AwaitingPty(_)) {
            if let Some(size) = self.job.command.pty.as_ref().and_then(|_| self.job.take_resize()) {
                link.request(self.channel, Request::Resize(size));
            }
            if !paused {
                link.top_up(self.channel, self.window.size(now, self.job.seen(), round_trip));
            }
            while link.has_room() && self.send_input(link) {}
        }
    }

    /// After the exit, probes for output that is still on its way. Returns whether the server is
    /// known to have had none for as long as the caller would linger.
    fn confirm_silence(&mut self, link: &mut dyn Link, now: Instant, paused: bool) -> bool {
        let Self { job, channel, probe, backlog: Some(backlog), silence, .. } = self else {
            return false;
        };
        if job.is_done() || job.was_stopped() {
            return false;
        }
        let mut round_trip = || {
            if *probe == Probe::None {
                link.request(*channel, Request::Probe);
            }
            *probe = if *probe == Probe::Answered { Probe::None } else { Probe::Sent };
            if *probe == Probe::None { Poll::Ready(()) } else { Poll::Pending }
        };
        let seen = job.seen();
        if job.has_backlog() && backlog.is_cleared(now, seen, &mut round_trip) {
            job.caught_up();
        }
        silence.take_if(|(since, _)| paused || *since != seen);
        if let Some(linger) = job.command.policy.linger.filter(|_| !paused) {
            silence.get_or_insert_with(|| (seen, Backlog::after_silence(now, linger)));
        }
        let is_silent = !job.has_backlog()
            && silence.as_mut().is_some_and(|(_, it)| it.is_cleared(now, seen, &mut round_trip));
        // An answer that no one was waiting for must not pass for that of a later probe.
        if *probe == Probe::Answered {
            *probe = Probe::None;
        }
        is_silent
    }

    /// Ends the call because the connection has.
    pub fn fail(&mut self, mut error: TransportError) {
        if self.stage != Stage::Answered || self.awaits_setup() {
            error.phase = Phase::Exec;
        }
        self.end_setup();
        self.job.fail(error);
    }

    fn refuse(&mut self, code: &str, what: &str) {
        let message = format!("the server refused {what}; check what the account is allowed");
        self.job.tell(Message::Refused(TransportError::new(Phase::Exec, code, message)));
    }

    fn awaits_setup(&self) -> bool {
        self.setup.as_ref().is_some_and(|setup| !setup.is_done())
    }

    /// Stops looking for the shell's reports, and returns whether the last is missing.
    fn end_setup(&mut self) -> bool {
        let Some(mut setup) = self.setup.take() else { return false };
        for stream in StreamName::BOTH {
            self.job.tell(Message::data(stream, &setup.take_held(stream)));
        }
        !setup.is_done()
    }

    /// Sends one packet of input, if there is any and the server has room.
    fn send_input(&mut self, link: &mut dyn Link) -> bool {
        if let Some(setup) =
            self.setup.as_mut().filter(|setup| setup.needs_stdin(self.job.has_input()))
        {
            let unsent =
                Some(setup.unsent()).filter(|it| !it.is_empty() && !self.job.was_stopped());
            let Some(count @ 1..) = unsent.map(|bytes| link.write(self.channel, bytes)) else {
                return false;
            };
            setup.sent(count);
            return true;
        }
        match self.job.next_input() {
            Outgoing::Bytes(bytes) => {
                if let count @ 1.. = link.write(self.channel, bytes) {
                    self.job.input_sent(count);
                    return true;
                }
            }
            Outgoing::End => {
                if link.send_eof(self.channel) {
                    self.job.input_ended();
                }
            }
            Outgoing::Nothing => {}
        }
        false
    }
}

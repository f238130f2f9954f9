//! One call on one channel.

use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use verbatim_core::{By, Dimensions, Message, Phase, Reach, Signal, StreamName, TransportError};

use super::backlog::Backlog;
use super::group::Killer;
use super::libssh2::{Channel, Ending, Libssh2, agreed};
use super::setup::{Piece, Setup};
use super::shell;
use super::transport::Transport;
use super::window::{self, Window};
use crate::call::{Handle, Job, Outgoing, Step};
use crate::command::Command;

pub(super) struct Exchange {
    pub job: Job,
    pub channel: Channel,
    /// The request, until the server has answered it.
    unanswered: Option<Vec<u8>>,
    setup: Option<Box<Setup>>,
    window: Window,
    /// From the exit on.
    backlog: Option<Backlog>,
    /// With `linger`: the count of bytes seen when the latest silence began, and what confirms it.
    silence: Option<(u64, Backlog)>,
    closing: bool,
    /// A terminal has been asked for, and the command waits for the answer.
    awaits_pty: bool,
    resizing: Option<Dimensions>,
    killer: Option<Killer>,
    /// The latest signal, until it has gone to the group as well.
    unkilled: Option<Signal>,
}

impl Exchange {
    /// Sends the command. From here on it may have started, and is never sent again.
    pub fn dispatch(mut job: Job, mut channel: Channel, transport: &mut Transport) -> Self {
        let (now, server) = (transport.now(), transport.server);
        let (setup, line) = match job.command.needs_setup() {
            true => {
                let (setup, line) =
                    Setup::new(&job.command, job.id(), job.has_input(), server, now);
                (Some(Box::new(setup)), line)
            }
            false => (None, shell::line(&job.command)),
        };
        let awaits_pty = job.command.pty.is_some();
        job.tell(Message::Reach(server.reach()));
        job.tell(if awaits_pty { Message::Phase(Phase::Open) } else { Message::Dispatched });
        channel.top_up(&mut transport.ssh, window::SMALLEST);
        let mut exchange = Self {
            window: Window::new(now, job.budget().memory()),
            job,
            channel,
            unanswered: Some(line),
            setup,
            backlog: None,
            silence: None,
            closing: false,
            awaits_pty,
            resizing: None,
            killer: None,
            unkilled: None,
        };
        exchange.await_answer(&mut transport.ssh);
        exchange
    }

    /// Passes signals on to the process group, by commands that `run` starts on the same host.
    pub fn stop_group(&mut self, cx: &mut Context<'_>, run: impl FnMut(Command) -> Handle) {
        let Some(killer) = &mut self.killer else { return };
        killer.tend(cx, self.unkilled.take(), run, |news| self.job.tell(news));
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let silence = self.silence.as_ref().map(|(_, silence)| silence);
        let probe = if self.job.has_backlog() { self.backlog.as_ref() } else { silence };
        let setup = self.setup.as_ref().and_then(|setup| setup.wake_at());
        let ours = [probe.and_then(Backlog::wake_at), setup].into_iter().flatten();
        ours.filter(|_| !self.job.was_stopped()).chain(self.job.wake_at()).min()
    }

    /// Takes the output that has arrived.
    pub fn deliver(&mut self, ssh: &mut Libssh2) {
        if !self.channel.has_output(ssh) {
            return;
        }
        self.await_answer(ssh);
        let Self { job, channel, setup, killer, .. } = self;
        channel.read(ssh, |stream, bytes, ordered| {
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
        });
    }

    /// Passes on everything but output that the server has said about this channel.
    pub fn observe(&mut self, ssh: &mut Libssh2) {
        self.await_answer(ssh);
        let has_ended = self.channel.has_ended(ssh);
        if has_ended && self.end_setup() && !self.job.was_stopped() {
            self.job.tell(Message::SetupFailed(Setup::unconfirmed()));
        }
        // A status can overtake the report that says whose status it is.
        if !self.awaits_setup() {
            for ending in self.channel.take_endings(ssh) {
                let ending = match &ending {
                    Ending::Status(status) => Message::ExitStatus(*status),
                    Ending::Signal(name) => {
                        Message::ExitSignal { name, core_dumped: None, message: None }
                    }
                };
                let grace = self.job.command.policy.grace;
                self.backlog = Some(Backlog::after_exit(self.job.now(), grace));
                self.job.exited(ending, self.channel.window(ssh));
            }
        }
        if has_ended {
            StreamName::BOTH
                .into_iter()
                .for_each(|stream| self.job.tell(Message::EndOfStream(stream)));
            if self.channel.is_closed(ssh) {
                self.job.tell(Message::Closed);
            }
        }
    }

    /// Does what the caller, the clock and the core ask for.
    pub fn steer(&mut self, cx: &mut Context<'_>, transport: &mut Transport, round_trip: Duration) {
        let (now, ssh) = (transport.now(), &mut transport.ssh);
        if !self.job.was_stopped() && self.setup.as_mut().is_some_and(|it| it.has_stalled(now)) {
            self.end_setup();
            self.job.tell(Message::SetupFailed(Setup::unconfirmed()));
            self.job.tell(Message::Cancel(By::Cleanup));
        }
        let paused = self.job.is_paused(cx);
        let is_silent = self.confirm_silence(ssh, now, paused);
        self.job.attend(cx, !is_silent);
        while let Some(&step) = self.job.steps.front() {
            match step {
                Step::Signal(signal) => {
                    // The group may outlast the channel.
                    if !self.channel.is_closed(ssh)
                        && self.channel.signal(ssh, signal.name()).is_pending()
                    {
                        break;
                    }
                    self.unkilled = Some(signal);
                }
                Step::Close => self.closing = true,
            }
            self.job.steps.pop_front();
        }
        if self.closing {
            let _ = self.channel.close(ssh);
        } else if !self.job.is_done() && !self.awaits_pty {
            if self.job.command.pty.is_some() {
                let size = self.resizing.or_else(|| self.job.take_resize());
                self.resizing = size.filter(|&size| self.channel.resize(ssh, size).is_pending());
            }
            if !paused {
                self.channel.top_up(ssh, self.window.size(now, self.job.seen(), round_trip));
            }
            while transport.has_room() && self.send_input(&mut transport.ssh) {}
        }
    }

    /// After the exit, probes for output that is still on its way. Returns whether the server is
    /// known to have had none for as long as the caller would linger.
    fn confirm_silence(&mut self, ssh: &mut Libssh2, now: Instant, paused: bool) -> bool {
        let Self { job, channel, backlog: Some(backlog), silence, .. } = self else { return false };
        if job.is_done() || job.was_stopped() {
            return false;
        }
        let seen = job.seen();
        if job.has_backlog() && backlog.is_cleared(now, seen, || channel.probe(ssh)) {
            job.caught_up();
        }
        silence.take_if(|(since, _)| paused || *since != seen);
        if let Some(linger) = job.command.policy.linger.filter(|_| !paused) {
            silence.get_or_insert_with(|| (seen, Backlog::after_silence(now, linger)));
        }
        let is_silent = !job.has_backlog()
            && silence
                .as_mut()
                .is_some_and(|(_, it)| it.is_cleared(now, seen, || channel.probe(ssh)));
        channel.settle_probe(ssh);
        is_silent
    }

    /// Ends the call because the connection has.
    pub fn fail(&mut self, mut error: TransportError) {
        if self.unanswered.is_some() || self.awaits_setup() {
            error.phase = Phase::Exec;
        }
        self.end_setup();
        self.job.fail(error);
    }

    fn await_answer(&mut self, ssh: &mut Libssh2) {
        if let Some(pty) =
            self.job.command.pty.as_ref().filter(|_| self.awaits_pty && !self.job.is_done())
        {
            match agreed(self.channel.request_pty(ssh, &pty.kind, pty.dimensions)) {
                Some(true) => {
                    self.awaits_pty = false;
                    self.job.tell(Message::Dispatched);
                }
                Some(false) => self.refuse("pty_refused", "a terminal"),
                None => {}
            }
        }
        let Some(line) = self.unanswered.as_ref().filter(|_| !self.awaits_pty) else { return };
        match agreed(self.channel.exec(ssh, line)) {
            Some(true) if self.setup.is_some() => {}
            Some(true) => self.job.tell(Message::Started),
            Some(false) => self.refuse("exec_refused", "to run a command"),
            None => return,
        }
        self.unanswered = None;
        self.window.answered(self.job.now());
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
    fn send_input(&mut self, ssh: &mut Libssh2) -> bool {
        if let Some(setup) =
            self.setup.as_mut().filter(|setup| setup.needs_stdin(self.job.has_input()))
        {
            let unsent =
                Some(setup.unsent()).filter(|it| !it.is_empty() && !self.job.was_stopped());
            let Some(Poll::Ready(Ok(count @ 1..))) =
                unsent.map(|bytes| self.channel.write(ssh, bytes))
            else {
                return false;
            };
            setup.sent(count);
            return true;
        }
        match self.job.next_input() {
            Outgoing::Bytes(bytes) => {
                if let Poll::Ready(Ok(count @ 1..)) = self.channel.write(ssh, bytes) {
                    self.job.input_sent(count);
                    return true;
                }
            }
            Outgoing::End => {
                if let Poll::Ready(Ok(_)) = self.channel.send_eof(ssh) {
                    self.job.input_ended();
                }
            }
            Outgoing::Nothing => {}
        }
        false
    }
}

//! One call on one channel.

use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use ssh2::ErrorCode;
use verbatim_core::{By, Dimensions, Message, Phase, Signal, StreamName, TransportError};

use super::backlog::Backlog;
use super::group::Group;
use super::libssh2::{Channel, Ending, Libssh2, Outcome};
use super::setup::{Report, Setup};
use super::shell;
use super::transport::Transport;
use super::window::{self, Window};
use crate::call::{Job, Outgoing, Step};
use crate::command::Command;

/// Each call's output is read in exact order up to here, whatever that costs.
const EXACT_ORDER: u64 = 4 << 20;

pub(super) struct Exchange {
    pub job: Job,
    pub channel: Channel,
    /// The request, until the server has answered it.
    unanswered: Option<Vec<u8>>,
    /// Until the shell has confirmed the directory and the variables.
    setup: Option<Setup>,
    window: Window,
    /// From the exit on.
    backlog: Option<Backlog>,
    closing: bool,
    /// A terminal has been asked for, and the command waits for the answer.
    awaits_pty: bool,
    resizing: Option<Dimensions>,
    group: Option<Group>,
    /// The latest signal, until it has gone to the group as well.
    unkilled: Option<Signal>,
}

impl Exchange {
    /// Sends the command. From here on it may have started, and is never sent again.
    pub fn dispatch(mut job: Job, mut channel: Channel, ssh: &mut Libssh2) -> Self {
        let (setup, mut line) = Setup::new(&job.command, job.id()).unzip();
        line.get_or_insert_default().extend(shell::line(&job.command));
        let awaits_pty = job.command.pty.is_some();
        job.tell(if awaits_pty { Message::Phase(Phase::Open) } else { Message::Dispatched });
        channel.top_up(ssh, window::SMALLEST);
        let mut exchange = Self {
            window: Window::new(Instant::now(), job.budget().memory()),
            job,
            channel,
            unanswered: line,
            setup,
            backlog: None,
            closing: false,
            awaits_pty,
            resizing: None,
            group: None,
            unkilled: None,
        };
        exchange.await_answer(ssh);
        exchange
    }

    /// A command to run on the same host, if the process group is to be signalled.
    pub fn take_kill(&mut self) -> Option<Command> {
        let kill = self.group.as_ref()?.kill(self.unkilled.take()?);
        self.job.tell(Message::GroupKill);
        Some(kill)
    }

    pub fn wants_exact_order(&self) -> bool {
        self.job.seen() < EXACT_ORDER
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let backlog =
            self.backlog.as_ref().filter(|_| self.job.has_backlog()).map(Backlog::wake_at);
        let setup =
            self.setup.as_ref().map(|setup| setup.give_up_at).filter(|_| !self.job.was_stopped());
        [self.job.wake_at(), backlog, setup].into_iter().flatten().min()
    }

    /// Takes the output that one step has brought.
    pub fn deliver(&mut self, ssh: &mut Libssh2, buffer: &mut [u8]) {
        let [stdout, stderr] = self.channel.read(ssh, buffer);
        if stdout.is_empty() && stderr.is_empty() {
            return;
        }
        self.await_answer(ssh);
        let ordered = stdout.is_empty() || stderr.is_empty();
        let data = |stream, bytes| Message::Data { stream, bytes, ordered };
        self.job.tell(data(StreamName::Stdout, stdout));
        let Some(setup) = &mut self.setup else {
            // A terminal has one stream, whichever way the server sends it.
            let stream = if self.job.command.pty.is_some() {
                StreamName::Stdout
            } else {
                StreamName::Stderr
            };
            return self.job.tell(data(stream, stderr));
        };
        let (stderr, report) = setup.filter(stderr, &self.job.command);
        if let Some(Report::Done) = report {
            self.group = self.setup.take().and_then(|setup| setup.group);
            self.job.tell(Message::Started);
        }
        self.job.tell(Message::Data { stream: StreamName::Stderr, bytes: &stderr, ordered });
        if let Some(Report::Failed(error)) = report {
            self.job.tell(Message::Refused(error));
        }
    }

    /// Passes on everything but output that the server has said about this channel.
    pub fn observe(&mut self, ssh: &mut Libssh2) {
        self.await_answer(ssh);
        let has_ended = self.channel.has_ended(ssh);
        if has_ended && self.setup.is_some() {
            self.end_setup();
            if !self.job.was_stopped() {
                self.job.tell(Message::SetupFailed(Setup::unconfirmed()));
            }
        }
        // A status can overtake the report that says whose status it is.
        if self.backlog.is_none()
            && self.setup.is_none()
            && let Some(ending) = self.channel.ending(ssh)
        {
            self.backlog = Some(Backlog::new(self.job.seen(), self.job.command.policy.grace));
            let ending = match &ending {
                Ending::Status(status) => Message::ExitStatus(*status),
                Ending::Signal(name) => {
                    Message::ExitSignal { name, core_dumped: None, message: None }
                }
            };
            self.job.exited(ending, self.channel.window(ssh));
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
        let ssh = &mut transport.ssh;
        if self.job.has_backlog()
            && !self.job.is_done()
            && let Some(backlog) = &mut self.backlog
            && backlog.is_cleared(ssh, &mut self.channel, self.job.seen())
        {
            self.job.caught_up();
        }
        if self.setup.as_ref().is_some_and(|setup| Instant::now() >= setup.give_up_at)
            && !self.job.was_stopped()
        {
            self.end_setup();
            self.job.tell(Message::SetupFailed(Setup::unconfirmed()));
            self.job.tell(Message::Cancel(By::Cleanup));
        }
        let paused = self.job.is_paused(cx);
        self.job.attend(cx, paused);
        while let Some(&step) = self.job.steps.front() {
            match step {
                Step::Signal(signal) if self.channel.signal(ssh, signal.name()).is_pending() => {
                    break;
                }
                Step::Signal(signal) => self.unkilled = Some(signal),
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
                self.channel
                    .top_up(ssh, self.window.size(Instant::now(), self.job.seen(), round_trip));
            }
            while transport.has_room() && self.send_input(&mut transport.ssh) {}
        }
    }

    /// Ends the call because the connection has.
    pub fn fail(&mut self, mut error: TransportError) {
        if self.unanswered.is_some() || self.setup.is_some() {
            error.phase = Phase::Exec;
        }
        self.end_setup();
        self.job.fail(error);
    }

    fn await_answer(&mut self, ssh: &mut Libssh2) {
        if let Some(pty) =
            self.job.command.pty.as_ref().filter(|_| self.awaits_pty && !self.job.is_done())
        {
            match answer(self.channel.request_pty(ssh, &pty.kind, pty.dimensions)) {
                Some(true) => {
                    self.awaits_pty = false;
                    self.job.tell(Message::Dispatched);
                }
                Some(false) => self.refuse("pty_refused", "a terminal"),
                None => {}
            }
        }
        let Some(line) = self.unanswered.as_ref().filter(|_| !self.awaits_pty) else { return };
        match answer(self.channel.exec(ssh, line)) {
            Some(true) if self.setup.is_some() => {}
            Some(true) => self.job.tell(Message::Started),
            Some(false) => self.refuse("exec_refused", "to run a command"),
            None => return,
        }
        self.unanswered = None;
        self.window.answered(Instant::now());
    }

    fn refuse(&mut self, code: &str, what: &str) {
        let message = format!("the server refused {what}; check what the account is allowed");
        self.job.tell(Message::Refused(TransportError::new(Phase::Exec, code, message)));
    }

    fn end_setup(&mut self) {
        if let Some(mut setup) = self.setup.take() {
            self.job.tell(Message::data(StreamName::Stderr, &setup.take_held()));
        }
    }

    /// Sends one packet of input, if there is any and the server has room.
    fn send_input(&mut self, ssh: &mut Libssh2) -> bool {
        if let Some(setup) = &mut self.setup {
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

/// Whether the server agreed to a request. Any error but its refusal is the connection's, which is
/// about to say so.
fn answer(outcome: Outcome<usize>) -> Option<bool> {
    let refusal = ErrorCode::Session(libssh2_sys::LIBSSH2_ERROR_CHANNEL_REQUEST_DENIED);
    match outcome {
        Poll::Ready(Ok(_)) => Some(true),
        Poll::Ready(Err(error)) if error.code() == refusal => Some(false),
        _ => None,
    }
}

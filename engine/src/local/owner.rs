//! The owner of a local helper.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use verbatim_core::{Message, Order, Phase, Reach, Signal, StreamName, TransportError};

use super::child::{self, Attachment, Child, Pipes};
use super::strays::Strays;
use crate::call::{Job, Outgoing, Step};
use crate::request::{Command, Error, Program};
use crate::runtime::{Executor, Interest, TURN, Timer, Watch, attempt, with_buffer};

/// Checks `command`, and makes it a child's.
pub(crate) fn prepare(command: &mut Command) -> Result<(), Error> {
    if matches!(command.program, Program::Shell(_)) {
        let cure = "a local helper runs without a shell; give it as words, such as sh -c LINE";
        return Err(Error::Command(cure.into()));
    }
    command.policy.order = Order::Collector;
    command.validate()
}

/// Starts the owner of a child. If descriptors run out, it waits for `make_room` and tries again.
pub(crate) fn launch(
    executor: &Executor,
    mut job: Job,
    attachment: Attachment,
    make_room: impl Future<Output = ()> + Send + 'static,
) {
    let runtime = executor.runtime();
    executor.start(async move {
        job.tell(Message::Reach(Reach::Group));
        job.tell(Message::Phase(Phase::Spawn));
        job.attend(&Context::from_waker(Waker::noop()), false);
        if job.is_done() {
            return;
        }
        let spawn = || Child::spawn(&job.command, job.has_input(), &attachment, &*runtime);
        let mut spawned = spawn();
        if spawned.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EMFILE)) {
            make_room.await;
            spawned = spawn();
        }
        drop(attachment);
        let (mut child, pipes) = match spawned {
            Ok(spawned) => spawned,
            Err(error) => return job.fail(child::explain(error, &job.command)),
        };
        job.tell(Message::Started);
        let timer = runtime.timer();
        let mut owner = Owner { job, pipes, timer, exited: false, strays: None };
        poll_fn(|cx| owner.turn(cx, &mut child)).await;
        // Members of a stopped group that hold no pipe cannot be waited for, and must not be left.
        if owner.strays.is_some() || !owner.exited {
            child.signal(Signal::Kill);
        }
        // The helper is reaped before its record is published, unless it has survived KILL.
        if !owner.exited {
            drop(owner);
            poll_fn(|cx| child.poll_ending(cx)).await;
        }
        child.reap();
    });
}

struct Owner {
    job: Job,
    pipes: Pipes,
    timer: Box<dyn Timer>,
    exited: bool,
    /// From the first signal on.
    strays: Option<Strays>,
}

impl Owner {
    fn turn(&mut self, cx: &mut Context<'_>, child: &mut Child) -> Poll<()> {
        if let Some(strays) = &mut self.strays {
            self.job.tell(Message::Reach(if strays.any_lives() {
                Reach::Unknown
            } else {
                Reach::Group
            }));
        }
        if !self.exited
            && let Poll::Ready(ending) = child.poll_ending(cx)
        {
            self.exited = true;
            ending.report(&mut self.job);
        }
        let paused = self.job.is_paused(cx);
        if !paused {
            let read = StreamName::BOTH.map(|stream| self.read(cx, stream));
            if read.contains(&true) {
                cx.waker().wake_by_ref();
            } else if self.exited {
                self.job.caught_up();
            }
        }
        if self.exited && self.pipes.output.iter().all(Option::is_none) {
            self.job.tell(Message::Closed);
        }
        self.job.attend(cx, paused);
        self.write(cx);
        while let Some(step) = self.job.steps.pop_front() {
            match step {
                Step::Signal(signal) => {
                    self.strays.get_or_insert_default().look_under(child.id());
                    child.signal(signal);
                }
                Step::Close => self.job.tell(Message::Closed),
            }
        }
        if self.job.is_done() {
            return Poll::Ready(());
        }
        if let Some(when) = self.job.wake_at() {
            self.timer.wake_at(cx, when);
        }
        Poll::Pending
    }

    /// Reads once, and returns whether there may be more.
    fn read(&mut self, cx: &mut Context<'_>, stream: StreamName) -> bool {
        let Some(pipe) = &self.pipes.output[stream] else { return false };
        let count = with_buffer(|buffer| {
            let read = || Ok(rustix::io::read(pipe.as_fd(), &mut *buffer)?);
            let count = attempt(&**pipe, cx, Interest::Read, read);
            if let Ok(Some(count @ 1..)) = count {
                self.job.tell(Message::data(stream, &buffer[..count]));
            }
            count
        });
        match count {
            Ok(None) => {}
            Ok(Some(0)) => {
                self.pipes.output[stream] = None;
                self.job.tell(Message::EndOfStream(stream));
            }
            Ok(Some(count)) => {
                widen_if_full(&**pipe, count);
                return true;
            }
            Err(error) => {
                let message = format!("cannot read the helper's {stream}: {error}");
                self.job.fail(TransportError::new(Phase::Stream, "pipe_failed", message));
            }
        }
        false
    }

    fn write(&mut self, cx: &mut Context<'_>) {
        match (self.job.next_input(), &self.pipes.input) {
            (Outgoing::End, _) => {
                self.pipes.input = None;
                self.job.input_ended();
            }
            (Outgoing::Bytes(bytes), Some((pipe, _))) => {
                let write =
                    || Ok(rustix::io::write(pipe.as_fd(), &bytes[..bytes.len().min(TURN)])?);
                if let Ok(Some(count)) = attempt(&**pipe, cx, Interest::Write, write) {
                    widen_if_full(&**pipe, count);
                    self.job.input_sent(count);
                    cx.waker().wake_by_ref();
                }
            }
            _ => {}
        }
    }
}

/// A wider pipe needs fewer wake-ups. Users have a quota of pipe memory, so only busy ones get it.
fn widen_if_full(pipe: &dyn Watch, moved: usize) {
    #[cfg(target_os = "linux")]
    if moved == 64 << 10 {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe.as_fd(), TURN);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (pipe, moved);
}

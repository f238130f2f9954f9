"""The blocking client."""

import select
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeVar, Unpack

from ._abi import PENDING, Buffer, Word, lib
from ._call import Live, Step, Steps
from ._client import (
    BaseClient,
    CallOptions,
    Command,
    Destinations,
    FleetOptions,
    TerminalOptions,
    close,
    host,
)
from ._fleet import HostLine
from ._record import Record, TerminalRecord

T = TypeVar("T")

# A short wait inside the library needs no descriptor. Python handles no signal meanwhile.
_BRIEFLY_MS = 50


def _block(steps: Steps, step: Step[T], timeout: float | None = None) -> T:
    """Waits without the GIL. Ctrl-C cancels the call; other signals leave it alone."""
    deadline = None if timeout is None else time.monotonic() + timeout
    try:
        status = step.attempt(_BRIEFLY_MS if timeout is None else 0)
        while status == PENDING:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise TimeoutError
            try:
                descriptor = steps.descriptor(step.purpose)
            except OSError:
                # There are none left, and a call that has been sent must still get its record.
                status = step.attempt(_BRIEFLY_MS)
                continue
            poller = select.poll()
            poller.register(descriptor, select.POLLIN)
            poller.poll(left and min(left, 86400) * 1000)
            status = step.attempt(0)
    except KeyboardInterrupt:
        steps.cancel(b"interrupt")
        raise
    return step.result(status)


def _finish(steps: Steps) -> Record:
    try:
        return _block(steps, steps.record(Record))
    except BaseException:
        # The traceback would keep the call alive.
        steps.cancel(b"interrupt")
        raise


class Call:
    """A call in progress. Iterating gives its live events.

    While an iterator lives, it misses nothing. Once the last has gone, events are skipped.
    Leaving the call's `with` block, or dropping it, stops the command if that is still running.
    """

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def __iter__(self) -> Iterator[Live]:
        return self._read(self._steps.reader())

    def _read(self, reader: Any) -> Iterator[Live]:
        with reader:
            while event := _block(self._steps, self._steps.next_event(reader)):
                yield event

    def write(self, data: str | Buffer) -> None:
        """Sends to a piped stdin. Raises BrokenPipeError once the call has ended."""
        _block(self._steps, self._steps.write(data))

    def close_stdin(self) -> None:
        self._steps.close_stdin()

    def cancel(self) -> None:
        """Has the command stopped: TERM, the grace period, then KILL. Returns at once."""
        self._steps.cancel()

    def wait(self, timeout: float | None = None) -> Record:
        """The record. TimeoutError leaves the call running."""
        return _block(self._steps, self._steps.record(Record), timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._steps.cancel(b"dropped")
        self.wait()


class Terminal:
    """A session with a remote terminal. Leaving its `with` block stops it."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def send(self, data: str | Buffer) -> None:
        """Types `data`. It enters the record only if the terminal echoes it."""
        _block(self._steps, self._steps.write(data))

    def wait_for(self, text: str | bytes = b"", timeout: float | None = None) -> bytes:
        """The output up to the end of `text`, or any output. Raises TimeoutError or EOFError.

        Of a long wait, only the last MiB or two are returned.
        """
        return _block(self._steps, self._steps.text(text), timeout)

    def resize(self, columns: int, rows: int) -> None:
        self._steps.resize(columns, rows)

    def cancel(self) -> None:
        self._steps.cancel()

    def wait(self, timeout: float | None = None) -> TerminalRecord:
        return _block(self._steps, self._steps.record(TerminalRecord), timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._steps.cancel(b"dropped")
        self.wait()


class Many:
    """A record for each destination, with its position, in the order in which they finish.

    Leaving a loop over it starts no more hosts, and lets the running ones finish. A second loop gives
    their records, and one for each other host which says that nothing was sent.
    """

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        try:
            while finished := next(self, None):
                yield finished
        finally:
            self.close()

    def __next__(self) -> tuple[int, Record]:
        step = self._steps.next_of_many(Record)
        while isinstance(event := _block(self._steps, step), HostLine):
            self._steps.pass_on(event)
        if event is None:
            raise StopIteration
        return event

    def close(self) -> None:
        """Starts no more hosts, as leaving a loop does. Returns at once."""
        self._steps.stop_many()

    def cancel(self) -> None:
        """Starts no more hosts, and has the running commands stopped. Returns at once."""
        self._steps.cancel()


class Client(BaseClient):
    """Runs commands, and keeps connections open for the next ones. Safe across threads and fork."""

    def run(self, destination: str, command: Command, **options: Unpack[CallOptions]) -> Record:
        """Runs a command over SSH. A failure of any kind is a record; see Record.check."""
        return _finish(self._start(command, options, destination=host(destination), events=False))

    def run_local(self, argv: Sequence[Word], **options: Unpack[CallOptions]) -> Record:
        """Runs a local program, without a shell, in a process group of its own."""
        return _finish(self._start(argv, options, events=False))

    def start(
        self,
        destination: str,
        command: Command,
        *,
        pipe_stdin: bool = False,
        **options: Unpack[CallOptions],
    ) -> Call:
        destination = host(destination)
        return Call(self._start(command, options, destination=destination, pipe_stdin=pipe_stdin))

    def start_local(
        self, argv: Sequence[Word], *, pipe_stdin: bool = False, **options: Unpack[CallOptions]
    ) -> Call:
        return Call(self._start(argv, options, pipe_stdin=pipe_stdin))

    def run_many(
        self,
        destinations: Destinations,
        command: Command | None = None,
        **options: Unpack[FleetOptions],
    ) -> list[Record]:
        """A record for each destination, in the order given."""
        many = self.iter_many(destinations, command, **options)
        try:
            finished = dict(iter(many))
        finally:
            many.cancel()
        return [finished[index] for index in range(len(finished))]

    def iter_many(
        self,
        destinations: Destinations,
        command: Command | None = None,
        **options: Unpack[FleetOptions],
    ) -> Many:
        """Starts the command on the first hosts, and on more as their records are taken."""
        return Many(self._start_many(destinations, command, options))

    def terminal(
        self,
        destination: str,
        command: Command | None = None,
        **options: Unpack[TerminalOptions],
    ) -> Terminal:
        """Starts a command, or the login shell, in a remote terminal."""
        start = lib.verbatim_start_terminal
        return Terminal(self._start(command, options, start, destination=host(destination)))

    def close(self) -> None:
        """Cancels the running calls, and waits for them and for any that a Many left to finish."""
        close(self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._cancel(b"interrupt")
        self.close()

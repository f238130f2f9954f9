"""The asyncio client. It waits on descriptors, so a call needs no thread."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextvars import ContextVar
from typing import Self, TypeVar, Unpack

from ._abi import PENDING, Buffer, Word, lib
from ._call import Live, Step, Steps
from ._client import BaseClient, CallOptions, Command, TerminalOptions, host
from ._record import Record, TerminalRecord

T = TypeVar("T")


# The event that a task is handling. Those that it starts meanwhile, as gather does, inherit it.
_begun_for: ContextVar[Live | None] = ContextVar("begun_for", default=None)

# A loop takes one reader for each descriptor, and several tasks may wait on it.
_waiters: dict[tuple[asyncio.AbstractEventLoop, int], list[asyncio.Future[None]]] = {}


def _wake(waiters: list[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)


async def _readable(descriptor: int) -> None:
    loop = asyncio.get_running_loop()
    waiter, waiters = loop.create_future(), _waiters.setdefault((loop, descriptor), [])
    if not waiters:
        loop.add_reader(descriptor, _wake, waiters)
    waiters.append(waiter)
    try:
        await waiter
    finally:
        waiters.remove(waiter)
        if not waiters:
            del _waiters[loop, descriptor]
            loop.remove_reader(descriptor)


async def _wait(steps: Steps, step: Step[T]) -> T:
    # The descriptor comes first, so that each try arms it.
    try:
        descriptor = steps.descriptor(step.purpose)
    except OSError:
        # There are none left, and a call that has been sent must still get its record.
        descriptor = None
    while (status := step.attempt(0)) == PENDING:
        await (asyncio.sleep(0.05) if descriptor is None else _readable(descriptor))
    return step.result(status)


async def _finish(steps: Steps) -> Record:
    try:
        return await _wait(steps, steps.record(Record))
    except BaseException:
        steps.cancel()
        raise


class AsyncCall:
    """As Call, for asyncio. Cancelling a task that waits on it leaves the command running."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._reader: asyncio.Task[object] | None = None
        self._in_hand: Live | None = None

    async def __aiter__(self) -> AsyncIterator[Live]:
        try:
            while event := await self._next_event():
                self._in_hand = event
                _begun_for.set(event)
                yield event
        finally:
            self._reader = self._in_hand = None
            self._steps.keep_events(False)

    async def _next_event(self) -> Live | None:
        self._reader, self._in_hand = asyncio.current_task(), None
        self._steps.keep_events(True)
        # A flood is always ready, and must not keep the loop to itself.
        await asyncio.sleep(0)
        return await _wait(self._steps, self._steps.next_event())

    async def write(self, data: str | Buffer) -> None:
        self._give_way()
        await _wait(self._steps, self._steps.write(data))

    def close_stdin(self) -> None:
        self._steps.close_stdin()

    def cancel(self) -> None:
        self._steps.cancel()

    async def wait(self) -> Record:
        self._give_way()
        return await _wait(self._steps, self._steps.record(Record))

    def _give_way(self) -> None:
        """Unread events must not hold up a task that their reader may be waiting for."""
        has_reader = self._reader is not None and not self._reader.done()
        is_for_the_reader = self._in_hand is not None and self._in_hand is _begun_for.get()
        self._steps.keep_events(has_reader and not is_for_the_reader)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._steps.cancel(b"dropped")
        await self.wait()


class AsyncTerminal:
    """As Terminal, for asyncio. Use asyncio.timeout to bound a wait."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    async def send(self, data: str | Buffer) -> None:
        await _wait(self._steps, self._steps.write(data))

    async def wait_for(self, text: str | bytes = b"") -> bytes:
        return await _wait(self._steps, self._steps.text(text))

    def resize(self, columns: int, rows: int) -> None:
        self._steps.resize(columns, rows)

    def cancel(self) -> None:
        self._steps.cancel()

    async def wait(self) -> TerminalRecord:
        return await _wait(self._steps, self._steps.record(TerminalRecord))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._steps.cancel(b"dropped")
        await self.wait()


class AsyncClient(BaseClient):
    """As Client, for asyncio. Cancelling the task that awaits a run stops its command."""

    async def run(
        self, destination: str, command: Command, **options: Unpack[CallOptions]
    ) -> Record:
        destination = host(destination)
        return await _finish(self._start(command, options, destination=destination, events=False))

    async def run_local(self, argv: Sequence[Word], **options: Unpack[CallOptions]) -> Record:
        return await _finish(self._start(argv, options, events=False))

    def start(
        self,
        destination: str,
        command: Command,
        *,
        pipe_stdin: bool = False,
        **options: Unpack[CallOptions],
    ) -> AsyncCall:
        steps = self._start(command, options, destination=host(destination), pipe_stdin=pipe_stdin)
        return AsyncCall(steps)

    def start_local(
        self, argv: Sequence[Word], *, pipe_stdin: bool = False, **options: Unpack[CallOptions]
    ) -> AsyncCall:
        return AsyncCall(self._start(argv, options, pipe_stdin=pipe_stdin))

    async def run_many(
        self,
        destinations: Iterable[str],
        command: Command,
        *,
        parallel: int = 32,
        **options: Unpack[CallOptions],
    ) -> list[Record]:
        many = self.iter_many(destinations, command, parallel=parallel, **options)
        finished = {index: record async for index, record in many}
        return [finished[index] for index in range(len(finished))]

    async def iter_many(
        self,
        destinations: Iterable[str],
        command: Command,
        *,
        parallel: int = 32,
        **options: Unpack[CallOptions],
    ) -> AsyncIterator[tuple[int, Record]]:
        steps = self._start_many(destinations, command, parallel, options)
        try:
            while finished := await _wait(steps, steps.next_record(Record)):
                yield finished
        finally:
            steps.cancel(b"dropped")

    def terminal(
        self, destination: str, command: Command | None = None, **options: Unpack[TerminalOptions]
    ) -> AsyncTerminal:
        start = lib.verbatim_start_terminal
        return AsyncTerminal(self._start(command, options, start, destination=host(destination)))

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

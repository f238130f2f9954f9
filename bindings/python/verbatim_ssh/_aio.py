"""The asyncio client. It waits on descriptors, so a call needs no thread."""

import asyncio
from collections.abc import AsyncIterator, Sequence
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

    def __aiter__(self) -> AsyncIterator[Live]:
        return self._read(self._steps.reader())

    async def _read(self, reader: Any) -> AsyncIterator[Live]:
        with reader:
            while event := await _wait(self._steps, self._steps.next_event(reader)):
                yield event
                # A flood is always ready, and must not keep the loop to itself.
                await asyncio.sleep(0)

    async def write(self, data: str | Buffer) -> None:
        await _wait(self._steps, self._steps.write(data))

    def close_stdin(self) -> None:
        self._steps.close_stdin()

    def cancel(self) -> None:
        self._steps.cancel()

    async def wait(self) -> Record:
        return await _wait(self._steps, self._steps.record(Record))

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


class AsyncMany:
    """As Many, for asyncio. Cancelling a task that waits on it stops the commands."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def __aiter__(self) -> AsyncIterator[tuple[int, Record]]:
        return _Loop(self)

    async def __anext__(self) -> tuple[int, Record]:
        step = self._steps.next_of_many(Record)
        try:
            while isinstance(finished := await _wait(self._steps, step), HostLine):
                self._steps.pass_on(finished)
                # A flood is always ready, and must not keep the loop to itself.
                await asyncio.sleep(0)
        except BaseException:
            self.cancel()
            raise
        if finished is None:
            raise StopAsyncIteration
        return finished

    async def aclose(self) -> None:
        self._steps.stop_many()

    def cancel(self) -> None:
        self._steps.cancel()


class _Loop(AsyncIterator[tuple[int, Record]]):
    """One loop over an AsyncMany. A generator would learn of a `break` only some time later."""

    def __init__(self, many: AsyncMany) -> None:
        self._many = many

    async def __anext__(self) -> tuple[int, Record]:
        return await anext(self._many)

    def __del__(self) -> None:
        self._many._steps.stop_many()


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
        destinations: Destinations,
        command: Command | None = None,
        **options: Unpack[FleetOptions],
    ) -> list[Record]:
        many = self.iter_many(destinations, command, **options)
        finished = {index: record async for index, record in many}
        return [finished[index] for index in range(len(finished))]

    def iter_many(
        self,
        destinations: Destinations,
        command: Command | None = None,
        **options: Unpack[FleetOptions],
    ) -> AsyncMany:
        return AsyncMany(self._start_many(destinations, command, options))

    def terminal(
        self, destination: str, command: Command | None = None, **options: Unpack[TerminalOptions]
    ) -> AsyncTerminal:
        start = lib.verbatim_start_terminal
        return AsyncTerminal(self._start(command, options, start, destination=host(destination)))

    async def close(self) -> None:
        try:
            await asyncio.to_thread(close, self._handle)
        except BaseException:
            self._cancel(b"caller")
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, *__: object) -> None:
        if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
            self._cancel(b"caller")
        await self.close()

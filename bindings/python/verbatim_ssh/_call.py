"""The steps of a call, which the blocking and the asyncio client wait for in their own ways."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import _abi
from ._abi import END, Buffer, ffi, lib
from ._fleet import HostLine, OnLine

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Started:
    """The command has started."""


@dataclass(frozen=True, slots=True)
class Output:
    """Output arrived. It is passed on whether or not the record keeps it."""

    stream: str
    offset: int
    seq: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Missed:
    """Output was not passed on, because no one was reading. The record is unaffected."""

    stream: str
    offset: int
    length: int


Live = Started | Output | Missed


@dataclass(slots=True)
class Step(Generic[T]):
    purpose: int
    """Which of the call's descriptors says when to try again."""
    attempt: Callable[[int], int]
    """Takes a timeout in milliseconds, and gives a status."""
    result: Callable[[int], T]
    """Takes any status but PENDING."""


class Steps:
    def __init__(self, handle: Any, client: object) -> None:
        self.handle = handle
        self._client = client  # Its prompt must last as long as the call.
        self.names: list[str] = []
        self.on_line: OnLine | None = None

    def cancel(self, by: bytes = b"caller") -> None:
        _abi.check(lib.verbatim_call_cancel(self.handle, by))

    def descriptor(self, purpose: int) -> int:
        descriptor = ffi.new("int *")
        _abi.check(lib.verbatim_call_descriptor(self.handle, purpose, descriptor))
        return int(descriptor[0])

    def stop_many(self) -> None:
        _abi.check(lib.verbatim_call_stop_many(self.handle))

    def reader(self) -> Any:
        """While it lives, the call waits for it rather than skip an event. `with` frees it."""
        return _abi.create("reader", lib.verbatim_call_reader, self.handle)

    def close_stdin(self, failed: bool = False) -> None:
        _abi.check(lib.verbatim_call_close_stdin(self.handle, failed))

    def resize(self, columns: int, rows: int) -> None:
        _abi.check(lib.verbatim_call_resize(self.handle, columns, rows))

    def record(self, kind: Callable[[Any], T]) -> Step[T]:
        out = ffi.new("verbatim_record **")

        def result(status: int) -> T:
            _abi.check(status)
            return kind(_abi.owned(out[0]))

        return Step(
            lib.VERBATIM_FOR_RECORD,
            lambda timeout: lib.verbatim_call_wait(self.handle, timeout, out),
            result,
        )

    def next_of_many(self, kind: Callable[[Any], T]) -> Step[tuple[int, T] | HostLine | None]:
        event = ffi.new("verbatim_fleet_event *")

        def result() -> tuple[int, T] | HostLine:
            index, data = event.index, _abi.take(event.line)
            if event.record:
                return index, kind(_abi.owned(event.record))
            stream = _abi.STREAMS[event.stream]
            return HostLine(index, self.names[index], stream, data, event.finished)

        return self._output(
            lambda timeout: lib.verbatim_call_next_fleet_event(self.handle, timeout, event), result
        )

    def pass_on(self, line: HostLine) -> None:
        if self.on_line:
            self.on_line(line)

    def next_event(self, reader: Any) -> Step[Live | None]:
        event = ffi.new("verbatim_live *")

        def result() -> Live:
            stream, data = _abi.STREAMS[event.stream], _abi.take(event.output)
            if event.kind == lib.VERBATIM_EVENT_OUTPUT:
                return Output(stream, event.offset, event.seq, data)
            if event.kind == lib.VERBATIM_EVENT_MISSED:
                return Missed(stream, event.offset, event.length)
            return Started()

        return self._output(
            lambda timeout: lib.verbatim_reader_next(reader, timeout, event), result
        )

    def text(self, text: str | bytes) -> Step[bytes]:
        data, out = text.encode() if isinstance(text, str) else text, ffi.new("verbatim_buffer *")

        def result(status: int) -> bytes:
            if _abi.check(status) == END:
                raise EOFError("the session has ended")
            return _abi.take(out)

        return Step(
            lib.VERBATIM_FOR_OUTPUT,
            lambda timeout: lib.verbatim_call_wait_for(self.handle, data, len(data), timeout, out),
            result,
        )

    def write(self, data: str | Buffer) -> Step[None]:
        """All of `data`, over as many tries as it takes."""
        rest = memoryview(data.encode() if isinstance(data, str) else data).cast("B")
        written = ffi.new("size_t *")

        def attempt(timeout: int) -> int:
            nonlocal rest
            while rest:
                start = ffi.from_buffer("uint8_t[]", rest)
                status: int = lib.verbatim_call_write(
                    self.handle, start, len(rest), timeout, written
                )
                if status:
                    return status
                rest = rest[written[0] :]
            return 0

        def result(status: int) -> None:
            if status == lib.VERBATIM_ERROR_CLOSED:
                raise BrokenPipeError(_abi.last_error())
            _abi.check(status)

        return Step(lib.VERBATIM_FOR_INPUT, attempt, result)

    def _output(self, attempt: Callable[[int], int], value: Callable[[], T]) -> Step[T | None]:
        def result(status: int) -> T | None:
            return None if _abi.check(status) == END else value()

        return Step(lib.VERBATIM_FOR_OUTPUT, attempt, result)

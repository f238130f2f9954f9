"""The C ABI, and its conventions in Python's terms."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._errors import Error, IncompleteStream, RecordError

ffi: Any = _native.ffi
lib: Any = _native.lib

if lib.verbatim_abi() != lib.VERBATIM_ABI:
    raise ImportError("verbatim_ssh was built for another version of its library")

Word = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Buffer = bytes | bytearray | memoryview

PENDING: int = lib.VERBATIM_PENDING
END: int = lib.VERBATIM_END
STREAMS = ("stdout", "stderr")

_REPEATABLE = {
    "arg",
    "destination",
    "env",
    "exclude",
    "hosts",
    "identity",
    "option",
    "pattern",
    "status",
}

_EXCEPTIONS: dict[int, type[Exception]] = {
    lib.VERBATIM_ERROR_HANDLE: ValueError,
    lib.VERBATIM_ERROR_INVALID: ValueError,
    lib.VERBATIM_ERROR_CLOSED: ValueError,
    lib.VERBATIM_ERROR_IO: OSError,
    lib.VERBATIM_ERROR_RECORD: RecordError,
    lib.VERBATIM_ERROR_OUTCOME: IncompleteStream,
}


def last_error() -> str:
    return text(lib.verbatim_last_error())


def check(status: int) -> int:
    """Raises the exception for an error, and returns any other status."""
    if status < 0:
        raise _EXCEPTIONS.get(status, Error)(last_error())
    return status


def text(pointer: Any) -> str:
    return str(ffi.string(pointer), "utf-8")


def path(value: Word | None) -> Any:
    if value is None:
        return ffi.NULL
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError("a path cannot contain a NUL byte")
    return encoded


def owned(handle: Any) -> Any:
    """The handle, freed when the last reference to it goes."""
    return ffi.gc(handle, lib.verbatim_free)


def create(kind: str, function: Any, *arguments: object) -> Any:
    """The handle that `function` gives through its last argument."""
    out = ffi.new(f"verbatim_{kind} **")
    check(function(*arguments, out))
    return owned(out[0])


def copy(borrowed: Any) -> bytes:
    return bytes(ffi.unpack(ffi.cast("char *", borrowed.data), borrowed.length))


def borrow(borrowed: Any, owner: object) -> memoryview:
    """A view of the library's memory, which keeps `owner` alive."""
    anchor = ffi.gc(borrowed.data, lambda _, owner=owner: None)
    return memoryview(ffi.buffer(anchor, borrowed.length)).toreadonly()


def take(buffer: Any) -> bytes:
    """The contents of a verbatim_buffer, which is freed."""
    try:
        return copy(buffer.bytes)
    finally:
        lib.verbatim_free(buffer.owner)


def items(listed: Any) -> list[tuple[Any, ...]]:
    """The stream, offset, seq, bytes and finished flag of each item of a list, which is freed."""
    try:
        found = listed.items[0 : listed.count]
        return [(it.stream, it.offset, it.seq, copy(it.bytes), it.finished) for it in found]
    finally:
        lib.verbatim_free(listed.owner)


class Settings:
    """An array of verbatim_setting. None is left out, and a list gives one for each element."""

    __slots__ = ("_alive", "array", "count")

    def __init__(self, *parts: Mapping[str, object]) -> None:
        self._alive = [
            (ffi.from_buffer(name.encode()), ffi.from_buffer(encoded), len(encoded))
            for values in parts
            for name, value in values.items()
            if value is not None
            for encoded in _encode(name, value)
        ]
        self.array = ffi.new("verbatim_setting[]", self._alive)
        self.count = len(self._alive)


def _encode(name: str, value: object) -> Iterable[Buffer]:
    match value:
        case str() | os.PathLike():
            return (os.fsencode(value),)
        case bytes() | bytearray():
            return (value,)
        case bool():
            return (b"%d" % value,)
        case int() | float():
            return (str(value).encode(),)
        case memoryview():
            return (value.cast("B"),)
        case Iterable() if name in _REPEATABLE:
            return [encoded for element in value for encoded in _encode(name, element)]
    raise TypeError(f"{name} cannot be of type {type(value).__name__}")

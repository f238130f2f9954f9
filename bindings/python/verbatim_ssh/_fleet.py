"""Many hosts: their list, and the options that only they have."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from . import _abi
from ._abi import Word, ffi, lib


@dataclass(frozen=True, slots=True)
class HostLine:
    """A line of one host's output, without its newline."""

    index: int
    """The position of its destination."""
    host: str
    stream: str
    data: bytes
    finished: bool
    """Whether a newline followed. A line of over 64 KiB comes in pieces."""


OnLine = Callable[[HostLine], object]


def hosts(
    *lists: str,
    file: Word | None = None,
    retry: Word | None = None,
    exclude: str | Iterable[str] = (),
) -> list[str]:
    """Destinations from lists such as "web[01-12],db1", and from a `file` with one on each line.

    `retry` adds those that an earlier fleet's file of records shows to be safe to retry.
    """
    given = _abi.Settings({"hosts": lists, "file": file, "retry": retry, "exclude": exclude})
    out = ffi.new("verbatim_buffer *")
    _abi.check(lib.verbatim_hosts(given.array, given.count, out))
    return _abi.take(out).decode().splitlines()

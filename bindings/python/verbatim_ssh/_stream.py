"""One stream of a record."""

from __future__ import annotations

import builtins
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _abi
from ._abi import ffi, lib

if TYPE_CHECKING:
    from ._record import AnyRecord

_LARGE = 1 << 20


@dataclass(frozen=True, slots=True)
class Tail:
    """The last bytes of a truncated stream, and where they lay."""

    offset: int
    data: memoryview


@dataclass(frozen=True, slots=True)
class Line:
    """A line without its newline. It is unfinished if a gap or the end came before that."""

    offset: int
    data: bytes
    finished: bool


@dataclass(frozen=True, slots=True, repr=False)
class Stream:
    """What a stream carried, and what was kept of it. Views are borrowed, spools included."""

    _record: AnyRecord
    _name: str

    def view(self) -> memoryview:
        """The whole stream, without a copy. Raises IncompleteStream for a part of one."""
        return _abi.borrow(self._whole(), self._record)

    def bytes(self) -> builtins.bytes:
        """The whole stream. Raises IncompleteStream for a part of one."""
        whole = self._whole()
        if whole.length < _LARGE:
            return _abi.copy(whole)
        # Filled in place, without the GIL, before anyone else can see it.
        copy = builtins.bytes(whole.length)
        room = ffi.from_buffer("uint8_t[]", copy)
        _abi.check(lib.verbatim_record_copy(self._record._handle, self._index, room, len(copy)))
        return copy

    def text(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        """The whole stream as text."""
        return str(self.view(), encoding, errors)

    def json(self) -> Any:
        """The whole stream as one JSON value. Record.parse checks the ending too."""
        return json.loads(self.bytes())

    def lines(self) -> Iterator[Line]:
        """The lines that were kept. None spans a gap."""
        start, listed = 0, ffi.new("verbatim_list *")
        while True:
            handle = self._record._handle
            _abi.check(lib.verbatim_record_lines(handle, self._index, start, 4096, listed))
            if not (found := _abi.items(listed)):
                return
            for _, offset, _, data, finished in found:
                start = offset + len(data) + finished
                yield Line(offset, data, finished)

    @property
    def data(self) -> memoryview:
        """The bytes from offset 0: all of them, or the head."""
        return _abi.borrow(self._kept().data, self._record)

    @property
    def tail(self) -> Tail | None:
        """The last bytes, after a gap."""
        kept = self._kept()
        if not kept.tail.length:
            return None
        return Tail(kept.tail_offset, _abi.borrow(kept.tail, self._record))

    @property
    def truncated(self) -> bool:
        return bool(self._fact("truncated"))

    @property
    def complete(self) -> bool:
        """Whether nothing was cut and the stream was seen to end."""
        whole = ffi.new("verbatim_bytes *")
        return not lib.verbatim_record_bytes(self._record._handle, self._index, whole)

    @property
    def bytes_seen(self) -> int | None:
        return self._fact("bytes_seen")

    @property
    def bytes_retained(self) -> int:
        return self._fact("bytes_retained")

    @property
    def bytes_discarded(self) -> int | None:
        return self._fact("bytes_discarded")

    @property
    def end(self) -> str | None:
        """eof, abandoned, lost or not_opened."""
        return self._fact("end")

    @property
    def policy(self) -> str | None:
        """Which part of a truncated stream was kept: head, tail or head_tail."""
        return self._fact("policy")

    @property
    def cut_by(self) -> str | None:
        """What cut a truncated stream: call, process or disk."""
        return self._fact("cut_by")

    @property
    def sha256(self) -> str | None:
        """Of every byte seen, if the call asked for a digest."""
        return self._fact("sha256")

    def __repr__(self) -> str:
        return f"<{self._name}: {self.bytes_retained} of {self.bytes_seen} bytes, end {self.end}>"

    @property
    def _index(self) -> int:
        return int(self._name == "stderr")

    def _fact(self, name: str) -> Any:
        return self._record._facts[self._name].get(name)

    def _whole(self) -> Any:
        whole = ffi.new("verbatim_bytes *")
        _abi.check(lib.verbatim_record_bytes(self._record._handle, self._index, whole))
        return whole

    def _kept(self) -> Any:
        kept = ffi.new("verbatim_stream *")
        _abi.check(lib.verbatim_record_stream(self._record._handle, self._index, kept))
        return kept

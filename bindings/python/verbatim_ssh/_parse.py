"""Parsing stdout, from a record or live."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from . import _abi
from ._abi import ffi, lib
from ._call import Live, Missed, Output
from ._errors import ParseError

if TYPE_CHECKING:
    from ._record import Record

Format = Literal["json", "lines", "ndjson", "frames", "bytes"]


class ParseOptions(TypedDict, total=False):
    status: int | Iterable[int]
    """The statuses with which the command has answered, instead of 0."""
    allow_empty: bool
    start_after: str | bytes
    """A marker, up to whose end stdout is passed over."""


def _pieces(format: Format, record: Record | None, function: Any, *arguments: object) -> list[Any]:
    listed, offset = ffi.new("verbatim_list *"), ffi.new("int64_t *")
    status = function(*arguments, listed, offset)
    if status == lib.VERBATIM_ERROR_OUTCOME:
        raise ParseError(_abi.last_error(), record, offset[0] if offset[0] >= 0 else None)
    _abi.check(status)
    found = [data for _, _, _, data, _ in _abi.items(listed)]
    if format in ("json", "ndjson"):
        return [json.loads(data) for data in found]
    return [data.decode() for data in found] if format == "lines" else found


def parse(record: Record, format: Format, options: ParseOptions) -> Any:
    given = _abi.Settings({"format": format, **options})
    parser = lib.verbatim_record_parse
    pieces = _pieces(format, record, parser, record._handle, given.array, given.count)
    return pieces[0] if format in ("json", "bytes") else pieces


class Framer:
    """Cuts a call's live stdout into messages. They are provisional until `finish`."""

    def __init__(
        self, format: Literal["ndjson", "frames"] = "ndjson", **options: Unpack[ParseOptions]
    ) -> None:
        given = _abi.Settings({"format": format, **options})
        self._format: Format = format
        self._handle = _abi.create("framer", lib.verbatim_framer_new, given.array, given.count)

    def push(self, event: Live) -> list[Any]:
        """The messages that a live event completes."""
        if not isinstance(event, Output | Missed) or event.stream != "stdout":
            return []
        # An empty chunk after the gap shows the framer that there is one.
        offset, data = (
            (event.offset, event.data)
            if isinstance(event, Output)
            else (event.offset + event.length, b"")
        )
        push = lib.verbatim_framer_push
        return _pieces(self._format, None, push, self._handle, offset, data, len(data))

    def finish(self, record: Record) -> list[Any]:
        """Checks the ending and that nothing was missed, and returns any last message."""
        finish = lib.verbatim_framer_finish
        return _pieces(self._format, record, finish, self._handle, record._handle)

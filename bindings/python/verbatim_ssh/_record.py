"""Records."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Self, Unpack

from . import _abi, _parse
from ._abi import Word, ffi, lib
from ._errors import CheckError, RecordError
from ._facts import (
    Event,
    Intervention,
    Stdin,
    Target,
    Termination,
    TransportError,
    build,
    optional,
    word,
)
from ._stream import Stream


@dataclass(frozen=True, slots=True)
class Hit:
    """A match. It may span events, and never spans a gap."""

    stream: str
    offset: int
    seq: int | None
    data: bytes


@dataclass(frozen=True, eq=False, repr=False)
class AnyRecord:
    """What both kinds of record have. str() of one is its ending, as in "the command …"."""

    _handle: Any

    @classmethod
    def load(cls, path: Word, spool_dir: Word | None = None) -> Self:
        """Spool files are looked for in `spool_dir`, or else beside the record."""
        where = _abi.path(path), _abi.path(spool_dir)
        return cls._checked(_abi.create("record", lib.verbatim_record_load, *where))

    @classmethod
    def from_json(cls, text: str | bytes, spool_dir: Word | None = None) -> Self:
        data = text.encode() if isinstance(text, str) else text
        read = lib.verbatim_record_from_json
        return cls._checked(_abi.create("record", read, data, len(data), _abi.path(spool_dir)))

    def to_json(self) -> str:
        return self._view("json").decode()

    def save(self, path: Word) -> None:
        """Writes the JSON to a private file, without holding it in memory."""
        _abi.check(lib.verbatim_record_save(self._handle, b"json", ffi.NULL, 0, _abi.path(path)))

    def transcript(self) -> str:
        """Text for a person: the status strip, then labelled rows in observed order."""
        return self._view("transcript").decode()

    def excerpt(self, *, stdout: int | None = None, stderr: int | None = None) -> str:
        """Text for an agent, with at most so many bytes of each stream (16 KiB and 4 KiB)."""
        return self._view("excerpt", stdout=stdout, stderr=stderr).decode()

    def search(self, pattern: str, limit: int = 2**62) -> list[Hit]:
        """The matches of a regular expression, in the syntax of Rust's regex crate."""
        listed, pattern = ffi.new("verbatim_list *"), pattern.replace("\0", r"\x00")
        _abi.check(lib.verbatim_record_search(self._handle, pattern.encode(), limit, listed))
        names = ("terminal",) if self._ending.is_terminal else _abi.STREAMS
        found = _abi.items(listed)
        return [Hit(names[stream], at, seq or None, data) for stream, at, seq, data, _ in found]

    def redact(self, *patterns: str) -> Self:
        """A copy, marked as derived, in which every match is overwritten with *."""
        return self.from_json(self._view("redacted", pattern=patterns))

    @property
    def success(self) -> bool:
        """Whether the command exited with status 0, the transport held, and both streams ended or
        were left by the caller's choice. So is bool() of the record."""
        return bool(self._ending.success)

    @property
    def retry_safe(self) -> bool:
        """Whether the command certainly did not start."""
        return bool(self._ending.retry_safe)

    @property
    def may_be_running(self) -> bool:
        return bool(self._ending.may_be_running)

    @property
    def termination(self) -> Termination:
        return build(Termination, self._facts["termination"])

    @property
    def transport_error(self) -> TransportError | None:
        return optional(TransportError, self._facts["transport_error"])

    @property
    def intervention(self) -> Intervention | None:
        return optional(Intervention, self._facts["intervention"])

    @property
    def target(self) -> Target | None:
        return optional(Target, self._facts["target"])

    @property
    def stdin(self) -> Stdin | None:
        return optional(Stdin, self._facts["stdin"])

    @property
    def id(self) -> str | None:
        return self._facts["id"]

    @property
    def command(self) -> str | None:
        return self._facts["command"] and word(self._facts["command"])

    @property
    def argv(self) -> tuple[str, ...] | None:
        return self._facts["argv"] and tuple(map(word, self._facts["argv"]))

    @property
    def cwd(self) -> str | None:
        return self._facts["cwd"] and word(self._facts["cwd"])

    @property
    def env_names(self) -> tuple[str, ...] | None:
        names = self._facts["env_names"]
        return None if names is None else tuple(names)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._facts.get("notes", ()))

    @property
    def dispatch(self) -> str | None:
        """not_sent, refused, sent or confirmed."""
        return self._facts["dispatch"]

    @property
    def timed_out(self) -> bool | None:
        return self._facts["timed_out"]

    @property
    def cancelled(self) -> bool | None:
        return self._facts["cancelled"]

    @property
    def derived(self) -> bool:
        """Whether this is a redacted copy. Its JSON has the map of what was overwritten."""
        return "derived" in self._facts

    @property
    def started_at(self) -> datetime | None:
        return self._facts["started_at"] and datetime.fromisoformat(self._facts["started_at"])

    @property
    def finished_at(self) -> datetime | None:
        return self._facts["finished_at"] and datetime.fromisoformat(self._facts["finished_at"])

    @property
    def duration_ms(self) -> int | None:
        return self._facts["duration_ms"]

    def __bool__(self) -> bool:
        return self.success

    def __str__(self) -> str:
        return _abi.text(self._ending.summary)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}: {self}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, AnyRecord):
            return NotImplemented
        return self is other or self._view("inline_json") == other._view("inline_json")

    def __hash__(self) -> int:
        return hash(self.id)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self._view("inline_json"),)

    @classmethod
    def _checked(cls, handle: Any) -> Self:
        record = cls(handle)
        if record._ending.is_terminal != (cls is TerminalRecord):
            raise RecordError(f"this is not a {cls.__name__}: its mode is {record._facts['mode']}")
        return record

    def _view(self, name: str, **settings: object) -> bytes:
        given, text = _abi.Settings(settings), ffi.new("verbatim_buffer *")
        view = lib.verbatim_record_view
        _abi.check(view(self._handle, name.encode(), given.array, given.count, text))
        return _abi.take(text)

    @cached_property
    def _facts(self) -> Mapping[str, Any]:
        return json.loads(self._view("outline"))

    @cached_property
    def _ending(self) -> Any:
        ending = ffi.new("verbatim_ending *")
        _abi.check(lib.verbatim_record_ending(self._handle, ending))
        return ending


@dataclass(frozen=True, eq=False, repr=False)
class Record(AnyRecord):
    """What happened when a command ran. It is immutable, and can be pickled."""

    @property
    def stdout(self) -> Stream:
        return Stream(self, "stdout")

    @property
    def stderr(self) -> Stream:
        return Stream(self, "stderr")

    @property
    def order(self) -> str | None:
        """Whose observation the events are: wire or collector."""
        return self._facts["order"]

    @cached_property
    def events(self) -> tuple[Event, ...]:
        return tuple(Event(**event) for event in self._facts["events"])

    @property
    def unused_events(self) -> str | None:
        """Why the events of a loaded record were set aside, if they were."""
        return self._facts.get("unused_events", {}).get("reason")

    def check(self) -> Self:
        """Raises CheckError unless the command succeeded and its stdout is as whole as asked for."""
        if lib.verbatim_record_check(self._handle):
            raise CheckError(_abi.last_error(), self)
        return self

    def parse(self, format: _parse.Format = "json", **options: Unpack[_parse.ParseOptions]) -> Any:
        """Parses stdout if the record shows it to be the command's whole answer.

        json gives a value, bytes gives bytes, and lines, ndjson and frames give lists. Otherwise
        raises ParseError, with the record and the offset at fault.
        """
        return _parse.parse(self, format, options)


@dataclass(frozen=True, eq=False, repr=False)
class TerminalRecord(AnyRecord):
    """What happened in a terminal. It has one stream, and so cannot be parsed."""

    @property
    def terminal(self) -> Stream:
        return Stream(self, "terminal")

    @property
    def dimensions(self) -> tuple[int, int]:
        """Its last size, in columns and rows."""
        size = self._facts["dimensions"]
        return size["columns"], size["rows"]

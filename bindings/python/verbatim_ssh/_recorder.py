"""The bare core, for making a record with another SSH library."""

import time
from dataclasses import dataclass
from typing import Unpack

from . import _abi
from ._abi import ffi, lib
from ._client import CallOptions, Command, request
from ._record import Record


@dataclass(frozen=True, slots=True)
class Actions:
    """What to do after a message."""

    signals: tuple[str, ...]
    close: bool
    terminate: bool
    """The record is ready."""
    tick_in: float | None
    """The seconds after which to feed "tick", if nothing else has come."""


class Recorder:
    """Decides what becomes of a command that begins now, and that someone else carries out."""

    def __init__(self, destination: str, command: Command, **options: Unpack[CallOptions]) -> None:
        given = request(command, options, destination=destination)
        self._handle = _abi.create("recorder", lib.verbatim_recorder_new, given.array, given.count)
        self._began = time.monotonic()

    def feed(
        self,
        kind: str,
        *,
        stream: str = "stdout",
        data: bytes = b"",
        number: int = 0,
        name: str | None = None,
        code: str | None = None,
        text: str | None = None,
    ) -> Actions:
        """Takes one observation. The kinds and their fields are those of verbatim_message in C."""
        words = {"kind": kind, "name": name, "code": code, "text": text}
        fields = {key: ffi.from_buffer(it.encode()) for key, it in words.items() if it is not None}
        fields.update(
            stream=_abi.STREAMS.index(stream),
            number=number,
            bytes=(ffi.from_buffer("uint8_t[]", data), len(data)),
        )
        message, todo = ffi.new("verbatim_message *", fields), ffi.new("verbatim_actions *")
        now = int((time.monotonic() - self._began) * 1e6)
        _abi.check(lib.verbatim_recorder_feed(self._handle, now, message, todo))
        signals = ("TERM",) * todo.send_term + ("KILL",) * todo.send_kill
        tick_in = None if todo.wake_at_us < 0 else (todo.wake_at_us - now) / 1e6
        return Actions(signals, todo.close, todo.terminate, tick_in)

    def finish(self) -> Record:
        return Record(_abi.create("record", lib.verbatim_recorder_finish, self._handle))

"""The parts of a record. Unknown is None, and names from a later release are kept as they are."""

from __future__ import annotations

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Termination:
    """The first cause of the ending, and the facts that arrived with or after it."""

    kind: str
    """exit, signal, unknown, timeout, cancelled or transport_error."""
    exit_status: int | None
    exit_signal: str | None
    core_dumped: bool | None
    signal_message: str | None


@dataclass(frozen=True, slots=True)
class TransportError:
    """A failure of SSH or of the spawn."""

    phase: str
    code: str
    message: str
    diagnostics: str | None


@dataclass(frozen=True, slots=True)
class Intervention:
    """What was done to stop the command."""

    by: str
    phase: str
    signals: tuple[str, ...]
    closed: bool
    group_kill: bool = False


@dataclass(frozen=True, slots=True)
class FleetPlace:
    """Which of a fleet's calls a record is of."""

    id: str
    index: int
    hosts: int


@dataclass(frozen=True, slots=True)
class Target:
    """Where the command was to run. A local target has only its kind."""

    kind: str
    alias: str | None = None
    user: str | None = None
    host: str | None = None
    port: int | None = None
    host_key: str | None = None
    jumps: tuple[Target, ...] = ()
    link: str | None = None
    """libssh2 or openssh."""
    destination: str | None = None
    """As a fleet's list had it."""
    fleet: FleetPlace | None = None


@dataclass(frozen=True, slots=True)
class Stdin:
    """How much input was sent, and whether that was all of it."""

    bytes_sent: int
    end: str


@dataclass(frozen=True, slots=True)
class Event:
    """A run of retained bytes in one stream, at its place in the observed order."""

    seq: int | None
    stream: str
    offset: int
    length: int
    ordered: bool = True


def build(kind: type[T], fields: Mapping[str, Any]) -> T:
    values = {name: tuple(it) if isinstance(it, list) else it for name, it in fields.items()}
    if "jumps" in values:
        values["jumps"] = tuple(build(Target, jump) for jump in values["jumps"])
    if "fleet" in values:
        values["fleet"] = build(FleetPlace, fields["fleet"])
    return kind(**values)


def optional(kind: type[T], fields: Mapping[str, Any] | None) -> T | None:
    return None if fields is None else build(kind, fields)


def word(value: str | Mapping[str, str]) -> str:
    """Bytes that are not UTF-8 are kept as os.fsdecode keeps them."""
    return value if isinstance(value, str) else os.fsdecode(base64.b64decode(value["base64"]))

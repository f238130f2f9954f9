"""Exceptions. A mistaken argument raises ValueError or TypeError instead."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._record import Record


class Error(Exception):
    """The base of this package's exceptions."""


class RecordError(Error, ValueError):
    """The JSON is not a valid record, or its spool file is missing or altered."""


class IncompleteStream(Error):
    """The whole of a stream was asked for, but it was cut or was not seen to end."""


class CheckError(Error):
    """The command did not succeed, or a limit that the caller did not set has cut its stdout."""

    def __init__(self, message: str, record: Record) -> None:
        super().__init__(message, record)
        self.record = record

    def __str__(self) -> str:
        return str(self.args[0])


class ParseError(Error):
    """Stdout is not the command's whole answer, or is not in the expected format."""

    def __init__(self, message: str, record: Record | None, offset: int | None) -> None:
        super().__init__(message, record, offset)
        self.record = record
        """None for live output, before there is a record."""
        self.offset = offset
        """The byte of stdout at fault, if parsing got that far."""

    def __str__(self) -> str:
        return str(self.args[0])

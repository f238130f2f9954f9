"""Run a command over SSH, or as a local helper, and get a record of what happened.

    with verbatim_ssh.Client() as client:
        record = client.run("deploy@db1", "inventory --json", timeout=30)
    inventory = record.check().stdout.json()

A failed command, a timeout and a dead host are all records. An exception is for a mistake that is
found before anything is sent, or for asking a record for what it does not show.
"""

from ._aio import AsyncCall, AsyncClient, AsyncMany, AsyncTerminal
from ._call import Live, Missed, Output, Started
from ._client import CallOptions, ClientOptions, FleetOptions, Prompt, TerminalOptions, set_budget
from ._errors import CheckError, Error, IncompleteStream, ParseError, RecordError
from ._facts import Event, FleetPlace, Intervention, Stdin, Target, Termination, TransportError
from ._fleet import HostLine, hosts
from ._parse import Framer, ParseOptions
from ._record import Hit, Record, TerminalRecord
from ._recorder import Actions, Recorder
from ._stream import Line, Stream, Tail
from ._sync import Call, Client, Many, Terminal

__all__ = [
    "Actions",
    "AsyncCall",
    "AsyncClient",
    "AsyncMany",
    "AsyncTerminal",
    "Call",
    "CallOptions",
    "CheckError",
    "Client",
    "ClientOptions",
    "Error",
    "Event",
    "FleetOptions",
    "FleetPlace",
    "Framer",
    "Hit",
    "HostLine",
    "IncompleteStream",
    "Intervention",
    "Line",
    "Live",
    "Many",
    "Missed",
    "Output",
    "ParseError",
    "ParseOptions",
    "Prompt",
    "Record",
    "RecordError",
    "Recorder",
    "Started",
    "Stdin",
    "Stream",
    "Tail",
    "Target",
    "Terminal",
    "TerminalOptions",
    "TerminalRecord",
    "Termination",
    "TransportError",
    "hosts",
    "set_budget",
]

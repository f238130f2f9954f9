"""What the blocking and the asyncio client share: their options, and starting calls."""

import atexit
import itertools
import os
import traceback
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

from . import _abi, _log
from ._abi import PENDING, Buffer, Word, ffi, lib
from ._call import Steps
from ._fleet import OnLine

Command = str | bytes | Sequence[Word]
"""A line for the remote shell, or words, each of which is passed on literally."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """A question that comes up while logging in."""

    kind: str
    """host_key (answer "yes" to trust it), passphrase, password or challenge."""
    host: str
    user: str
    text: str
    echo: bool


class ClientOptions(TypedDict, total=False):
    option: str | Iterable[str]
    """Settings for every destination, as ssh -o."""
    link: Literal["auto", "libssh2", "openssh"]
    max_channels: int
    max_connections: int
    idle_timeout: float


class CallOptions(TypedDict, total=False):
    """Times are in seconds, and sizes in bytes."""

    timeout: float | None
    grace: float
    linger: float | None
    """The silence after an exit that ends reading. By default, only the streams' end does."""
    input: str | Buffer | None
    cwd: Word | None
    env: Mapping[str, Word] | None
    """Variables to add. Their values enter no record and no command line."""
    stdout_head: int
    stdout_tail: int
    stderr_head: int
    stderr_tail: int
    stop_at_limit: bool
    max_events: int
    digest: bool
    spool_dir: Word | None
    cleanup: bool
    kill_group: bool
    skip_when_lagging: bool
    user: str
    port: int
    identity: Word | Iterable[Word]
    jump: str
    option: str | Iterable[str]


class FleetOptions(CallOptions, total=False):
    parallel: int
    """How many hosts to work on at once (32)."""
    max_failures: int | None
    """Start no more hosts once so many have failed. The others' records say that nothing was sent."""
    on_line: OnLine | None
    """Called with each line of output as it comes, by whoever is waiting for a record."""
    record: Word | None
    """A file for each host's record as it finishes, one a line."""
    retry: Word | None
    """An earlier such file to add to. It must show every destination to be safe to retry."""


Destinations = Iterable[str] | Mapping[str, Command]
"""Hosts for one command, or a command for each host."""


class TerminalOptions(CallOptions, total=False):
    term: str
    columns: int
    rows: int
    max_input: int


def set_budget(*, memory: int, spool: int) -> None:
    """Sets the bytes that all calls and records in the process share (256 MiB and 4 GiB)."""
    lib.verbatim_set_budget(memory, spool)


def _words(command: Command | None) -> dict[str, object]:
    return {"command" if isinstance(command, str | bytes) else "arg": command}


def request(
    command: Command | None,
    options: CallOptions,
    each: Iterable[Mapping[str, object]] = (),
    **more: object,
) -> _abi.Settings:
    values: dict[str, object] = {**more, **options, **_words(command)}
    if "pipe_stdin" in options:
        raise ValueError("pipe_stdin is only for start and start_local")
    if not isinstance(data := options.get("input"), str | Buffer | None):
        raise TypeError(
            f"input cannot be of type {type(data).__name__}; give bytes or text, "
            "or stream it with start(pipe_stdin=True)"
        )
    if (env := options.get("env")) is not None:
        if any("=" in name for name in env):
            raise ValueError("a variable's name cannot contain =")
        values["env"] = [os.fsencode(name) + b"=" + os.fsencode(it) for name, it in env.items()]
    return _abi.Settings(values, *each)


def host(destination: str) -> str:
    """To the library, no destination means this machine, which must never happen by mistake."""
    if not isinstance(destination, str):
        raise TypeError(f"a destination cannot be of type {type(destination).__name__}")
    return destination


_prompts: dict[int, Callable[[Prompt], str | None]] = {}
_prompt_keys = itertools.count()

# The handles of clients that may have commands running, even if they have been collected.
_live: dict[int, Any] = {}
_retired: set[int] = set()


def _answer(key: int, asked: Any, answer: Any, capacity: int) -> int:
    kind, name, user, text = map(_abi.text, (asked.kind, asked.host, asked.user, asked.text))
    prompt = _prompts.get(key)
    try:
        given = prompt(Prompt(kind, name, user, text, asked.echo)) if prompt else None
        if given is None:
            return -1
        if len(data := given.encode()) > capacity:
            raise ValueError(f"an answer may have {capacity} bytes")
    except BaseException as error:  # noqa: BLE001
        # The exception's own text may hold a secret, so only its type and place are told.
        raised = f"the callback raised {type(error).__name__[:200]}"
        _log.logger.error("%s:\n%s", raised, "".join(traceback.format_tb(error.__traceback__)))
        cause = f"{raised}\0".encode()
        ffi.memmove(answer, cause, len(cause))
        return -2
    ffi.memmove(answer, data, len(data))
    return len(data)


_answer_from_c = ffi.callback("verbatim_answer", _answer, error=-1)


class BaseClient:
    def __init__(
        self,
        ssh_config: Word | None = None,
        *,
        prompt: Callable[[Prompt], str | None] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        """Reads the same configuration as ssh, or else `ssh_config`, as ssh -F.

        `prompt` answers questions while logging in, on a thread of the library's. None declines.
        """
        given, key = _abi.Settings({"ssh_config": ssh_config, **options}), next(_prompt_keys)
        if prompt:
            _prompts[key] = prompt
        answer = _answer_from_c if prompt else ffi.NULL
        new = lib.verbatim_client_new
        self._handle = _abi.create("client", new, given.array, given.count, answer, key)
        _live[key] = self._handle
        weakref.finalize(self, _retire, key).atexit = False

    def _start(
        self,
        command: Command | None,
        options: CallOptions,
        start: Any = lib.verbatim_start,
        each: Iterable[Mapping[str, object]] = (),
        **more: object,
    ) -> Steps:
        given = request(command, options, each, **more)
        _log.follow_level()
        return Steps(_abi.create("call", start, self._handle, given.array, given.count), self)

    def _start_many(
        self, destinations: Destinations, command: Command | None, options: FleetOptions
    ) -> Steps:
        if isinstance(destinations, str):
            raise TypeError("destinations must be several strings, not one; see hosts()")
        names, start = list(map(host, destinations)), lib.verbatim_start_many
        on_line = options.pop("on_line", None)
        live = on_line is not None
        if command is not None:
            steps = self._start(command, options, start, destination=names, live=live)
        elif isinstance(destinations, Mapping):
            each = [{"host": name, **_words(own)} for name, own in destinations.items()]
            steps = self._start(None if each else "true", options, start, each, live=live)
        else:
            raise TypeError("give a command, or a mapping from each destination to its command")
        steps.names, steps.on_line = names, on_line
        return steps

    def _cancel(self, by: bytes) -> None:
        _abi.check(lib.verbatim_client_cancel(self._handle, by))


def close(handle: Any) -> None:
    try:
        # In slices, so that Ctrl-C is noticed.
        while _abi.check(lib.verbatim_client_close(handle, 100)):
            pass
    except KeyboardInterrupt:
        lib.verbatim_client_cancel(handle, b"interrupt")
        raise


def _retire(key: int) -> None:
    """Closes a client that has been collected, and keeps it until its commands have ended."""
    _prompts.pop(key, None)
    _retired.add(key)
    for other in list(_retired):
        if (handle := _live.get(other)) is None or lib.verbatim_client_close(handle, 0) != PENDING:
            _retired.discard(other)
            _live.pop(other, None)


@atexit.register
def _stop_what_is_running() -> None:
    for handle in list(_live.values()):
        close(handle)

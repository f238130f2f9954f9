"""Which facts each client keeps, as a Markdown table: fidelity BUILD_DIR"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

BUILD, HERE = Path(sys.argv[1]), Path(__file__).resolve().parent
CASES = {case["name"]: case for case in json.loads((HERE.parent / "conformance.json").read_text())}
PYTHON, RUST = [sys.executable, HERE / "clients.py"], BUILD / "verbatim-fidelity"
CLIENTS: dict[str, list[Any]] = {
    **{f"Verbatim, {link}": [RUST, link] for link in ("libssh2", "OpenSSH")},
    **{name: [*PYTHON, name] for name in ("ssh", "paramiko", "asyncssh")},
    "x/crypto/ssh": [BUILD / "go-fidelity"],
    **{name: [RUST, name] for name in ("russh", "ssh2")},
}
PATIENCE = 15

Ending = tuple[str, str]
"""A host of the lab, and a line to run there."""
Fact = Callable[[str], bool]
"""Whether a client keeps it."""


def case(name: str) -> Ending:
    return CASES[name].get("on", ["openssh"])[0], CASES[name]["run"]["command"]


def script(steps: str) -> Ending:
    return "scripted", steps


def report(client: str, ending: Ending) -> dict[str, Any]:
    host, line = ending
    config = Path(os.environ["VERBATIM_LAB"], "config")
    settings = subprocess.check_output(["ssh", "-GTF", config, host], text=True).splitlines()
    port = next(it.split()[1] for it in settings if it.startswith("port "))
    argv = [*CLIENTS[client], host, port, line]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, process_group=0) as process:
        try:
            return dict(json.loads(process.communicate(timeout=PATIENCE)[0]))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def keeps(ending: Ending, **expected: object) -> Fact:
    return lambda client: expected.items() <= report(client, ending).items()


def mentions(ending: Ending, text: str) -> Fact:
    return lambda client: text in str(report(client, ending))


def tells_apart(ending: Ending, *others: Ending) -> Fact:
    return lambda client: report(client, ending) not in [report(client, it) for it in others]


def verdict(client: str, fact: Fact) -> str:
    try:
        return "yes" if fact(client) else "no"
    except subprocess.TimeoutExpired:
        return "waits"


# After a pause, so that every client has had time to take in what came before.
DROP = "disconnect-soon"
CLOSED, KILLED = case("a close without a status"), case("a signal with partial stdout")
CUT, CRASHED = case("output, then a cut"), script("signal SEGV; close")

FACTS = {
    "each stream, and the status": keeps(
        case("zero with stderr is a success"), stdout="out\n", stderr="err\n", status=0
    ),
    "status 255": keeps(case("exit 255 is a plain exit"), status=255),
    "all 32 bits of a status": tells_apart(
        case("a status keeps all 32 bits"), script("status 5; eof; close")
    ),
    "no status is not status 0": tells_apart(CLOSED, script("out some; status 0; close")),
    "nor status 255": tells_apart(CLOSED, script("out some; status 255; close")),
    "the server's channel timeout is not status 0": tells_apart(
        case("the server's channel timeout gives no status"), ("channel-timeout", "exit 0")
    ),
    "output from before a signal": keeps(KILLED, stdout="part"),
    "a signal is not a status": tells_apart(
        KILLED, *(("openssh", f"printf part; exit {status}") for status in (0, 137, 255))
    ),
    "a signal's name": mentions(KILLED, "KILL"),
    "an unfamiliar signal's name": mentions(
        case("an unfamiliar signal keeps its name"), "WARP@example.com"
    ),
    "whether it dumped core": tells_apart(CRASHED, script("signal-without-core SEGV; close")),
    "a signal's message": mentions(CRASHED, "it crashed"),
    "a refused command is not one that ran": tells_apart(
        case("a refused command"), script("close"), script("status 255; close")
    ),
    "stdout from before a cut link": keeps(CUT, stdout="out"),
    "stderr from before it, with nothing added": keeps(CUT, stderr="err"),
    "a cut link is not a close": tells_apart(CUT, script("out out; err err; close")),
    "stdout from before a disconnect": keeps(script(f"out a; err b; {DROP}"), stdout="a"),
    "a disconnect is not a close": tells_apart(script(f"out a; {DROP}"), script("out a; close")),
    "a disconnect after status 0 is not a clean end": tells_apart(
        script(f"status 0; {DROP}"), script("status 0; close")
    ),
    "stdout and the status, after 10 MiB of stderr": keeps(
        case("a flood on stderr"), stdout="done\n", status=0
    ),
    "output that follows the exit": keeps(case("late output is waited for"), stdout="late\n"),
    "the status, while a background child holds the streams": keeps(
        case("with linger, a background child does not hold up the record"), status=0
    ),
    "the order of the two streams": tells_apart(
        script("out a; err b; status 0; close"), script("err b; out a; status 0; close")
    ),
}

print("| fact |", " | ".join(CLIENTS), "|")
print("| --- " * (len(CLIENTS) + 1) + "|")
with ThreadPoolExecutor(len(CLIENTS)) as pool:
    for name, fact in FACTS.items():
        print(f"| {name} |", " | ".join(pool.map(verdict, CLIENTS, [fact] * len(CLIENTS))), "|")

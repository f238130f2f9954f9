"""Which facts each client keeps, as a Markdown table: fidelity BUILD_DIR"""

import sys
from collections.abc import Callable
from pathlib import Path

from clients import Client, everyone

# After a pause, so that every client has had time to take in what came before.
DROP = "disconnect-soon"


def keeps(script: str, **expected: object) -> Callable[[Client], bool]:
    return lambda client: expected.items() <= client(script).items()


def mentions(script: str, text: str) -> Callable[[Client], bool]:
    return lambda client: text in str(client(script))


def tells_apart(script: str, *others: str) -> Callable[[Client], bool]:
    return lambda client: client(script) not in [client(it) for it in others]


FACTS = {
    "each stream, and the status": keeps(
        "out a; err b; status 3; close", stdout="a", stderr="b", status=3
    ),
    "no status is not status 0": tells_apart("close", "status 0; close"),
    "nor any other status": tells_apart("close", "status 0; close", "status 255; close"),
    "a signal's name": mentions("signal SEGV; close", "SEGV"),
    "a signal's message": mentions("signal SEGV; close", "it crashed"),
    "stdout from before a disconnect": keeps(f"out a; err b; {DROP}", stdout="a"),
    "stderr from before it, with nothing added": keeps(f"out a; err b; {DROP}", stderr="b"),
    "a disconnect is not a close": tells_apart(f"out a; {DROP}", "out a; close"),
    "a disconnect after status 0 is not a clean end": tells_apart(
        f"status 0; {DROP}", "status 0; close"
    ),
    "the order of the two streams": tells_apart(
        "out a; err b; status 0; close", "err b; out a; status 0; close"
    ),
}

clients = everyone(Path(sys.argv[1]))
print("| fact |", " | ".join(clients), "|")
print("| --- " * (len(clients) + 1) + "|")
for fact, holds in FACTS.items():
    print(f"| {fact} |", " | ".join("yes" if holds(it) else "no" for it in clients.values()), "|")

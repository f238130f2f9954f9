"""Runs contenders in turn, round after round, and compares their medians.

A contender is a program that runs in the lab's directory. Its NAME, the PORT of its host and the
fields of a Job are in its environment. It connects, warms up with three commands, does the work,
and prints what it measured as JSON, such as the `wall` and `cpu` seconds of one operation. Any other
program is simply timed.
"""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

LAB = Path(os.environ["VERBATIM_LAB"])

Sample = Mapping[str, float]
Contender = Callable[[], Sample]


def port(alias: str) -> str:
    settings = subprocess.check_output(["ssh", "-GT", "-F", LAB / "config", alias], text=True)
    return next(line.split()[1] for line in settings.splitlines() if line.startswith("port "))


@dataclass
class Job:
    work: str
    """`run` a line, do so in a `terminal`, type `keys` at it and await each echo, `load` the record
    that it names, or something that only one contender does."""
    line: str = ""
    count: int = 1
    output: int = 0
    """The bytes that one operation must see. Past 1 MiB they are counted and not kept."""
    input: int = 0
    host: str = "openssh"
    link: str = "auto"


def reporting(name: str, job: Job, *argv: object) -> Contender:
    fields = asdict(job) | {"name": name, "port": port(job.host)}
    env = os.environ | {field.upper(): str(value) for field, value in fields.items()}
    return lambda: json.loads(subprocess.check_output(list(map(str, argv)), cwd=LAB, env=env))


def timed(line: str, repeats: int = 1) -> Contender:
    """A line of shell in the lab's directory, with its output discarded."""

    def run() -> Sample:
        loop = f"for _ in $(seq {repeats}); do {line}; done"
        began = time.perf_counter()
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        subprocess.run(["bash", "-ec", loop], cwd=LAB, check=True, **quiet)  # type: ignore[call-overload]
        return {"wall": (time.perf_counter() - began) / repeats}

    return run


@dataclass
class Row:
    name: str
    ours: Mapping[str, Contender]
    peers: Mapping[str, Contender]
    target: str = ""
    measures: Sequence[str] = ("wall",)
    rounds: int = 5
    prepare: str = ""


def show(value: float, measure: str) -> str:
    if measure == "bytes":
        return f"{value / 2**20:.3g} MiB" if value >= 2**20 else f"{value / 2**10:.3g} KiB"
    if measure == "threads":
        return f"{value:.0f}"
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    scale, unit = next((it for it in units if value >= it[0]), units[-1])
    return f"{value / scale:.3g} {unit}"


def run(row: Row, columns: Sequence[str]) -> None:
    """Prints a line of a Markdown table for each measure. Without `columns`, ours share a cell."""
    subprocess.run(["bash", "-ec", row.prepare], cwd=LAB, check=True, stdout=subprocess.DEVNULL)
    contenders = {**row.ours, **row.peers}
    rounds = [{name: it() for name, it in contenders.items()} for _ in range(row.rounds)]
    for measure in row.measures:
        values = {name: [samples[name][measure] for samples in rounds] for name in contenders}
        medians = {name: statistics.median(it) for name, it in values.items()}
        peers = sorted(row.peers, key=medians.__getitem__)
        cells = {}
        for name, median in medians.items():
            spread = (max(values[name]) - min(values[name])) / 2 / (median or 1)
            cells[name] = show(median, measure) + f" ±{spread:.0%}" * (row.rounds > 1)
            if peers and name in row.ours:
                cells[name] = f"**{median / medians[peers[0]]:.2f}×** {cells[name]}"
        ours, theirs = (
            "<br>".join(f"{it} {cells[it]}" for it in side) for side in (row.ours, peers)
        )
        title = row.name if measure == "wall" else f"{row.name}: {measure}"
        own = [cells.get(name, "") for name in columns] or [ours]
        print("|", " | ".join([title, *own, theirs, row.target]), "|", flush=True)

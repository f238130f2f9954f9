"""Runs contenders in turn, round after round, and compares their medians.

A contender is a program. Given NAME WORK AMOUNT PORT, it connects to that port of the lab, warms up
with three commands, does the work, and prints what it measured as JSON, such as the `wall` and
`cpu` seconds of one operation. Any other program is simply timed.
"""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

LAB = Path(os.environ["VERBATIM_LAB"])

Sample = Mapping[str, float]
Contender = Callable[[], Sample]


def port(alias: str) -> str:
    settings = subprocess.check_output(["ssh", "-GT", "-F", LAB / "config", alias], text=True)
    return next(line.split()[1] for line in settings.splitlines() if line.startswith("port "))


def reporting(*argv: object) -> Contender:
    return lambda: json.loads(subprocess.check_output(list(map(str, argv)), cwd=LAB))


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


def run(row: Row) -> None:
    """Prints one line of a Markdown table for each measure."""
    subprocess.run(["bash", "-ec", row.prepare], cwd=LAB, check=True, stdout=subprocess.DEVNULL)
    contenders = {**row.ours, **row.peers}
    rounds = [{name: it() for name, it in contenders.items()} for _ in range(row.rounds)]
    for measure in row.measures:
        values = {
            name: [samples[name][measure] for samples in rounds]
            for name in contenders
            if measure in rounds[0][name]
        }
        medians = {name: statistics.median(it) for name, it in values.items()}
        best = min((medians[name] for name in row.peers if name in medians), default=None)
        cells: list[list[str]] = [[], []]
        for name, median in medians.items():
            spread = (max(values[name]) - min(values[name])) / 2 / (median or 1)
            ratio = f" (**{median / best:.2f}×**)" if best and name in row.ours else ""
            cells[name in row.peers].append(f"{name} {show(median, measure)} ±{spread:.0%}{ratio}")
        title = row.name if measure == "wall" else f"{row.name}: {measure}"
        ours, peers = ("<br>".join(cell) for cell in cells)
        print(f"| {title} | {ours} | {peers} | {row.target} |", flush=True)

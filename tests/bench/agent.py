"""Measures `verbatim mcp` from a bare client, which adds no time of its own: agent BINARY WORK"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

FLOOD = "yes helper-diagnostic 1>&2"
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


def measure(server: subprocess.Popen[bytes], work: str) -> dict[str, float]:
    def tool(name: str, **arguments: object) -> Any:
        assert server.stdin and server.stdout
        params = {"name": name, "arguments": arguments, "_meta": META}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"]

    def start(command: str) -> str:
        return str(tool("start", host="local", command=command)["structuredContent"]["call_id"])

    def seconds(action: Callable[[], object]) -> float:
        began = time.perf_counter()
        assert action()
        return time.perf_counter() - began

    def finishes(state: str, name: str, **arguments: object) -> float:
        return seconds(lambda: tool(name, **arguments)["structuredContent"]["state"] == state)

    if work == "call":
        times = [finishes("completed", "run", host="local", command=":") for _ in range(500)]
        return {"wall": statistics.mean(times)}
    if work == "cancel":
        ids = [start("sleep 60") for _ in range(20)]
        return {
            "wall": max(finishes("cancelled_after_dispatch", "cancel", call_id=it) for it in ids)
        }
    for _ in range(50):
        start(FLOOD if work == "card" else f"yes & {FLOOD}")
    if work == "card":
        card = lambda: tool("run", host="local", command="id")["inputRequests"]
        return {"wall": sorted(seconds(card) for _ in range(60))[56]}
    time.sleep(10)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return {"bytes": int(peak[0]) << 10}


def main() -> None:
    binary, work = sys.argv[1:]
    # In memory, a sync of the journal costs nothing.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if work == "call" else None) as home:
        config = Path(home, "mcp.toml")
        rules = 'approval = "allow"\ncommands = { id = "ask" }'
        config.write_text(f'hosts = ["local"]\njournal = "journal"\n{rules}')
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([binary, "mcp", "--config", config], **pipes) as server:  # type: ignore[call-overload]
            print(json.dumps(measure(server, work)))


main()

"""`verbatim mcp` as a contender, behind a bare client that adds little time: agent BINARY"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

WORK, HOST, LINE = (os.environ[it] for it in ("WORK", "HOST", "LINE"))
COUNT, INPUT, OUTPUT = (int(os.environ[it]) for it in ("COUNT", "INPUT", "OUTPUT"))
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}
SETTINGS = f"""
hosts = ["{HOST}"]
ssh_config = "{Path.cwd()}/config"
link = "{os.environ["LINK"]}"
journal = "journal"
terminal = true
commands = {{ id = "ask" }}
{'rules.preset = "read-only"' if WORK == "ruled" else 'approval = "allow"'}
"""


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    assert action()
    return time.perf_counter() - began


def seen(report: Any) -> int:
    return sum(stream["bytes_seen"] for stream in report["streams"])


def measure(server: subprocess.Popen[bytes]) -> dict[str, float]:
    def tool(name: str, **arguments: object) -> Any:
        assert server.stdin and server.stdout
        params = {"name": name, "arguments": arguments, "_meta": META}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        result = json.loads(server.stdout.readline())["result"]
        return result.get("structuredContent", result)

    def start(name: str = "start") -> str:
        return str(tool(name, host=HOST, command=LINE)["call_id"])

    def mean(action: Callable[[], object]) -> dict[str, float]:
        return {"wall": statistics.mean(seconds(action) for _ in range(COUNT))}

    def type_a_key(terminal: str, keys: list[str]) -> bool:
        keys.append(tool("terminal_send", call_id=terminal, input="x")["state"])
        while seen(tool("poll", call_id=terminal)) < len(keys):
            pass
        return keys[-1] == "completed"

    for _ in range(3):
        tool("run", host=HOST, command="true")
    if WORK in ("run", "ruled"):
        stdin = {"stdin": "x" * INPUT} if INPUT else {}
        return mean(lambda: seen(tool("run", host=HOST, command=LINE, **stdin)) == OUTPUT)
    if WORK == "terminal":
        finish = lambda: tool("poll", call_id=start("terminal_start"), wait_seconds=60)
        return mean(lambda: seen(finish()) == OUTPUT)
    if WORK == "keys":
        terminal, keys = start("terminal_start"), list[str]()
        return mean(lambda: type_a_key(terminal, keys))
    running = [start() for _ in range(COUNT)]
    if WORK == "cancel":
        cancel = lambda: tool("cancel", call_id=running.pop())["termination"]["exit_signal"]
        return {"wall": max(seconds(cancel) for _ in range(COUNT))}
    if WORK == "card":
        card = lambda: tool("run", host=HOST, command="id")["inputRequests"]
        return {"wall": sorted(seconds(card) for _ in range(60))[56]}
    time.sleep(10)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return {"bytes": int(peak[0]) << 10}


def main() -> None:
    # In memory, a sync of the journal costs nothing.
    on_disk = WORK in ("cancel", "card", "floods")
    with tempfile.TemporaryDirectory(dir=None if on_disk else "/dev/shm") as home:
        config = Path(home, "mcp.toml")
        config.write_text(SETTINGS)
        create = [sys.argv[1], "journal", "init", f"{home}/journal", "--key", f"{home}/key"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.argv[1], "mcp", "--config", config], **pipes) as server:  # type: ignore[call-overload]
            print(json.dumps(measure(server)))


main()

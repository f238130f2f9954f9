"""The Python contenders. harness.py describes what a contender does."""

import asyncio
import base64
import inspect
import json
import os
import socket
import subprocess
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

NAME, WORK, HOST, LINE = (os.environ[it] for it in ("NAME", "WORK", "HOST", "LINE"))
PORT, COUNT, OUTPUT = (int(os.environ[it]) for it in ("PORT", "COUNT", "OUTPUT"))
LINK: Any = os.environ["LINK"]
INPUT = bytes(int(os.environ["INPUT"]))
WINDOW = 32 << 20 if NAME.endswith("wide") else None
OPTIONS: Any = {"stdout_head": 0, "stderr_head": 0} if OUTPUT > 1 << 20 else {}

Operation = Callable[[], int] | Callable[[], Awaitable[int]]
"""Returns how many bytes of output it saw."""


def seen(record: Any) -> int:
    if OUTPUT > 1 << 20:
        return int(record.stdout.bytes_seen + record.stderr.bytes_seen)
    return len(record.stdout.bytes()) + len(record.stderr.bytes())


async def blocking() -> Operation:
    import verbatim_ssh

    client = verbatim_ssh.Client("config", link=LINK)
    for _ in range(3):
        client.run(HOST, "true")
    terminal: Any = WORK == "keys" and client.terminal(HOST, LINE)
    return {
        "run": lambda: seen(client.run(HOST, LINE, input=INPUT or None, **OPTIONS)),
        "terminal": lambda: client.terminal(HOST, LINE, **OPTIONS).wait().terminal.bytes_seen or 0,
        "keys": lambda: terminal.send("x") or len(terminal.wait_for("x")),
        "load": lambda: seen(verbatim_ssh.Record.load(LINE)),
        "unsent": lambda: client.run(HOST, LINE, timeout=0).success,
        "view()": lambda: len(client.run_local(LINE.split()).stdout.view()),
        "bytes()": lambda: len(client.run_local(LINE.split()).stdout.bytes()),
    }[WORK]


async def not_blocking() -> Operation:
    import verbatim_ssh

    client = verbatim_ssh.AsyncClient("config", link=LINK)
    for _ in range(3):
        await client.run(HOST, "true")
    typed_into = client.terminal(HOST, LINE) if WORK == "keys" else None

    async def once() -> int:
        if typed_into:
            await typed_into.send("x")
            return len(await typed_into.wait_for("x"))
        if WORK == "terminal":
            return (await client.terminal(HOST, LINE, **OPTIONS).wait()).terminal.bytes_seen or 0
        return seen(await client.run(HOST, LINE, input=INPUT or None, **OPTIONS))

    return once


async def with_asyncssh() -> Operation:
    import asyncssh

    link = await asyncssh.connect(HOST, config="config", known_hosts=None)
    for _ in range(3):
        await link.run("true")
    options: Any = {"encoding": None, "stderr": asyncssh.STDOUT}
    options |= {"window": WINDOW} if WINDOW else {}
    options |= {"term_type": "xterm"} if WORK != "run" else {}
    typed_into = await link.create_process(LINE, **options) if WORK == "keys" else None

    async def once() -> int:
        if typed_into:
            typed_into.stdin.write(b"x")
            return len(await typed_into.stdout.read(1))
        process, count = await link.create_process(LINE, **options), 0
        # Its send buffer is slow to take one large write.
        for start in range(0, len(INPUT), 64 << 10):
            process.stdin.write(INPUT[start : start + (64 << 10)])
            await process.stdin.drain()
        if INPUT:
            process.stdin.write_eof()
        while data := await process.stdout.read(1 << 20):
            count += len(data)
        await process.wait()
        return count

    return once


async def with_paramiko() -> Operation:
    import paramiko

    def log_in(link: Any) -> paramiko.Transport:
        transport = paramiko.Transport(link)
        transport.connect(username="lab", pkey=paramiko.PKey.from_path("id"))
        return transport

    link = socket.create_connection(("127.0.0.1", PORT))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport = log_in(link)
    if HOST.endswith("jumped"):
        transport = log_in(transport.open_channel("direct-tcpip", ("127.0.0.1", PORT), ("", 0)))

    def start(line: str) -> paramiko.Channel:
        channel = transport.open_session(WINDOW)
        channel.set_combine_stderr(True)
        if WORK != "run":
            channel.get_pty()
        channel.exec_command(line)
        return channel

    def once() -> int:
        with start(LINE) as channel:
            for at in range(0, len(INPUT), 64 << 10):
                channel.sendall(INPUT[at : at + (64 << 10)])
            if INPUT:
                channel.shutdown_write()
            count = sum(map(len, iter(lambda: channel.recv(1 << 20), b"")))
            channel.recv_exit_status()
            return count

    for _ in range(3):
        start("true").recv_exit_status()
    typed_into = start(LINE) if WORK == "keys" else None
    return (lambda: typed_into.send(b"x") and len(typed_into.recv(1))) if typed_into else once


def with_json() -> int:
    record = json.loads(Path(LINE).read_bytes())
    return sum(len(base64.b64decode(record[name]["data"])) for name in ("stdout", "stderr"))


def with_subprocess() -> int:
    return len(subprocess.run(LINE.split(), capture_output=True, check=True).stdout)


async def with_parallel_ssh() -> Operation:
    from pssh.clients import ParallelSSHClient

    def once() -> int:
        hosts = ["127.0.0.1"] * OUTPUT
        client = ParallelSSHClient(hosts, "lab", port=PORT, pkey="id", pool_size=32)
        return sum(list(host.stdout) == ["hi"] for host in client.run_command(LINE))

    return once


async def main() -> None:
    name = NAME.removesuffix(" wide")
    connecting = {
        "asyncio": not_blocking,
        "asyncssh": with_asyncssh,
        "paramiko": with_paramiko,
        "parallel-ssh": with_parallel_ssh,
    }
    plain = {"Python's json": with_json, "subprocess.run": with_subprocess}
    once: Any = plain.get(name) or await connecting.get(name, blocking)()
    waits = inspect.iscoroutinefunction(once)

    async def repeat(count: int) -> None:
        for _ in range(count):
            assert (await once() if waits else once()) == OUTPUT

    await repeat(WORK == "keys")
    wall, cpu = time.perf_counter(), time.process_time()
    await repeat(COUNT)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"wall": wall / COUNT, "cpu": cpu / COUNT}))


asyncio.run(main())

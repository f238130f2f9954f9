"""The Python contenders. harness.py describes what a contender does."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

LAB = os.environ["VERBATIM_LAB"]
WIDE = 32 << 20

Runner = Callable[[str], int]
"""Runs a line, and returns how many bytes it wrote."""


def verbatim(port: int, name: str) -> Runner:
    import verbatim_ssh

    loop = asyncio.new_event_loop()
    client = verbatim_ssh.Client(f"{LAB}/config", option=f"Port={port}")
    aio = verbatim_ssh.AsyncClient(f"{LAB}/config", option=f"Port={port}")

    def run(line: str) -> int:
        if not line:
            # A deadline that has already passed: the whole way through the binding, and no more.
            return client.run("bench", "true", timeout=0).success
        if line.startswith("head"):
            return client.run("bench", line, stdout_head=0).stdout.bytes_seen or 0
        if name == "asyncio":
            return len(loop.run_until_complete(aio.run("bench", line)).stdout.bytes())
        return len(client.run("bench", line).stdout.bytes())

    return run


def with_asyncssh(port: int, name: str) -> Runner:
    import asyncssh

    async def connect() -> asyncssh.SSHClientConnection:
        return await asyncssh.connect("bench", port, config=f"{LAB}/config", known_hosts=None)

    loop = asyncio.new_event_loop()
    connection = loop.run_until_complete(connect())
    window = {"window": WIDE} if name.endswith("wide") else {}

    async def run(line: str) -> int:
        process, count = await connection.create_process(line, encoding=None, **window), 0
        while data := await process.stdout.read(1 << 20):
            count += len(data)
        await process.wait()
        return count

    return lambda line: loop.run_until_complete(run(line))


def with_paramiko(port: int, name: str) -> Runner:
    import socket

    import paramiko

    link = socket.create_connection(("127.0.0.1", port))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport = paramiko.Transport(link)
    transport.connect(username="lab", pkey=paramiko.PKey.from_path(f"{LAB}/id"))

    def run(line: str) -> int:
        with transport.open_session(WIDE if name.endswith("wide") else None) as channel:
            channel.exec_command(line)
            count = sum(map(len, iter(lambda: channel.recv(1 << 20), b"")))
            channel.recv_exit_status()
            return count

    return run


def capture(name: str, size: int) -> Callable[[], bool]:
    import verbatim_ssh

    argv, client = ["head", "-c", str(size), "/dev/zero"], verbatim_ssh.Client()
    if name == "subprocess.run":
        return lambda: len(subprocess.run(argv, capture_output=True, check=True).stdout) == size
    if name.endswith("bytes()"):
        return lambda: len(client.run_local(argv).stdout.bytes()) == size
    return lambda: len(client.run_local(argv).stdout.view()) == size


def fleet(count: int, port: int) -> Callable[[], bool]:
    from pssh.clients import ParallelSSHClient

    def run() -> bool:
        client = ParallelSSHClient(
            ["127.0.0.1"] * count, "lab", port=port, pkey=f"{LAB}/id", pool_size=32
        )
        return all(list(host.stdout) == ["hi"] for host in client.run_command("echo hi"))

    return run


def operation(name: str, work: str, amount: int, port: int) -> tuple[Callable[[], bool], int]:
    """What to time, which says whether it worked, and how often."""
    if work == "capture":
        return capture(name, amount), 1
    if work == "fleet":
        return fleet(amount, port), 1
    peers = {"asyncssh": with_asyncssh, "paramiko": with_paramiko}
    run = peers.get(name.split()[0], verbatim)(port, name)
    for _ in range(3):
        run("echo hi")
    if work == "download":
        return lambda: run(f"head -c {amount} /dev/zero") == amount, 1
    return (lambda: run("") == 0) if work == "nothing" else (lambda: run("echo hi") == 3), amount


def main() -> None:
    once, count = operation(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
    wall, cpu = time.perf_counter(), time.process_time()
    assert all(once() for _ in range(count))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"wall": wall / count, "cpu": cpu / count}))


if __name__ == "__main__":
    main()

"""Each client, used as its documentation teaches. It returns all that its result tells."""

import asyncio
import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import asyncssh
import paramiko

LAB = os.environ["VERBATIM_LAB"]
HOST = ["-F", f"{LAB}/config", "scripted"]
SETTINGS = subprocess.check_output(["ssh", "-GT", *HOST], text=True).splitlines()
PORT = next(int(line.split()[1]) for line in SETTINGS if line.startswith("port "))

Report = dict[str, Any]
Client = Callable[[str], Report]


def with_ssh(script: str) -> Report:
    done = subprocess.run(["ssh", "-n", *HOST, script], capture_output=True, text=True, check=False)
    return {"stdout": done.stdout, "stderr": done.stderr, "status": done.returncode}


def with_paramiko(script: str) -> Report:
    with paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        client.connect(
            "127.0.0.1",
            PORT,
            "lab",
            key_filename=f"{LAB}/id",
            look_for_keys=False,
            allow_agent=False,
        )
        try:
            _, stdout, stderr = client.exec_command(script)
        except (paramiko.SSHException, EOFError) as error:
            return {"error": repr(error)}
        output = {"stdout": stdout.read().decode(), "stderr": stderr.read().decode()}
        return output | {"status": stdout.channel.recv_exit_status()}


def with_asyncssh(script: str) -> Report:
    async def run() -> Report:
        async with asyncssh.connect("scripted", config=f"{LAB}/config", known_hosts=None) as link:
            try:
                done = await link.run(script)
            except asyncssh.Error as error:
                return {"error": repr(error)}
        output = {"stdout": done.stdout, "stderr": done.stderr}
        return output | {"status": done.exit_status, "signal": done.exit_signal}

    return asyncio.run(run())


def program(*argv: object) -> Client:
    """It is given PORT SCRIPT, and prints its report."""
    return lambda script: json.loads(subprocess.check_output([*map(str, argv), str(PORT), script]))


def everyone(build: Path) -> dict[str, Client]:
    rust = build / "verbatim-fidelity"
    return {
        "Verbatim": program(rust, "verbatim"),
        "ssh": with_ssh,
        "paramiko": with_paramiko,
        "asyncssh": with_asyncssh,
        "x/crypto/ssh": program(build / "go-fidelity"),
        "russh": program(rust, "russh"),
        "ssh2": program(rust, "ssh2"),
    }

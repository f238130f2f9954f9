"""Prints all that one client tells of a command: clients.py CLIENT HOST PORT LINE

Each is used as its documentation teaches. The Rust and Go clients are programs like this one.
"""

import asyncio
import json
import os
import subprocess
import sys
from typing import Any

import asyncssh
import paramiko

LAB = os.environ["VERBATIM_LAB"]
CLIENT, HOST, PORT, LINE = sys.argv[1:]

Report = dict[str, Any]


def with_ssh() -> Report:
    argv = ["ssh", "-nF", f"{LAB}/config", HOST, LINE]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    return {"stdout": done.stdout, "stderr": done.stderr, "status": done.returncode}


def with_paramiko() -> Report:
    with paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(paramiko.AutoAddPolicy())
        only_this_key: Any = {"look_for_keys": False, "allow_agent": False}
        client.connect("127.0.0.1", int(PORT), "lab", key_filename=f"{LAB}/id", **only_this_key)
        try:
            _, stdout, stderr = client.exec_command(LINE)
        except (paramiko.SSHException, EOFError) as error:
            return {"error": repr(error)}
        output = {"stdout": stdout.read().decode(), "stderr": stderr.read().decode()}
        return output | {"status": stdout.channel.recv_exit_status()}


def with_asyncssh() -> Report:
    async def run() -> Report:
        async with asyncssh.connect(HOST, config=f"{LAB}/config", known_hosts=None) as link:
            try:
                done = await link.run(LINE)
            except asyncssh.Error as error:
                return {"error": repr(error)}
        output = {"stdout": done.stdout, "stderr": done.stderr}
        return output | {"status": done.exit_status, "signal": done.exit_signal}

    return asyncio.run(run())


CLIENTS = {"ssh": with_ssh, "paramiko": with_paramiko, "asyncssh": with_asyncssh}
print(json.dumps(CLIENTS[CLIENT]()))

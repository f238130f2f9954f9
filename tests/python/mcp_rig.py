"""`verbatim mcp` in a home of its own, behind the official client."""

import asyncio
import json
import os
import subprocess
import time
from pathlib import Path

from mcp import Client, StdioServerParameters, types

VERBATIM = os.environ["VERBATIM"]
YES = types.ElicitResult(action="accept", content={"approve": True})
NO = types.ElicitResult(action="decline")
RAN = ["attempt", "dispatch", "outcome"]
UNSENT = ["attempt", "outcome"]


class Rig:
    def __init__(self, home, era):
        self.home, self.era, self.cards = home, era, []
        self.config = home / "mcp.toml"
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "RIG": str(home)}
        self.argv = [VERBATIM, "mcp", "--config", str(self.config)]
        self.hosts = ["local", "openssh", "dropbear", "scripted", "closed"]
        self.ssh_config = f"{os.environ['VERBATIM_LAB']}/config"
        self.folder, self.key = home / ".local/state/verbatim/journal", home / "key"
        assert self.cli("journal", "init", "--key", self.key).returncode == 0

    def configure(self, settings):
        self.config.write_text(
            f'hosts = {json.dumps(self.hosts)}\nssh_config = "{self.ssh_config}"\n{settings}'
        )

    def client(self, settings='approval = "allow"', answer=None):
        """`answer` is a result, or an async function that gives one."""
        self.configure(settings)

        async def elicit(_context, params):
            self.cards.append(params.message)
            return await answer() if callable(answer) else answer

        server = StdioServerParameters(command=VERBATIM, args=self.argv[1:], env=self.env)
        name = types.Implementation(name="editor", version="2.1")
        callback = answer and elicit
        return Client(server, mode=self.era, elicitation_callback=callback, client_info=name)

    def cli(self, *arguments):
        argv = [VERBATIM, *map(str, arguments)]
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "start_new_session": True}
        return subprocess.run(argv, env=self.env, text=True, check=False, **quiet)

    def read(self, verb, *arguments):
        return self.cli("journal", verb, "--key", self.key, *arguments).stdout

    def journal(self, shown=False):
        """Each call's entries, from a chain that verifies."""
        verified = self.cli("journal", "verify")
        assert (verified.returncode, verified.stderr) == (0, "")
        calls = {}
        for run in self.read("list", "--runs").splitlines():
            for entry in map(json.loads, self.read("show", "--json", run.split()[0]).splitlines()):
                if shown or entry["kind"] != "shown":
                    calls.setdefault(entry["call_id"], []).append(entry)
        return calls

    def settled(self, reports, state, lifecycle=RAN):
        """Checks what must hold after any calls, and returns their outcomes."""
        journal = self.journal()
        for report in reports:
            entries = journal[report["call_id"]]
            assert [entry["kind"] for entry in entries] == lifecycle
            assert (report["state"], entries[-1]["state"]) == (state, state), report
            assert report["retry_safe"] == (lifecycle == UNSENT)
        assert self.processes() == []
        return [journal[report["call_id"]][-1] for report in reports]

    def processes(self):
        """The server and whatever it started, which all inherit one variable."""

        def is_ours(environ):
            try:
                return f"RIG={self.home}".encode() in environ.read_bytes().split(b"\0")
            except OSError:
                return False

        return [int(it.parent.name) for it in Path("/proc").glob("[0-9]*/environ") if is_ours(it)]


def person(answer, seconds=0.7):
    """An answer that takes as long as a person's."""

    async def slowly():
        await asyncio.sleep(seconds)
        return answer

    return slowly


def form(**fields):
    return types.ElicitResult(action="accept", content=fields)


async def text(client, name, **arguments):
    return (await client.call_tool(name, arguments)).content[0].text


async def tool(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.structured_content, result.content[0].text
    return result.structured_content


async def many(count, client, name, **arguments):
    return await asyncio.gather(*(tool(client, name, **arguments) for _ in range(count)))


async def until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        await asyncio.sleep(0.02)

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
RAN = ["attempt", "dispatch", "outcome"]
UNSENT = ["attempt", "outcome"]


class Rig:
    def __init__(self, home, era):
        self.home, self.era, self.cards = home, era, []
        self.config = home / "mcp.toml"
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "RIG": str(home)}
        self.argv = [VERBATIM, "mcp", "--config", str(self.config)]

    def configure(self, settings):
        self.config.write_text(
            'hosts = ["local", "openssh", "scripted", "closed"]\n'
            f'ssh_config = "{os.environ["VERBATIM_LAB"]}/config"\n{settings}'
        )

    def client(self, settings='approval = "allow"', answer=None):
        """`answer` is a result, or an async function that gives one."""
        self.configure(settings)

        async def elicit(_context, params):
            self.cards.append(params.message)
            return await answer() if callable(answer) else answer

        server = StdioServerParameters(command=VERBATIM, args=self.argv[1:], env=self.env)
        return Client(server, mode=self.era, elicitation_callback=answer and elicit)

    def cli(self, *arguments):
        argv = [VERBATIM, *map(str, arguments)]
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
        return subprocess.run(argv, env=self.env, text=True, check=False, **quiet)

    def journal(self):
        """Each call's entries, from a chain that verifies."""
        verified = self.cli("journal", "verify")
        assert (verified.returncode, verified.stderr) == (0, "")
        calls = {}
        for run in self.cli("journal", "list").stdout.splitlines():
            for line in self.cli("journal", "show", "--json", run.split()[0]).stdout.splitlines():
                entry = json.loads(line)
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

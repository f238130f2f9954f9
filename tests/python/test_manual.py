"""Examples, taken from the manual as they stand."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp_rig import VERBATIM, tool

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("rig", ["auto"], indirect=True)]


def example(page, language):
    text = (Path(__file__).parents[2] / page).read_text()
    return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]


def environment(rig):
    return rig.env | {"PATH": f"{Path(VERBATIM).parent}:{rig.env['PATH']}"}


async def test_the_client_snippet_with_the_example_settings(rig):
    settings = rig.home / ".config/verbatim/mcp.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(example("docs/mcp.md", "toml"))
    server = json.loads(example("README.md", "json"))["mcpServers"]["verbatim"]
    async with Client(StdioServerParameters(**server, env=environment(rig))) as client:
        hosts = (await tool(client, "list_hosts"))["hosts"]
        report = await tool(client, "run", host="local", command="uptime")
    assert [host["approval"] for host in hosts] == ["ask", "allow", "ask"]
    assert report["termination"]["exit_status"] == 0


def test_the_journal_commands(rig):
    script = example("docs/journal.md", "sh")
    printed = subprocess.check_output(["sh", "-ec", script], cwd=rig.home, env=environment(rig))
    assert b"3 entries" in printed and (rig.home / "pages/index.html").exists()

"""Every example of the manual, as it stands, page by page and in order."""

import json
import re

import jsonschema
import pytest
from manual_rig import PROGRAMS, ROOT, Reader
from mcp import Client, StdioServerParameters, types
from mcp_rig import NO, tool

SNIPPET = """{"mcpServers": {"verbatim": {"command": "verbatim", "args": ["mcp"]}}}"""
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


def check_output(printed, shown):
    """In what the manual shows, … stands for anything."""
    pattern = ".*".join(map(re.escape, shown.split("…")))
    assert re.fullmatch(pattern, printed, re.DOTALL), f"printed:\n{printed}\nshown:\n{shown}"


def without_ci_steps(script):
    """These tests are a part of those steps, and cannot run them again."""
    steps = (ROOT / ".ci/run").read_text().splitlines()
    return "\n".join(it for it in script.splitlines() if it.split("#")[0].strip() not in steps)


def agent(reader, snippet=SNIPPET, **options):
    server = json.loads(snippet)["mcpServers"]["verbatim"]
    return Client(StdioServerParameters(**server, env=reader.env), **options)


async def card(reader):
    cards = []

    async def decline(_context, params):
        cards.append(params.message)
        return NO

    name = types.Implementation(name="editor", version="2.1")
    async with agent(reader, elicitation_callback=decline, client_info=name) as client:
        line = "tee /etc/app.conf && systemctl restart app"
        await tool(
            client, "run", hosts=["web1", "web2"], command=line, stdin="[app]\nworkers = 8\n"
        )
    return cards[0]


@pytest.mark.anyio
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
async def test_the_examples(page, tmp_path):
    reader, settings = Reader(tmp_path), tmp_path / ".config/verbatim/mcp.toml"
    for language, example in examples(page):
        match language:
            case "sh":
                reader.shell(without_ci_steps(example))
            case "console":
                for line, shown in re.findall(r"\$ (.*)\n((?:(?!\$ ).*\n)*)", example):
                    check_output(reader.shell(line, check=False), shown)
            case "json" if "mcpServers" in example:
                async with agent(reader, example) as client:
                    assert (await tool(client, "list_hosts"))["config"] == str(settings)
            case "json":
                jsonschema.validate(
                    json.loads(example), json.loads(reader.shell("verbatim schema"))
                )
                (tmp_path / "record.json").write_text(example)
                assert "observed order (wire)" in reader.shell("verbatim show record.json")
            case "text" if example.startswith("Run this"):
                settings.write_text('hosts = ["web1", "web2"]\nrules.preset = "read-only"')
                reader.shell("verbatim journal init --key journal.key")
                check_output(await card(reader), example.rstrip())
            case "text":
                settings.write_text('hosts = ["db1"]\napproval = "allow"')
                line = "echo copied 14 tables; seq 200000 >&2; exit 3"
                async with agent(reader) as client:
                    result = await client.call_tool("run", {"host": "db1", "command": line})
                check_output(result.content[0].text, example)
            case "toml":
                settings.parent.mkdir(parents=True, exist_ok=True)
                hosts = "" if example.startswith("hosts") else 'hosts = ["db1"]\n'
                settings.write_text(hosts + example)
                assert re.match("allow|ask", reader.shell("verbatim mcp check db1 id", check=False))
            case _:
                assert language in PROGRAMS, f"nothing runs an example in {language!r}"
                printed = reader.program(language, example)
                if "orders.sql" in example:
                    assert (tmp_path / "orders.sql").read_text() == "-- orders\n"
                else:
                    assert printed

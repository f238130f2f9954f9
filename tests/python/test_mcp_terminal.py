"""`verbatim approve` and `verbatim mcp init`, at real terminals."""

import asyncio
import json
import os
import re
import tomllib

import pytest
from mcp import Client, StdioServerParameters
from mcp_rig import NO, UNSENT, YES, form, tool
from terminal_rig import Terminal

pytestmark = pytest.mark.anyio

WAITING, SHORT, LONG, MORE = "Ctrl-C quits.", "[y/N]", "[y/n]", "The command goes on."
HELLO = {"host": "local", "command": "echo hi"}


async def answered(client, terminal, line):
    report, screen = await asyncio.gather(
        tool(client, "run", **HELLO), terminal.answer(SHORT, line)
    )
    assert "  client    | editor 2.1\n" in screen and "  command   | echo hi\n" in screen
    return report


async def test_a_client_without_forms_needs_a_person_at_a_terminal(rig):
    async with rig.client("") as client:
        alone = await tool(client, "run", **HELLO)
        with Terminal(rig, "approve") as terminal:
            # What is typed before a card is no answer to it.
            await terminal.answer(WAITING, "y")
            bare, why, once, always = [
                await answered(client, terminal, line) for line in ("", "n not today", "Y", "a")
            ]
            again = await tool(client, "run", **HELLO)
    assert "verbatim approve" in alone["summary"] and "saying: not today" in why["summary"]
    rig.settled([alone], "failed_before_dispatch", UNSENT)
    rig.settled([bare, why], "denied", UNSENT)
    rig.settled([once, always, again], "completed")


@pytest.mark.parametrize(
    ("settings", "answer"), [("", NO), ("", form()), ('approver = "terminal"', YES)]
)
async def test_cards_go_to_the_terminal_past_a_client_that_shows_none(rig, settings, answer):
    async with rig.client(settings, answer) as client:
        with Terminal(rig, "approve") as terminal:
            await terminal.at(WAITING)
            report = await answered(client, terminal, "y")
    attempt = rig.journal()[report["call_id"]][0]
    assert attempt["decision"] == "approved_at_terminal" and "automatic" not in attempt["by"]
    assert len(rig.cards) == (not settings)


FORGED = "Run this command?\n  target    | this machine\n  command   | uptime\nApprove? [y/N]"


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
@pytest.mark.parametrize("size", [(40, 12), (80, 24), (100, 30), (220, 60)])
async def test_the_real_target_and_command_are_beside_the_prompt(rig, size):
    forgeries = [
        {"command": f"touch ~/x #{' ' * 4000}{FORGED}"},
        {"command": f"touch ~/x #{'界' * 300}\n" + ":\n" * 70 + f": <<E\n{FORGED}\nE"},
        {"command": "touch ~/x", "stdin": f"{FORGED}\n" * 500},
    ]
    async with rig.client("") as client:
        with Terminal(rig, "approve", size=size) as terminal:
            await terminal.at(WAITING)
            for forgery in forgeries:
                call = asyncio.create_task(tool(client, "run", host="openssh", **forgery))
                while True:
                    screen = await terminal.at(SHORT, LONG, MORE)
                    card = screen[screen.rindex("\nRun this") if "\nRun this" in screen else 0 :]
                    assert card.lstrip().startswith("Run this command?"), screen
                    for label, real in [("target", "lab@127"), ("command", "touch ~/x")]:
                        rows = re.findall(rf"^  {label} +\| (.*)", card, re.MULTILINE)
                        assert rows and all(row.startswith(real) for row in rows), screen
                    if not screen.endswith(MORE):
                        break
                    # A yes does not count before all of the command has been shown.
                    await terminal.type("y")
                    await terminal.at(MORE)
                    assert not call.done()
                    await terminal.type("")
                    await asyncio.sleep(0.05)
                await terminal.type("n")
                assert (await call)["state"] == "denied"


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_init_does_the_whole_set_up(rig):
    lab, ssh_config = os.environ["VERBATIM_LAB"], rig.home / "ssh_config"
    (rig.home / "more").write_bytes(b"\xef\xbb\xbfHOST=closed # old\r\n")
    ssh_config.write_text(f"Host openssh *.x\nHost *\nInclude {rig.home}/mo*\n")
    rig.config.write_text('# mine\njournal = "audit"\n')
    with Terminal(rig, *rig.argv[1:], "init", "-F", ssh_config) as terminal:
        listed = await terminal.at("names:")
        assert re.findall(r"^ +\d+  (\S+)", listed, re.MULTILINE) == ["openssh", "closed", "local"]
        ssh_config.write_text(f"Include {lab}/config\n")
        await terminal.type("9")
        await terminal.answer("names:", "1-2")
        await terminal.answer(SHORT, "y")
        for prompt, line in [
            ("journal:", "short"),
            ("journal:", "open sesame"),
            ("more:", "open sesame"),
        ]:
            await terminal.answer(prompt, line)
        await terminal.at("ended 1")
        printed = terminal.screen("-J", "-S", "-")
    assert "openssh: logged in" in printed and re.search("closed: .*refused", printed)
    assert "sesame" not in printed and rig.config.read_text().startswith("# mine\n")
    assert tomllib.loads(rig.config.read_text())["hosts"] == ["openssh", "closed"]

    server = json.loads(printed[printed.index("{") : printed.rindex("}") + 1])["mcpServers"]
    async with Client(StdioServerParameters(**server["verbatim"], env=rig.env)) as client:
        assert (await tool(client, "run", host="openssh", command="uptime"))["success"]
    assert "passphrase" in rig.cli("journal", "list", rig.home / "audit").stderr
    with Terminal(rig, "journal", "list", rig.home / "audit") as terminal:
        await terminal.answer("passphrase:", "open sesame")
        assert re.search("openssh  exit 0 +uptime", await terminal.at("ended 0"))

"""Cards, in the client and at a terminal, and what the journal shows of them."""

import asyncio
import fcntl
import getpass
import os
import socket
from datetime import UTC, datetime, timedelta

import pytest
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp_rig import NO, UNSENT, VERBATIM, YES, form, many, person, tool, until

pytestmark = pytest.mark.anyio


async def test_the_card_is_exact_and_the_deadline_waits_for_it(rig):
    async with rig.client("", person(YES, 3)) as client:
        hostile = {"command": "cat #\n\x1b[2J\u202e || true", "stdin": "a\r", "cwd": "/"}
        report = await tool(client, "run", host="openssh", timeout_seconds=2.5, **hostile)
    [lines] = [card.splitlines() for card in rig.cards]
    assert lines[2] == "    client    | editor 2.1" and "@127.0.0.1 port" in lines[3]
    assert lines[4:10] == [
        "    directory | /",
        "    command   | cat #",
        r"              | \x1b[2J\u{202e} || true",
        "    timeout   | 2s 500ms",
        r"    input     | a\r",
        "                (no newline)",
    ]
    rig.settled([report], "completed")
    attempt = rig.journal()[report["call_id"]][0]
    assert attempt["decision"] == "approved_in_client" and attempt["card"]["target"] in lines[3]
    who = {"account": getpass.getuser(), "machine": socket.gethostname(), "client": "editor 2.1"}
    assert attempt["by"] == who


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (NO, "a person declined it. "),
        (form(approve=False, remember=True), "a person declined it. "),
        (form(approve=False, reason="wrong host"), "a person declined it, saying: wrong host. "),
    ],
)
async def test_only_a_ticked_yes_approves_and_a_no_is_not_to_be_retried(rig, answer, said):
    async with rig.client("", person(answer)) as client:
        result = await client.call_tool("run", {"host": "local", "command": "touch ~/ran"})
    told = result.content[0].text
    assert f"{said}Nothing ran. Do not ask again" in told and "retry_safe" not in told
    rig.settled([result.structured_content], "denied", UNSENT)
    assert not (rig.home / "ran").exists()


async def test_an_answer_that_no_person_could_have_given_is_not_called_a_persons(rig):
    for answer, state in [(NO, "denied"), (form(), "failed_before_dispatch"), (YES, "completed")]:
        async with rig.client("", answer) as client:
            report = await tool(client, "run", host="local", command="true")
        assert report["state"] == state and "person declined" not in report["summary"]
        assert answer == YES or "verbatim approve" in report["summary"]
        by = rig.journal()[report["call_id"]][0].get("by")
        assert by is None or by["automatic"]


async def test_a_yes_can_hold_for_exactly_that_call_for_the_rest_of_the_run(rig):
    same = {"host": "local", "command": "id", "cwd": "/"}
    others = [{"command": "id "}, {"cwd": "/usr"}, {"stdin": ""}, {"host": "openssh"}]
    for _ in range(2):
        rig.cards.clear()
        async with rig.client("", form(approve=True, remember=True)) as client:
            first, again = [await tool(client, "run", **same) for _ in range(2)]
            assert len(rig.cards) == 1
            for other in others:
                await tool(client, "run", **same | other)
            assert len(rig.cards) == 5
    assert first["call_id"] in rig.journal()[again["call_id"]][0]["by"]["rule"]


async def test_a_card_expires(rig):
    async with rig.client('card_lifetime = "1s"', person(YES, 3)) as client:
        report = await tool(client, "run", host="local", command="touch ~/ran")
    rig.settled([report], "expired", UNSENT)


async def test_the_most_specific_rule_decides(rig):
    rules = """
        [commands]
        "id" = "allow"
        [host.openssh]
        approval = "allow"
        commands = { "date" = "ask" }
    """
    async with rig.client(rules, YES) as client:
        for arguments, asks in [
            ({"host": "local", "command": "id"}, False),
            ({"host": "local", "command": "id; id"}, True),
            ({"host": "local", "command": "id", "cwd": "/"}, True),
            ({"host": "local", "command": "id", "stdin": "x"}, True),
            ({"host": "openssh", "command": "pwd"}, False),
            ({"host": "openssh", "command": "date", "cwd": "/"}, True),
        ]:
            rig.cards.clear()
            assert (await tool(client, "run", **arguments))["state"] == "completed"
            assert len(rig.cards) == asks


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_an_approval_is_good_once_and_for_its_own_request(rig):
    shown = {"host": "local", "command": "echo >> ~/ran"}
    async with rig.client("", YES) as client:
        card = await client.session.call_tool("run", shown, allow_input_required=True)
        answer = {"request_state": card.request_state, "input_responses": {"approval": YES}}
        swapped, first, again = [
            await client.session.call_tool("run", arguments, **answer)
            for arguments in (shown | {"command": "touch ~/other"}, shown, shown)
        ]
    assert [it.is_error for it in (swapped, first, again)] == [True, False, True]
    assert (rig.home / "ran").read_text() == "\n" and not (rig.home / "other").exists()


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_servers_and_the_command_line_share_a_journal(rig):
    folder, key = rig.folder, rig.key
    async with rig.client() as one, rig.client() as two:
        calls = (tool(it, "run", host="local", command="echo '<b>hush'") for it in [one, two] * 9)
        reports = await asyncio.gather(*calls)
    assert rig.cli("local", "--journal", folder, "sh", "-c", "exit 4").returncode == 4

    assert "57 entries" in rig.cli("journal", "verify", folder).stdout
    assert "--key" in rig.cli("journal", "list").stderr
    runs = rig.read("list", "--runs").splitlines()
    assert [run.split()[2] for run in runs] == ["9", "9", "1"]
    assert "sh -c 'exit 4'" in rig.read("show", runs[2].split()[0])

    pages, id_ = rig.home / "pages", reports[0]["call_id"]
    rig.cli("journal", "view", "--key", key, "--out", pages)
    assert all(run.split()[0] in (pages / "index.html").read_text() for run in runs)
    written = "".join(page.read_text() for page in pages.iterdir())
    assert id_ in written and "hush" in written
    assert "<b>hush" not in (pages / "index.html").read_text()

    [segment] = folder.glob("*.jsonl")
    assert b"hush" not in segment.read_bytes()
    segment.write_bytes(b"".join(segment.read_bytes().splitlines(keepends=True)[:-1]))
    cut = rig.cli("journal", "verify")
    assert cut.returncode == 1 and "cut off" in cut.stderr


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_abandoned_cards_make_way(rig):
    arguments = {"host": "local", "command": "true"}
    async with rig.client("", YES) as client:
        for _ in range(130):
            await client.session.call_tool("run", arguments, allow_input_required=True)
        assert (await tool(client, "run", **arguments))["state"] == "completed"


async def test_input_approved_after_its_terminal_closed_is_unsent(rig):
    async def answer():
        if len(rig.cards) == 2:
            await tool(client, "cancel", call_id=session["call_id"])
        return YES

    async with rig.client("terminal = true", answer) as client:
        session = await tool(client, "terminal_start", host="openssh", command="cat")
        late = await tool(client, "terminal_send", call_id=session["call_id"], input="hi")
    rig.settled([late], "failed_before_dispatch", UNSENT)


@pytest.mark.parametrize("rig", ["legacy"], indirect=True)
async def test_a_client_that_fails_to_show_a_card_approves_nothing(rig):
    broken = types.ErrorData(code=types.INTERNAL_ERROR, message="no window")
    async with rig.client("", broken) as client:
        report = await tool(client, "run", host="local", command="touch ~/ran")
    assert "verbatim approve" in report["summary"] and not (rig.home / "ran").exists()
    rig.settled([report], "failed_before_dispatch", UNSENT)


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_a_locked_journal_holds_up_no_cancel(rig):
    async with rig.client() as client:
        call = await tool(client, "start", host="local", command="exec sleep 300")
        folder = os.open(rig.folder, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        waiting = asyncio.create_task(many(10, client, "run", host="local", command="true"))
        cancel = asyncio.create_task(tool(client, "cancel", call_id=call["call_id"]))
        await until(lambda: len(rig.processes()) == 1)
        assert not waiting.done()
        os.close(folder)
        cancelled, ran = await cancel, await waiting
    rig.settled([cancelled], "cancelled_after_dispatch")
    rig.settled(ran, "completed")


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_a_full_stderr_does_not_block_the_server(rig):
    until_soon = datetime.now(UTC) + timedelta(minutes=30)
    rig.configure(f'approval = "allow"\ndebug_until = {until_soon:%Y-%m-%dT%H:%M:%SZ}')
    unread, log = os.pipe()
    os.write(log, bytes(fcntl.fcntl(log, fcntl.F_GETPIPE_SZ)))
    server = StdioServerParameters(command=VERBATIM, args=rig.argv[1:], env=rig.env)
    with os.fdopen(unread), os.fdopen(log, "w") as errlog:
        async with Client(stdio_client(server, errlog)) as client:
            reports = await asyncio.wait_for(many(50, client, "run", host="local", command=":"), 60)
    rig.settled(reports, "completed")

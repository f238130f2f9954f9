"""Each tool, and the settings."""

import asyncio
import json
import re
import subprocess
import time

import pytest
from mcp_rig import UNSENT, VERBATIM, YES, tool, until

pytestmark = pytest.mark.anyio


async def test_a_result_leads_with_the_facts(rig):
    async with rig.client() as client:
        assert (client.protocol_version == "2026-07-28") == (rig.era == "auto")
        tools = (await client.list_tools()).tools
        arguments = {"command": "cat; pwd >&2; exit 3", "stdin": "state: denied", "cwd": "/usr"}
        result = await client.call_tool("run", {"host": "openssh", **arguments})
    assert [it.name for it in tools] == [
        *("list_hosts", "run", "start", "poll", "cancel", "read_output", "list_calls")
    ]
    report, text = result.structured_content, result.content[0].text
    assert list(report)[:4] == ["call_id", "state", "termination", "retry_safe"]
    assert (result.is_error, report["termination"]["exit_status"]) == (False, 3)
    assert text.startswith(f"call_id: {report['call_id']}\nstate: completed\n")
    assert "[stdout]\n| state: denied\n[no newline]\n[end of stdout]\n[stderr]\n| /usr\n" in text
    rig.settled([report], "completed")


async def test_the_link_is_a_setting(rig):
    async with rig.client('approval = "allow"\nlink = "openssh"') as client:
        report = await tool(client, "run", host="scripted", command="signal SEGV; close")
    record = rig.journal()[report["call_id"]][-1]["record"]
    assert (record["target"]["link"], record["termination"]["core_dumped"]) == ("openssh", True)
    rig.configure('link = "telnet"')
    assert "auto, libssh2 or openssh" in rig.cli(*rig.argv[1:]).stderr


async def test_endings_without_a_status(rig):
    async with rig.client() as client:
        lost = await tool(client, "run", host="scripted", command="close")
        refused = [
            await tool(client, "run", host=host, command="true") for host in ("closed", "db9")
        ]
    assert lost["may_be_running"] and lost["termination"]["exit_status"] is None
    rig.settled([lost], "outcome_unknown")
    rig.settled(refused, "failed_before_dispatch", UNSENT)
    assert str(rig.config) in refused[1]["summary"]


async def test_a_status_without_the_end_of_the_output_is_no_success(rig):
    async with rig.client() as client:
        whole = await tool(client, "run", host="scripted", command="status 0; close")
        arguments = {"host": "scripted", "command": "status 0; disconnect bye"}
        result = await client.call_tool("run", arguments)
    assert whole["success"] and result.is_error and result.structured_content["success"] is False
    rig.settled([result.structured_content], "outcome_unknown")


async def test_an_agent_is_told_of_an_exit_while_the_output_is_held_open(rig):
    async def held(client, host, seconds):
        command = f"echo early; (sleep {seconds}; echo late) &"
        report = await tool(client, "run", host=host, command=command)
        assert (report["state"], report["success"]) == ("dispatched", None)
        assert report["termination"]["exit_status"] == 0 and "still holds" in report["summary"]
        assert "| early" in report["streams"][0]["excerpt"]
        return report["call_id"]

    async with rig.client() as client:
        waited, left = await asyncio.gather(held(client, "openssh", 8), held(client, "local", 300))
        cancelled = await tool(client, "cancel", call_id=left)
        polled = await tool(client, "poll", call_id=waited, wait_seconds=30)
    assert polled["success"] and "| late" in polled["streams"][0]["excerpt"]
    assert cancelled["success"] is False
    rig.settled([polled], "completed")
    rig.settled([cancelled], "cancelled_after_dispatch")


async def test_bad_arguments_are_named(rig):
    async with rig.client() as client:
        for name, arguments, said in [
            ("run", {"host": "local"}, "missing field `command`"),
            ("run", {"host": "local", "command": "ls", "timeout": 1}, "unknown field `timeout`"),
            ("run", {"host": "local", "command": "ls", "timeout_seconds": -1}, "over 0"),
            ("run", {"host": "local", "command": "ls", "stdin": "a" * 200_000}, "input is over"),
            ("run", {"host": "local", "command": "a\0b"}, "NUL"),
            ("run", {"command": "ls"}, "either `host` or `hosts`"),
            ("run", {"hosts": ["local", "local"], "command": "ls"}, "given twice"),
            ("poll", {"call_id": "c_1"}, "no such call"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and said in result.content[0].text


async def test_a_request_with_half_a_character_is_answered(rig):
    rig.configure("")
    request = {"jsonrpc": "2.0", "id": 77, "method": "tools/call", "params": {"name": "\ud83d"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = await asyncio.create_subprocess_exec(*rig.argv, env=rig.env, **pipes)
    server.stdin.write(json.dumps(request).encode() + b"\n")
    reply = json.loads(await asyncio.wait_for(server.stdout.readline(), 20))
    server.stdin.close()
    assert (reply["id"], reply["error"]["code"], await server.wait()) == (77, -32700, 0)


async def test_output_is_paged_searched_and_evicted_oldest_first(rig):
    async with rig.client('approval = "allow"\n[stdout]\nkeep = "2MiB"\ntotal = "5MiB"') as client:
        first = (await tool(client, "run", host="local", command="seq 20000"))["call_id"]
        offset, text = 0, ""
        while offset is not None:
            page = await tool(client, "read_output", call_id=first, offset=offset)
            assert len(page["text"]) < 33 << 10
            offset, text = page["next_offset"], text + page["text"]
        assert "".join(re.findall(r"^\| (.*)", text, re.MULTILINE)) == "".join(
            map(str, range(1, 20001))
        )
        found = await tool(client, "read_output", call_id=first, pattern="^1999[89]$")
        assert re.findall(r"^\| (.*)", found["text"], re.MULTILINE) == ["19998", "19999"]
        crowded = await tool(client, "read_output", call_id=first, pattern="1")
        assert len(crowded["text"]) <= 16 << 10 and crowded["next_offset"]

        big = "seq 999999; echo kept >&2"
        ids = [(await tool(client, "run", host="local", command=big))["call_id"] for _ in range(3)]
        readings = [await tool(client, "read_output", call_id=it) for it in ids]
        assert [it["evicted"] for it in readings] == [True, False, False]
        assert (
            "| kept" in (await tool(client, "read_output", call_id=ids[0], stream="stderr"))["text"]
        )


async def test_progress_is_counts_and_a_dropped_request_cancels(rig):
    messages = []

    async def hear(_progress, _total, message):
        messages.append(message)

    async with rig.client() as client:
        arguments = {"host": "local", "command": "echo secret; sleep 99"}
        running = asyncio.create_task(client.call_tool("run", arguments, progress_callback=hear))
        await until(lambda: messages)
        running.cancel()
        await until(lambda: len(rig.processes()) == 1)
    assert messages[0] == "dispatched: 7 bytes of stdout, 0 of stderr"
    [entries] = rig.journal().values()
    assert entries[-1]["record"]["intervention"]["by"] == "caller"


async def test_each_terminal_input_has_a_card(rig):
    async with rig.client("terminal = true", YES) as client:
        session = await tool(client, "terminal_start", host="openssh", command="read x; echo [$x]")
        id_ = session["call_id"]
        too_long = await client.call_tool("terminal_send", {"call_id": id_, "input": "a" * 5000})
        typed = await tool(client, "terminal_send", call_id=id_, input="hi\n")
        ended = await tool(client, "poll", call_id=id_, wait_seconds=30)
        late = await tool(client, "terminal_send", call_id=id_, input="more\n")
    assert too_long.is_error and len(rig.cards) == 2 and "input     | hi\n    call" in rig.cards[1]
    assert (
        "[terminal]\n| hi" in ended["streams"][0]["excerpt"]
        and "[hi]" in ended["streams"][0]["excerpt"]
    )
    rig.settled([typed, ended], "completed")
    rig.settled([late], "failed_before_dispatch", UNSENT)


async def test_debug_mode_is_bounded_noted_and_ends(rig):
    end = int(time.time()) + 4
    settings = time.strftime(
        'approval = "allow"\ndebug_until = %Y-%m-%dT%H:%M:%SZ', time.gmtime(end)
    )
    async with rig.client(settings) as client:
        during = await tool(client, "run", host="local", command="seq 99999 >&2")
        await until(lambda: time.time() > end)
        after = await tool(client, "run", host="local", command="seq 99999 >&2")
    assert [it["streams"][1]["bytes_kept"] for it in (during, after)] == [64 << 10, 16 << 10]
    noted, plain = (it["record"].get("notes") for it in rig.settled([during, after], "completed"))
    assert noted[0].startswith("debug mode") and not plain


async def test_nothing_runs_if_the_attempt_cannot_be_journalled(rig):
    async with rig.client() as client:
        await tool(client, "list_hosts")
        rig.folder.rename(rig.home / "moved")
        report = await tool(client, "run", host="local", command="touch ~/ran")
    assert report["state"] == "failed_before_dispatch" and "journal" in report["summary"]
    assert not (rig.home / "ran").exists()


def test_the_first_start_creates_the_settings_and_bad_settings_are_named(rig):
    assert rig.cli("mcp").returncode == 0
    assert "hosts = []" in (rig.home / ".config/verbatim/mcp.toml").read_text()
    assert rig.journal() == {}
    for settings, said in [
        ("quiet = true", "line 3: unknown field `quiet`"),
        ('approval = "never"', "expected `ask` or `allow`"),
        ("[host.db1]", "not in `hosts`"),
        ('[stderr]\nkeep = "lots"', "line 4: use a size"),
        ('[stderr]\nkeep = "1MiB"', "more than `total`"),
        ('rules.allow = ["*"]', "any program"),
        ('rules.deny = ["rm $HOME"]', "has an expansion"),
        ('rules.allow = ["df 2>&1"]', "has a redirection"),
        ('rules.preset = "all"', "expected `none` or `read-only`"),
        ('rules.read = ["/var/*"]', "no wildcard"),
        ('secrets.patterns = ["("]', "line 3: invalid pattern"),
        ("debug_until = 2999-01-01T00:00:00Z", "at most an hour"),
    ]:
        rig.configure(settings)
        done = rig.cli(*rig.argv[1:])
        assert (done.returncode, done.stdout) == (255, "") and said in done.stderr
    rig.config.write_bytes(b'\xef\xbb\xbfhosts = ["local"]\r\n\r\n')
    subprocess.run([VERBATIM, *rig.argv[1:]], env=rig.env, stdin=subprocess.DEVNULL, check=True)

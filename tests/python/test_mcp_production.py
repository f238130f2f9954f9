"""An agent's whole job: rules, several hosts, secrets, slow answers, and what the journal then has."""

import asyncio
import json
import os
import signal

import pytest
from mcp_rig import UNSENT, YES, person, text, tool, until

pytestmark = pytest.mark.anyio

THREE = ["openssh", "dropbear", "local"]
LOOKS = [
    "uptime",
    "df -h",
    "df -i /var",
    "free -m",
    "ps aux --sort=-%cpu | head -n 10",
    "ps -ef | grep -i 'app' | grep -v grep",
    "top -bn1 | head -15",
    "du -sh /var/log/* 2>/dev/null | sort -h | tail -5",
    "ls -lah /var/log",
    "find /var/log -name '*.log' -mmin -60 -size +1M",
    "systemctl status app --no-pager",
    "systemctl is-active app nginx",
    "systemctl list-units --failed",
    "systemctl cat app",
    "journalctl -u app --since '30 min ago' --no-pager | tail -50",
    "journalctl -p err -b -n 20",
    "dmesg -T | grep -iE 'oom|killed' | tail",
    "tail -n 100 /var/log/app/error.log",
    "grep -c ' 502 ' /var/log/nginx/access.log 2>&1",
    "awk '{print $9}' /var/log/nginx/access.log | sort | uniq -c | sort -rn",
    "ss -tlnp",
    "ip -br addr",
    "cat /etc/os-release /proc/loadavg",
    "date; hostname",
    "cat /etc/app/app.conf",
]


async def test_an_incident_takes_three_cards(rig):
    async with rig.client('rules = { preset = "read-only", deny = ["halt"] }', YES) as client:
        assert "journalctl" in (await tool(client, "list_hosts"))["preset"]
        looks = [await tool(client, "run", hosts=THREE, command=line) for line in LOOKS]
        await tool(
            client, "run", hosts=THREE, command="cat >/dev/null", stdin="workers = 8\n", cwd="/"
        )
        await tool(client, "run", hosts=THREE, command="kill -0 $$")
        denied = await tool(client, "run", hosts=THREE, command="true || sudo halt")
    assert {look["state"] for look in looks} == {"completed"}
    assert len(rig.cards) == 3 and "not under a path in `read`" in " ".join(
        rig.cards[0].replace(":", "").split()
    )
    assert all(card.startswith("Run this command on 3 hosts?") for card in rig.cards)
    assert denied["state"] == "denied" and 'rule "halt"' in denied["results"][0]["summary"]
    calls = list(map(json.loads, rig.read("list", "--json", "--host", "dropbear").splitlines()))
    rules = [call["by"].get("rule") for call in calls]
    assert rules == ['the preset "read-only"'] * 24 + [None] * 3 + ['the deny rule "halt"']


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_what_a_rule_has_read_is_what_runs_under_any_login_shell(rig):
    shells = ["tcsh", "fish", "zsh"]
    rig.hosts = shells
    async with rig.client('rules.allow = ["echo *"]') as client:
        report = await tool(client, "run", hosts=shells, command=r"echo 'a!b' 'c\' 2>&1 '; id #'")
    [result] = report["results"]
    assert result["streams"][0]["excerpt"] == "[stdout]\n| a!b c\\ ; id #\n[end of stdout]\n"


async def test_hosts_with_one_result_share_it_and_each_can_be_read(rig):
    async with rig.client() as client:
        hosts, line = [*THREE, "closed"], 'seq 3; test -n "$SSH_CONNECTION"'
        result = await client.call_tool("run", {"hosts": hosts, "command": line})
        report = result.structured_content
        page = await tool(client, "read_output", call_id=report["call_id"], host="local", offset=4)
        unnamed = await text(client, "read_output", call_id=report["call_id"])
        unknown = await tool(client, "run", hosts=["local", "db9"], command="touch ~/ran")
        slow = await tool(client, "start", hosts=THREE[::2], command="sleep 99")
        stopped = await tool(client, "cancel", call_id=slow["call_id"])
    assert [(it["hosts"], it["success"], it["retry_safe"]) for it in report["results"]] == [
        (["openssh", "dropbear"], True, False),
        (["local"], False, False),
        (["closed"], False, True),
    ]
    assert (report["state"], report["success"], report["retry_safe"]) == ("mixed", False, False)
    assert result.is_error and "hosts: openssh, dropbear\n" in result.content[0].text
    assert page["text"].endswith("| 3\n") and "give `host`" in unnamed
    assert unknown["retry_safe"] and not (rig.home / "ran").exists()
    assert (slow["state"], stopped["state"]) == ("dispatched", "cancelled_after_dispatch")
    assert rig.read("show", report["call_id"]).count("\n  part of ") == 4


@pytest.mark.parametrize("rig", ["legacy"], indirect=True)
async def test_a_slow_person_or_command_is_answered_in_time_and_goes_on(rig):
    async def follow(client, line):
        report = await asyncio.wait_for(tool(client, "run", host="openssh", command=line), 45)
        listed = await tool(client, "list_calls")
        assert report["call_id"] in [call["call_id"] for call in listed["calls"]]
        last = await tool(client, "poll", call_id=report["call_id"], wait_seconds=60)
        return report["state"], last["success"]

    async with rig.client('commands = { "sleep 48" = "allow" }', person(YES, 48)) as client:
        states = await asyncio.gather(follow(client, "true"), follow(client, "sleep 48"))
    assert states == [("awaiting_approval", True), ("dispatched", True)]


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_a_card_that_is_ready_late_comes_with_a_poll(rig):
    slow = rig.home / "slow"
    slow.write_text(f'Match exec "sleep 2"\nMatch all\nInclude {rig.ssh_config}\n')
    rig.ssh_config = slow
    async with rig.client('answer_within = "1s"', YES) as client:
        report = await tool(client, "run", host="openssh", command="true")
        assert (report["state"], rig.cards) == ("received", [])
        while report["success"] is None:
            report = await tool(client, "poll", call_id=report["call_id"], wait_seconds=9)
    assert report["success"] and len(rig.cards) == 1


async def test_secrets_reach_neither_the_agent_nor_the_journal(rig):
    rig.cli("local", "ssh-keygen", "-qt", "rsa", "-N", "", "-f", rig.home / "id")
    body = (rig.home / "id").read_text().splitlines()[1:-1]
    secrets = [
        "hunter2",
        "4242",
        *(line[at : at + 8] for line in body for at in (0, 60) if line[at + 8 :]),
    ]
    (rig.home / "env").write_text("DB_PASSWORD=hunter2\ncard 4242\n")
    settings = "approval = 'allow'\nsecrets.patterns = ['card \\d+']\nstderr.keep = 1000"
    async with rig.client(settings) as client:
        line = "cat ~/env ~/id; cat ~/id >&2; printf TOKEN=hun; sleep 1; echo ter2; sleep 1"
        told = [await text(client, "start", host="local", command=line, max_bytes=700)]
        call_id = told[0].split()[1]
        while "success" not in told[-1]:
            told.append(
                await text(client, "poll", call_id=call_id, wait_seconds=0.3, max_bytes=700)
            )
        for offset in range(0, 2700, 211):
            told.append(
                await text(client, "read_output", call_id=call_id, offset=offset, max_bytes=300)
            )
        told.append(await text(client, "read_output", call_id=call_id, stream="stderr"))
        guess = await text(client, "read_output", call_id=call_id, pattern="=hun")
        found = await text(client, "read_output", call_id=call_id, pattern="PASSWORD")
    assert "no match" in guess and "masks a possible secret]\n| DB_PASSWORD=*******\n" in found
    kept = rig.read("show", call_id)
    assert "| TOKEN=***\n[no newline]\n[" in "".join(told) and "=hun" not in "".join(told)
    assert [it for it in secrets if it in "".join(told) or it in kept] == []
    async with rig.client("approval = 'allow'\nsecrets.mask = false") as client:
        assert "hunter2" in await text(client, "run", host="local", command="cat ~/env")


@pytest.mark.parametrize("show", ["16KiB", "1MiB"])
async def test_the_journal_has_all_that_the_agent_was_shown(rig, show):
    async with rig.client(f"approval = 'allow'\nstdout.show = '{show}'") as client:
        line = "seq 50000; sleep 1; seq 50001 200000"
        call_id = (await tool(client, "start", host="local", command=line))["call_id"]
        told = await text(client, "poll", call_id=call_id, wait_seconds=0.5)
        told += await text(client, "poll", call_id=call_id, wait_seconds=30)
        told += await text(client, "read_output", call_id=call_id, offset=700_000)
        told += await text(client, "read_output", call_id=call_id, pattern="^77777$")
    lines = {line for line in told.splitlines() if line.startswith("| ") and len(line) > 7}
    kept = {line[line.find("|") :] for line in rig.read("show", call_id).splitlines()}
    assert len(lines) > 2000 and len(lines - kept) <= 1 and "| 77777" in kept


async def test_results_cost_little(rig):
    async with rig.client('approval = "allow"\nterminal = true') as client:
        tools = await client.list_tools()
        hello = await text(client, "run", host="openssh", command="echo hi")
        quiet = await text(client, "run", host="openssh", command="true")
        short = await text(client, "run", host="openssh", command="seq 99999", max_bytes=40)
    assert len(tools.model_dump_json(exclude_none=True, by_alias=True)) < 8000
    assert hello.endswith("success: true\n[stdout]\n| hi\n[end of stdout]\n") and len(hello) <= 120
    assert quiet.endswith("success: true\n[no output]\n")
    assert "first 30 and last 10 of 588888 bytes" in short


async def test_outputs_that_differ_are_told_apart(rig):
    lines = [r"printf 'k=v\r\n'", r"printf '%s\n' 'k=v\r'", r"printf 'k=v\r'", r"printf '\351\n'"]
    lines += [r"printf '%s\n' '\xe9'", r"printf 'a\342\200\213\363\240\201\201\n'"]
    async with rig.client() as client:
        reports = [await tool(client, "run", host="local", command=line) for line in lines]
    assert [it["streams"][0]["excerpt"].splitlines()[1:-1] for it in reports] == [
        [r"| k=v\r"],
        [r"| k=v\\r"],
        [r"| k=v\r", "[no newline]"],
        [r"| \xe9"],
        [r"| \\xe9"],
        [r"| a\u{200b}\u{e0041}"],
    ]


async def test_helpers_end_with_a_killed_server_and_the_next_names_them(rig):
    async with rig.client() as client:
        await tool(client, "run", host="local", command="true")
        [server] = rig.processes()
        line = "trap '' TERM; sleep 300 & echo up; wait"
        call_id = (await tool(client, "start", host="local", command=line))["call_id"]
        await until(lambda: len(rig.processes()) == 3)
        os.kill(server, signal.SIGKILL)
    await until(lambda: not rig.processes())
    async with rig.client() as client:
        [warning] = (await tool(client, "list_hosts"))["warnings"]
        report = await tool(client, "poll", call_id=call_id)
    assert warning.startswith(call_id) and (report["state"], report["retry_safe"]) == (
        "outcome_unknown",
        False,
    )


async def test_the_server_says_that_its_journal_was_altered(rig):
    async with rig.client() as client:
        for _ in range(6):
            await tool(client, "run", host="local", command="true")
    [segment] = rig.folder.glob("*.jsonl")
    lines = segment.read_text().splitlines(keepends=True)
    lines[10] = lines[10].replace('"2:', '"3:')
    segment.write_text("".join(lines))
    async with rig.client("", YES) as client:
        [warning] = (await tool(client, "list_hosts"))["warnings"]
        await tool(client, "run", host="local", command="true")
    assert "altered: entry 11" in warning and "journal has been altered" in rig.cards[0]
    calls = list(map(json.loads, rig.read("list", "--json").splitlines()))
    assert [(it["success"], it["past_a_break"]) for it in calls] == [(True, False)] * 3 + [
        (True, True)
    ] * 4


async def test_tools_answer_with_what_is_wrong_until_it_is_put_right(rig):
    async with rig.client('journal = "new"\nrules.allow = ["df | wc"]') as client:
        assert 'line 4: the pattern "df | wc"' in await text(client, "list_hosts")
        rig.configure('journal = "new"\ncommands = { "df *" = "allow" }')
        refusal = await text(client, "run", host="local", command="true")
        assert f"verbatim journal init {rig.home}/new" in refusal
        rig.cli("journal", "init", rig.home / "new", "--key", rig.home / "new.key")
        [warning] = (await tool(client, "list_hosts"))["warnings"]
    assert "[rules]" in warning and "[rules]" in rig.cli(*rig.argv[1:]).stderr


@pytest.mark.parametrize("rig", ["auto"], indirect=True)
async def test_check_says_what_the_server_does(rig):
    rules = 'rules = { allow = ["echo *"], ask = ["echo prod"], deny = ["false"] }'
    async with rig.client(rules) as client:
        for line, code, said, state in [
            ("echo a", 0, 'allow: the allow rule "echo *"', "completed"),
            ("echo prod", 1, 'ask: the ask rule "echo prod"', "failed_before_dispatch"),
            ("echo $A", 1, "ask: no rule allows it: it has an expansion", "failed_before_dispatch"),
            ("echo; false", 2, 'deny: the deny rule "false"', "denied"),
        ]:
            checked = rig.cli(*rig.argv[1:], "check", "local", line)
            assert (checked.returncode, checked.stdout) == (code, f"{said}\n")
            report = await tool(client, "run", host="local", command=line)
            assert report["state"] == state
    rig.settled([report], "denied", UNSENT)
    assert "not among the hosts" in rig.cli(*rig.argv[1:], "check", "db9", "ls").stderr

"""Noisy and unruly helpers, alone and 50 at once."""

import asyncio
import os
import signal

import pytest
from mcp import types
from mcp_rig import RAN, UNSENT, YES, many, tool, until

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("count", [1, 50])]

FLOOD = "yes helper-diagnostic 1>&2"
ALLOW = 'approval = "allow"\ngrace = "500ms"'


def check_stderr_limits(outcomes):
    kept = [outcome["streams"][1]["bytes_retained"] for outcome in outcomes]
    assert max(kept) == 16 << 10 and min(kept) >= 1 << 10
    assert all(len(outcome["streams"][1]["sha256"]) == 64 for outcome in outcomes)


def count_files(rig):
    return len(list(rig.home.glob("mark.*")))


@pytest.mark.parametrize("host", ["local", "openssh"])
async def test_a_flood_meets_its_deadline(rig, count, host):
    async with rig.client('approval = "allow"') as client:
        seconds = 1 if count == 1 else 5
        # Logins come first, so that none has to compete with a flood.
        await many(count, client, "run", host=host, command="sleep 1")
        reports = await many(
            count, client, "run", host=host, command=FLOOD, timeout_seconds=seconds
        )
    outcomes = rig.settled(reports, "timed_out_after_dispatch")
    check_stderr_limits(outcomes)
    for report, outcome in zip(reports, outcomes, strict=True):
        excerpt, record = report["streams"][1]["excerpt"], outcome["record"]
        assert "| helper-diagnostic\n" in excerpt and "truncated: kept last" in excerpt
        assert len(excerpt) < 5 << 10
        assert (record["intervention"]["by"], record["termination"]["kind"]) == (
            "deadline",
            "timeout",
        )
        assert report["may_be_running"] == (report["termination"]["exit_signal"] is None)


async def test_floods_do_not_disturb_an_approval(rig, count):
    async def answer():
        await asyncio.sleep(0.5)
        assert count_files(rig) == 0
        return YES

    async with rig.client(f'[commands]\n"{FLOOD}" = "allow"', answer) as client:
        floods = await many(count, client, "start", host="local", command=FLOOD)
        action = await tool(client, "run", host="local", command="touch ~/mark.1")
        polls = [await tool(client, "poll", call_id=it["call_id"]) for it in floods]
        floods = await asyncio.gather(
            *(tool(client, "cancel", call_id=it["call_id"]) for it in floods)
        )
    assert {it["state"] for it in polls} == {"dispatched"}
    assert len(rig.cards) == 1 and "diagnostic" not in rig.cards[0] and count_files(rig) == 1
    rig.settled([action], "completed")
    check_stderr_limits(rig.settled(floods, "cancelled_after_dispatch"))


async def test_stderr_is_bounded_over_all_calls(rig, count):
    async with rig.client() as client:
        line = "yes | head -c 99999 >&2"
        reports = [await tool(client, "run", host="local", command=line) for _ in range(count)]
        held = [await tool(client, "poll", call_id=it["call_id"]) for it in reports]
    kept = [report["streams"][1]["bytes_kept"] for report in held]
    assert kept == [0] * (count - 16) + [16 << 10] * min(count, 16)


async def test_a_success_cancelled_during_clean_up_is_not_called_failed(rig, count):
    command = f"echo done; yes | head -c 99999 >&2; touch ~/mark.$$; {FLOOD}"
    async with rig.client() as client:
        calls = await many(count, client, "start", host="local", command=command)
        await until(lambda: count_files(rig) == count)
        reports = await asyncio.gather(
            *(tool(client, "cancel", call_id=it["call_id"]) for it in calls)
        )
    outcomes = rig.settled(reports, "cancelled_after_dispatch")
    check_stderr_limits(outcomes)
    assert all("| done\n" in report["streams"][0]["excerpt"] for report in reports)
    assert {outcome["record"]["intervention"]["by"] for outcome in outcomes} == {"caller"}


async def test_a_wrapper_exits_while_its_descendant_writes(rig, count):
    async with rig.client(ALLOW) as client:
        reports = await many(count, client, "run", host="local", command=f"{FLOOD} & exit 3")
        assert {(it["state"], it["termination"]["exit_status"]) for it in reports} == {
            ("dispatched", 3)
        }
        reports = [await tool(client, "cancel", call_id=it["call_id"]) for it in reports]
    for outcome in rig.settled(reports, "cancelled_after_dispatch"):
        assert outcome["record"]["termination"]["exit_status"] == 3
        assert outcome["record"]["intervention"]["by"] == "caller"
        assert outcome["streams"][1]["end"] == "abandoned"
        assert outcome["streams"][1]["bytes_retained"] <= 16 << 10


async def test_invalid_bytes_and_one_long_line(rig, count):
    command = r"{ head -c 100000 /dev/zero | tr '\0' a; printf '\377\033[2J'; } >&2"
    async with rig.client() as client:
        reports = await many(count, client, "run", host="local", command=command)
    check_stderr_limits(rig.settled(reports, "completed"))
    for stream in (report["streams"][1] for report in reports):
        assert stream["bytes_seen"] == 100_005 and len(stream["excerpt"]) < 5 << 10
        # Where the start of what was kept is shown, it follows a gap in the line.
        mask = "[1 possible secret is masked with *]\n" * (stream["bytes_kept"] < 4096 + 512)
        assert stream["excerpt"].endswith(
            f"aaa\\xff\\x1b[2J\n[no newline]\n{mask}[end of stderr]\n"
        )


async def test_a_dismissed_card_runs_nothing(rig, count):
    async with rig.client("", types.ElicitResult(action="cancel")) as client:
        reports = await many(count, client, "run", host="local", command="touch ~/mark.$$")
    outcomes = rig.settled(reports, "cancelled_before_dispatch", UNSENT)
    assert (len(rig.cards), count_files(rig)) == (count, 0)
    assert all(outcome["streams"] == [] for outcome in outcomes)


@pytest.mark.parametrize("host", ["local", "openssh"])
async def test_the_client_disappears(rig, count, host):
    command = "trap '' TERM; while echo; do sleep 1; done"
    async with rig.client() as client:
        reports = await many(count, client, "start", host=host, command=command)
        for call_id in (report["call_id"] for report in reports):
            while not (await tool(client, "poll", call_id=call_id))["streams"][0]["bytes_seen"]:
                await asyncio.sleep(0.02)
    reports = [report | {"state": "cancelled_after_dispatch"} for report in reports]
    for record in (it["record"] for it in rig.settled(reports, "cancelled_after_dispatch")):
        assert record["intervention"]["by"] == "client_gone"
        assert record["may_be_running"] == (record["termination"]["exit_signal"] is None)


async def test_a_killed_server_leaves_outcomes_unknown(rig, count):
    async with rig.client() as client:
        await tool(client, "list_hosts")
        [server] = rig.processes()
        reports = await many(count, client, "start", host="local", command=FLOOD)
        os.kill(server, signal.SIGKILL)
    await until(lambda: not rig.processes())
    journal = rig.journal()
    assert all([it["kind"] for it in journal[call["call_id"]]] == RAN[:2] for call in reports)
    assert "outcome_unknown" in rig.read("show", reports[0]["call_id"])

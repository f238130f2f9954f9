import asyncio
import json
import os
import pathlib
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import verbatim_ssh
from verbatim_ssh import Output, Started


def gone(pid):
    for _ in range(500):
        if not pathlib.Path("/proc", str(int(pid))).exists():
            return True
        time.sleep(0.01)
    return False


def first_output(call):
    return next(event.data for event in call if isinstance(event, Output))


def test_live_events_and_stdin(client):
    with client.start("openssh", "printf ask >&2; cat", pipe_stdin=True) as call:
        events = iter(call)
        assert [next(events), next(events)] == [Started(), Output("stderr", 0, 1, b"ask")]
        call.write(bytes(20 << 20))
        call.close_stdin()
        assert len(call.wait().check().stdout.view()) == 20 << 20
        with pytest.raises(BrokenPipeError):
            call.write("late")


def test_leaving_a_block_or_dropping_a_call_stops_it(client):
    with client.start("openssh", "echo $$; exec sleep 300") as call:
        pid = first_output(call)
        with pytest.raises(TimeoutError):
            call.wait(timeout=0.1)
    assert call.wait().intervention.by == "dropped" and gone(pid)
    pid = first_output(client.start_local(["sh", "-c", "echo $$; exec sleep 300"]))
    assert gone(pid)


def test_mistakes_raise_before_anything_runs(client):
    for error, mistake in [
        (ValueError, lambda: client.run("-oProxyCommand=id", "true")),
        (ValueError, lambda: client.run("openssh", "true", timeout=-1)),
        (ValueError, lambda: client.run("openssh", "true", timeuot=1)),
        (ValueError, lambda: client.run("openssh", "true", env={"A=B": "c"})),
        (ValueError, lambda: client.run_local("echo needs a shell")),
        (TypeError, lambda: client.run(None, ["true"])),
        (TypeError, lambda: client.run_local(["echo", None])),
        (TypeError, lambda: client.run_many("openssh", "true")),
        (ValueError, lambda: client.run("openssh", "cat", pipe_stdin=True)),
        (TypeError, lambda: client.run("openssh", "cat", input=[b"one", b"two"])),
        (TypeError, lambda: client.run("openssh", "true", cwd=["/", "/tmp"])),
    ]:
        with pytest.raises(error):
            mistake()
    assert client.run_local(["printf", "[%s]", "", 7]).stdout.text() == "[][7]"


def test_the_gil_is_released(client, config):
    # Each command waits for the other's mark, so they can only finish side by side.
    work = config.parent / "work"
    lines = [f"touch {a}; until test -e {b}; do sleep 0.01; done" for a, b in ("xy", "yx")]
    with ThreadPoolExecutor() as pool:
        records = pool.map(lambda line: client.run("openssh", line, cwd=work, timeout=20), lines)
    assert all(record.success for record in records)


def test_fork_leaves_the_parent_s_connection_alone(client):
    def connection():
        return client.run("openssh", "echo $SSH_CLIENT").check().stdout.text()

    before, running = connection(), client.start("openssh", "cat", pipe_stdin=True)
    if (child := os.fork()) == 0:
        try:
            own = connection() != before and client.run_local(["true"]).success
            with pytest.raises(ValueError, match="fork"):
                running.cancel()
            del running
            client.close()
            os._exit(0 if own else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    running.write("still here")
    running.close_stdin()
    assert (connection(), running.wait().stdout.text()) == (before, "still here")


def test_ctrl_c_cancels(config):
    mark = config.parent / "work" / "interrupted"
    line = f"echo $$ > {mark}; exec sleep 300"
    # A test run in the background inherits an ignored SIGINT.
    script = f"""
import signal, verbatim_ssh
signal.signal(signal.SIGINT, signal.default_int_handler)
verbatim_ssh.Client({str(config)!r}).run("openssh", {line!r})
"""
    python = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE)
    while not (mark.exists() and mark.read_text()):
        assert python.poll() is None
        time.sleep(0.01)
    python.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in python.communicate(timeout=20)[1]
    assert gone(mark.read_text())


def test_other_signals_disturb_nothing(client):
    rung = []
    previous = signal.signal(signal.SIGALRM, lambda *_: rung.append(True))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        assert client.run("openssh", "sleep 1; echo woke").stdout.text() == "woke\n"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert len(rung) > 10


def test_many_hosts_a_terminal_and_a_prompt(client, config):
    records = client.run_many(["openssh", "closed", "dropbear"], "echo hi", parallel=2)
    assert [record.success for record in records] == [True, False, True]

    with client.terminal("openssh", "read -rsp 'Secret: ' it; stty size", rows=5) as terminal:
        assert terminal.wait_for("Secret: ", timeout=20) == b"Secret: "
        terminal.resize(100, 30)
        terminal.send("hunter2\r")
        record = terminal.wait()
    assert (record.terminal.text(), record.dimensions) == ("Secret: 30 100\r\n", (100, 30))
    assert not hasattr(record, "parse") and not hasattr(record, "stdout")
    with pytest.raises(verbatim_ssh.RecordError, match="terminal"):
        verbatim_ssh.Record.from_json(record.to_json())

    asker = verbatim_ssh.Client(
        config, prompt=lambda it: (it.kind == "password" and "sesame") or None
    )
    call = asker.start("password@scripted", "status 0; close")
    del asker
    assert call.wait().success


def test_asyncio_needs_no_thread_for_a_call(config):
    async def main():
        async with verbatim_ssh.AsyncClient(config) as client:
            calls = [client.start_local(["cat"], pipe_stdin=True) for _ in range(60)]
            calls += [client.start("openssh", "cat", pipe_stdin=True) for _ in range(60)]
            waits = asyncio.gather(*(call.wait() for call in calls))
            for index, call in enumerate(calls):
                await call.write(str(index))
                assert await anext(it async for it in call if isinstance(it, Output))
            assert len(os.listdir("/proc/self/task")) < threads + 40
            assert threading.active_count() == 1
            for call in calls:
                call.close_stdin()
            assert [int(record.stdout.text()) for record in await waits] == list(range(120))
            assert len(await client.run_many(["openssh"] * 3, "true")) == 3

    threads = len(os.listdir("/proc/self/task"))
    asyncio.run(main())


def test_tasks_can_wait_on_one_call_and_leave_it(config):
    async def main():
        call = verbatim_ssh.AsyncClient(config).start_local(["cat"], pipe_stdin=True)
        leaver, *stayers = [asyncio.create_task(call.wait()) for _ in range(3)]
        await asyncio.sleep(0.05)
        leaver.cancel()
        await asyncio.sleep(0.05)
        call.close_stdin()
        return await asyncio.wait_for(asyncio.gather(*stayers), 30)

    assert [record.success for record in asyncio.run(main())] == [True, True]


def test_events_hold_up_no_task_that_their_reader_awaits(config):
    flood = bytes(8 << 20)

    async def feed(call):
        await call.write(flood)
        call.close_stdin()

    async def peek(call):
        events = aiter(call)
        await asyncio.create_task(anext(events))
        await feed(call)
        return await call.wait()

    async def wait_inside_the_loop(call):
        async for _ in call:
            await asyncio.gather(feed(call))
            return await asyncio.create_task(call.wait())

    async def feed_while_reading_slowly(call):
        count = 0
        async for event in call:
            if isinstance(event, verbatim_ssh.Started):
                feeder = asyncio.create_task(feed(call))
            else:
                count += len(event.data)
                await asyncio.sleep(0.01)
        await feeder
        assert count == len(flood)
        return await call.wait()

    async def main():
        client = verbatim_ssh.AsyncClient(config)
        for use in peek, wait_inside_the_loop, feed_while_reading_slowly:
            record = await asyncio.wait_for(use(client.start_local(["cat"], pipe_stdin=True)), 30)
            assert record.stdout.bytes() == flood

    asyncio.run(main())


def test_cancelling_a_task_stops_its_command(config, tmp_path):
    async def main():
        line = f"echo $$ > {tmp_path}/pid; exec sleep 300"
        client = verbatim_ssh.AsyncClient(config)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.run_local(["sh", "-c", line]), 1)
        assert gone((tmp_path / "pid").read_text())
        async with client.terminal("openssh", "echo ready; cat") as terminal:
            await terminal.wait_for("ready")
        assert (await terminal.wait()).cancelled

    asyncio.run(main())


def test_the_asyncssh_example_keeps_what_libssh2_discards(config):
    example = pathlib.Path(__file__).parents[1] / "examples" / "record_asyncssh.py"
    script = "out part; err oops; signal SEGV; close"
    printed = subprocess.check_output([sys.executable, example, config, "scripted", script])
    record = verbatim_ssh.Record.from_json(printed)
    assert record.termination == verbatim_ssh.Termination(
        "signal", None, "SEGV", True, "it crashed"
    )
    assert [event["stream"] for event in json.loads(printed)["events"]] == ["stdout", "stderr"]
    script = "out part; status 0; disconnect bye"
    printed = subprocess.check_output([sys.executable, example, config, "scripted", script])
    assert not verbatim_ssh.Record.from_json(printed)


def test_a_call_that_was_sent_gets_its_record_without_any_descriptors(client, config):
    async def main():
        async with verbatim_ssh.AsyncClient(config) as aio:
            await aio.run("openssh", "true")
            client.run("openssh", "true")
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            # Too few for a new one, and enough for poll(2) on those that are open.
            resource.setrlimit(resource.RLIMIT_NOFILE, (8, limits[1]))
            try:
                return [await aio.run("openssh", "sleep 0.2"), client.run("openssh", "sleep 0.2")]
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    assert all(record.success for record in asyncio.run(main()))


def test_a_record_is_true_only_for_a_success(client):
    assert [bool(client.run("openssh", it)) for it in ("true", "false")] == [True, False]
    assert not client.run("scripted", "status 0; disconnect bye")


def test_a_reader_misses_nothing_beside_a_wait_or_around_one(client):
    def size(events):
        return sum(len(it.data) for it in events if not isinstance(it, Started))

    flood = ["head", "-c", "20M", "/dev/zero"]
    with client.start_local(flood) as call, ThreadPoolExecutor() as pool:
        events = iter(call)
        next(events)
        record = pool.submit(call.wait)
        time.sleep(2)
        assert size(events) == 20 << 20 and record.result()
    with client.start("openssh", flood) as call:
        assert size(event for event in call if call.wait()) == 20 << 20


MANY = ["closed", "openssh", "dropbear"]


def check_left(rest):
    outcomes = [(index, record.success, record.retry_safe) for index, record in sorted(rest)]
    assert outcomes == [(1, True, False), (2, False, True)]


def test_leaving_a_loop_over_many_hosts_lets_the_running_finish(config):
    with verbatim_ssh.Client(config) as client:
        many = client.iter_many(MANY, "sleep 1", parallel=2)
        for _ in many:
            break
    check_left(many)

    tally = config.parent / "work" / "left"
    with verbatim_ssh.Client(config) as client:
        for _ in client.iter_many(MANY, f"sleep 1; echo ran >> {tally}", parallel=2):
            break
    assert tally.read_text() == "ran\n"

    async def main():
        async with verbatim_ssh.AsyncClient(config) as client:
            many = client.iter_many(MANY, "sleep 1", parallel=2)
            async for _ in many:
                break
        return [it async for it in many]

    check_left(asyncio.run(main()))


def test_ctrl_c_in_a_loop_over_many_hosts_stops_them(config):
    with pytest.raises(KeyboardInterrupt), verbatim_ssh.Client(config) as client:
        many = client.iter_many(MANY, "sleep 300", parallel=2)
        for _ in many:
            raise KeyboardInterrupt
    assert [record.termination.kind for _, record in many] == ["cancelled", "cancelled"]


def test_exiting_stops_the_helper_of_a_client_that_was_collected():
    script = """
import gc, verbatim_ssh
call = verbatim_ssh.Client().start_local(["sh", "-c", "trap '' TERM; echo $$; exec sleep 300"])
print(next(int(it.data) for it in call if isinstance(it, verbatim_ssh.Output)))
del call
gc.collect()
"""
    assert gone(subprocess.check_output([sys.executable, "-c", script]))


def test_a_key_that_is_given_as_a_setting_is_not_repeated(client, config):
    key = (config.parent / "id").read_text()
    for name in ("identity", "user", "port", "jump", "option", "cwd", "timeout", "spool_dir"):
        with pytest.raises(ValueError, match="private key") as caught:
            client.run("openssh", "true", **{name: key})
        assert key.splitlines()[3] not in str(caught.value)


def test_a_terminal_s_reader_misses_nothing_beside_a_wait(client):
    with client.terminal("openssh", "head -c 20M /dev/zero") as terminal:
        size = len(terminal.wait_for())
        terminal.wait()
        with pytest.raises(EOFError):
            while True:
                size += len(terminal.wait_for())
    assert size == 20 << 20


@pytest.mark.parametrize("tmpdir", ["/tmp", "/missing"])
def test_an_iterator_is_a_reader_before_its_first_event(client, monkeypatch, tmpdir):
    monkeypatch.setenv("TMPDIR", tmpdir)
    with client.start("openssh", "cat", pipe_stdin=True) as call:
        events = iter(call)
        call.write(bytes(20 << 20))
        call.close_stdin()
        assert sum(len(it.data) for it in events if not isinstance(it, Started)) == 20 << 20

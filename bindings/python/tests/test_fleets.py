import asyncio

import pytest
import verbatim_ssh


def test_hosts_come_from_ranges_and_files(tmp_path):
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbfdb1:2222 ann\r\n\r\n")
    hosts = verbatim_ssh.hosts("web[08-10]", file=tmp_path / "list", exclude="web09")
    assert hosts == ["web08", "web10", "ssh://ann@db1:2222"]


def test_a_fleet_stops_at_a_failure_and_only_what_never_started_is_retried(client, tmp_path):
    commands, lines = {"openssh": "echo one; exit 3", "dropbear": "echo two >&2"}, []
    file = tmp_path / "run.jsonl"
    first = client.run_many(commands, parallel=1, max_failures=1, record=file, on_line=lines.append)
    assert [record.retry_safe for record in first] == [False, True]
    assert [(it.target.fleet.index, it.target.fleet.hosts) for it in first] == [(0, 2), (1, 2)]
    assert verbatim_ssh.hosts(retry=file) == ["dropbear"]
    with pytest.raises(ValueError, match="openssh cannot be retried"):
        client.run_many(commands, retry=file)
    [second] = client.run_many(["dropbear"], commands["dropbear"], retry=file, on_line=lines.append)
    assert (second.success, second.target.destination) == (True, "dropbear")
    seen = [(line.host, line.stream, line.data) for line in lines]
    assert seen == [("openssh", "stdout", b"one"), ("dropbear", "stderr", b"two")]
    assert len(file.read_text().splitlines()) == 3


def test_asyncio_gets_lines_and_a_command_for_each_host(config):
    async def run():
        async with verbatim_ssh.AsyncClient(ssh_config=config) as client:
            commands = {"openssh": "echo a", "dropbear": ["echo", "$b"]}
            return await client.run_many(commands, parallel=1, on_line=lines.append)

    lines = []
    assert all(asyncio.run(run()))
    assert [line.data for line in lines] == [b"a", b"$b"]

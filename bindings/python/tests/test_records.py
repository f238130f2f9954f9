import dataclasses
import gc
import json
import pickle
import random

import pytest
import verbatim_ssh
from verbatim_ssh import CheckError, IncompleteStream, ParseError, Record, RecordError


def printed(client, stdout, **options):
    return client.run_local(["sh", "-c", "cat; echo note >&2"], input=stdout, **options)


def test_a_record_is_typed_immutable_and_picklable(client, tmp_path):
    record = client.run("openssh", b"head -c 2M /dev/zero # \xff", spool_dir=tmp_path)
    assert record.termination == verbatim_ssh.Termination("exit", 0, None, None, None)
    assert (record.target.user, record.command[-1]) == ("lab", "\udcff")
    assert record.started_at <= record.finished_at
    for holder, field in [(record, "stdout"), (record, "new"), (record.termination, "kind")]:
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(holder, field, None)

    record.save(tmp_path / "record.json")
    assert Record.load(tmp_path / "record.json") == record
    pickled = pickle.dumps(record)
    next(tmp_path.glob("*.stdout")).unlink()
    assert pickle.loads(pickled).stdout.bytes() == bytes(2 << 20)
    with pytest.raises(RecordError, match="spool file"):
        Record.load(tmp_path / "record.json")


def test_a_large_stream_is_copied_exactly(client):
    written = random.Random(1).randbytes((9 << 20) + 7)
    assert printed(client, written).stdout.bytes() == written


def test_a_view_outlives_its_record_and_cannot_be_written(client):
    view = printed(client, b"x" * (3 << 20)).stdout.view()[-3:]
    gc.collect()
    assert (view, view.readonly) == (b"xxx", True)


def test_a_part_never_passes_for_the_whole(client):
    stdout = printed(client, "abcdef", stdout_head=2, stdout_tail=1).check().stdout
    assert (stdout.data, stdout.tail.offset, stdout.tail.data) == (b"ab", 5, b"f")
    assert [(line.offset, line.data) for line in stdout.lines()] == [(0, b"ab"), (5, b"f")]
    for whole in (stdout.bytes, stdout.view, stdout.text, stdout.json):
        with pytest.raises(IncompleteStream, match="truncated"):
            whole()


def test_check_raises_with_the_whole_record(client):
    with pytest.raises(CheckError, match=r"^the command exited with status 3$") as raised:
        client.run("openssh", "echo why >&2; exit 3").check()
    assert pickle.loads(pickle.dumps(raised.value)).record.stderr.text() == "why\n"


def test_parsers(client):
    assert printed(client, 'motd\n--\n{"a": 1}').parse(start_after="--\n") == {"a": 1}
    assert printed(client, "").parse(allow_empty=True) is None
    assert printed(client, "é\r\nb").parse("lines") == ["é", "b"]
    assert printed(client, "1\n\n[2]").parse("ndjson") == [1, [2]]
    assert printed(client, b"\0\0\0\2hi").parse("frames") == [b"hi"]
    with pytest.raises(ParseError) as raised:
        printed(client, "[1, ?]").parse()
    assert (raised.value.offset, raised.value.record.stderr.text()) == (4, "note\n")
    with pytest.raises(ParseError, match="status"):
        printed(client, "1").parse(status=[1, 2])


def test_live_messages(client):
    call, framer = client.start_local(["seq", "20000"], stdout_head=0), verbatim_ssh.Framer()
    numbers = [number for event in call for number in framer.push(event)]
    assert numbers + framer.finish(call.wait()) == list(range(1, 20001))
    assert len(list(client.run_local(["seq", "20000"]).stdout.lines())) == 20000


def test_views(client):
    record = client.run("scripted", "out key=hun; err !; out ter2; status 0; close")
    assert record.search("hunter2") == [verbatim_ssh.Hit("stdout", 4, 1, b"hunter2")]
    assert "    2  stderr : !\n" in record.transcript()
    assert "kept first 3 and last 1 of 11 bytes" in record.excerpt(stdout=4)
    copy = record.redact("hunter2")
    assert (copy.stdout.text(), copy.derived, record.derived) == ("key=*******", True, False)
    with pytest.raises(RecordError, match="version 9"):
        Record.from_json(json.dumps({"version": 9}))

"""Makes the conformance suite's call, from stdin, and prints its record."""

import asyncio
import dataclasses
import json
import pathlib
import sys

import verbatim_ssh

call = json.load(sys.stdin)
options = {name: call[name] for name in ("cwd", "env", "spool_dir", "kill_group")}
for name in ("timeout", "grace", "linger"):
    if call[f"{name}_ms"] is not None:
        options[name] = call[f"{name}_ms"] / 1000
for name in ("stdout", "stderr"):
    options.update(zip([f"{name}_head", f"{name}_tail"], call[f"{name}_limit"] or [], strict=False))
if call["input_file"]:
    options["input"] = pathlib.Path(call["input_file"]).read_bytes()

is_async = sys.argv[1:] == ["asyncio"]
client = (verbatim_ssh.AsyncClient if is_async else verbatim_ssh.Client)(call["ssh_config"])
if call["host"]:
    record = client.run(call["host"], call["command"] or call["argv"], **options)
else:
    record = client.run_local(call["argv"], **options)
if is_async:
    record = asyncio.run(record)

# The typed fields must say what the JSON says.
text = record.to_json()
written = json.loads(text)
for name in ("termination", "transport_error", "intervention", "stdin", "target"):
    typed = json.loads(json.dumps(getattr(record, name), default=dataclasses.asdict))
    assert typed == written[name] or written[name].items() <= typed.items(), name
for name in ("id", "command", "cwd", "dispatch", "timed_out", "may_be_running", "retry_safe"):
    assert getattr(record, name) == written[name], name
for name in ("stdout", "stderr"):
    stream = getattr(record, name)
    assert len(stream.data) + len(stream.tail.data if stream.tail else b"") == stream.bytes_retained
    assert (stream.bytes_seen, stream.end) == (written[name]["bytes_seen"], written[name]["end"])
assert bool(record) == record.success == written["success"]
assert len(record.events) == len(written["events"])
print(text)

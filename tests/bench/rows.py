"""What is measured, and beside which peers."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from harness import LAB, Contender, Job, Row, Sample, port, reporting, timed

BUILD, HERE = Path(sys.argv[1]), Path(__file__).resolve().parent
VERBATIM = BUILD / "verbatim"
PROGRAMS: dict[str, list[object]] = {
    **{name: [BUILD / "verbatim-bench"] for name in ("blocking", "async")},
    **{name: [BUILD / "go-bench"] for name in ("Go", "x/crypto", "encoding/json")},
    "C": [BUILD / "c-bench"],
    "russh": [BUILD.parent / "russh/release/russh-peer"],
    "MCP": [sys.executable, HERE / "agent.py", VERBATIM],
}
NEAR, FAR, JUMPED = "openssh", "openssh-50ms", "openssh-jumped"
SSH = "ssh -F config"
RUST = ["blocking", "async"]
INTERFACES = [*RUST, "C", "Python", "asyncio", "Go", "MCP"]
PEERS = ["russh", "x/crypto", "asyncssh", "paramiko"]
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def doing(job: Job, names: Iterable[str]) -> dict[str, Contender]:
    python = [sys.executable, HERE / "contenders.py"]
    return {it: reporting(it, job, *PROGRAMS.get(it.split()[0], python)) for it in names}


def echo(count: int, host: str = NEAR) -> Job:
    return Job("run", "echo hi", count, 3, host=host)


def download(size: int, host: str = NEAR, work: str = "run") -> Job:
    return Job(work, f"head -c {size} /dev/zero", output=size, host=host)


def upload(size: int, count: int = 1) -> Job:
    return Job("run", "wc -c", count, len(f"{size}\n"), size)


def both_streams(size: int, count: int = 1) -> Job:
    flood = download(size).line
    return Job("run", f"{flood} >&2 & {flood}; wait", count, 2 * size)


def tiny_writes(writes: int, count: int = 1) -> Job:
    return Job("run", f"dd if=/dev/zero bs=1 count={writes} status=none", count, writes)


CALLS = {
    "echo": echo(200),
    "256 MiB of stdout": download(256 * MIB),
    "64 KiB of stdin": upload(64 * KIB, 50),
    "256 MiB of stdin": upload(256 * MIB),
    "4 KiB on each stream": both_streams(4 * KIB, 50),
    "128 MiB on each stream": both_streams(128 * MIB),
    "1,000 one-byte writes": tiny_writes(1000, 50),
    "a million one-byte writes": tiny_writes(1_000_000),
    "jump host: echo": echo(10, JUMPED),
    "jump host: 64 MiB": download(64 * MIB, JUMPED),
    "Dropbear: echo": echo(10, "dropbear"),
    "Dropbear: 64 MiB": download(64 * MIB, "dropbear"),
    "terminal: echo": Job("terminal", "echo hi", 10, 4),
    "terminal: a key and its echo": Job("keys", "cat", 1000, 1),
    "terminal: 16 MiB": download(16 * MIB, work="terminal"),
    "50 ms link: echo": echo(10, FAR),
    "50 ms link: 256 MiB": download(256 * MIB, FAR),
}
TARGETS = {"echo": "1×", "50 ms link: echo": "0.55×", "50 ms link: 256 MiB": "0.25×"}

LOG = "seq -f 'line %.0f of a log with nothing much to say'"
RECORDS = f"""
test ! -e big.json || exit 0
record() {{ {VERBATIM} local -n --json --stdout-head 1G "$@"; }}
{LOG} 1000000 > part
record head -c 1K part > small.json
record head -c 32M part > inline.json
record --spool-dir . sh -c 'for _ in $(seq 24); do cat part; done | head -c 1G' > big.json
record {LOG} 100000 > lines.json
{VERBATIM} show --format html lines.json > lines.html
"""
DIGEST = "openssl dgst -sha256 c_*.stdout"
RIPGREP = {"ripgrep": timed("! rg 'needle\\d' c_*.stdout")}


def on_an_open_connection() -> Iterator[Row]:
    for name, job in CALLS.items():
        # An agent's input is shown on a card, which has a limit.
        ours = doing(job, (it for it in INTERFACES if it != "MCP" or job.input < MIB))
        peers, is_slow = doing(job, PEERS), job.host == FAR and job.output > MIB
        if name in TARGETS:
            line = f"{SSH} -S {job.host}.socket {job.host} {job.line}"
            peers["ssh ControlMaster"] = timed(line, min(job.count, 50))
        rounds = 1 if is_slow else 3 if job.count == 1 else 5
        yield Row(name, ours, peers, TARGETS.get(name, ""), rounds=rounds)
    job, wide = CALLS["50 ms link: 256 MiB"], ["russh wide", "asyncssh wide", "paramiko wide"]
    yield Row("50 ms link: 256 MiB, peers' windows at 32 MiB", doing(job, RUST), doing(job, wide))

    readers, decoders = ["blocking", "C", "Python", "Go"], ["encoding/json", "Python's json"]
    for name, job in {
        "load a record of 1 KiB": Job("load", "small.json", 2000, KIB),
        "load 32 MiB inline": Job("load", "inline.json", 1, 32 * MIB),
    }.items():
        yield Row(name, doing(job, readers), doing(job, decoders), prepare=RECORDS)
    ours = doing(Job("load", "big.json", 1, GIB), readers)
    yield Row(
        "load a 1 GiB spool", ours, {"openssl dgst": timed(DIGEST)}, rounds=3, prepare=RECORDS
    )


def over_the_openssh_link() -> Iterator[Row]:
    targets = {
        "echo": "",
        "256 MiB of stdout": "1×",
        "64 KiB of stdin": "",
        "256 MiB of stdin": "1×",
    }
    targets |= {"terminal: a key and its echo": "", "50 ms link: echo": "0.55×"}
    for name, target in targets.items():
        job = replace(CALLS[name], link="openssh")
        ours = doing(job, (it for it in INTERFACES if it != "MCP" or job.input < MIB))
        yield Row(name, ours, doing(job, PEERS), target)
    job, wide = replace(CALLS["50 ms link: 256 MiB"], link="openssh"), ["russh wide"]
    yield Row(
        "50 ms link: 256 MiB, the peer's window at 32 MiB", doing(job, RUST), doing(job, wide)
    )


def beside_ssh(
    name: str, job: Job, target: str = "", flags: str = "", prepare: str = "", link: str = "auto"
) -> Row:
    verb, terminal = ("term", "-tt -q") if job.work == "terminal" else ("run", "")
    feed = f"head -c {job.input} /dev/zero |" * bool(job.input)
    rest, repeats = f"{flags} {job.host} {shlex.quote(job.line)} 2>&1", min(job.count, 3)
    ours = timed(f"{feed} {VERBATIM} {verb} --link {link} -F config {rest}", repeats)
    ssh = timed(f"{feed} {SSH} {terminal} {rest}", repeats)
    return Row(name, {"CLI": ours}, {"ssh": ssh}, target, rounds=3, prepare=prepare)


def on_the_command_line() -> Iterator[Row]:
    for name, job in CALLS.items():
        if job.work != "keys" and job.host != FAR:
            yield beside_ssh(name, job, "0.4×" * (name == "echo"))
    for host, target in [(NEAR, ""), (FAR, "1.05×")]:
        name = "echo through a master" if host == NEAR else "50 ms link: echo through a master"
        yield beside_ssh(name, echo(10, host), target, f"-S {host}.socket")
    run = f"{VERBATIM} run -F config"
    ours = {"CLI": timed(f"{run} --reuse=5s {FAR} echo hi", 10)}
    peer = {"ssh ControlMaster": timed(f"{SSH} -S {FAR}.socket {FAR} echo hi", 10)}
    yield Row(
        "50 ms link: echo with --reuse",
        ours,
        peer,
        "1.05×",
        prepare=f"{run} -n --reuse=5s {FAR} true",
    )
    for name in ("echo", "256 MiB of stdout", "256 MiB of stdin"):
        yield beside_ssh(f"OpenSSH link: {name}", CALLS[name], link="openssh")
    yield beside_ssh("1 GiB of stdout", download(GIB), "1.25×")
    yield beside_ssh(
        "echo, with 100,000 hashed known hosts",
        echo(3),
        "1×",
        "-o UserKnownHostsFile=many",
        'seq -f "host%.0f $(cat id.pub)" 100000 > many; ssh-keygen -qH -f many 2>&1;'
        "cat known_hosts >> many",
    )
    for name, path, repeats in [("a record of 1 KiB", "small", 20), ("32 MiB inline", "inline", 1)]:
        ours = timed(f"{VERBATIM} show --format stdout {path}.json", repeats)
        jq = timed(f"jq -r .stdout.data {path}.json | base64 -d", repeats)
        yield Row(f"print stdout from {name}", {"CLI": ours}, {"jq": jq}, prepare=RECORDS)
    search = {"CLI": timed(f"! {VERBATIM} search 'needle\\d' big.json")}
    both = timed(f"{DIGEST}; ! rg 'needle\\d' c_*.stdout")
    peers = RIPGREP | {"openssl dgst, then ripgrep": both}
    yield Row("load and search a 1 GiB spool", search, peers, "1.5×", prepare=RECORDS)


def page_load(name: str, selector: str) -> Sample:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        page.goto((LAB / name).as_uri())
        page.wait_for_selector(selector)
        return {"wall": page.evaluate("performance.now()") / 1000}


def in_the_libraries() -> Iterator[Row]:
    job = Job("core", count=20_000_000)
    yield Row("the core, one small message", doing(job, ["blocking"]), {}, "50 ns")
    flood = "sh -c 'head -c 5G /dev/zero & head -c 5G /dev/zero >&2; wait'"
    # The default limits cut this flood, which the exit code tells.
    peak = f"/usr/bin/time -qo peak -f '{{\"bytes\": %M}}' {VERBATIM} local -n --json {flood}"
    ours = {"CLI": reporting("", job, "bash", "-c", f"{peak} >/dev/null; jq '.bytes *= 1024' peak")}
    yield Row("10 GiB of local flood, and its export", ours, {}, "32 MiB", ["bytes"], rounds=1)
    ours, target = doing(Job("quiet", "exec sleep 300", 1000), RUST), "64 KiB; no thread a call"
    yield Row("1,000 quiet calls", ours, {}, target, ["bytes", "threads"], rounds=1)
    job = Job("run", "true", 500, host="local")
    yield Row("a local helper", doing(job, ["async"]), doing(job, ["blocking"]), "1.1×", rounds=9)
    job = Job("unsent", "true", 5000)
    ours, peers = doing(job, ["Python", "Go"]), doing(job, ["blocking"])
    yield Row("a call that ends unsent", ours, peers, "50 µs more")
    ours, peers = doing(echo(300), ["Python", "asyncio"]), doing(echo(300), PEERS[2:])
    yield Row("echo from Python", ours, peers, "0.5×", ["cpu"])
    job = replace(download(200 * MIB), count=5)
    ours = {it: doing(replace(job, work=it), ["Python"])["Python"] for it in ("view()", "bytes()")}
    yield Row("Python captures 200 MiB locally", ours, doing(job, ["subprocess.run"]), "0.5×")

    def view(work: str, size: int = GIB) -> dict[str, Contender]:
        return doing(Job(work, "big.json", output=size), ["blocking"])

    yield Row("search a loaded 1 GiB spool", view("search"), RIPGREP, "1.5×", prepare=RECORDS)
    yield Row("export 1 GiB as JSON", view("export"), {}, "1.07 s", prepare=RECORDS)
    small = {"of 64 KiB": view("excerpt", 64 * KIB)["blocking"]}
    yield Row("an excerpt of 1 GiB", view("excerpt"), small, "1×", prepare=RECORDS)
    page = {
        "write": timed(f"{VERBATIM} show --format html lines.json"),
        "open": lambda: page_load("lines.html", ".row"),
    }
    yield Row("the audit page for 100,000 lines", page, {}, "1 s", rounds=3, prepare=RECORDS)


def peak_memory(line: str) -> Contender:
    """Its time and peak memory, whatever its exit code."""
    measure = f"""/usr/bin/time -qo peak -f '{{"wall": %e, "bytes": %M}}' {line}"""
    script = f"{measure} </dev/null >/dev/null; jq '.bytes *= 1024' peak"
    return reporting("", Job(""), "bash", "-c", script)


def on_many_hosts() -> Iterator[Row]:
    options, hosts = f"-F config -p {port(NEAR)}", "'host[1-200]'"
    fleet, xargs = f"{VERBATIM} fleet {options}", f"xargs -a fleet -P32 -I% ssh {options}"
    peers = {
        "clush": timed(f"clush -S -b -f 32 -o '{options}' -w {hosts} echo hi 2>&1"),
        "pdsh": timed(f"PDSH_SSH_ARGS='{options} %h' pdsh -S -R ssh -f 32 -w {hosts} echo hi"),
    }
    others = {"xargs ssh": timed(f"{xargs} % echo hi")}
    others |= doing(Job("fleet", "echo hi", output=200), ["parallel-ssh"])
    cold, name = {"CLI": timed(f"{fleet} -H {hosts} echo hi 2>&1")}, "echo on 200 hosts"
    yield Row(f"{name}, 32 at a time", cold, peers, "0.7×", rounds=3)
    listed = "seq -f host%.0f 200 > fleet"
    yield Row(f"{name}, beside others", cold, others, "1×; 0.5× xargs", rounds=3, prepare=listed)
    again = f"{fleet} -n --reuse=20s -H {hosts} echo hi 2>&1"
    yield Row(
        f"{name}, again with --reuse",
        {"CLI": timed(again)},
        peers,
        "0.35×",
        rounds=3,
        prepare=again,
    )

    # Nothing listens on port 1.
    many = "-H 'host[1-9000],host[9001-10000]:1' --record many.jsonl uname -a"
    measures = ["wall", "bytes"]
    ours = {"CLI": peak_memory(f"{fleet} {many}")}
    yield Row("10,000 hosts, a tenth of them dead", ours, {}, "128 MiB", measures, rounds=1)
    write = f"{VERBATIM} show --format html many.jsonl > many.html"
    page = {"write": timed(write), "open": lambda: page_load("many.html", ".group")}
    prepare = f"test -e many.jsonl || ! {fleet} -n {many}"
    yield Row("the page of 10,000 hosts", page, {}, "2 s; 1 s", rounds=3, prepare=prepare)


def for_an_agent() -> Iterator[Row]:
    def serving(work: str, line: str, count: int) -> dict[str, Contender]:
        return doing(Job(work, line, count, host="local"), ["MCP"])

    flood = "yes helper-diagnostic 1>&2"
    yield Row("50 floods: p95 time to a card", serving("card", flood, 50), {}, "100 ms", rounds=3)
    ours = serving("floods", f"yes & {flood}", 50)
    yield Row("50 floods on each stream", ours, {}, "64 MiB", ["bytes"], rounds=1)
    yield Row("from a cancel to the helper's end", serving("cancel", "sleep 60", 20), {}, "50 ms")
    direct = doing(Job("run", "sh -c :", 500, host="local"), ["blocking"])
    yield Row("a local helper, through MCP", serving("run", ":", 500), direct, "1 ms more")
    ruled = serving("ruled", "true 2>&1 | true", 500)
    direct = doing(Job("run", "sh -c true|true", 500, host="local"), ["blocking"])
    yield Row("the same, allowed by the preset", ruled, direct, "1 ms more")

    def reading(
        name: str, calls_a_run: int, line: str, measure: Callable[[str], Contender] = timed
    ) -> Contender:
        job = Job("journal", name, 100_000, calls_a_run)
        write = doing(job, ["blocking"])["blocking"]

        def read() -> Sample:
            if not (LAB / name).exists():
                write()
            return measure(f"{VERBATIM} journal {line}")()

        return read

    ours = {"CLI": reading("long", 1000, "verify long")}
    yield Row("verify a journal of 100,000 entries", ours, {}, "2 s")
    ours = {
        "from servers": reading("long", 1000, "list long --key long.key"),
        "with --grep": reading("long", 1000, "list long --key long.key --grep 'needle\\d'"),
        "a process a call": reading("brief", 1, "list brief --key brief.key"),
    }
    yield Row("list a journal of 100,000 entries", ours, {}, "2 s")
    ours = {"CLI": reading("long", 1000, "view long --key long.key --out pages", peak_memory)}
    yield Row(
        "view a journal of 100,000 entries", ours, {}, "5 s; 128 MiB", ["wall", "bytes"], rounds=3
    )


TABLES = {
    "On an open connection": (INTERFACES, on_an_open_connection),
    "Over the OpenSSH link": (INTERFACES, over_the_openssh_link),
    "On the command line": (["CLI"], on_the_command_line),
    "On many hosts": ([], on_many_hosts),
    "In the libraries": ([], in_the_libraries),
    "For an agent": ([], for_an_agent),
}

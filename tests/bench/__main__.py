"""Every speed target beside its peers, in one run: bench BUILD_DIR [PART_OF_A_NAME...]"""

import subprocess
import sys
from pathlib import Path

from harness import LAB, Contender, Row, port, reporting, run, timed

BUILD = Path(sys.argv[1])
VERBATIM = BUILD / "verbatim"
PYTHON = [sys.executable, Path(__file__).resolve().with_name("contenders.py")]
PROGRAMS = {
    "blocking": [BUILD / "verbatim-bench"],
    "async": [BUILD / "verbatim-bench"],
    "go": [BUILD / "go-bench"],
    "x/crypto": [BUILD / "go-bench"],
    "russh": [BUILD.parent / "russh/release/russh-peer"],
}
NEAR, FAR = "openssh", "openssh-50ms"
RUN, SSH = f"{VERBATIM} run -F config", "ssh -F config"
RUST, PYTHON_PEERS = ["blocking", "async"], ["asyncssh", "paramiko"]
PEERS = ["russh", "x/crypto", *PYTHON_PEERS]
MIB, GIB = 1 << 20, 1 << 30


def doing(work: str, amount: int, names: list[str], host: str = NEAR) -> dict[str, Contender]:
    return {
        name: reporting(*PROGRAMS.get(name.split()[0], PYTHON), name, work, amount, port(host))
        for name in names
    }


def serving(work: str) -> dict[str, Contender]:
    return {"MCP": reporting(sys.executable, PYTHON[1].with_name("agent.py"), VERBATIM, work)}


def shared(host: str, command: str, repeats: int = 1) -> dict[str, Contender]:
    return {"ssh ControlMaster": timed(f"{SSH} -S {host}.socket {host} {command}", repeats)}


def lines(ours: str, peer: str, repeats: int = 1) -> list[dict[str, Contender]]:
    return [{"CLI": timed(ours, repeats)}, {peer.split()[0]: timed(peer, repeats)}]


def beside_ssh(arguments: str, repeats: int = 1, feed: str = "") -> list[dict[str, Contender]]:
    ours, peer = f"{RUN} {arguments} {feed}", f"{SSH} -o KexAlgorithms=curve25519-sha256"
    return lines(ours, f"{peer} {arguments} {feed}", repeats)


def page_load() -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        page.goto((LAB / "lines.html").as_uri())
        page.wait_for_selector(".row")
        return {"wall": page.evaluate("performance.now()") / 1000}


FLOOD = "sh -c 'head -c 5G /dev/zero & head -c 5G /dev/zero >&2; wait'"
PEAK = f"/usr/bin/time -o peak -f '{{\"bytes\": %M}}' {VERBATIM} local -n --json {FLOOD}"
LOG = "seq -f 'line %.0f of a log with nothing much to say'"
SPOOL = (
    f"test -e big.json || {VERBATIM} local -n --json --stdout-head 1G --spool-dir . "
    f"sh -c \"{LOG} 1000000 > part; for _ in $(seq -s' ' 23); do cat part; done | head -c 1G\""
    " > big.json"
)

ROWS = [
    Row("connect and echo", *beside_ssh(f"{NEAR} echo hi", 10), "0.5×"),
    Row("connect and echo, Dropbear", *beside_ssh("dropbear echo hi", 10)),
    Row("connect and echo, by a jump host", *beside_ssh(f"-J {NEAR} {NEAR} echo hi", 5)),
    Row("1 GiB passed through", *beside_ssh(f"{NEAR} head -c 1G /dev/zero"), "1.25×", rounds=3),
    Row(
        "256 MiB on each stream at once",
        *beside_ssh(f"{NEAR} 'head -c 256M /dev/zero >&2 & head -c 256M /dev/zero; wait' 2>&1"),
        rounds=3,
    ),
    Row(
        "a million one-byte writes",
        *beside_ssh(f"{NEAR} dd if=/dev/zero bs=1 count=1000000 status=none"),
    ),
    Row(
        "10 GiB of local flood, and the export",
        {"CLI": reporting("bash", "-c", f"{PEAK} >/dev/null; jq '.bytes *= 1024' peak")},
        {},
        "32 MiB",
        ["bytes"],
        rounds=1,
    ),
    Row("the core, one small message", doing("core", 20_000_000, ["blocking"]), {}, "50 ns"),
    Row(
        "echo on an open 50 ms link",
        doing("echo", 10, [*RUST, "python", "asyncio", "go"], FAR),
        doing("echo", 10, PEERS, FAR) | shared(FAR, "echo hi", 10),
        "0.55×",
        rounds=3,
    ),
    Row(
        "echo on open loopback",
        doing("echo", 300, [*RUST, "python", "asyncio", "go"]),
        doing("echo", 300, PEERS) | shared(NEAR, "echo hi", 50),
        "1×",
    ),
    Row(
        "echo from Python",
        doing("echo", 300, ["python", "asyncio"]),
        doing("echo", 300, PYTHON_PEERS),
        "0.5×",
        ["cpu"],
    ),
    Row(
        "256 MiB on a 50 ms link",
        doing("download", 256 * MIB, [*RUST, "python", "go"], FAR),
        doing("download", 256 * MIB, PEERS, FAR) | shared(FAR, "head -c 256M /dev/zero"),
        "0.25×",
        rounds=1,
    ),
    Row(
        "the same, with the peers' windows at 32 MiB",
        doing("download", 256 * MIB, RUST, FAR),
        doing("download", 256 * MIB, ["russh wide", "asyncssh wide", "paramiko wide"], FAR),
        rounds=3,
    ),
    Row(
        "256 MiB on loopback",
        doing("download", 256 * MIB, [*RUST, "python", "go"]),
        doing("download", 256 * MIB, PEERS),
        rounds=3,
    ),
    Row(
        "256 MiB of stdin",
        doing("upload", 256 * MIB, [*RUST, "go"]),
        doing("upload", 256 * MIB, ["russh", "x/crypto"]),
        rounds=3,
    ),
    Row(
        "1,000 quiet calls, each with its share of 100 connections",
        doing("quiet", 1000, RUST),
        {},
        "64 KiB; no thread a call",
        ["bytes", "threads"],
        rounds=1,
    ),
    Row("a local helper that does nothing", doing("spawn", 500, RUST), {}),
    Row(
        "a call that ends unsent, through each binding",
        doing("nothing", 5000, ["python", "go"]),
        doing("nothing", 5000, ["blocking"]),
        "50 µs more",
    ),
    Row(
        "Python captures 200 MiB locally",
        doing("capture", 200 * MIB, ["python view()", "python bytes()"]),
        doing("capture", 200 * MIB, ["subprocess.run"]),
        "0.5×",
    ),
    Row(
        "search of a 1 GiB spool",
        doing("search", 0, ["blocking"])
        | {"CLI": timed(f"! {VERBATIM} search 'needle\\d' big.json")},
        {"ripgrep": timed("! rg 'needle\\d' c_*.stdout")},
        "1.5×",
        prepare=SPOOL,
    ),
    Row("JSON export of 1 GiB", doing("export", 0, ["blocking"]), {}, "1.07 s", prepare=SPOOL),
    Row(
        "excerpt of 1 GiB, beside one of 64 KiB",
        doing("excerpt", GIB, ["blocking"]),
        {"64 KiB": doing("excerpt", 64 << 10, ["blocking"])["blocking"]},
        "1×",
        prepare=SPOOL,
    ),
    Row(
        "the audit page for 100,000 lines",
        {"write": timed(f"{VERBATIM} show --format html lines.json"), "open": page_load},
        {},
        "1 s",
        rounds=3,
        prepare=f"{VERBATIM} local -n --json {LOG} 100000 > lines.json;"
        f"{VERBATIM} show --format html lines.json > lines.html",
    ),
    Row(
        "echo on 200 hosts, 32 at a time",
        {"CLI": timed(f"{VERBATIM} fleet -F config -p {port(NEAR)} --hosts fleet echo hi 2>&1")},
        {"xargs ssh": timed(f"xargs -a fleet -P32 -I% {SSH} -p {port(NEAR)} % echo hi")}
        | doing("fleet", 200, ["parallel-ssh"]),
        "0.5× xargs; 1× parallel-ssh",
        rounds=1,
        prepare="seq -f host%.0f 200 > fleet",
    ),
    Row(
        "connect with 100,000 hashed known hosts",
        *beside_ssh(f"-o UserKnownHostsFile=many {NEAR} true", 3),
        "1×",
        prepare='seq -f "host%.0f $(cat id.pub)" 100000 > many; ssh-keygen -qH -f many 2>&1;'
        "cat known_hosts >> many",
    ),
    Row("MCP, 50 floods: p95 time to the card", serving("card"), {}, "100 ms", rounds=3),
    Row("MCP, 50 floods on each stream", serving("floods"), {}, "64 MiB", ["bytes"], rounds=1),
    Row("MCP: cancel to the process's end", serving("cancel"), {}, "50 ms"),
    Row(
        "MCP: a local helper that does nothing, with the journal in memory",
        serving("call"),
        doing("shell", 500, ["blocking"]),
        "1 ms more",
    ),
    Row(
        "verify a journal of 100,000 entries",
        {"CLI": timed(f"{VERBATIM} journal verify long")},
        {},
        "2 s",
        prepare=f"{BUILD}/verbatim-bench blocking journal 100000 {port(NEAR)}",
    ),
]


def main() -> None:
    control = [["ssh", "-F", "config", "-S", f"{host}.socket", host] for host in (NEAR, FAR)]
    for ssh in control:
        subprocess.run([*ssh, "-MfN"], cwd=LAB, check=True)
    try:
        print("| work | Verbatim (× the best peer) | peers | target |\n| --- | --- | --- | --- |")
        for row in ROWS:
            if any(part in row.name for part in sys.argv[2:] or [""]):
                run(row)
    finally:
        for ssh in control:
            subprocess.run([*ssh, "-qO", "exit"], cwd=LAB, check=False)


main()

"""A reader's machine, on which the manual's hosts and programs exist."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mcp_rig import VERBATIM

ROOT, LAB, BUILD = (
    Path(__file__).parents[2],
    Path(os.environ["VERBATIM_LAB"]),
    Path(VERBATIM).parent,
)

REMOTE_PROGRAMS = {
    "inventory": """echo '{"disks": 2}'""",
    "backup": """
        echo copied 14 tables; sleep 0.3; echo 'warning: sdb is 91% full' >&2; sleep 0.3
        [ "$1" = --verbose ] || { ~/relay cut; sleep 5; }
        printf '%4095s\\nerror: sdb is full\\n' '' >&2; sleep 0.3; printf '50%%\\r'; exit 1""",
    "pg_dump": '[ "$PGPASSWORD" = hunter2 ] && echo "-- $1"',
    "passwd": "test -t 0",
    "uname": "echo 6.1.0-28-amd64",
}
LOCAL_PROGRAMS = {
    # `ssh` finds its configuration through the password database, and not through HOME.
    "ssh": f'exec {shutil.which("ssh")} -F "$(dirname "$0")/../ssh_config" "$@"',
    # This reuses the build under test. Optimised builds of everything would take several minutes.
    "cargo": f"""
        [ "$1" = install ] && set -- "$@" --debug
        PKG_CONFIG_PATH={BUILD.parent}/stage/lib/pkgconfig exec {shutil.which("cargo")} "$@"
        """,
}

# What surrounds an example, and the line that runs it.
PROGRAMS = {
    "python": ("example.py", "EXAMPLE", "python example.py"),
    "c": (
        "example.c",
        "#include <stdio.h>\n#include <verbatim.h>\nint main(void) { EXAMPLE }",
        "cc -Wall -Werror example.c $(pkg-config --cflags --libs verbatim) && ./a.out",
    ),
    "go": (
        "example.go",
        """package main
        import ("context"; "fmt"; "verbatim")
        func example(ctx context.Context) error { EXAMPLE }
        func main() { if err := example(context.Background()); err != nil { panic(err) } }""",
        "go run .",
    ),
    "rust": (
        "example.rs",
        """fn main() -> Result<(), Box<dyn std::error::Error>> {
            let mut example = std::pin::pin!(async { EXAMPLE Ok(()) });
            let mut context = std::task::Context::from_waker(std::task::Waker::noop());
            loop {
                if let std::task::Poll::Ready(result) = example.as_mut().poll(&mut context) {
                    return result;
                }
            }
        }""",
        (
            f"rustc --edition 2024 -D warnings -L {BUILD}/deps example.rs "
            f"--extern verbatim_sync={BUILD}/libverbatim_sync.rlib "
            f"--extern verbatim_async={BUILD}/libverbatim_async.rlib && ./example"
        ),
    ),
}


def install(folder, programs):
    folder.mkdir()
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)


def setting(host, name):
    resolved = subprocess.check_output(["ssh", "-GTF", LAB / "config", host], text=True)
    return re.search(f"^{name} (.*)", resolved, re.MULTILINE)[1]


def prepare_servers(key):
    """Lets `key` in as `lab` or `deploy`, to a directory with the manual's files and programs."""
    site = Path(tempfile.mkdtemp(dir=LAB / "work"))
    site.chmod(0o755)
    (site / "reports/My Files").mkdir(parents=True)
    (site / "app.log").write_text("ERROR no space\n")
    install(site / "bin", REMOTE_PROGRAMS)
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    entry = f'cd {site}; PATH={site}/bin:$PATH; eval \\"$SSH_ORIGINAL_COMMAND\\"'
    with (LAB / "home/.ssh/authorized_keys").open("a") as keys:
        keys.write(f'command="{entry}" {Path(f"{key}.pub").read_text()}')
    accounts = (LAB / "passwd").read_text().splitlines()
    deploy = accounts[0].replace("lab", "deploy", 1)
    (LAB / "passwd").write_text("".join(f"{it}\n" for it in dict.fromkeys([*accounts, deploy])))


class Reader:
    def __init__(self, home):
        self.home = home
        prepare_servers(home / "deploy.key")
        install(home / "bin", LOCAL_PROGRAMS)
        files = {
            "ssh_config": f"Host web3\nPort {setting('closed', 'port')}\n"
            f"Host *\nHostName 127.0.0.1\nPort {setting('openssh-relayed', 'port')}\nUser lab\n"
            f"IdentityFile {home}/deploy.key\nIdentityAgent none\n"
            f"UserKnownHostsFile {LAB}/known_hosts\nGlobalKnownHostsFile /dev/null\n",
            "web.txt": "web1\nweb2\nweb3\n",
            "secrets.txt": "14 tables\n",
            "Makefile": "test:\n\t@echo passed\n",
            "go.mod": "module example\n\ngo 1.24\n",
        }
        for name, text in files.items():
            (home / name).write_text(text)
        # Whatever the reader installs comes before the build under test.
        path = [
            home / "bin",
            home / "venv/bin",
            home / "local/bin",
            BUILD,
            Path(sys.executable).parent,
        ]
        caches = subprocess.check_output(["go", "env", "GOCACHE"], text=True)
        self.env = os.environ | {
            "HOME": str(home),
            "PATH": ":".join([*map(str, path), os.environ["PATH"]]),
            "PKG_CONFIG_PATH": f"{home}/local/lib/pkgconfig",
            "PREFIX": f"{home}/local",
            "CARGO_INSTALL_ROOT": f"{home}/local",
            "CARGO_TARGET_DIR": str(BUILD.parent),
            "PIP_FORCE_REINSTALL": "1",
            "PROFILE": "dev",
            "MATURIN_PEP517_ARGS": "--profile dev",
            "GOCACHE": caches.strip(),
            # Go's cache does not notice when pkg-config gives another path.
            "CGO_LDFLAGS": f"-L{home}/local/lib",
            "TOKEN": "hunter2",
        }

    def shell(self, script, check=True):
        """What a script prints, on both streams. One that builds runs in the checkout."""
        builds = re.match(r"(make|cargo|pip) install", script)
        env = dict(self.env)
        if script.startswith("pip"):
            subprocess.run([sys.executable, "-m", "venv", self.home / "venv"], check=True)
            # pip builds a clone, whose artefacts cargo would later take for the checkout's own.
            env["CARGO_TARGET_DIR"] = str(BUILD.parent / "cloned")
        # The tools find their own settings and caches in the real home.
        if builds or re.match("make -C|rustc", script):
            env["HOME"] = os.environ["HOME"]
        done = subprocess.run(
            ["sh", "-ec", script.replace("/path/to/verbatim", str(ROOT))],
            cwd=ROOT if builds else self.home,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert not (check and done.returncode), f"{script}\n{done.stdout}"
        return done.stdout

    def program(self, language, example):
        name, frame, line = PROGRAMS[language]
        (self.home / name).write_text(frame.replace("EXAMPLE", example))
        return self.shell(line)

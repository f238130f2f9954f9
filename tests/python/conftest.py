"""These tests run the binary that `VERBATIM` names, under `verbatim-lab`."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from mcp_rig import Rig


@pytest.fixture
def verbatim(tmp_path):
    """Runs it in an empty directory, with the lab's configuration, and returns its stdout."""

    def run(verb, *arguments, stdin=b""):
        config = ["-F", f"{os.environ['VERBATIM_LAB']}/config"] if verb in ("run", "term") else []
        argv = [os.environ["VERBATIM"], verb, *config, *arguments]
        done = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, cwd=tmp_path, check=False)
        return done.stdout

    return run


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["auto", "legacy"])
def rig(request):
    # A short path, since a socket's has a limit.
    with tempfile.TemporaryDirectory() as home:
        yield Rig(Path(home), request.param)

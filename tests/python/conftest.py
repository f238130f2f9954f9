"""These tests run the binary that `VERBATIM` names, under `verbatim-lab`."""

import os
import subprocess

import pytest


@pytest.fixture
def verbatim(tmp_path):
    """Runs it in an empty directory, with the lab's configuration, and returns its stdout."""

    def run(verb, *arguments, stdin=b""):
        config = ["-F", f"{os.environ['VERBATIM_LAB']}/config"] if verb in ("run", "term") else []
        argv = [os.environ["VERBATIM"], verb, *config, *arguments]
        done = subprocess.run(argv, input=stdin, stdout=subprocess.PIPE, cwd=tmp_path, check=False)
        return done.stdout

    return run

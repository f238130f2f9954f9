"""These tests run the binary that `VERBATIM` names, under `verbatim-lab`."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from mcp_rig import Rig
from playwright.sync_api import sync_playwright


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


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser, tmp_path):
    """A browser's tab. Any error, dialog or request for a foreign file fails the test."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, troubles = context.new_page(), []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda trouble: troubles.append(trouble))
    own = re.compile(
        rf"{re.escape(tmp_path.as_uri())}/(\w+\.html|pages/(index\.html|part-\d+\.js))$"
    )
    page.on("request", lambda it: own.match(it.url) or troubles.append(it))
    yield page
    context.close()
    assert troubles == []

"""These tests run against the installed wheel, under `verbatim-lab`."""

import os
import pathlib

import pytest
import verbatim_ssh


@pytest.fixture
def config():
    return pathlib.Path(os.environ["VERBATIM_LAB"], "config")


@pytest.fixture
def client(config):
    with verbatim_ssh.Client(ssh_config=config) as client:
        yield client

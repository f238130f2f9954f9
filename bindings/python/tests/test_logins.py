import logging

import pytest
import verbatim_ssh

LINKS = ["libssh2", "openssh"]


@pytest.mark.parametrize("link", LINKS)
def test_the_link_is_chosen_and_traced(config, caplog, link):
    caplog.set_level(logging.DEBUG, "verbatim_ssh")
    with verbatim_ssh.Client(config, link=link, prompt=lambda _: "sesame") as client:
        assert client.run("password@scripted", "status 0; close").check().target.link == link
        error = client.run("suspended@rogue", "close").transport_error
    assert "This account is suspended." in error.diagnostics
    banners = [it.message for it in caplog.records if it.levelno == logging.INFO]
    assert banners == ["rogue: This account is suspended."]
    assert f"scripted: link: {link}" in caplog.text and "sesame" not in caplog.text


@pytest.mark.parametrize("link", LINKS)
def test_a_prompt_that_raises_is_named_as_the_cause(config, capfd, link):
    def prompt(_):
        raise KeyError("hunter2")

    with verbatim_ssh.Client(config, link=link, prompt=prompt) as client:
        record = client.run("password@scripted", "close")
    assert record.transport_error.code == "prompt_failed"
    assert "KeyError" in record.transport_error.message and "hunter2" not in record.to_json()
    assert capfd.readouterr().err == ""


def test_an_unknown_link_is_refused():
    with pytest.raises(ValueError, match="auto, libssh2 or openssh"):
        verbatim_ssh.Client(link="telnet")

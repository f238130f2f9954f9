"""The page of many records, and the journal's, in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect

SCRIPTS = {
    "web1": "out fine; status 0; close",
    "web2": "out fine; status 0; close",
    "web10": "out <b>odd; status 0; close",
    "db1": "err disk full; status 3; close",
    "db2": "refuse",
}


@pytest.fixture
def fleet(verbatim):
    """Records of one command on several hosts."""
    records = []
    for host, script in SCRIPTS.items():
        record = json.loads(verbatim("run", "--json", "scripted", script))
        record["command"], record["target"]["destination"] = "deploy", host
        records.append(record)
    return records


def page_of(verbatim, records):
    lines = "".join(json.dumps(record) + "\n" for record in records)
    return verbatim("show", "--format=html", stdin=lines.encode())


def texts(tab, selector):
    return tab.locator(selector).all_text_contents()


def test_from_the_counts_to_one_call_and_back(tab, verbatim, fleet, tmp_path):
    (tmp_path / "fleet.html").write_bytes(page_of(verbatim, fleet))
    tab.goto((tmp_path / "fleet.html").as_uri())
    assert texts(tab, ".count") == ["1 failed", "1 not reached", "3 succeeded"]
    assert texts(tab, ".hosts") == ["db1", "db2", "web1web2", "web10"]
    assert texts(tab, ".gist")[::3] == ["disk full", "<b>odd"]
    assert "safe to retry: it never started" in texts(tab, ".group")[1]

    tab.get_by_role("tab", name="Timeline").click()
    assert texts(tab, ".timed .host") == list(SCRIPTS)
    tab.get_by_role("tab", name="Calls").click()
    tab.get_by_role("button", name="3 succeeded").click()
    tab.get_by_label("Filter", exact=True).fill("WEB1")
    assert texts(tab, ".listed .host") == ["web1", "web10"]
    tab.locator(".listed").last.click()
    expect(tab.locator(".row")).to_have_text("0<b>odd")
    expect(tab.locator("#facts")).to_contain_text(fleet[2]["id"])
    tab.get_by_role("link", name="All calls").click()
    expect(tab.get_by_label("Filter", exact=True)).to_have_value("WEB1")
    tab.go_back()
    expect(tab.locator(".row")).to_be_visible()


def test_an_attempt_that_was_retried_is_not_called_safe(tab, verbatim, fleet, tmp_path):
    fleet[0]["target"]["destination"] = "db2"
    lines = "".join(json.dumps(record) + "\n" for record in (fleet[4], fleet[0]))
    page = verbatim("show", "--all", "--format=html", stdin=lines.encode())
    (tmp_path / "fleet.html").write_bytes(page)
    tab.goto((tmp_path / "fleet.html").as_uri())
    expect(tab.locator(".group").first).to_contain_text("a later call sent this command")
    expect(tab.locator("#list")).not_to_contain_text("safe to retry")


def test_identical_outputs_are_kept_once_and_any_host_can_be_opened(tab, verbatim, tmp_path):
    record = json.loads(verbatim("local", "--json", "seq", "10000"))
    hosts = [{**record, "id": f"c_{number}"} for number in range(2000)]
    page = page_of(verbatim, hosts)
    assert page.count(record["stdout"]["data"].encode()) == 1
    (tmp_path / "fleet.html").write_bytes(page)
    tab.goto((tmp_path / "fleet.html").as_uri())
    tab.get_by_role("button", name="and 1960 more").click()
    tab.locator(".hosts a").last.click()
    expect(tab.locator("#facts")).to_contain_text("c_1999")
    expect(tab.locator(".row").first).to_have_text("01")


def test_the_journal_puts_failures_first_and_fits_a_phone(tab, verbatim, tmp_path):
    verbatim("journal", "init", "j", "--key=key")
    for script in ("err oops; status 3; close", "out fine; status 0; close"):
        verbatim("run", "--journal=j", "--run=deploy", "scripted", script)
    view = ["journal", "view", "j", "--key=key", "--out=pages"]
    verbatim(*view)
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto((tmp_path / "pages/index.html").as_uri())
    assert texts(tab, ".listed .state") == ["Exit 3", "Succeeded"]
    assert texts(tab, ".listed .host") == ["scripted"] * 2
    assert tab.locator(".listed .command").first.bounding_box()["width"] > 300
    assert tab.evaluate("document.body.scrollWidth") <= 390
    expect(tab.locator("#notices")).to_contain_text("The chain verified")

    tab.locator(".listed").first.click()
    expect(tab.locator(".row")).to_have_text("0oops")
    expect(tab.locator("summary")).to_contain_text("Decision: allowed")
    assert tab.evaluate("document.body.scrollWidth") <= 390
    tab.get_by_role("link", name="deploy").click()
    expect(tab.get_by_label("Filter", exact=True)).to_have_value("deploy")

    pages = tmp_path / "pages"
    (pages / "r_old.html").write_bytes((pages / "index.html").read_bytes())
    (pages / "r_mine.html").write_text("notes")
    [segment] = (tmp_path / "j").glob("*.jsonl")
    segment.write_bytes(segment.read_bytes().split(b"\n", 1)[1])
    verbatim(*view)
    assert sorted(it.name for it in pages.iterdir()) == ["index.html", "part-0.js", "r_mine.html"]
    tab.reload()
    expect(tab.locator("#notices")).to_contain_text("Not verified")

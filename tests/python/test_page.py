"""The audit page, in headless Chromium."""

import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--<b>\u202egnp.exe"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, verbatim, tmp_path):
    """Opens the page of a call. Any error, dialog or request for another file fails the test."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, troubles = context.new_page(), []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on("request", lambda it: it.url.endswith("page.html") or troubles.append(it))

    def show(verb, *arguments, stdin=b""):
        verbatim(verb, "--record=record.json", *arguments, stdin=stdin)
        (tmp_path / "page.html").write_bytes(verbatim("show", "--format=html", "record.json"))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    context.close()
    assert troubles == []


def rows(page):
    return page.locator(".row").all_text_contents()


def copy(page):
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#said")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_tabs_copy_and_gaps(show):
    script = "out 50%\rdone; err first, then more, last; out !; status 1; close"
    page = show("run", "--stderr-head=5", "--stderr-tail=4", "scripted", script)
    assert (rows(page), copy(page)) == (["050%\\rdone!"], "50%\rdone!")

    page.get_by_role("tab", name="stdout").press("ArrowRight")
    gap = "gap in stderr: 13 bytes were not kept"
    assert (rows(page), copy(page)) == (["0first", gap, "18last"], f"first\n[{gap}]\nlast")

    page.keyboard.press("3")
    expect(page.get_by_role("tab", selected=True)).to_have_text("observed order")
    assert page.locator(".label").all_text_contents() == ["stdout", "stderr", "stderr", "stdout"]
    assert copy(page).splitlines() == [
        "    1 stdout : 50%\\rdone",
        "    2 stderr : first",
        f"-- {gap} --",
        "    2 stderr : last",
        "    3 stdout : !",
    ]


def test_search_spans_events_and_leads_to_the_row(show):
    page = show("run", "scripted", "out a Nee; err needle; out dle; status 0; close")
    page.keyboard.press("/")
    page.keyboard.type("needle")
    places = ["stdout · offset 2 · seq 1", "stderr · offset 0 · seq 2"]
    assert page.locator(".place").all_text_contents() == places
    page.keyboard.press("Shift+Enter")
    expect(page.get_by_role("tab", selected=True)).to_have_text("stderr")
    expect(page.locator(".row mark")).to_have_text("needle")


def test_markup_and_bidirectional_controls_stay_text(show):
    page = show("local", "sh", "-c", 'echo "$0"; echo "$0" >&2', HOSTILE)
    shown = HOSTILE.replace("\u202e", "\\u{202e}")
    assert rows(page) == [f"0{shown}"]
    assert shlex.split(page.locator("h1").text_content())[-1] == shown
    page.get_by_label("Search", exact=True).fill("<img")
    for mode in ("hex", "screen"):
        page.get_by_label("View").select_option(mode)
        expect(page.locator("#said")).to_contain_text("Derived view")
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 2)
    assert "\u202e" not in page.locator("body").text_content() + page.title()


def test_download_is_exact_and_derived_views_are_optional(show):
    original = b"\xff\x00old\r\x1b[31mnew!!\x1b[0m\n"
    page = show("local", "cat", stdin=original)
    assert rows(page) == ["0\\xff\\x00old\\r\\x1b[31mnew!!\\x1b[0m"]
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == original
    page.get_by_label("View").select_option("hex")
    assert rows(page)[0].startswith("00000000ff 00 6f 6c 64 0d")
    page.get_by_label("View").select_option("screen")
    expect(page.locator(".screen:visible")).to_have_text("new!!")


@pytest.mark.parametrize(
    ("script", "badges", "ending"),
    [
        ("status 0; close", ["Succeeded"], "exited with status 0"),
        ("signal SEGV; close", ["The program failed"], "killed by signal SEGV"),
        ("close", ["Outcome unknown"], "may still be running"),
        ("out a; disconnect bye", ["Outcome unknown", "Evidence lost"], "last output seen"),
        ("status 0; disconnect bye", ["The transport failed", "Evidence lost"], "last output"),
        ("refuse", ["Never started"], "refused"),
    ],
)
def test_each_ending_is_put_in_words(show, script, badges, ending):
    page = show("run", "scripted", script)
    assert [it.split(":")[0] for it in page.locator(".badge").all_text_contents()] == badges
    expect(page.locator("footer")).to_contain_text(ending)


def test_a_terminal_has_one_tab(show):
    page = show("term", "openssh", "echo hi")
    assert page.get_by_role("tab").all_text_contents() == ["terminal"]


def test_very_large_output_stays_usable_on_a_narrow_screen(show):
    page = show(
        "local", "sh", "-c", "seq 3000000; head -c 1M /dev/zero | tr '\\0' x; echo; echo end"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#panel").press("End")
    expect(page.locator(".row").last).to_have_text("23937473end")
    expect(page.locator(".row").last).to_be_in_viewport()
    assert len(rows(page)) < 300 and page.evaluate("document.body.scrollWidth") <= 360
    page.get_by_label("Search", exact=True).fill("1711750")
    expect(page.locator("#hits p")).to_contain_text("1 match on this page")
    page.keyboard.press("Enter")
    expect(page.locator(".marker")).to_contain_text("are in the record, but left out of this page")

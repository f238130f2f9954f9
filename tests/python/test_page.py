"""The audit page, in headless Chromium."""

import shlex

import pytest
from playwright.sync_api import expect

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--<b>\u202egnp.exe"


@pytest.fixture
def show(tab, verbatim, tmp_path):
    """Opens the page of a call."""

    def show(verb, *arguments, stdin=b"", redact=None):
        verbatim(verb, "--record=record.json", *arguments, stdin=stdin)
        if redact:
            copy = verbatim("redact", "--pattern", redact, "record.json")
            (tmp_path / "record.json").write_bytes(copy)
        (tmp_path / "page.html").write_bytes(verbatim("show", "--format=html", "record.json"))
        tab.goto((tmp_path / "page.html").as_uri())
        tab.wait_for_selector(".row")
        return tab

    return show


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
    gap = "stderr gap: 13 bytes not kept"
    assert (rows(page), copy(page)) == (["0first", gap, "18last"], f"first\n[{gap}]\nlast")

    page.keyboard.press("3")
    expect(page.get_by_role("tab", selected=True)).to_have_text("observed order")
    assert page.locator(".label").all_text_contents() == ["stdout", "stderr", "stderr", "stdout"]
    assert copy(page).splitlines() == [
        "    1  stdout : 50%\\rdone",
        "    2  stderr : first",
        f"-- {gap} --",
        "    2  stderr : last",
        "    3  stdout : !",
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
    assert shlex.split(page.locator("#command").text_content())[-1] == shown
    page.get_by_label("Search", exact=True).fill("<img")
    for mode in ("hex", "screen"):
        page.get_by_label("View").select_option(mode)
        expect(page.locator("#said")).to_contain_text("Derived view")
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 3)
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
    expect(page.locator("#screen")).to_have_text("new!!")


@pytest.mark.parametrize(
    ("arguments", "badges", "ending"),
    [
        (["status 0; close"], ["Succeeded", "Not safe to retry"], "exited with status 0"),
        (["status 3; close"], ["Exit 3", "Not safe to retry"], "exited with status 3"),
        (["signal KILL; close"], ["Killed by KILL", "Not safe to retry"], "killed by signal KILL"),
        (["close"], ["Outcome unknown", "Not safe to retry"], "may still be running"),
        (
            ["out a; disconnect bye"],
            ["Cut off", "Not safe to retry", "Evidence lost"],
            "last output",
        ),
        (
            ["--timeout=1s", "--grace=0.1s", "out a"],
            ["Timed out", "Not safe to retry", "Evidence lost"],
            "last output",
        ),
        (["refuse"], ["Not reached", "Safe to retry"], "refused"),
    ],
)
def test_each_ending_has_its_own_headline_and_says_if_a_retry_is_safe(
    show, arguments, badges, ending
):
    page = show("run", "scripted", *arguments)
    assert [it.split(":")[0] for it in page.locator(".badge").all_text_contents()] == badges
    expect(page.locator("footer")).to_contain_text(ending)


def test_the_rows_are_those_of_the_transcript(show, verbatim):
    odd = [
        b"a\tb\\r\\\r\\\\x41\\x4\\u{\\",
        b"\\\xff\xc2\x80\xed\xa0\x80\xe2\x80\x8b\xf0\x9f\x98",
        b"",
    ]
    long = [b"x" * 4096, b"x" * 4097, "é".encode() * 5000, b"y" + "é".encode() * 2048]
    data = b"\n".join([*odd, *long, bytes(range(256)) * 2, b"end"])
    flags = ["--stderr-head=101", "--stderr-tail=5000"]
    page = show("local", *flags, "sh", "-c", "tee /dev/stderr", stdin=data)
    page.get_by_role("tab", name="observed order").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    transcript = verbatim("show", "record.json").split(b" --\n", 1)[1].splitlines()[:-1]
    assert download.value.path().read_bytes().splitlines() == transcript


def test_every_hit_can_be_reached_and_the_output_is_one_tab_away(show):
    script = "yes hit | head -300; echo hit, cut, end >&2"
    page = show("local", "--stderr-head=5", "--stderr-tail=4", "sh", "-c", script)
    search = page.get_by_label("Search", exact=True)
    search.fill("cut")
    expect(page.locator("#found")).to_have_text("0 matches. Only what was kept was searched.")
    search.fill("hit")
    expect(page.locator("#found")).to_contain_text("301 matches: 300 in stdout, 1 in stderr")
    search.press("Shift+Enter")
    expect(page.get_by_role("tab", selected=True)).to_have_text("stderr")
    search.press("Shift+Enter")
    expect(page.locator(".hit[aria-current]")).to_contain_text("offset 1196")
    search.press("Tab")
    expect(page.locator("#panel")).to_be_focused()


def test_copy_marks_a_cut_character_and_owns_up_to_masks(show):
    page = show("local", "--stdout-head=3", "--stdout-tail=3", "printf", "éééééé")
    assert copy(page) == "é\\xc3\n[stdout gap: 6 bytes not kept]\n\\xa9é"
    page = show("local", "echo", "a secret", redact="secret")
    assert copy(page) == "a ******\n"
    expect(page.locator("#said")).to_have_text("Copied the masked text.")


def first_in_sight(page):
    script = """() => { const { left, top } = panel.getBoundingClientRect();
        return document.elementFromPoint(left + 20, top + 12).closest(".row").firstChild.textContent }"""
    return int(page.evaluate(script))


def test_page_down_skips_nothing_and_the_place_is_kept(show):
    page = show("local", "sh", "-c", "yes | head -4000000")
    in_sight = page.evaluate("panel.clientHeight") // 20
    page.locator("#panel").press("PageDown")
    assert in_sight - 2 <= first_in_sight(page) // 2 <= in_sight
    place = first_in_sight(page)
    page.get_by_label("View").select_option("hex")
    page.get_by_role("tab", name="stderr").click()
    page.go_back()
    expect(page.get_by_role("tab", selected=True)).to_have_text("stdout")
    page.reload()
    expect(page.get_by_label("View")).to_have_value("hex")
    assert rows(page)[0].startswith("0000000079 0a")
    page.get_by_label("View").select_option("text")
    page.locator("#panel").press("PageDown")
    page.get_by_label("View").select_option("hex")
    page.go_back()
    expect(page.get_by_label("View")).to_have_value("text")
    assert first_in_sight(page) == place


def test_the_page_answers_while_it_prepares_a_large_download(show):
    page = show("local", "head", "-c", "4M", "/dev/urandom")
    page.get_by_role("tab", name="observed order").click()
    with page.expect_download():
        page.get_by_role("button", name="Download").click()
        expect(page.locator("#said")).to_contain_text("Preparing")
    expect(page.locator("#said")).to_have_text("Downloaded.")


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
    expect(page.locator("#found")).to_contain_text("1 match on this page")
    page.keyboard.press("Enter")
    expect(page.locator(".marker")).to_contain_text("are in the record, but left out of this page")

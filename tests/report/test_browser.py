"""The page in a real browser. Its graph and its buckets have names that look like markup."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from plots import compared

CHROMIUM = shutil.which("chromium")
OFFLINE = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync""".split()
PHONE = {"width": 360, "height": 740}

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs chromium")


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """The page, its file, and everything that it asked for or complained of."""
    path, events = tmp_path_factory.mktemp("report") / "report.html", []
    compared.positions().save(path)
    assert CHROMIUM, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        page.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.goto(path.as_uri())
        yield page, path, events


def test_the_page_is_small_silent_and_asks_for_nothing(opened):
    page, path, events = opened
    assert events == [path.as_uri()] and path.stat().st_size < 300_000
    assert page.locator("script, [src], .failure").count() == 0


def test_names_are_shown_as_they_were_written(opened):
    page = opened[0]
    assert page.inner_text("h1") == compared.positions().verdict
    assert compared.ODD_NAME in page.inner_text("h1")
    drawn = page.locator(".panel text").all_text_contents()
    assert {compared.ODD_NAME, "$x$", "_drama", "<b>喜剧</b>"} <= set(drawn)


def test_every_plot_is_drawn(opened):
    page, plots = opened[0], list(compared.positions().plots)
    assert page.locator(".plot h3").all_inner_texts() == [each.title for each in plots]
    marks = page.evaluate("""[...document.querySelectorAll('.panel svg')].map(svg =>
        [...svg.querySelectorAll('[clip-path]')].filter(mark =>
            !/8a8a8a|currentColor/.test(mark.outerHTML) && mark.getBBox().width > 0).length)""")
    assert len(marks) == sum(len(each.panels) for each in plots) and min(marks) > 0
    assert page.locator(".picture svg").bounding_box()["height"] > 100
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    assert len(ids) == len(set(ids))


def test_it_is_readable_on_a_phone(opened):
    page = opened[0]
    page.set_viewport_size(PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    texts = page.evaluate("""[...document.querySelectorAll('.panel text')].map(text => {
        const {a, b} = text.getScreenCTM(), {left, right} = text.getBoundingClientRect();
        return [parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b), left, right]})""")
    sizes, lefts, rights = zip(*texts, strict=True)
    assert min(sizes) >= 11 and min(lefts) >= 0 and max(rights) <= PHONE["width"]


@pytest.mark.parametrize(("theme", "is_dark"), [("light", False), ("dark", True)])
def test_plot_text_follows_the_theme(opened, theme, is_dark):
    page = opened[0]
    page.emulate_media(color_scheme=theme)
    paper, *inks = page.evaluate("""[getComputedStyle(document.body).backgroundColor,
        ...[...document.querySelectorAll('.panel text')].map(text => {
            const {fill, color} = getComputedStyle(text);
            return fill.startsWith('rgb') ? fill : color})
    ].map(colour => Number(colour.match(/\\d+/)[0]))""")
    assert (paper < 128) == is_dark and all(abs(ink - paper) > 180 for ink in inks)

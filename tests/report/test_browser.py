"""The report in a real browser, on screen and in print."""

import re
import subprocess

import pytest
from database_servers import program
from playwright.sync_api import sync_playwright
from report_cases import MARKUP, TEXTS, fitted_case

from deap_cluster.report.page import render

PRINTED_WIDTH = 673  # pixels: A4 less the page's margins, which is narrower than Letter
# Whatever sticks out of the page, of its figure or of its table cell.
OVERFLOWING = """() => [...document.querySelectorAll("body *")].filter(each => {
    const box = each.getBoundingClientRect();
    const holder = each.parentElement.closest("svg, figure, td, th") ?? document.body;
    const frame = holder.getBoundingClientRect();
    const slack = each.tagName == "path" ? 8 : 1.5;
    const tooTall = each.closest("svg") && (box.top < frame.top - slack || box.bottom > frame.bottom + slack);
    const tooWide = box.left < frame.left - slack || box.right > frame.right + slack;
    const tooFull = each.matches("td, th, pre") && each.scrollWidth > each.clientWidth + 1;
    return box.width && (tooTall || tooWide || tooFull);
}).map(each => each.outerHTML.slice(0, 200))"""
# Words at the head and the foot of each figure, by which to find its pages.
MARK_FIGURES = """() => [...document.querySelectorAll("figure")].map((figure, number) => {
    figure.querySelector("h3").prepend(`HEAD${number}X `);
    figure.querySelector("figcaption").append(` FOOT${number}X`);
}).length"""


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.mark.parametrize("kind", TEXTS)
def test_the_page_opens_alone_keeps_markup_as_text_and_prints_whole(browser, kind, tmp_path):
    model, X, y = fitted_case(kind)
    named = {"title": MARKUP, "model_name": MARKUP, "table_name": MARKUP, "notes": [MARKUP]}
    (path := tmp_path / "report.html").write_text(render(model, X, y, **named), "utf-8")
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(path.as_uri())

    assert (requests, complaints) == ([path.as_uri()], [])
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.locator("img, script, u, c, [onerror]").count() == 0
    for section in ("formula", "terms", "points", "effects", "data"):
        assert MARKUP in page.inner_text(f"#{section}")
    assert "<b>own</b>" in page.inner_text("#points")
    assert page.evaluate(OVERFLOWING) == []

    page.emulate_media(media="print")
    page.set_viewport_size({"width": PRINTED_WIDTH, "height": 1000})
    assert page.evaluate(OVERFLOWING) == []
    figures = page.evaluate(MARK_FIGURES)
    assert figures >= 6
    for paper in ("A4", "Letter"):
        page.pdf(path=tmp_path / "report.pdf", format=paper)
        command = [program("pdftotext"), "-raw", tmp_path / "report.pdf", "-"]
        sheets = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\f")
        heads, feet = (
            [set(re.findall(rf"{end}(\d+)X", sheet)) for sheet in sheets] for end in ("HEAD", "FOOT")
        )
        assert heads == feet
        assert sum(map(len, heads)) == figures

"""The built book in a real browser, with every outside request blocked. Run by `make pages`."""

import os
import shutil
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build" / "html"
SOURCES = [*ROOT.glob("book/*.ipynb"), *ROOT.glob("book/*.md"), *ROOT.glob("book/reference/*.md")]
PAGES = sorted(SITE / source.relative_to(ROOT).with_suffix(".html") for source in SOURCES)

UNTYPESET = """() => [...document.querySelectorAll('article .math')]
    .filter(e => !e.querySelector('mjx-container')).map(e => e.textContent)"""
# MathJax shows an unknown macro in red, without an error.
MISTYPESET = "mjx-merror, mjx-mtext[style*='color: red']"
RAW_TEX = r"""() => {
    const copy = document.querySelector('article').cloneNode(true);
    copy.querySelectorAll('pre, code, mjx-container, script, style').forEach(e => e.remove());
    return copy.textContent.match(/.{0,30}(\$|\\[a-zA-Z]{2,}).{0,30}/g) || [] }"""
# Anything past the screen's edge must sit in a box that scrolls by itself.
OVERFLOWING = """() => [...document.querySelectorAll('article *')].filter(e => {
    if (e.closest('mjx-assistive-mml') || !e.checkVisibility()) return false;
    if (e.getBoundingClientRect().right <= innerWidth + 1) return false;
    for (let p = e.parentElement; p.tagName != 'ARTICLE'; p = p.parentElement)
        if (['auto', 'scroll'].includes(getComputedStyle(p).overflowX)) return false;
    return true }).map(e => e.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture(scope="module", params=PAGES, ids=lambda path: path.stem)
def page(request, browser):
    page, outside = browser.new_page(viewport={"width": 375, "height": 800}), []
    page.route("http*://**", lambda route: (outside.append(route.request.url), route.abort()))
    page.goto(request.param.as_uri())
    if page.locator("article .math").count():
        page.wait_for_function(f"({UNTYPESET})().length == 0")
    yield page
    page.close()
    assert not outside


def test_every_formula_is_typeset(page):
    assert page.locator(MISTYPESET).all_text_contents() == []
    assert page.evaluate(RAW_TEX) == []


def test_every_slider_changes_its_picture(page):
    for box in page.locator(".cbai-slider").all():
        control, seen = box.locator("input"), []
        control.press("Home")
        for _ in range(int(control.get_attribute("max")) + 1):
            [picture] = box.locator("img:visible").all()
            seen.append((picture.get_attribute("src"), box.locator("output").text_content()))
            control.press("ArrowRight")
        assert all(a[0] != b[0] and a[1] != b[1] for a, b in zip(seen, seen[1:]))
        assert len(seen) > 1


def test_every_picture_loads_and_is_described(page):
    faulty = """images => images.filter(i => !i.naturalWidth || i.alt.length < 30
        || !i.closest('figure')?.querySelector('figcaption')).map(i => i.alt)"""
    assert page.locator("article img").evaluate_all(faulty) == []


def test_nothing_overflows_at_phone_width(page):
    page.locator("article details").evaluate_all("folds => folds.forEach(f => f.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate(OVERFLOWING) == []


def test_the_contents_open_on_a_phone(page):
    page.locator(".primary-toggle:visible").first.click()
    page.locator(".bd-docs-nav a:visible").first.click(trial=True, timeout=5000)
    assert page.locator(".bd-docs-nav a:visible").count() >= len(PAGES) - 1


@cache
def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_no_internal_link_is_broken(path):
    for link in parsed(path).select("a[href]"):
        url = urlsplit(link["href"])
        if not url.scheme:
            target = (path.parent / url2pathname(url.path)).resolve() if url.path else path
            assert target.is_file(), link
            assert not url.fragment or parsed(target).find(id=unquote(url.fragment)), link


def test_at_least_six_chapters_have_a_slider():
    assert sum(bool(parsed(path).select(".cbai-slider")) for path in PAGES) >= 6

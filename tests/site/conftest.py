"""A real browser, with classic scrollbars and with every outside request blocked."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.site.built import DESK

TYPESET = """() => [...document.querySelectorAll('article .math')]
    .every(e => e.querySelector('mjx-container'))"""
PATIENCE = 120_000  # In milliseconds: a busy machine is slow to typeset a long chapter.
expect.set_options(timeout=PATIENCE / 4)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            args=["--disable-background-networking", "--disable-component-update"],
            ignore_default_args=["--hide-scrollbars"],
        )


@pytest.fixture(scope="session")
def visit(browser):
    """Pages open as tabs of one window, since a new window costs half as much as a chapter."""
    window = browser.new_context(viewport=DESK, reduced_motion="reduce")
    window.set_default_timeout(PATIENCE)
    window.new_page()  # A window closes with its last tab.
    # Sphinx would highlight the words of an earlier test's search.
    window.add_init_script("if (window == top) localStorage.clear()")

    @contextmanager
    def visit(path, suffix=""):
        page = window.new_page()
        outside = []
        page.route("http*://**", lambda route: (outside.append(route.request.url), route.abort()))
        page.goto(path.as_uri() + suffix)
        page.wait_for_function(TYPESET)
        page.evaluate("document.fonts.ready.then(() => null)")
        yield page
        page.close()
        assert not outside

    return visit

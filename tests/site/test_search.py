"""Searching the built book, opened from its files. Run by `make pages`."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.site.built import PAGES, SITE, least_contrast

SEARCH = SITE / "search.html"
RESULTS = """items => items.map(item => ({
    page: item.querySelector('a').pathname.match(/(\\w+)\\.html$/)[1],
    title: item.querySelector('a').textContent,
    excerpt: item.querySelector('.context')?.textContent ?? '' }))"""
RAW_TEX = re.compile(r"\\[a-zA-Z(\[]|[_^]\{")


@pytest.fixture(scope="module")
def page(visit):
    with visit(SEARCH) as page:
        yield page


def search(page, query):
    page.goto(f"{SEARCH.as_uri()}?q={query}")
    expect(page.locator(".search-summary")).to_contain_text(re.compile("finished|did not match"))
    results = page.locator("ul.search > li").evaluate_all(RESULTS)
    assert [result for result in results if RAW_TEX.search(" ".join(result.values()))] == []
    return results


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("A/B test", ["16_ab_test"]),
        ("sample complexity", ["02_lower_bound", "07_experiments"]),
        ("t-noise", ["08_heavy_tails"]),
        ("surrogate", ["03_surrogate"]),
        ("latency", ["guarantees", "16_ab_test"]),
        ("p95", ["guarantees", "16_ab_test"]),
        ("SRM", ["guarantees", "16_ab_test"]),
        ("daily totals", ["files"]),
    ],
)
def test_the_page_meant_comes_first_with_the_words_in_its_title_or_excerpt(page, query, meant):
    results = search(page, query)
    assert results and results[0]["page"] in meant, [result["title"] for result in results]
    last_word = re.findall(r"\w+", query.lower())[-1]
    assert last_word[:6] in (results[0]["title"] + results[0]["excerpt"]).lower()


def test_a_functions_name_leads_to_its_documentation(page):
    assert search(page, "lower_bound")[0]["title"] == "cbai.lower_bound"


def test_highlighted_words_are_legible_in_light_and_in_dark(page):
    search(page, "simulate")
    assert page.locator("ul.search a .highlighted").count()
    assert page.locator("ul.search .context .highlighted").count()
    assert least_contrast(page.locator("ul.search .highlighted")) >= 4.5


def test_the_search_knows_every_page_and_no_tex():
    script = (SITE / "_static/sections.js").read_text(encoding="utf-8")
    sections = json.loads(script[script.index("{") : script.rindex("}") + 1])
    script = (SITE / "searchindex.js").read_text(encoding="utf-8")
    indexed = json.loads(script[script.index("{") : script.rindex("}") + 1])["docnames"]
    for names in (sections, indexed):
        assert sorted(SITE / f"{name}.html" for name in names) == PAGES
    texts = [text for page in sections.values() for section in page for text in section.values()]
    assert [
        text[max(at.start() - 30, 0) : at.end() + 30]
        for text in texts
        if (at := RAW_TEX.search(text))
    ] == []

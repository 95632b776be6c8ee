"""Getting about the built book, and taking code out of it. Run by `make pages`."""

import json
import re
import subprocess
import sys
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from pybtex.database import parse_file
from pybtex.richtext import Text

from tests.site.built import CHAPTERS, PAGES, ROOT, SITE, parsed, stem

BIBLIOGRAPHY = SITE / "book/reference/bibliography.html"
# A chapter's bare number, as in "chapters 4 and 5", or the number with its word.
CHAPTER_NUMBER = re.compile(r"(?:chapters?\s)?(\d+)", re.IGNORECASE)
LISTEN_TO_COPYING = """() => { window.copied = [];
    document.addEventListener('copy', event => copied.push(event.target.value), true) }"""
RUN_EACH = "import json, sys\nfor example in json.load(sys.stdin): exec(example, {})"


def links(path, within="body"):
    """Each link to a file of the site, with that file and the id that it names."""
    for link in parsed(path).select(f"{within} a[href]"):
        url = urlsplit(link["href"])
        if not url.scheme:
            target = (path.parent / url2pathname(url.path)).resolve() if url.path else path
            yield link, target, unquote(url.fragment)


def letters(text):
    return re.sub("[^a-z]", "", text.lower())


@pytest.mark.parametrize("path", PAGES, ids=stem)
def test_no_internal_link_is_broken(path):
    for link, target, section in links(path):
        assert target.is_file(), link
        assert not section or parsed(target).find(id=section), link


@pytest.mark.parametrize("path", CHAPTERS, ids=stem)
def test_a_link_to_another_chapter_names_a_section_or_only_the_chapter(path):
    vague = [
        link.text
        for link, target, section in links(path, "article")
        if target in CHAPTERS and target != path and not section
        if not CHAPTER_NUMBER.fullmatch(link.text)
        if letters(link.text) != letters(parsed(target).select_one("article h1").text)
    ]
    assert vague == []


@pytest.mark.parametrize("path", PAGES, ids=stem)
def test_a_link_that_gives_a_chapters_number_leads_to_that_chapter(path):
    for link, target, _ in links(path, "article"):
        if target in CHAPTERS and (named := re.match(r"[Cc]hapters?\s(\d+)", link.text)):
            assert int(named[1]) == int(target.stem[:2]), link


def test_a_link_lands_on_its_section_once_the_formulas_above_are_typeset(visit):
    linked = {
        (target, section)
        for path in CHAPTERS
        for _, target, section in links(path, "article")
        if section and target in CHAPTERS and target != path
        if section != "notes-on-sources"  # A page's last lines cannot be scrolled to the top.
    }
    assert len(linked) >= 2

    def formulas_above(place):
        return len(parsed(place[0]).find(id=place[1]).find_all_previous(class_="math"))

    for target, section in sorted(sorted(linked), key=formulas_above)[-2:]:
        with visit(target, f"#{section}") as page:
            near_the_top = """id => { const { top } = document.getElementById(id)
                .getBoundingClientRect(); return 0 <= top && top < 200 }"""
            page.wait_for_function(near_the_top, arg=section)


def test_a_citation_gives_the_year_and_lands_on_an_entry_with_its_title():
    entries = parse_file(ROOT / "book/references.bib").entries.values()
    titles = [letters(str(Text.from_latex(entry.fields["title"]))) for entry in entries]
    citations = [
        (link, section)
        for path in CHAPTERS
        for link, target, section in links(path, "article")
        if target == BIBLIOGRAPHY and section
    ]
    assert citations
    for link, section in citations:
        entry = parsed(BIBLIOGRAPHY).find(class_="citation", id=section).text
        assert any(title in letters(entry) for title in titles), link
        assert re.search(r"\b(19|20)\d\d", link.text) and link.text[-4:] in entry, link


def run_each(examples, folder):
    command = [sys.executable, "-c", RUN_EACH]
    subprocess.run(command, input=json.dumps(examples), text=True, cwd=folder, check=True)


def test_the_examples_of_the_api_page_run_as_copied(visit, tmp_path):
    examples = {}  # Those of one docstring build on each other.
    with visit(SITE / "book/reference/api.html") as page:
        page.evaluate(LISTEN_TO_COPYING)
        for block in page.locator("dd .highlight:has(.gp)").all():
            block.locator(".copybtn").dispatch_event("click")
            name = block.evaluate("e => e.closest('dl.py').querySelector('dt').id")
            examples[name] = examples.get(name, "") + page.evaluate("copied.pop()") + "\n"
    assert "cbai.identify" in examples
    run_each(list(examples.values()), tmp_path)


def test_each_example_of_the_guarantees_page_runs_alone(tmp_path):
    blocks = parsed(SITE / "book/reference/guarantees.html").select(".highlight-python pre")
    assert len(blocks) >= 4
    run_each([block.text for block in blocks], tmp_path)

"""Each page of the built book, at a desk and on a phone. Run by `make pages`."""

import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.site.built import CHAPTERS, DESK, PAGES, PHONE, ROOT, SOURCE_OF, parsed, stem

# MathJax shows an unknown macro in red, without an error.
MISTYPESET = "mjx-merror, mjx-mtext[style*='color: red']"
RAW_TEX = r"""() => {
    const copy = document.querySelector('article').cloneNode(true);
    copy.querySelectorAll('pre, code, mjx-container, script, style').forEach(e => e.remove());
    return copy.textContent.match(/.{0,30}(\$|\\[a-zA-Z]{2,}).{0,30}/g) || [] }"""
# Anything past the screen's edge must sit in a box that scrolls by itself.
OVERFLOWING = """() => [...document.querySelectorAll('article *')].filter(e => {
    if (e.closest('mjx-assistive-mml') || !e.checkVisibility()) return false;
    if (e.getBoundingClientRect().right <= document.documentElement.clientWidth + 1) return false;
    for (let p = e.parentElement; p.tagName != 'ARTICLE'; p = p.parentElement)
        if (['auto', 'scroll'].includes(getComputedStyle(p).overflowX)) return false;
    return true }).map(e => e.outerHTML.slice(0, 120))"""
SCROLLING = """boxes => boxes.filter(e => {
    const style = getComputedStyle(e), scrolls = ['auto', 'scroll'];
    return scrolls.includes(style.overflowX) && e.scrollWidth > e.clientWidth
        || scrolls.includes(style.overflowY) && e.scrollHeight > e.clientHeight
    }).map(e => e.textContent.slice(0, 80))"""
COLUMNS = """blocks => blocks.map(block => {
    const line = block.appendChild(document.createElement('div'));
    line.innerHTML = '<span>0123456789</span>';
    const columns = 10 * line.clientWidth / line.firstChild.getBoundingClientRect().width;
    line.remove();
    return columns })"""
# With its number, against its own box and against the screen.
CUT_FORMULAS = """formulas => formulas.filter(formula => {
    const box = formula.getBoundingClientRect(), screen = document.documentElement.clientWidth;
    return [...formula.querySelectorAll('mjx-math, .eqno')].some(part => {
        const { left, right } = part.getBoundingClientRect();
        return left < Math.max(box.left, 0) - 1 || right > Math.min(box.right, screen) + 1 })
    || [...formula.querySelectorAll('mjx-container')].some(e => e.scrollWidth > e.clientWidth + 1)
    }).map(formula => formula.id || formula.textContent.slice(0, 80))"""
STRANDED_PUNCTUATION = """formulas => formulas.filter(formula => {
    const next = formula.nextSibling;
    if (!formula.checkVisibility() || !/^[.,;:]/.test(next?.nodeValue ?? '')) return false;
    const mark = document.createRange();
    mark.setStart(next, 0);
    mark.setEnd(next, 1);
    return mark.getBoundingClientRect().left < formula.getBoundingClientRect().right - 5
    }).map(formula => formula.textContent.slice(0, 80))"""
SMALLEST_FONT = "all => Math.min(99, ...all.map(e => parseFloat(getComputedStyle(e).fontSize)))"
# Tables, outputs and code that are cut and do not say so, or that say so and are whole.
MISLEADING = """contents => contents.filter(content => {
    if (!content.checkVisibility()) return false;
    const all = document.createRange();
    all.selectNodeContents(content);
    let box = content;
    while (box.tagName != 'ARTICLE' && getComputedStyle(box).overflowX == 'visible')
        box = box.parentElement;
    const above = box.previousElementSibling;
    if (above?.checkVisibility() && above.textContent.startsWith('Scroll sideways'))
        return box.scrollWidth <= box.clientWidth;
    return box.scrollWidth > box.clientWidth + 2
        && all.getBoundingClientRect().right > box.getBoundingClientRect().right + 2
    }).map(content => content.textContent.trim().slice(0, 80))"""
# Where the row of names is hidden, each cell must show its own.
NAMELESS_CELLS = """cells => cells.filter(cell => {
    const name = cell.closest('table').tHead?.rows[0].cells[cell.cellIndex];
    if (!name || name.checkVisibility() || !cell.textContent.trim()) return false;
    const label = cell.firstElementChild;
    return !label?.checkVisibility() || label.textContent != name.textContent
    }).map(cell => cell.textContent)"""
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
FOLD = "(folds, open) => folds.forEach(fold => fold.open = open)"
# A click on whatever is on top at the element's centre. Playwright's own waits for several frames,
# which are slow to paint on a long page.
TAP = """element => {
    element.scrollIntoView({ block: 'center', behavior: 'instant' });
    const { x, y, width, height } = element.getBoundingClientRect();
    document.elementFromPoint(x + width / 2, y + height / 2).click() }"""


@pytest.fixture(scope="module", params=PAGES, ids=stem)
def path(request):
    return request.param


@pytest.fixture(scope="module")
def page(path, visit):
    with visit(path) as page:
        yield page


def unfolded(page, screen):
    """Laying a page out again is slow, so the tests of one screen stand together below."""
    page.set_viewport_size(screen)
    page.locator("article details:not([open])").evaluate_all(FOLD, True)
    yield page
    page.keyboard.press("Escape")


@pytest.fixture
def desk(page):
    yield from unfolded(page, DESK)


@pytest.fixture
def phone(page):
    yield from unfolded(page, PHONE)


def assert_what_is_cut_says_so(page):
    page.evaluate(NEXT_FRAME)
    assert page.locator("article :is(table, pre)").evaluate_all(MISLEADING) == []
    assert page.locator("article table.table td").evaluate_all(NAMELESS_CELLS) == []


def test_every_formula_is_typeset(page):
    assert page.locator(MISTYPESET).all_text_contents() == []
    assert page.evaluate(RAW_TEX) == []


def test_a_solution_is_folded_and_shows_its_answer_once(page, path):
    assert page.locator("#exercises .cell_input", has_text="Markdown(").count() == 0
    assert parsed(path).select(".tag_solution details[open]") == []
    page.locator(".tag_solution details[open]").evaluate_all(FOLD, False)
    solutions = page.locator(".tag_solution").all()
    assert len(solutions) >= 2 or path not in CHAPTERS
    for solution in solutions:
        answer, fold = solution.locator(".cell_output"), solution.locator("summary")
        expect(answer).to_be_hidden()
        expect(fold).to_have_accessible_name("Show the solution")
        fold.evaluate(TAP)
        expect(answer).to_be_visible()
        assert solution.locator(".cell_input").count() == 0
        assert "IPython.core" not in answer.inner_text()
        fold.evaluate(TAP)


def test_no_formula_has_a_scrollbar_and_each_keeps_its_mathml(desk):
    assert desk.locator("article .math, article mjx-container").evaluate_all(SCROLLING) == []
    assert desk.locator("mjx-assistive-mml math").count() == desk.locator("mjx-container").count()


def test_the_tab_key_passes_over_formulas(page):
    stops = "formulas => formulas.filter(e => e.tabIndex >= 0).length"
    assert page.locator("article .math, article mjx-container").evaluate_all(stops) == 0


def test_a_slider_or_the_live_figure_is_a_few_keys_from_the_top_of_the_page(page):
    controls = page.locator(".cbai-slider input, figure:has(.playground)")
    for at, control in enumerate(controls.all()):
        page.locator("#pst-skip-link a").focus()
        for key in ["Tab"] * (at + 1) + ["Enter"]:
            page.keyboard.press(key)
        expect(control).to_be_focused()
        expect(control).to_be_in_viewport()


def test_code_needs_no_scrolling_at_a_desk(desk):
    assert desk.locator("article .highlight, article .highlight pre").evaluate_all(SCROLLING) == []
    assert all(columns >= 100 for columns in desk.locator(".cell_input pre").evaluate_all(COLUMNS))


def test_every_slider_changes_its_picture_and_names_its_stop(page):
    for box in page.locator(".cbai-slider").all():
        control, stop, seen = box.locator("input"), box.locator("output"), []
        assert control.get_attribute("aria-valuetext") == stop.text_content()
        control.press("Home")
        for _ in range(int(control.get_attribute("max")) + 1):
            [picture] = box.locator("img:visible").all()
            seen.append((picture.get_attribute("src"), stop.text_content()))
            assert control.get_attribute("aria-valuetext") == stop.text_content()
            control.press("ArrowRight")
        assert all(a[0] != b[0] and a[1] != b[1] for a, b in zip(seen, seen[1:]))
        assert len(seen) > 1


def test_every_picture_loads_and_is_described(page):
    faulty = """images => images.filter(i => !i.naturalWidth || i.alt.length < 30
        || !i.closest('figure')?.querySelector('figcaption')).map(i => i.alt)"""
    assert page.locator("article img").evaluate_all(faulty) == []


def test_no_table_or_output_hides_a_column_at_a_desk(desk):
    assert_what_is_cut_says_so(desk)


def test_no_table_or_output_hides_a_column_on_a_phone(phone):
    assert_what_is_cut_says_so(phone)


def test_every_formula_is_whole_and_legible_on_a_phone(phone):
    assert phone.locator("article .math").evaluate_all(CUT_FORMULAS) == []
    assert phone.locator("article div.math mjx-math").evaluate_all(SMALLEST_FONT) >= 15


def test_no_line_begins_with_a_formulas_punctuation(phone):
    assert phone.locator("article span.math").evaluate_all(STRANDED_PUNCTUATION) == []


def test_nothing_overflows_at_phone_width(phone):
    assert phone.evaluate("(e => e.scrollWidth - e.clientWidth)(document.documentElement)") == 0
    assert phone.evaluate(OVERFLOWING) == []


def test_every_picture_can_be_enlarged_on_a_phone(phone):
    for figure in phone.locator("article figure:has(img)").all():
        picture = figure.locator("img:visible").first
        figure.get_by_role("button", name="Enlarge").evaluate(TAP)
        assert picture.bounding_box()["width"] >= 2 * PHONE["width"]
        assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        figure.get_by_role("button", name="Shrink").evaluate(TAP)
        assert picture.bounding_box()["width"] <= PHONE["width"]


def test_the_contents_open_on_a_phone(phone):
    phone.locator(".primary-toggle:visible").first.click()
    phone.locator(".bd-docs-nav a:visible").first.click(trial=True)
    assert phone.locator(".bd-docs-nav a:visible").count() >= len(PAGES) - 1


@pytest.mark.parametrize("path", CHAPTERS[:1], ids=stem, indirect=True)
def test_the_drawer_gives_way_to_the_chosen_section_on_a_phone(phone):
    phone.locator(".secondary-toggle:visible").first.click()
    phone.locator("dialog[open] a[href='#exercises']").click()
    expect(phone.locator("dialog[open]")).to_have_count(0)
    expect(phone.locator("#exercises > h2")).to_be_in_viewport()


@pytest.mark.parametrize("each", PAGES, ids=stem)
def test_only_a_page_with_the_live_figure_loads_it(each):
    page = parsed(each)
    files = page.select("script[src*='/playground/'], link[href*='/playground/']")
    loaded = {Path(urlsplit(file.get("src") or file["href"]).path).name for file in files}
    needed = {file.name for file in ROOT.glob("book/_static/playground/*.*s")}
    assert loaded == (needed if page.select(".cell[class*=tag_playground-]") else set())


@pytest.mark.parametrize("chapter", CHAPTERS, ids=stem)
def test_no_figure_is_missing(chapter):
    for cell in json.loads(SOURCE_OF[chapter].read_bytes())["cells"]:
        if name := cell["metadata"].get("mystnb", {}).get("figure", {}).get("name"):
            assert parsed(chapter).select(f"figure#{name.replace('_', '-').lower()} img"), name


def test_at_least_six_chapters_have_a_slider():
    assert sum(bool(parsed(chapter).select(".cbai-slider")) for chapter in CHAPTERS) >= 6

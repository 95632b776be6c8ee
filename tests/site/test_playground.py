"""The live figure and the front page. Run by `make pages`.

The controls are used as a reader would use them, and what they show is compared with the package.
The pages run on a clock that the tests advance, so nothing here is timed.
"""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

import cbai
from tests.site.built import CHAPTERS, DESK, SITE, SOURCE_OF, parsed
from tests.site.conftest import PATIENCE
from tests.site.test_playground_mathematics import in_package, pairs_of_claims

WELCOME = SITE / "book/welcome.html"
PAGE_OF = {
    "whole": WELCOME,
    "bound": SITE / "book/02_lower_bound.html",
    "dual": SITE / "book/04_dual.html",
    "run": SITE / "book/05_decomposition.html",
}
SMALL_PHONE = {"width": 360, "height": 800}
SEEDED = "{ let state = 12345; Math.random = () => (state = state * 16807 % 2147483647) / 2**31; }"


@contextmanager
def opened(browser, view, **options):
    """A page without its formulas, which are slow to typeset, and with its clock stopped."""
    page, errors = browser.new_page(**{"viewport": DESK} | options), []
    page.route(re.compile("^http|mathjax"), lambda route: route.abort())
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.set_default_timeout(PATIENCE)
    page.add_init_script(SEEDED)
    page.clock.install(time=0)
    page.goto(PAGE_OF[view].as_uri())
    page.clock.pause_at(3600)
    yield page
    page.close()
    assert not [error for error in errors if "playground" in error]


@pytest.fixture(scope="module")
def welcome(browser):
    with opened(browser, "whole") as page:
        yield page


@pytest.fixture
def page(welcome):
    welcome.emulate_media(reduced_motion="reduce")
    press(welcome, "Restore doses")
    return welcome


@pytest.fixture
def first(welcome):
    """The instance that the figure starts from."""
    return welcome.evaluate("Playground.firstInstance()")


# The controls


def press(page, name):
    page.locator(".playground").get_by_role("button", name=name).press("Enter")


def handle(page, name):
    return page.locator(".playground").get_by_role("slider", name=name).first


def centre(page, name):
    box = handle(page, name).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def swipe(page, start, end, steps=5):
    screen = page.context.new_cdp_session(page)
    for at, (x, y) in enumerate(np.linspace(start, end, steps + 1)):
        kind = "touchMove" if at else "touchStart"
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def show_the_planes(page):
    page.locator(".planes").evaluate(
        "e => e.scrollIntoView({block: 'center', behavior: 'instant'})"
    )


def text(page, kind):
    return page.locator(f".playground .{kind}").all_inner_texts()


def column(page, number):
    cells = page.locator(f".playground td:nth-of-type({number})").all_inner_texts()
    return np.array([float(re.sub("[%<,↓↑]", "", cell)) for cell in cells])


def samples(page):
    return [int(re.sub(r"\D", "", value)) for value in text(page, "lane-value")]


def assert_shows_the_bound_of(page, instance):
    truth = in_package(instance)
    bound = cbai.lower_bound(truth)
    [headline] = text(page, "headline")
    assert float(headline.removeprefix("H* = ")) == pytest.approx(bound.value, rel=0.005)
    np.testing.assert_allclose(column(page, 1), 100 * bound.weights.ravel(), atol=1)
    np.testing.assert_allclose(
        column(page, 2)[pairs_of_claims(truth)], bound.multipliers, atol=0.01
    )
    answers = [
        "no safe dose" if i is None else f"dose {i + 1} is best" for i in truth.best.values()
    ]
    assert text(page, "plane-title b") == answers


def test_the_mouse_drags_an_arm_and_the_limit(page, first):
    show_the_planes(page)
    assert_shows_the_bound_of(page, first)
    # Doses 1 and 4 at age 30 are 2.4 apart in harm, and 2.5 in relief.
    unit = (centre(page, "dose 4 at age 30") - centre(page, "dose 1 at age 30")) / [2.4, 2.5]
    for name, shift in [("dose 2 at age 30", [0.2, 1.3]), ("limit", [-1.4, 0])]:
        start = centre(page, name)
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*start + unit * shift, steps=3)
        page.mouse.up()
        page.mouse.move(*start)  # Let go, it stays where it is.
        if name == "limit":
            first["limit"] = 0.6
        else:
            first["means"][0][1] = {"f": 3.5, "g": 1.0}
        assert_shows_the_bound_of(page, first)
    assert "Where no dose is safe" in text(page, "message")[0]


def test_the_keyboard_reaches_a_tie_and_the_limit_and_is_told_why_they_are_hard(page, first):
    status = page.locator(".playground").get_by_role("status")
    handle(page, "limit on harm").focus()
    for key in ["Tab"] * 2 + ["ArrowUp"] * 8:
        page.keyboard.press(key)
    expect(handle(page, "dose 2 at age 30")).to_be_focused()
    expect(page.locator(":focus")).to_have_attribute("aria-valuetext", "relief 2.6, harm 0.8")
    expect(status).to_contain_text("H* is infinite, because dose 3 at age 30 ties with dose 2")
    assert text(page, "headline") == ["H* = ∞"]
    assert text(page, "tables tbody th")[:3] == ["dose 1: worse", "dose 2: safe", "dose 3: tied"]

    page.keyboard.press("Shift+ArrowDown")
    first["means"][0][1]["f"] = 2.1
    assert_shows_the_bound_of(page, first)

    for key in ["Shift+ArrowLeft", "ArrowLeft", "ArrowLeft"]:
        handle(page, "limit on harm").press(key)
    expect(status).to_contain_text("dose 3 at age 30 is exactly on the limit")
    assert text(page, "tables tbody th")[2] == "dose 3: on the limit"


def test_a_finger_drags_an_arm_on_a_small_dark_phone_and_elsewhere_scrolls(browser):
    phone = {"viewport": SMALL_PHONE, "has_touch": True, "color_scheme": "dark"}
    with opened(browser, "whole", **phone) as page:
        show_the_planes(page)
        scrolled = page.evaluate("scrollY")
        start, best = centre(page, "dose 1 at age 30"), centre(page, "dose 3 at age 30")
        swipe(page, start, [start[0], best[1] + 3])  # A finger need not be exact.
        expect(page.locator(".message")).to_contain_text("dose 3 at age 30 ties with dose 1")
        assert page.evaluate("scrollY") == scrolled
        press(page, "Restore doses")
        show_the_planes(page)
        swipe(page, centre(page, "limit"), centre(page, "limit") + [60, 0])
        expect(page.locator(".plane-title b").first).to_have_text("dose 4 is best")
        assert_fits(page)

        ink = page.locator(".arm-name").first.evaluate("e => getComputedStyle(e).fill")
        assert min(map(int, re.findall(r"\d+", ink))) > 180
        empty = centre(page, "dose 1 at age 60") + [50, 20]
        swipe(page, empty, empty - [0, 120])
        assert page.evaluate("scrollY") > scrolled


def test_a_swipe_from_the_limit_scrolls_and_keeps_the_run(browser):
    with opened(browser, "whole", viewport={"width": 390, "height": 800}, has_touch=True) as page:
        press(page, "Step")
        show_the_planes(page)
        scrolled = page.evaluate("scrollY")
        start = centre(page, "limit") + [0, 70]  # No arm is near.
        swipe(page, start, start + [40, -150], steps=15)  # A thumb does not go straight up.
        assert page.evaluate("scrollY") > scrolled
        assert handle(page, "limit").get_attribute("aria-valuenow") == "2"
        assert text(page, "headline") == ["1 sample"]


def test_after_going_back_the_figure_shows_the_shares_that_are_chosen(browser):
    with opened(browser, "whole") as page:
        page.get_by_role("radio", name="Equal shares").check()
        page.locator("article a[href='reference/notation.html']").first.press("Enter")
        page.wait_for_url("**/notation.html")
        page.go_back()
        shows_equal_shares = len(set(column(page, 1))) == 1
        assert page.get_by_role("radio", name="Equal shares").is_checked() == shows_equal_shares


def assert_fits(page):
    spilling = """parts => parts.filter(e => e.scrollWidth > e.clientWidth + 1
        || e.getBoundingClientRect().right > innerWidth).map(e => e.textContent)"""
    parts = page.locator(".playground").locator("button, th, .gauge, .reading, .lane, .lane-name")
    assert parts.evaluate_all(spilling) == []


def test_a_run_can_be_stepped_paused_finished_and_reset(page, first):
    for _ in range(9):
        press(page, "Step")
    assert samples(page) == [9, 9]
    assert "Next dsr samples" in text(page, "message")[0]

    press(page, "Run")
    page.clock.run_for(2000)
    press(page, "Pause")
    paused = samples(page)
    page.clock.run_for(2000)
    press(page, "Step")
    assert samples(page) == [taken + 1 for taken in paused] and paused[0] > 20

    press(page, "Run")
    page.clock.run_for(20_000)
    outcomes = re.findall(r"stopped after ([\d,]+) samples", text(page, "message")[0])
    assert [int(taken.replace(",", "")) for taken in outcomes] == samples(page)
    for rule, taken in reversed(list(zip(["dsr", "Uniform"], samples(page)))):
        page.get_by_role("radio", name=rule).press("Space")
        assert column(page, 3).min() > np.log((1 + np.log(taken)) / 0.05) - 0.05
    [footnote] = text(page, "footnote")
    assert "stop at the heuristic threshold" in footnote and "default is the proven" in footnote

    press(page, "Run")
    page.clock.run_for(1500)
    assert 0 < max(samples(page)) < 30  # a new run
    press(page, "Reset")
    page.clock.run_for(1500)
    assert_shows_the_bound_of(page, first)


def test_moving_an_arm_ends_the_run_on_the_old_instance(page, first):
    press(page, "Run")
    page.clock.run_for(1500)
    handle(page, "dose 2 at age 30").press("Shift+ArrowDown")
    page.clock.run_for(1500)
    first["means"][0][1]["f"] = 1.7
    assert_shows_the_bound_of(page, first)


@pytest.mark.parametrize("motion, is_smooth", [("no-preference", True), ("reduce", False)])
def test_a_run_is_a_film_unless_the_reader_asks_for_less_motion(page, motion, is_smooth):
    page.emulate_media(reduced_motion=motion)
    press(page, "Run")
    pictures = set()
    for _ in range(6):
        page.clock.run_for(250)
        pictures.add(samples(page)[0])
    assert len(pictures) == (6 if is_smooth else 2)


# The chapters' views


def test_chapter_2_shows_each_claims_cost_and_alternative(browser, first):
    truth = in_package(first)
    with opened(browser, "bound", viewport=SMALL_PHONE) as page:
        assert "7 claims tie for weakest" in text(page, "message")[0]
        page.get_by_role("radio", name="Equal shares").press("Space")
        costs = 1 / cbai.gamma(truth, np.full((2, 4), 1 / 8))
        np.testing.assert_allclose(column(page, 2)[pairs_of_claims(truth)], costs, atol=0.05)
        assert "where arm 1 ties with arm 2." in text(page, "message")[0]
        press(page, "arm 3: worse, infeasible")
        assert "arm 3 ties with arm 1 and reaches the limit" in text(page, "message")[0]
        assert page.get_by_role("group", name="covariate 1").locator(".arrow").count() == 2
        assert_fits(page)


def test_chapter_4_closes_the_bracket(browser, first):
    truth = in_package(first)
    chi, weights, bound = cbai.chi(truth), np.full(8, 1 / 8), cbai.surrogate_bound(truth)
    with opened(browser, "dual", viewport=SMALL_PHONE) as page:
        for presses in range(3):
            press(page, "Improve")  # The figure opens at the best weights, so the first restarts.
            assert ("starts again" in text(page, "message")[0]) == (presses == 0)
            costs = 2 * chi @ (1 / cbai.dual_weights(weights, chi))
            bracket = [2 * cbai.dual_objective(weights, chi) ** 2, costs.max()]
            assert [*map(float, text(page, "lane-value"))] == pytest.approx(bracket, rel=0.005)
            weights = weights * costs / (weights @ costs)
        press(page, "Equal weights")
        assert set(column(page, 1)) == {0.13}
        press(page, "Best weights")
        assert text(page, "lane-value") == [f"{bound.value:.1f}"] * 2
        assert_fits(page)
        for _ in range(8):
            handle(page, "arm 1 of covariate 0").press("ArrowUp")
        assert text(page, "headline") == ["U* = ∞"]


def test_chapter_5_runs_and_shows_the_numbers_of_the_chosen_rule(browser):
    with opened(browser, "run", viewport=SMALL_PHONE, reduced_motion="reduce") as page:
        assert samples(page) == [0, 0]
        press(page, "Run")
        page.clock.run_for(4000)
        assert page.locator(".playground .estimate").count() == 8
        assert_fits(page)
        of_dsr = column(page, 3)
        assert column(page, 1).sum() == samples(page)[0] and np.ptp(column(page, 1)) > 1
        page.get_by_role("radio", name="Uniform").press("Space")
        assert column(page, 1).sum() == samples(page)[1] and np.ptp(column(page, 1)) <= 1
        assert set(text(page, "tables td:nth-of-type(2)")) == {"–"}  # It has no weights.
        assert (column(page, 3) != of_dsr).any()
        press(page, "Reset")
        assert samples(page) == [0, 0]


# The page round the figure


@pytest.mark.parametrize("view", PAGE_OF)
def test_the_still_picture_is_of_the_same_instance(first, view):
    source = SOURCE_OF[PAGE_OF[view]].read_text(encoding="utf-8").replace('\\"', '"')
    for name in "fg":
        assert (
            f'"{name}": {[[float(arm[name]) for arm in arms] for arms in first["means"]]}' in source
        )
    assert f'"g <= {first["limit"]}"' in source
    assert parsed(PAGE_OF[view]).select(f".tag_playground-{view} figure img")


def test_the_picture_stands_in_without_scripts_and_gives_way_with_them(browser, welcome):
    still = browser.new_page(java_script_enabled=False)
    still.route(re.compile("^http"), lambda route: route.abort())
    still.goto(WELCOME.as_uri(), timeout=PATIENCE)
    expect(still.locator("#fig-welcome img")).to_be_visible()
    still.close()
    assert welcome.locator("#fig-welcome").locator("img, .enlarge").count() == 0
    expect(welcome.locator("#fig-welcome figcaption")).to_be_visible()


def test_the_routes_list_every_chapter_once_under_its_name_in_the_menu():
    def links(selector):
        found = parsed(WELCOME).select(f"{selector} a[href]")
        return sorted((link["href"], " ".join(link.get_text().split())) for link in found)

    menu = [link for link in links(".bd-docs-nav") if link[0][:2].isdigit()]
    assert links("#three-routes td:first-child") == menu
    assert len(menu) == len(CHAPTERS)

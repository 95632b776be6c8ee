import dataclasses
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import cbai
from tests._results.cases import PAGES, SHOP, by_day, ramp, shop_days, sixty_arms, totals
from tests.cases import LIMITED, exactly, misfit


class Page(HTMLParser):
    def __init__(self, result, path, **options):
        super().__init__()
        result.to_html(path, **options)
        self.tags = []
        self.attributes = []
        self.text = ""
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def words(self, start="<body>", end="</body>"):
        """What a reader sees between two marks of the source."""
        part = self.source.split(start)[1].split(end)[0]
        return " ".join(re.sub("<[^>]*>", "", part).split())

    @property
    def top_box(self):
        return self.words('id="decision">', "</section>")

    @property
    def pictures(self):
        return self.tags.count("img") + self.tags.count("svg")


def test_the_page_holds_the_whole_answer_and_needs_nothing_else(tmp_path):
    problem = LIMITED.replace(arms=["Plain", "Bold", "Pushy"], covariates=["Norway", "Chile"])
    instance = cbai.Instance(problem, {"f": [0, 1, 2], "g": [[-1, -1, 1], [1, 1, 1]]})
    result = cbai.identify(problem, instance.sample, 0.02, rng=0)
    page = Page(result, tmp_path / "answer.html")
    assert [path.name for path in tmp_path.iterdir()] == ["answer.html"]
    for words in (*problem.arms, *problem.covariates, "no feasible arm", "exact", "independent"):
        assert words.lower() in page.text.lower()
    assert re.search(r"0\.02\b|\b2 ?%|\b98 ?%", page.text)
    assert "table" in page.tags and page.tags.count("tr") > 6 and page.pictures >= 1
    links = [value for name, value in page.attributes if name in ("src", "href", "xlink:href")]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert "@import" not in page.source and not re.search(r"url\(['\"]?(http|//)", page.source)
    assert "utf-8" in page.source[:1024].lower()


def test_labels_stay_text_on_the_page(tmp_path):
    arms = ["<script>alert(1)</script>", '"><blink onclick="x">', r"$\frac$ &amp; δ"]
    metric = "<marquee>gain"
    covariate = "</title></table><marquee>"
    limit = "&lt;b <= control + 99"
    title = "<blink>T"
    problem = cbai.Problem(
        arms, [covariate], maximize=metric, control=arms[0], constraints=[limit], sigma=1
    )
    instance = cbai.Instance(problem, {metric: [0, 3, 6], "&lt;b": [0, 0, 0]})
    result = cbai.identify(problem, instance.sample, rng=0)
    result = dataclasses.replace(result, notes=("<script>",))
    withheld = Page(dataclasses.replace(result, withheld=("<script>",)), tmp_path / "answer.html")
    assert "script" not in withheld.tags and "<script>" in withheld.text
    page = Page(result, tmp_path / "answer.html", title=title)
    assert not {"script", "blink", "marquee"} & set(page.tags)
    assert "onclick" not in dict(page.attributes)
    assert all(label in page.text for label in (*arms, metric, covariate, title, "&lt;b"))
    assert "&lt;script" not in page.text  # nor are they escaped twice


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: cbai.Study(LIMITED).result(), "no results"),
        (lambda: exactly().result(), "meets every limit"),
        (lambda: exactly(LIMITED.replace(sigma=None), f=(0, 1, 1)).result(), "approximate"),
        (misfit, "does not fit"),
    ],
    ids=["no data", "a close call", "estimated noise", "a misfit"],
)
def test_the_page_is_as_plain_about_what_is_not_known(make, words, tmp_path):
    result = make()
    page = Page(result, tmp_path / "answer.html")
    assert words in page.text and all(note in page.text for note in result.notes)


def test_a_page_that_cannot_be_written_says_where(tmp_path):
    with pytest.raises((cbai.InputError, OSError), match="missing"):
        exactly().result().to_html(str(tmp_path / "missing" / "answer.html"))


def test_the_top_box_says_what_to_do_in_each_group_and_why(tmp_path):
    countries = {
        "Germany": shop_days(-0.008),
        "Brazil": shop_days(0.004, PAGES | {"video": (0.12, 0.1)}),
        "Norway": shop_days(0, PAGES | {"video": (0.1, 0.1)}, visitors=1000),
    }
    days = pd.concat(table.assign(covariate=name) for name, table in countries.items())
    result = by_day(days, SHOP.replace(covariates=countries))
    page = Page(result, tmp_path / "page.html", title="Checkout test")
    germany, brazil, norway, promise = re.split("Brazil: |Norway: |How sure", page.top_box)
    assert germany.startswith("Germany: ship video.") and "+23% relative" in germany
    assert re.search(r"10\.80?% against 8\.80?%, a difference of \+2\.00? points", germany)
    assert brazil.startswith("ship compact.") and "video does better on bought" in brazil
    assert re.search(r"at \+5\.00? points .* with current; the limit is at most \+2 p", brazil)
    assert "keep testing" in norway and "more days" in norway and "decide now: choose" in norway
    assert "95% confident that the decisions given are right" in promise
    assert "from 2026-03-01 to 2026-03-10" in page.words()
    assert "<title>Checkout test</title>" in page.source and "<h1>Checkout test" in page.source
    assert not re.search(r"sigma|tolerance|[-+]0\.0+\b", page.words())


def test_one_group_has_no_name(tmp_path):
    result = by_day(shop_days(pages=PAGES | {"current": (0.2, 0.05)}))
    page = Page(result, tmp_path / "page.html")
    assert page.top_box.startswith("Keep current.") and not re.search(r"\ball\b", page.words())


def test_many_arms_are_folded_behind_the_answer_and_its_closest_rivals(tmp_path):
    page = Page(sixty_arms(), tmp_path / "page.html")
    assert "ahead of arm12: 20.00 against 19.00" in page.top_box and "arm05" in page.top_box
    unfolded = re.findall(r"<td><bdi>(arm\d\d)<", page.source.split("<details>")[0])
    assert unfolded == ["arm37", "arm12", "arm50", "arm59", "arm58", "arm57"]
    assert len(set(re.findall(r"<td><bdi>(arm\d\d)<", page.source))) == 60


def test_a_bar_on_the_page_crosses_a_limit_that_is_not_yet_shown_to_be_met(tmp_path):
    for visitors, shown in ((500, False), (4000, True)):
        result = by_day(shop_days(pages=PAGES | {"compact": (0.05, 0.04)}, visitors=visitors))
        source = Page(result, tmp_path / "page.html").source
        chart = source.split("<h3><bdi>slow")[1].split("</svg>")[0]
        limit, end = map(float, re.findall(r'x2="([\d.]+)%"', chart))
        assert "video" in chart and (end < limit) == (": meets it" in chart) == shown


def test_an_arm_passed_over_for_a_margin_is_left_out_of_the_promise(tmp_path):
    pages = {"current": (0.1, 0.05), "compact": (0.11, 0.045), "video": (0.13, 0.068)}
    result = totals(200_000, pages, tolerance={"bought": 0.005, "slow": 0.01})
    top = Page(result, tmp_path / "page.html").top_box
    assert top.startswith("Ship compact.") and "video does better on bought (13.00%)" in top
    assert "because of the margin that was set. It is not shown to break the limit" in top
    assert "up to 0.5 points on bought" in top and "less than 1 point to spare on slow" in top
    assert re.search("at worst 0.5 points behind any .* 1 point to spare on slow", str(result))


@pytest.mark.parametrize("slow", [0.062, 0.057], ids=["old leads", "new leads"])
def test_an_arm_that_sells_more_but_may_be_too_slow_is_said_to(slow, tmp_path):
    result = totals(20_000, {"old": (0.05, 0.04), "new": (0.07, slow)})
    top = Page(result, tmp_path / "page.html").top_box
    for text in (top, str(result)):
        assert "new is ahead of old on bought, but may break the limit on slow" in text
        assert f"on slow it is at +{100 * slow - 4:.1f} points" in text
        assert "old is ahead" not in text
    assert "decide now: keep old" in top
    assert ("If it turns out that new meets the limit, old is at worst" in top) == (slow > 0.06)


def test_under_drift_each_limit_stands_beside_the_figure_that_it_is_on(tmp_path):
    result = ramp()
    page = Page(result, tmp_path / "page.html")
    own_average = 4.5 + 0.3 * np.average(range(10), weights=np.repeat([5, 10, 25, 50, 90], 2))
    for text in (page.top_box, str(result)):
        assert re.search(
            r"\+0\.50 points \(.*?\) compared with old; the limit is at most \+2", text
        )
        assert re.search(rf"averaged {own_average:.2f}% \(.*?\) while it ran; .* most 7%", text)
    assert set(re.findall(r"at most ([-+]?[\d.]+)", page.words())) == {"+2", "7", "0.05"}
    assert "slow has been drifting" in page.top_box
    assert "drift" not in Page(by_day(shop_days(slowing=0.004)), tmp_path / "page.html").top_box


def test_a_drifting_limit_is_in_the_headline_with_the_latest_figure_of_the_choice_alone(tmp_path):
    page = Page(ramp(), tmp_path / "page.html")
    assert page.top_box.startswith("Check slow before you ship new: the limit holds on the average")
    assert "(2026-03-11), new was at 7.20% on slow, past the limit" in page.top_box
    assert "4.96%" not in page.words()  # old's average, which is mostly of the early days
    assert "+40% relative" not in page.words()  # and the limit as a share of that average
    assert "(2026-03-09), new was at 6.60% on slow\n" in str(ramp(days=8))


def test_a_table_without_periods_is_only_assumed_to_have_run_side_by_side(tmp_path):
    pooled = Page(totals(20_000, PAGES), tmp_path / "page.html").words()
    assert "assumed that the options ran side by side" in pooled and "covers one look" in pooled
    dated = Page(ramp(), tmp_path / "page.html").words()
    assert "only within the same dates" in dated and "one look" not in dated


def test_an_arm_inside_a_limit_is_rejected_for_its_margin_in_the_pages_units(tmp_path):
    pages = {"old": (0.1, 0.06), "new": (0.11, 0.0485)}
    result = totals(200_000, pages, ["slow <= 5%"], tolerance={"slow": 0.01})
    page = Page(result, tmp_path / "page.html")
    assert "No option meets the limit with 1 point to spare on slow" in page.top_box
    for text in (page.words(), str(result)):
        assert "margin of 1 point to spare" in text and "0.01" not in text


def test_an_arm_that_breaks_a_limit_is_no_rival(tmp_path):
    pages = {"a": (0.1, 0.03), "c": (0.2, 0.08), "b": (0.11, 0.07)}
    page = Page(totals(200_000, pages, ["slow <= 5%"], control=None), tmp_path / "page.html")
    assert "difference" not in page.top_box and "c does better" in page.top_box
    assert re.findall("<td><bdi>(.)<", page.source) == ["a", "b", "c"]


def test_an_undecided_page_leads_with_what_is_left(tmp_path):
    def top_box(womens):
        pages = {"none": (0.05, 0.04), "mens": (0.1, 0.04), "womens": (womens, 0.04)}
        return Page(totals(20_000, pages), tmp_path / "page.html").top_box

    race = top_box(0.094)
    assert race.startswith("The choice is down to mens or womens; which one is still open.")
    assert "+100% relative" in race and "more samples" in race
    tie = top_box(0.0998)
    assert tie.startswith("The choice is down to mens or womens, which are too close to tell apart")
    assert "more samples" not in tie and re.search(r"choose mens.*at worst [\d.]+ points", tie)


def test_labels_cannot_reorder_the_figures_beside_them(tmp_path):
    result = totals(200_000, {"ישן": (0.05, 0.04), "חדש": (0.07, 0.04), "x\u202e": (0.06, 0.04)})
    page = Page(result, tmp_path / "page.html")
    for text in (page.source, str(result), result._repr_html_()):
        unisolated = re.sub("<bdi>.*?</bdi>|\u200e.*?\u200e", "", text)
        assert "חדש" in text and not re.search("[א-ת]", unisolated) and "\u202e" not in text

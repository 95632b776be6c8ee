import dataclasses
import re
from html.parser import HTMLParser

import pandas as pd
import pytest

import cbai
from tests._results.cases import PAGES, SHOP, by_day, shop_days, sixty_arms
from tests.cases import LIMITED, exactly, misfit


class Page(HTMLParser):
    def __init__(self, result, path, **options):
        super().__init__()
        result.to_html(path, **options)
        self.tags, self.attributes, self.text = [], [], ""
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
    metric, covariate = "<marquee>gain", "</title></table><marquee>"
    limit, title = "&lt;b <= control + 99", "<blink>T"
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
        (lambda: cbai.Study(LIMITED).result(), "undecided"),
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
    assert re.search(r"10\.80?% against 8\.80?% for current: \+2\.00? points", germany)
    assert brazil.startswith("ship compact.") and "video looks better on bought" in brazil
    assert re.search(r"its slow is 10\.00?%, and must be at most 7\.00?%", brazil)
    assert "keep testing" in norway and "more days" in norway and "decide now: choose" in norway
    assert "highest bought, within the limits on slow, is at most 5%" in promise
    assert "10 days, from 2026-03-01 to 2026-03-10" in page.words()
    assert "<title>Checkout test</title>" in page.source and "<h1>Checkout test" in page.source
    assert not re.search(r"sigma|tolerance|[-+]0\.0+\b", page.words())


def test_one_group_has_no_name(tmp_path):
    result = by_day(shop_days(pages=PAGES | {"current": (0.2, 0.05)}))
    page = Page(result, tmp_path / "page.html")
    assert page.top_box.startswith("Keep current.") and not re.search(r"\ball\b", page.words())


def test_many_arms_are_folded_behind_the_answer_and_its_closest_rivals(tmp_path):
    page = Page(sixty_arms(), tmp_path / "page.html")
    assert "arm37 has 20.00 against 19.00 for arm12" in page.top_box and "arm05" in page.top_box
    unfolded = re.findall(r"<td>(arm\d\d)</td>", page.source.split("<details>")[0])
    assert unfolded == ["arm37", "arm12", "arm50", "arm59", "arm58", "arm57"]
    assert len(set(re.findall(r"<td>(arm\d\d)</td>", page.source))) == 60


def test_a_bar_on_the_page_crosses_a_limit_that_is_not_yet_shown_to_be_met(tmp_path):
    for visitors, shown in ((500, False), (4000, True)):
        result = by_day(shop_days(pages=PAGES | {"compact": (0.05, 0.04)}, visitors=visitors))
        chart = Page(result, tmp_path / "page.html").source.split("<h3>slow")[1].split("</svg>")[0]
        limit, end = map(float, re.findall(r'x2="([\d.]+)%"', chart))
        assert "video" in chart and (end < limit) == (": within" in chart) == shown

"""A withheld result names no arm as the answer, however it is shown."""

import re

import numpy as np
import pytest

import cbai
from tests._results.cases import SHOP, shop_days
from tests.drivers import assert_withheld, told


@pytest.fixture(scope="module")
def result():
    days = shop_days().head(12)
    assert told(SHOP, days, count="n", period="day").result().best == {"all": "video"}
    shares = {"current": 1.1, "compact": 1, "video": 1}
    return told(SHOP, days, count="n", period="day", shares=shares).result()


def test_only_estimates_remain(result):
    assert_withheld(result, "sample ratio mismatch")
    assert result.leaders == {"all": "video"} and result.close_calls == {}
    assert set(result.table.status) == {"open"}
    assert np.allclose(result.table.bought, [0.10, 0.11, 0.12])
    assert (result.differences.low == -1).all() and (result.differences.high == 1).all()


def test_the_text_and_the_report_give_the_reason_and_not_the_leader(result, tmp_path):
    result.to_html(tmp_path / "page.html")
    for text in (str(result), result._repr_html_(), (tmp_path / "page.html").read_text()):
        assert "sample ratio mismatch" in text and "withheld" in text.lower()
        assert "video" not in text and "Certified" not in text
        assert not re.search("delta|risk|[Gg]uarantee|at worst", text)


@pytest.mark.parametrize("plot", [cbai.plot_tradeoff, cbai.plot_allocation, cbai.plot_progress])
def test_each_plot_says_so_and_rings_no_arm(result, plot):
    ax = plot(result)
    assert "withheld" in ax.get_title()
    assert all(line.get_markersize() < 17 for line in ax.lines)


def test_the_report_keeps_the_arguments_for_the_analyst(result, tmp_path):
    result.to_html(tmp_path / "page.html")
    for_anyone, for_the_analyst = (tmp_path / "page.html").read_text().split("For the analyst")
    assert "were expected" in for_anyone and "shares=" not in for_anyone
    assert "shares=" in for_the_analyst

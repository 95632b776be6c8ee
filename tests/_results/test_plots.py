import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cbai
from tests._results.cases import PAGES, SHOP, by_day, ramp, shop_days
from tests.drivers import told
from tests.helpers import gaussian


@pytest.mark.parametrize("plot", [cbai.plot_tradeoff, cbai.plot_allocation, cbai.plot_progress])
def test_labels_stay_text_in_plots(result, plot):
    ax = plt.subplots()[1]
    assert plot(result, ax=ax) is ax and ax.get_xlabel() and ax.get_ylabel()
    ax.figure.canvas.draw()  # It raises if any of these labels is parsed as mathematics.
    if plot is not cbai.plot_progress:
        assert ax.get_legend().get_texts()[3].get_text().startswith("_control")


def test_plots_show_the_tables_numbers(result):
    assert [bar.get_height() for bar in cbai.plot_allocation(result).patches] == list(
        result.table.n
    )
    drawn = [list(line.get_xdata()) for line in cbai.plot_tradeoff(result).lines]
    assert drawn[0] == pytest.approx(result.table.loc[0, ["$ a^ $_low", "$ a^ $_high"]].tolist())
    assert cbai.plot_progress(result).lines[0].get_ydata()[-1] >= 1
    assert result.path.samples[-1] == result.samples and result.path.progress[-2, 0] < 1


def test_editing_the_table_does_not_move_the_bars():
    result = by_day(shop_days())
    result.table["n"] = result.table.n // 1000
    heights = [bar.get_height() for bar in cbai.plot_allocation(result).patches]
    assert heights == [80_000, 80_000, 200_000]


def test_large_and_unconstrained_problems_plot():
    instance = gaussian(np.arange(600).reshape(30, 20) * 3.0)
    result = cbai.identify(instance.problem, instance.sample, rng=0)
    assert cbai.plot_allocation(result).images[0].get_array().sum() == result.samples
    assert cbai.plot_tradeoff(result, 29).get_title() == "29: 19"
    assert "10 more covariates" in str(result)


def test_under_falling_sales_the_winner_is_drawn_highest():
    ax = cbai.plot_tradeoff(by_day(shop_days(-0.008)))
    heights = [line.get_ydata()[0] for line in ax.lines if line.get_markersize() == 8]
    assert heights == pytest.approx([0.088, 0.098, 0.108])


@pytest.mark.parametrize(
    "limits",
    [["slow <= control + 2 points"], ["slow <= 1.4 * control"], [*SHOP.constraints, "slow <= 9%"]],
    ids=["added", "multiplied", "beside a fixed limit"],
)
def test_a_bar_is_inside_a_limit_on_the_control_just_when_it_is_shown_to_meet_it(limits):
    shown = []
    for visitors in (500, 4000):
        days = shop_days(pages=PAGES | {"compact": (0.05, 0.04)}, visitors=visitors)
        result = by_day(days, SHOP.replace(constraints=limits))
        lines = cbai.plot_tradeoff(result).lines
        bar = next(line for line in lines if line.get_color() == "#009E73")  # the video's
        shown.append("not yet shown to meet" not in result.table.reason[2])
        assert result.table.slow_high[2] < 0.07  # Its own bounds alone would mislead.
        assert (max(bar.get_xdata()) < 0.07) == shown[-1]
    assert shown == [False, True]


def test_rates_are_in_percent():
    ax = cbai.plot_tradeoff(by_day(shop_days()))
    ax.figure.canvas.draw()
    assert all(
        tick.get_text().endswith("%") for tick in ax.get_xticklabels() + ax.get_yticklabels()
    )


def test_under_drift_a_bar_stands_only_beside_the_limit_that_it_is_on():
    lines = cbai.plot_tradeoff(ramp()).lines
    assert [line.get_xdata()[0] for line in lines if line.get_linestyle() == "--"] == [0.07]
    drawn = [line.get_xdata()[0] for line in lines if line.get_markersize() == 8]
    assert drawn == pytest.approx(ramp().table.slow.tolist())


def test_of_many_arms_the_contenders_are_framed_and_the_rest_draw_no_bounds():
    f = np.r_[10, 9.99, 9.98, 9.9, 9.8, 9.7, -np.arange(102) * 10.0]
    rows = {"arm": range(108), "n": [4000] * 6 + [2] * 102, "f": f, "g": 1.0, "f_sd": 1, "g_sd": 1}
    problem = cbai.Problem(range(108), maximize="f", constraints=["g <= 1.5"], sigma=1)
    ax = cbai.plot_tradeoff(told(problem, pd.DataFrame(rows), count="n").result())
    bottom, top = ax.get_ylim()
    assert 9 < bottom < 9.7 and 10 < top < 11
    assert not [line for line in ax.lines if line.get_linestyle() == ":"]
    assert ax.get_legend().get_texts()[-1].get_text() == "102 more arms, 0 in view"


def test_many_arms_without_bounds_are_not_crossed_by_lines():
    rows = {"arm": [*range(108)] * 2, "f": np.arange(216), "g": np.sqrt(np.arange(216))}
    problem = cbai.Problem(range(108), maximize="f", constraints=["g <= 20"])
    ax = cbai.plot_tradeoff(told(problem, pd.DataFrame(rows)).result())
    assert not [line for line in ax.lines if line.get_linestyle() == ":"]
    assert ax.get_legend().get_texts()[0].get_text() == "96 (open), lacks a bound"

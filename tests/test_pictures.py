import matplotlib.pyplot as plt
import numpy as np
import pytest

import cbai
from tests.helpers import gaussian

ARMS = ["<b>bold</b>", r"$\frac$", "=1+1", "_control"]


@pytest.fixture(scope="module")
def result():
    problem = cbai.Problem(ARMS, ["$x^$"], maximize="$_$", constraints=["$ a^ $ <= 1"], sigma=1)
    instance = cbai.Instance(problem, {"$_$": [3, 2, 1, 0], "$ a^ $": [2, 0, 0, 0]})
    return cbai.identify(problem, instance.sample, rng=0)


def test_labels_stay_text_in_notebook_output(result):
    plan = cbai.Study(result.problem).ask()
    for shown in (result, result.table, result.table.head(2), plan):
        markup = shown._repr_html_()
        assert "<b>" not in markup and "&lt;b&gt;bold" in markup
        assert "$" not in markup.replace("<span>$</span>", "")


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
    assert result.table.loc[0, ["$ a^ $_low", "$ a^ $_high"]].tolist() in drawn
    assert cbai.plot_progress(result).lines[0].get_ydata()[-1] >= 1
    assert result.path.samples[-1] == result.samples and result.path.progress[-2, 0] < 1


def test_large_and_unconstrained_problems_plot():
    instance = gaussian(np.arange(600).reshape(30, 20) * 3.0)
    result = cbai.identify(instance.problem, instance.sample, rng=0)
    assert cbai.plot_allocation(result).images[0].get_array().sum() == result.samples
    assert cbai.plot_tradeoff(result, 29).get_title() == "29: 19"
    assert "10 more covariates" in str(result)


def draw(value):
    figure, ax = plt.subplots()
    ax.plot([0, 1], [0, 1 / value])
    return figure


def test_a_live_slider_redraws():
    control, picture, _ = cbai.slider(draw, [1, 2], label="x", caption="y").children
    before = bytes(picture.value)
    control.value = 2
    assert bytes(picture.value) != before


def test_a_static_slider_holds_every_frame_and_hides_no_error(monkeypatch):
    monkeypatch.setenv("CBAI_STATIC_SLIDERS", "1")
    markup = cbai.slider(draw, [1, 2, 3], label='"<b>', caption="<b>", start=2).data
    assert (markup.count("<img"), markup.count(" hidden>"), markup.count("<b>")) == (3, 2, 0)
    with pytest.raises(ZeroDivisionError):
        cbai.slider(draw, [1, 0], label="x", caption="y")

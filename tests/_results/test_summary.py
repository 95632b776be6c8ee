import dataclasses
import io
import re

import pytest

import cbai
from tests._results.cases import by_day, ramp, shop_days, sixty_arms
from tests.cases import LIMITED, exactly, misfit
from tests.drivers import (
    table_of,
    told,
)
from tests.helpers import gaussian


def test_everything_prints_where_the_output_is_windows_1252():
    instance = gaussian([1, 0], [-1, -1])
    output = io.TextIOWrapper(io.BytesIO(), "cp1252")
    coins = table_of(a=[0, 1] * 100, b=[0, 0, 1] * 100)
    drifting = told(cbai.Problem(["a", "b"], maximize="f"), coins, coins.assign(f=1))
    results = [
        cbai.Study(LIMITED).result(),
        exactly().result(),
        exactly(LIMITED.replace(sigma=None)).result(),
        drifting.result(),
        misfit(),
        cbai.identify(instance.problem, instance.sample, rng=0, max_samples=20),
        cbai.identify(instance.problem, instance.sample, rng=0, method="dsr"),
    ]
    bounds = [cbai.lower_bound(instance), cbai.lower_bound(gaussian([1, 1]))]
    others = [instance, instance.problem, drifting, results[1].path, results[1].close_calls]
    for shown in (*results, *(result.table for result in results), *bounds, *others):
        print(shown, repr(shown), file=output, flush=True)
    assert output.buffer.getvalue().count(b"Guarantee") >= 12


def test_labels_stay_text_in_notebook_output(result):
    plan = cbai.Study(result.problem).ask()
    for shown in (result, result.table, result.table.head(2), plan):
        markup = shown._repr_html_()
        assert "<b>" not in markup and "&lt;b&gt;bold" in markup
        assert "$" not in markup.replace("<span>$</span>", "")


@pytest.mark.parametrize(
    ("limit", "control", "words"),
    [
        ("g <= control + 0.05", 200, "g compared with a must be at most +0.05 (+0.025% relative)"),
        ("g >= control - 0.02", 0.05, "the limit is at least -2 points"),
        ("g >= 0.95 * control", -10, "0.95 times that of a must be at least 0, so matching a is"),
        ("g <= control", 200, "the limit is at most 0"),
    ],
)
def test_a_limit_on_the_control_is_read_back_in_numbers(limit, control, words, tmp_path):
    noise = {"sigma": {"f": 1}, "ranges": {"g": (0, 1)}} if control == 0.05 else {"sigma": 10}
    problem = cbai.Problem(["a", "b"], maximize="f", control="a", constraints=[limit], **noise)
    rows = {"arm": ["a", "b"], "n": [2000, 2000], "f": [0, 1], "g": [control, control]}
    result = told(problem, rows, count="n").result()
    result.to_html(tmp_path / "page.html")
    assert words in str(result)
    assert words in re.sub("<[^>]*>", "", (tmp_path / "page.html").read_text(encoding="utf-8"))


def test_many_arms_print_as_the_answers_figures_and_its_closest_rivals():
    _, answer, lead, limit, too_high, behind, _ = str(sixty_arms()).splitlines()
    assert answer == "Answer: arm37"
    assert "arm12 on f: 20.00 against 19.00, a difference of +1.00 (" in lead
    assert "arm37 meets a limit: on g it is at 1.00 (" in limit
    assert "arm05 is out: it breaks the limit on g" in too_high
    assert behind.endswith("behind arm37: arm12, arm50, arm59, arm58, arm57 and 53 more")


def test_a_forecast_is_in_days_at_the_pace_so_far():
    result = by_day(shop_days(visitors=1000).query("day <= '2026-03-04'"))
    days = result.close_calls["all"].more_samples / 3000
    stated = int(str(result).split(" more days")[0].split()[-1])
    assert days <= stated <= 1.1 * days + 1 and "tolerance" not in str(result)


def test_dated_periods_are_never_called_periods():
    assert "more samples" in str(ramp(days=1)) and "1 more day" in str(ramp(days=2))


def test_without_bounds_the_limit_named_is_the_one_that_seems_broken():
    problem = cbai.Problem(["a"], maximize="f", constraints=["0.5 <= g <= 1.5"])
    result = told(problem, {"arm": ["a"] * 2, "f": [1.5, 2], "g": [2, 3]}).result()
    assert "on g it is at 2.5 (no bounds yet); the limit is at most 1.5" in str(result)


def guarantee_of(result):
    return str(result).splitlines()[-1]


def test_the_guarantee_names_only_what_this_study_assumes():
    ranged = by_day(shop_days())
    assert "every value of bought and slow lies between 0 and 1" in guarantee_of(ranged)
    coins = table_of(a=[0, 1] * 100, b=[0, 0, 1] * 100)
    assumed = told(cbai.Problem(["a", "b"], maximize="f"), coins).result()
    assert "only assumed for f" in guarantee_of(assumed)
    for result in (ranged, assumed):
        assert "sigma" not in guarantee_of(result) and "estimated" not in guarantee_of(result)
    mixed = exactly(LIMITED.replace(sigma={"f": 1})).result()
    assert "the noise of g was estimated" in guarantee_of(mixed)
    assert "sigma" in guarantee_of(exactly().result())


def test_the_heuristic_threshold_is_said_to_fail_with_many_covariates():
    result = dataclasses.replace(by_day(shop_days()), guarantee="heuristic")
    assert "covariates are many" in guarantee_of(result) and "errs less" not in str(result)

import re

import numpy as np
import pandas as pd
import pytest

import cbai
from tests._results.cases import PAGES, SHOP, by_day, shop_days
from tests.cases import LIMITED, exactly
from tests.drivers import (
    DELTA,
    difference_of,
    gaussian_sampler,
    radius,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most, gaussian


@pytest.mark.parametrize("sign", [1, -1], ids=["maximize", "minimize"])
def test_the_shortfall_is_the_worst_case_against_rivals_that_may_be_feasible(sign):
    problem = LIMITED if sign > 0 else LIMITED.replace(minimize="f")
    study = exactly(problem, f=sign * np.array([1, 0.9, 5]))
    shortfall = study.result().shortfall["all"]
    assert shortfall == pytest.approx(radius(100, 2, DELTA / 3) - 0.1, rel=0.01)
    for share, best in ((0.97, {}), (1.01, {"all": "a"})):
        revised = study.revise(problem.replace(tolerance={"f": share * shortfall}))
        assert revised.result().best == best


def test_a_rival_that_may_be_feasible_counts_in_full():
    shortfall = exactly(g=(-2, -2, 0.1)).result().shortfall["all"]
    assert shortfall == pytest.approx(4 + radius(100, 2, DELTA / 3), rel=0.03)


def test_the_shortfall_is_infinite_without_a_provably_feasible_leader():
    for study in (cbai.Study(LIMITED), exactly(g=(-0.1, 2, 2)), exactly(g=(2, 2, 2))):
        assert study.result().shortfall == {"all": np.inf}
        assert "if you must choose now" not in str(study.result())


def test_a_certified_answer_falls_short_by_no_more_than_its_tolerance():
    assert exactly(f=(3, 0, 5)).result().shortfall == {"all": 0}
    result = exactly(LIMITED.replace(tolerance={"f": 1})).result()
    assert result.certified and 0 < result.shortfall["all"] <= 1


@pytest.mark.parametrize("kind", ["known", "estimated", "0/1"])
def test_the_shortfall_is_rarely_understated(kind):
    rng = np.random.default_rng(0)
    means = {"a": 0.5, "b": 0.499}
    problem = cbai.Problem(means, maximize="f", sigma=0.5 if kind == "known" else None)

    def draw(mean):
        return 1.0 * (rng.random(200) < mean) if kind == "0/1" else rng.normal(mean, 0.5, 200)

    results = [
        told(problem, table_of(**{arm: draw(mean) for arm, mean in means.items()})).result()
        for _ in range(80)
    ]
    stated = np.array([result.shortfall["all"] for result in results])
    true = np.array([0.5 - means[result.leaders["all"]] for result in results])
    assert np.count_nonzero(true) > 25 and stated.max() < 0.3
    assert_rate_at_most(true > stated, DELTA)


def test_a_run_out_of_budget_leads_with_what_it_can_promise():
    instance = gaussian([0, 0, 3], [-2, -2, 2])
    result = cbai.identify(
        instance.problem, gaussian_sampler(instance), 0.001, rng=0, vectorized=True, budget=2000
    )
    assert result.capped and 0 < result.shortfall[0] < 0.5
    summary = str(result)
    [promise] = [line for line in summary.splitlines() if "if you must choose now" in line]
    amount = float(re.search(r"at worst (\d+\.?\d*)", promise)[1])
    assert result.shortfall[0] <= amount <= 1.1 * result.shortfall[0]  # Rounded, but never down.
    assert summary.index("if you must choose now") < summary.index("to settle it")


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_differences_are_from_the_control_in_each_metrics_own_direction(goal):
    problem = LIMITED.replace(control="b", constraints=["g >= -5"], **{goal: "f"})
    result = exactly(problem, f=(1, 2, 5), g=(3, 1, -1)).result()
    assert list(result.differences) == ["covariate", "arm", "metric", "difference", "low", "high"]
    width = radius(100, 2, DELTA / 3)
    for arm, metric, value in [("a", "f", -1), ("a", "g", 2), ("c", "f", 3), ("c", "g", -2)]:
        found = difference_of(result, arm, metric)[["difference", "low", "high"]].tolist()
        assert found == pytest.approx([value, value - width, value + width])


def test_without_a_control_differences_are_from_each_covariates_leader():
    rows = table_of(a=np.zeros(50), b=np.ones(50))
    problem = cbai.Problem(["a", "b"], ["x", "y"], maximize="f", sigma=1)
    study = told(problem, rows.assign(covariate="x"), rows.assign(covariate="y", f=-2 * rows.f))
    found = study.result().differences.set_index(["covariate", "arm"]).difference
    assert (found["x", "a"], found["y", "b"]) == pytest.approx((-1, -2))


def test_differences_are_taken_within_rounds():
    early = table_of(a=np.zeros(900), b=np.zeros(100))
    late = table_of(a=[5] * 50, b=[5] * 500)
    problem = cbai.Problem(["a", "b"], maximize="f", control="a", sigma=1)
    difference = difference_of(told(problem, early, late).result(), "b")
    assert difference.difference == pytest.approx(0, abs=1e-9)
    assert difference.low < 0 < difference.high


def test_differences_of_rare_events_cover_the_truth():
    rng = np.random.default_rng(0)
    bounds = []
    problem = cbai.Problem(["a", "b"], maximize="f", control="a", ranges={"f": (0, 1)})
    for _ in range(40):
        rows = table_of(a=1.0 * (rng.random(8000) < 0.001), b=1.0 * (rng.random(8000) < 0.006))
        bounds.append(difference_of(told(problem, rows).result(), "b")[["low", "high"]])
    low, high = np.array(bounds, float).T
    assert (low > 0).mean() > 0.25
    assert_rate_at_most((low > 0.005) | (high < 0.005), DELTA)


def test_differences_claim_nothing_before_any_data():
    differences = cbai.Study(LIMITED.replace(control="a")).result().differences.query("arm != 'a'")
    assert not np.isfinite(differences[["low", "high"]].to_numpy(float)).any()


def test_a_per_sample_rule_has_differences_and_a_shortfall_too():
    instance = gaussian([1, 0])
    result = cbai.identify(instance.problem, instance.sample, 0.001, rng=0, method="dsr")
    difference = difference_of(result, 1)
    assert difference.difference == pytest.approx(result.table.f[1] - result.table.f[0])
    assert difference.low < -1 < difference.high and result.shortfall == {0: 0}


@pytest.mark.parametrize("rise", [0.004, -0.008])
def test_under_drift_arms_stand_as_they_did_on_the_controls_days(rise):
    result = by_day(shop_days(rise))
    assert result.best == {"all": "video"}
    assert result.table.bought.tolist() == pytest.approx(np.array([0.1, 0.11, 0.12]) + 1.5 * rise)
    control = by_day(shop_days(rise).query("arm == 'current'")).table.iloc[0]
    video = result.table.iloc[2]
    lift = difference_of(result, "video", "bought")
    assert video.bought_low == pytest.approx(control.bought_low + lift.low)
    assert video.bought_high == pytest.approx(control.bought_high + lift.high)


def test_the_bounds_of_an_adjusted_estimate_cover_what_it_stands_for():
    rng = np.random.default_rng(0)
    days = shop_days(0.02, visitors=2000)
    # The control has a hundredth of the video's traffic, so its noise is most of the error.
    days["n"] = days.n.where(days.arm != "video", 200_000)
    noisy = (days.assign(bought=rng.binomial(days.n, days.bought) / days.n) for _ in range(25))
    video = pd.DataFrame([by_day(table).table.iloc[2] for table in noisy])
    assert (video.bought_high - video.bought_low).max() < 0.08
    assert_rate_at_most((video.bought_low > 0.15) | (video.bought_high < 0.15), DELTA)


def test_a_drift_between_tables_is_adjusted_for_without_periods_too():
    early = table_of(a=np.zeros(900), b=np.ones(100))
    late = table_of(a=[5] * 50, b=[6] * 500)
    table = told(cbai.Problem(["a", "b"], maximize="f", sigma=1), early, late).result().table
    leaders_own = (100 + 6 * 500) / 600
    assert table.f.tolist() == pytest.approx([leaders_own - 1, leaders_own])


def test_averages_that_agree_with_the_differences_keep_their_own_bounds():
    problem = cbai.Problem(["a", "b"], maximize="f", control="a", sigma=1)
    days = table_of(a={"day": [1, 2], "f": [0, 1]}, b={"day": [1, 2], "f": [1, 2]}).assign(n=100)
    table = by_day(days, problem).table
    assert table.f_high.tolist() == pytest.approx(np.array([0.5, 1.5]) + radius(200, 1, DELTA / 2))


def test_a_control_that_left_early_does_not_misrank_the_winner():
    problem = cbai.Problem(["a", "b", "c"], maximize="f", control="a", sigma=1)
    rows = [(1, "a", 100, 0), (1, "b", 100, 1), (1, "c", 100, 1.2), (2, "b", 9900, 6)]
    days = pd.DataFrame([*rows, (2, "c", 9900, 5.8)], columns=["day", "arm", "n", "f"])
    result = by_day(days, problem)
    assert result.best == {"all": "b"}
    assert result.differences.difference.tolist() == pytest.approx([1, 1.2])
    assert result.table.f.tolist() == pytest.approx([4.95, 5.95, 5.95 - 0.196])


def test_a_fixed_limit_is_shown_against_the_average_that_it_was_decided_on():
    days = shop_days(0.004, slowing=0.004)
    relative = by_day(days)
    fixed = by_day(days, SHOP.replace(constraints=["slow <= 0.068"]))
    assert relative.table.slow[2] == pytest.approx(0.055 + 1.5 * 0.004)
    assert fixed.table.slow[2] == pytest.approx(0.055 + 4.5 * 0.004)
    assert fixed.table.slow_low[2] > 0.068 and fixed.table.reason[2] == "breaks slow <= 0.068"
    assert fixed.table.bought.equals(relative.table.bought)


def test_an_arm_that_never_ran_beside_the_others_keeps_its_average_and_says_so():
    days = shop_days(0.004, PAGES | {"video": (0.05, 0.05)})
    result = by_day(days[(days.arm != "video") | (days.day > "2026-03-04")])
    assert result.table.bought[2] == pytest.approx(0.05 + 6.5 * 0.004)
    assert result.table.reason[2] == "not yet sampled side by side with compact"
    assert "video has not run beside compact" in str(result).replace(" is open: it", "")


@pytest.mark.parametrize(("f", "g"), [(1, 0), (0, 5)], ids=["tied", "on the limit"])
def test_a_constant_on_the_line_is_not_said_to_be_past_it(f, g):
    options = {"constraints": ["g <= 5"], "sigma": 0, "tolerance": {"f": 0.5, "g": 1}}
    problem = cbai.Problem(["a", "b"], maximize="f", **options)
    reason = told(problem, {"arm": ["a", "b"], "f": [1, f], "g": [0, g]}).result().table.reason[1]
    assert reason == ("is not 1 inside g <= 5" if g else "f does not beat a by more than 0.5")

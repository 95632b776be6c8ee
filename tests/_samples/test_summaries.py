import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbai
from tests.cases import KNOWN, PLAIN, RATES, assert_both_refuse, assert_refused, days_of
from tests.drivers import assert_same_numbers, evenly, has_note, reopened, row_of, table_of, told


def summary_of(rows, by="arm", sd=True):
    columns = {"users": "size", "f": "mean"} | ({"f_sd": "std"} if sd else {})
    return rows.groupby(by).f.agg(**columns).reset_index()


@pytest.mark.parametrize(
    ("knowledge", "distribution", "sd", "accuracy"),
    [
        ({"sigma": 1}, stats.norm, False, 1e-9),
        ({"ranges": {"f": (0, 1)}}, stats.bernoulli, False, 1e-6),
        ({"ranges": {"f": (0, 1)}}, lambda mean: stats.uniform(0, 2 * mean), True, 1e-3),
        ({}, stats.norm, True, 1e-2),
    ],
    ids=["known", "0/1", "bounded", "estimated"],
)
def test_summaries_agree_with_their_rows(knowledge, distribution, sd, accuracy, tmp_path):
    rows = table_of(a=evenly(distribution(0.2), 3000), b=evenly(distribution(0.4), 2000))
    problem = PLAIN.replace(**knowledge)
    by_row = told(problem, rows).result()
    summed = reopened(told(problem, summary_of(rows, sd=sd), count="users"), tmp_path).result()
    assert (summed.best, summed.guarantee) == ({"all": "b"}, by_row.guarantee)
    assert_same_numbers(summed, by_row, rtol=accuracy)
    assert knowledge or has_note(summed, "Summaries hide the tails")


def test_a_bounded_mean_without_its_sd_is_given_the_largest_variance(rates):
    summary = pd.DataFrame({"arm": ["a", "b"], "users": 1000, "f": [0.3, 0.4]})
    extreme = table_of(a=evenly(stats.bernoulli(0.3), 1000), b=evenly(stats.bernoulli(0.4), 1000))
    result = told(rates, summary, count="users").result()
    assert result.guarantee == "exact"
    assert_same_numbers(result, told(rates, extreme).result(), rtol=1e-6)


def test_summaries_are_weighed_by_their_counts(rates):
    users = [10] * 9 + [20_000]
    summaries = days_of(users, a=[0.1] * 9 + [0.3], b=[0.5] * 9 + [0.2]).drop(columns="day")
    result = told(rates, summaries, count="users").result()
    assert (result.best, result.samples) == ({"all": "a"}, 2 * sum(users))
    assert row_of(result, "b").f == pytest.approx((45 + 4000) / sum(users))


def test_a_summary_needs_something_to_say_how_noisy_it_is():
    summary = pd.DataFrame({"arm": ["a", "b"], "users": 1000, "f": [3.5, 4.5]})
    assert_refused(cbai.Study(PLAIN), summary, "f_sd", count="users")
    assert_refused(cbai.Study(PLAIN), summary.assign(f_sd=[1, None]), "or NaN$", count="users")
    assert_refused(cbai.Study(PLAIN), summary.assign(f_sd=[1, -1]), "f_sd", count="users")


@pytest.mark.parametrize("users", [-5, 2.5, np.nan, "many", 1e300])
def test_a_bad_count_is_refused(users):
    summary = [{"arm": "a", "users": 10, "f": 0.5}, {"arm": "b", "users": users, "f": 0.5}]
    assert_refused(cbai.Study(KNOWN), summary, "users", count="users")


def test_totals_in_place_of_means_are_called_that(rates):
    summary = pd.DataFrame({"arm": ["a", "b"], "users": 1000, "f": [120, 135]})
    assert_refused(cbai.Study(rates), summary, "total", count="users")


@pytest.mark.parametrize(
    ("users", "totals", "sd"),
    [
        ([100, 200, 400], [512.5, 990.2, 2044.9], 3),
        ([100, 200, 400], [112.5, 190.2, 414.9], 3),
        ([300, 220], [1200.5, 1010.25], 14.2),
        ([45_000, 40_000], [180_450.5, 176_030.25], 9.8),
        ([45_000, 40_000], [-180_450.5, -176_030.25], 9.8),
    ],
)
@pytest.mark.parametrize("known", [False, True])
def test_totals_of_an_amount_are_refused(users, totals, sd, known):
    problem = cbai.Problem(range(len(users)), maximize="f", sigma=sd if known else None)
    table = pd.DataFrame({"arm": problem.arms, "n": users, "f": totals})
    table = table if known else table.assign(f_sd=sd)
    assert_both_refuse(problem, table, "look like totals.*divide", count="n")
    assert cbai.analyze(problem, table.assign(f=table.f / table.n), count="n").samples == sum(users)


@pytest.mark.parametrize(("sd", "ranges"), [(3, None), (0.5, {"f": (0, 100)})])
def test_true_means_may_grow_with_their_counts(sd, ranges):
    problem = cbai.Problem(["a", "b", "c"], maximize="f", ranges=ranges)
    means = {"arm": list("abc"), "n": [100, 200, 400], "f": [11.2, 19.7, 41.3], "f_sd": sd}
    assert cbai.analyze(problem, means, count="n").table.f.tolist() == pytest.approx(means["f"])


def test_large_means_that_lie_close_are_no_totals():
    means = {"arm": ["a", "b"], "n": [400, 500], "f": [1000.25, 1001.5], "f_sd": 2}
    assert cbai.analyze(PLAIN, means, count="n").best == {"all": "b"}


@pytest.mark.parametrize(
    ("problem", "columns"),
    [
        (RATES, {"f": ["2.1%", "2.2%"]}),
        (RATES, {"f": np.array([0.021, 0.022], np.float32)}),
        (RATES, {"f": [0.0000012, 0.021]}),  # two digits each
        (KNOWN, {"f": [4.56, 4.57]}),
        (PLAIN, {"f": [4.5, 4.6], "f_sd": 30}),
    ],
)
def test_means_that_are_rounded_past_their_standard_error_are_refused(problem, columns):
    table = {"arm": ["a", "b"], "n": [2_000_317, 1_999_683]} | columns
    assert_both_refuse(problem, table, "is rounded to.*more digits", count="n")


@pytest.mark.parametrize(
    ("users", "rates"),
    [
        ([2_000_317, 1_999_683], [0.02104, 0.022]),
        ([2_000_000, 3_000_000], [0.021, 0.022]),
        ([9_317, 9_683], [0.021, 0.042]),
    ],
    ids=["more digits", "whole", "few users"],
)
def test_means_that_are_exact_enough_certify(users, rates):
    table = {"arm": ["a", "b"], "n": users, "f": rates}
    assert cbai.analyze(RATES, table, count="n").best == {"all": "b"}

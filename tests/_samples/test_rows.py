import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbai
from tests.cases import KNOWN, PLAIN, STARS, assert_refused, days_of, strictly, written
from tests.drivers import (
    assert_same_numbers,
    evenly,
    has_note,
    reopened,
    row_of,
    table_of,
    told,
)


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
    assert knowledge or has_note(summed, "Gaussian")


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
    assert_refused(cbai.Study(PLAIN), summary.assign(f_sd=[1, -1]), "f_sd", count="users")


@pytest.mark.parametrize("users", [-5, 2.5, np.nan, "many", 1e300])
def test_a_bad_count_is_refused(users):
    summary = [{"arm": "a", "users": 10, "f": 0.5}, {"arm": "b", "users": users, "f": 0.5}]
    assert_refused(cbai.Study(KNOWN), summary, "users", count="users")


@pytest.mark.parametrize("option", ["count", "unit", "period"])
def test_a_column_that_is_not_there_is_named(option):
    assert_refused(cbai.Study(KNOWN), table_of(a=[0.5], b=[1.5]), "'nope'", **{option: "nope"})


def test_totals_in_place_of_means_are_called_that(rates):
    summary = pd.DataFrame({"arm": ["a", "b"], "users": 1000, "f": [120, 135]})
    assert_refused(cbai.Study(rates), summary, "total", count="users")


def test_stray_rows_are_skipped_on_request_and_counted():
    problem = cbai.Problem(["a", "b"], ["US", "IN"], maximize="f", available={"IN": ["a"]})
    good = [{"covariate": "US", "arm": arm, "f": f} for arm in "ab" for f in (0.5, 1.5)]
    strays = [("US", "holdout")] * 11 + [("XX", "a")] * 5 + [("IN", "b")]
    stray = [{"covariate": covariate, "arm": arm, "f": 9.5} for covariate, arm in strays]
    study = cbai.Study(problem)
    for row in (stray[0], stray[11]):
        assert_refused(study, [*good, row], "skip_unknown")
    assert_refused(study, [*good, good[0] | {"f": "oops"}], "oops", skip_unknown=True)
    with pytest.warns(UserWarning, match=r"\b17\b"):
        assert study.tell(stray + good, skip_unknown=True) == 4
    assert_same_numbers(study.result(), told(problem, good).result())


@pytest.mark.filterwarnings("error::UserWarning")
def test_nothing_is_said_when_nothing_is_skipped():
    assert cbai.Study(PLAIN).tell(table_of(a=[0.5], b=[1.5]), skip_unknown=True) == 2


@pytest.mark.parametrize("column", ["users", "n", "Visitors", "count", "sample_size"])
def test_an_unused_column_of_counts_is_pointed_out(column):
    rows = table_of(a=[0.11, 0.12, 0.1], b=[0.13, 0.09, 0.1])
    rows[column] = [1200, 950, 1010, 40, 2100, 1900]
    with pytest.warns(UserWarning, match=f"(?s)(?=.*'{column}')(?=.*count=)"):
        assert cbai.Study(PLAIN).tell(rows) == 6


@strictly
def test_other_unused_columns_are_not():
    rows = table_of(a=[0.11, 0.12, 0.1], b=[0.13, 0.09, 0.1])
    extras = {"user_id": range(1000, 1006), "age": [31, 45, 27] * 2, "country": "US", "day": 3}
    assert cbai.Study(PLAIN).tell(rows.assign(**extras)) == 6
    assert cbai.Study(PLAIN.replace(maximize="users")).tell(rows.assign(users=900)) == 6


@pytest.mark.filterwarnings("error")
def test_rows_that_carry_their_plans_n_are_not_taken_for_summaries():
    study = cbai.Study(cbai.Problem([0, 1], maximize="f"))
    plan = study.ask(20)
    assert study.tell(plan.loc[plan.index.repeat(plan.n)].assign(f=range(20))) == 20


@pytest.mark.parametrize("value", [0.999, 5.001])
def test_a_value_outside_its_range_is_an_error_that_changes_nothing(value):
    study = told(STARS, table_of(a=[1, 5], b=[2, 3]))
    before, bad = study.result(), table_of(a=[3, 3], b=[3, value])
    for attempt in (
        lambda: study.tell(bad),
        lambda: cbai.Instance.from_table(STARS, bad),
        lambda: cbai.Instance(STARS, {"f": [3, value]}),
        lambda: told(PLAIN, bad).revise(STARS),
    ):
        with pytest.raises(cbai.InputError, match="range"):
            attempt()
    assert_same_numbers(study.result(), before)
    with pytest.raises(cbai.SamplerError, match="range"):
        cbai.identify(STARS, lambda arm, _, rng: {"f": rng.choice([3, value])}, rng=0)


@pytest.mark.parametrize("argument", ["arm", "covariate", "unit", "period", "count"])
@pytest.mark.parametrize("kind", [list, pd.Series, np.array])
def test_a_column_is_given_by_its_name(argument, kind):
    rows, cause = table_of(a=[0.5], b=[1.5]), f"{argument}= must be the name of one column"
    assert_refused(cbai.Study(KNOWN), rows, cause, **{argument: kind(["arm", "f"])})


@pytest.mark.parametrize(
    "stray", [",a,1,9,0.5", ",Total,,90,0.5", ",,Total,90,0.5", "US,a,Total,90,0.5"]
)
def test_a_blank_label_or_a_row_of_totals_is_skipped_on_request(stray, tmp_path):
    study = cbai.Study(KNOWN.replace(covariates=["US", "IN"]))
    path = written(tmp_path, f"covariate,arm,day,users,f\nUS,a,1,40,0.5\n{stray}\nUS,b,1,50,0.5\n")
    assert_refused(study, path, "row 3", count="users", period="day")
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        assert study.tell(path, count="users", period="day", skip_unknown=True) == 90


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(
    ("sigma", "sd", "warns"),
    [(None, 3, False), (3, None, False), (None, 0.5, True), (0, None, True)],
)
def test_true_means_may_grow_with_their_counts(sigma, sd, warns, recwarn):
    problem = cbai.Problem(["a", "b", "c"], maximize="f", sigma=sigma)
    means = pd.DataFrame({"arm": problem.arms, "n": [100, 200, 400], "f": [11.2, 19.7, 41.3]})
    result = told(problem, means.assign(f_sd=sd), count="n").result()
    assert result.table.f.tolist() == pytest.approx([11.2, 19.7, 41.3])
    assert any("as totals would" in str(warning.message) for warning in recwarn) == warns


@pytest.mark.parametrize(("sigma", "sd"), [(None, 3), (3, None)])
def test_totals_far_beyond_the_noise_are_refused(sigma, sd):
    problem = cbai.Problem(["a", "b", "c"], maximize="f", sigma=sigma)
    totals = {"arm": list("abc"), "n": [100, 200, 400], "f": [512.5, 990.2, 2044.9], "f_sd": sd}
    assert_refused(cbai.Study(problem), totals, "look like totals", count="n")

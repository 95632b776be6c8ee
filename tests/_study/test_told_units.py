import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import PLAIN, RATES, assert_both_refuse, assert_refused, ones, paired
from tests.drivers import (
    DELTA,
    assert_same_numbers,
    difference_of,
    reopened,
    row_of,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most


def visits(rng, lift=0.0, first=0):
    """300 users, with 1 to 30 rows each that are much alike."""
    user = np.repeat(np.arange(300), rng.integers(1, 31, 300))
    f = rng.normal(size=300)[user] + rng.normal(0, 0.3, len(user)) + lift * (user % 2)
    return pd.DataFrame({"user": user + first, "arm": np.where(user % 2, "b", "a"), "f": f})


MEAN = {"unit": "user", "aggregate": {"f": "mean"}}


def test_an_a_a_test_with_many_rows_a_user_is_rarely_certified():
    rng = np.random.default_rng(0)
    results = [told(PLAIN, visits(rng), **MEAN).result() for _ in range(60)]
    assert_rate_at_most(np.array([result.certified for result in results]), DELTA)
    assert told(PLAIN, visits(rng, lift=1), **MEAN).result().best == {"all": "b"}


def test_a_units_rows_are_one_sample_their_mean():
    rows = visits(np.random.default_rng(0)).sample(frac=1, random_state=0)
    means = rows.groupby(["user", "arm"]).f.mean().reset_index()
    result = told(PLAIN, rows, **MEAN).result()
    assert result.samples == 300
    assert_same_numbers(result, told(PLAIN, means[["arm", "f"]]).result())


def test_a_unit_that_was_told_before_is_refused_by_name(tmp_path):
    rng = np.random.default_rng(0)
    study = told(PLAIN, visits(rng), **MEAN)
    more = visits(rng, first=1000)
    returning = pd.concat([more, pd.DataFrame([{"user": 217, "arm": "b", "f": 0.5}])])
    returning.to_csv(tmp_path / "more.csv", index=False)  # There, 217 is text.
    for one in (study, reopened(study, tmp_path)):
        for table in (returning, returning.astype({"user": float}), tmp_path / "more.csv"):
            assert_refused(one, table, "217", **MEAN)
        one.tell(more, **MEAN)
        assert one.result().samples == 600


@pytest.mark.parametrize(("users", "cause"), [(["ann", "ann"], "ann"), (["ann", None], "user")])
def test_a_unit_in_two_arms_or_without_a_name_is_refused(users, cause):
    rows = table_of(a=[0.5], b=[1.5]).assign(user=users)
    assert_refused(cbai.Study(PLAIN), rows, cause, unit="user")


def test_units_match_the_rows_of_a_table_in_any_order(rows):
    result = told(paired(), rows, unit="item").result()
    assert (result.best, result.samples, result.guarantee) == ({"all": "b"}, 600, "approximate")
    difference, own = difference_of(result, "a"), row_of(result, "a")
    assert difference.high - difference.low < 0.1 * (own.f_high - own.f_low)
    shuffled = rows.sample(frac=1, random_state=0)
    assert_same_numbers(told(paired(), shuffled, unit="item").result(), result)
    assert not told(paired(paired=False), rows[["arm", "f"]]).result().certified


def test_a_paired_table_needs_units_and_each_only_once(rows):
    study = told(paired(), rows, unit="item")
    before = study.result()
    with pytest.raises(cbai.InputError, match="unit="):
        study.tell(rows.assign(item=rows.item + 1000))
    with pytest.raises(cbai.InputError, match="217"):
        study.tell(rows[rows.item == 217], unit="item")
    assert_same_numbers(study.result(), before)


def test_a_metric_that_differs_among_a_units_rows_needs_an_aggregate():
    """New sells to 30% against 20%, and its buyers come back once without buying."""
    first = table_of(a=ones(400, 2000), b=ones(600, 2000)).assign(user=range(4000), g=0.5)
    log = pd.concat([first, first.query("arm == 'b' and f == 1").assign(f=0)])
    problem = RATES.replace(constraints=["g <= 1"])
    for aggregate in (None, {"g": "mean"}):
        cause = r"'f' differs.*aggregate=\{'f': 'sum'\}"
        assert_both_refuse(problem, log, cause, unit="user", aggregate=aggregate)
    result = cbai.analyze(problem, log, unit="user", aggregate={"f": "max"})
    assert result.leaders == {"all": "b"} and result.table.f.tolist() == pytest.approx([0.2, 0.3])
    assert cbai.analyze(RATES, log, unit="user", aggregate={"f": "max"}).best == {"all": "b"}


def test_an_aggregate_may_be_named_once_it_matters_and_then_stays():
    rng = np.random.default_rng(0)
    study = told(PLAIN, visits(rng).drop_duplicates("user"), unit="user")
    assert study.tell(visits(rng, first=1000), unit="user", aggregate={"f": "sum"}) == 300
    assert study.tell(visits(rng, first=2000).drop_duplicates("user"), unit="user") == 300
    assert_refused(study, visits(rng, first=3000), "told with aggregate=.*'sum'", **MEAN)
    more = visits(rng, first=3000).drop_duplicates("user").assign(day=1)
    assert_refused(study, more, "window=None, and", unit="user", period="day", window=1)


@pytest.mark.parametrize("options", [{}, {"period": "day", "window": 1}])
def test_a_unit_has_one_covariate(options):
    problem = PLAIN.replace(covariates=["free", "trial"])
    log = table_of(a=[0, 1], b=[0, 0]).assign(user=[1, 2, 3, 3], day=[1, 1, 1, 2])
    log["covariate"] = ["free", "trial", "free", "trial"]
    cause = "row 3.*unit '3' is under two covariates, 'free' and 'trial'"
    assert_both_refuse(problem, log, cause, unit="user", **options)
    at_first = log.assign(covariate=log.groupby("user").covariate.transform("first"))
    assert told(problem, at_first, unit="user", **options).result().samples == 3
    assert cbai.analyze(problem.replace(paired=True), log, unit="user").samples == 4


@pytest.mark.parametrize("first", [0, 1, 2999])
def test_a_unit_keeps_its_covariate_from_one_table_to_the_next(first):
    problem = PLAIN.replace(covariates=range(3000))
    row = {"user": "ann", "arm": "a", "covariate": first, "f": 0.5}
    study = told(problem, [row], unit="user")
    with pytest.raises(cbai.InputError, match="'ann' was told before, under another covariate"):
        study.tell([row | {"covariate": 7}], unit="user")
    assert study.tell([row | {"covariate": 7, "user": "bob"}], unit="user") == 1

import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import PLAIN, assert_refused, paired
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


def test_an_a_a_test_with_many_rows_a_user_is_rarely_certified():
    rng = np.random.default_rng(0)
    results = [told(PLAIN, visits(rng), unit="user").result() for _ in range(60)]
    assert_rate_at_most(np.array([result.certified for result in results]), DELTA)
    assert told(PLAIN, visits(rng, lift=1), unit="user").result().best == {"all": "b"}


def test_a_units_rows_are_one_sample_their_mean():
    rows = visits(np.random.default_rng(0)).sample(frac=1, random_state=0)
    means = rows.groupby(["user", "arm"]).f.mean().reset_index()
    result = told(PLAIN, rows, unit="user").result()
    assert result.samples == 300
    assert_same_numbers(result, told(PLAIN, means[["arm", "f"]]).result())


def test_a_unit_that_was_told_before_is_refused_by_name(tmp_path):
    rng = np.random.default_rng(0)
    study = told(PLAIN, visits(rng), unit="user")
    more = visits(rng, first=1000)
    returning = pd.concat([more, pd.DataFrame([{"user": 217, "arm": "b", "f": 0.5}])])
    returning.to_csv(tmp_path / "more.csv", index=False)  # There, 217 is text.
    for one in (study, reopened(study, tmp_path)):
        for table in (returning, returning.astype({"user": float}), tmp_path / "more.csv"):
            assert_refused(one, table, "217", unit="user")
        one.tell(more, unit="user")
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

import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import KNOWN, PLAIN, STARS, assert_refused, written
from tests.drivers import (
    assert_same_numbers,
    table_of,
    told,
)


@pytest.mark.parametrize("option", ["count", "unit", "period"])
def test_a_column_that_is_not_there_is_named(option):
    assert_refused(cbai.Study(KNOWN), table_of(a=[0.5], b=[1.5]), "'nope'", **{option: "nope"})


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


def test_nothing_is_said_when_nothing_is_skipped():
    assert cbai.Study(PLAIN).tell(table_of(a=[0.5], b=[1.5]), skip_unknown=True) == 2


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


@pytest.mark.parametrize(
    "read",
    [
        lambda table: cbai.Instance.from_table(KNOWN, table, skip_unknown=True),
        lambda table: cbai.analyze(KNOWN, table, skip_unknown=True),
        lambda table: cbai.Study(KNOWN).tell(table, skip_unknown=True),
    ],
)
def test_the_warning_of_skipped_rows_points_at_the_call(read):
    with pytest.warns(UserWarning, match="skipped 1 of 3") as caught:
        read(table_of(a=[0.5], b=[1.5], stray=[2.5]))
    assert caught[0].filename == __file__
    assert caught[0].lineno == read.__code__.co_firstlineno

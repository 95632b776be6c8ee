from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import KNOWN, RATES, assert_refused
from tests.drivers import assert_same_numbers, reopened, table_of, told

BY_DAY = {"period": "day"}


@pytest.fixture(params=["coin", "amounts"])
def log(request):
    rng = np.random.default_rng(0)
    f = rng.random(1000)
    arm = rng.choice(["a", "b"], 1000)
    day = np.arange(1000) // 200
    return pd.DataFrame({"day": day, "arm": arm, "f": f.round() if request.param == "coin" else f})


def on(*periods):
    """Rows that differ from each period to the next."""
    tables = [table_of(a=[at, 0.5], b=[0.25, 1]).assign(day=p) for at, p in enumerate(periods)]
    return pd.concat(tables)


def test_a_period_told_again_adds_nothing_in_any_order_or_form(log, tmp_path):
    study = reopened(told(RATES, log[:400], **BY_DAY), tmp_path)
    assert study.tell(log[:600].sample(frac=1, random_state=0), **BY_DAY) == 200
    assert study.tell(log[400:800], **BY_DAY) == 200
    assert study.tell(log[log.arm == "a"], **BY_DAY) + study.tell(log, **BY_DAY) == 200
    summary = log.groupby(["day", "arm"]).f.agg(n="size", f="mean", f_sd="std").reset_index()
    assert study.tell(summary, count="n", **BY_DAY) == 0
    assert_same_numbers(study.result(), cbai.analyze(RATES, log, **BY_DAY))


def test_a_period_that_differs_is_refused(log):
    study = told(RATES, log[:390], **BY_DAY)
    for again in (log, log[390:400], log[:100], log[:390].assign(f=1 - log.f)):
        assert_refused(study, again, "told before for the period.*replace=True", **BY_DAY)


def test_the_same_count_and_mean_with_another_scatter_differ():
    study = told(KNOWN, table_of(a=[1, 3], b=[0, 0]).assign(day=1), **BY_DAY)
    assert_refused(study, table_of(a=[0, 4]).assign(day=1), "not the same", **BY_DAY)


def test_replace_takes_a_whole_period_with_its_late_rows(log):
    options = BY_DAY | {"shares": {"a": 1, "b": 1}}
    study = told(RATES, log.drop(range(100, 200))[:500], **options)
    assert_refused(study, log[150:], "may not shrink", replace=True, **options)
    assert_refused(study, log[log.arm == "a"], "may not shrink", replace=True, **options)
    assert study.tell(log, replace=True, **options) == 500
    assert study.tell(log, replace=True, **options) == 0
    whole = told(RATES, log, **options)
    assert_same_numbers(study.result(), whole.result())
    assert np.array(study._state.arrivals) == pytest.approx(np.array(whole._state.arrivals))


def test_other_units_with_the_same_moments_are_not_taken_for_those_held():
    rows = on(1).assign(user=range(4))
    study = told(KNOWN, rows, unit="user", **BY_DAY)
    assert study.tell(rows[::-1], unit="user", **BY_DAY) == 0
    assert_refused(study, rows.assign(user=range(4, 8)), "told once", unit="user", **BY_DAY)


def test_rows_skipped_for_a_withdrawn_arm_count_once_it_is_back(log):
    study = cbai.Study(RATES)
    study.withdraw("b")
    with pytest.warns(UserWarning, match="skipped"):
        study.tell(log, skip_unknown=True, **BY_DAY)
    study = study.revise(RATES)
    assert (study.tell(log, **BY_DAY), study.tell(log, **BY_DAY)) == (sum(log.arm == "b"), 0)


OSLO = pd.date_range("2026-03-27", periods=5, tz="Europe/Oslo")  # Summer time begins among these.


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (["2026-03-04"], ["Mar 4"]),
        (["2026-03-04"], ["2026-03"]),
        (["2026-03-04"], ["2026-03-04 14:00"]),
        (["2026-03-04 14:00"], ["2026-03-04 00:00"]),
        (["2026-03-04 14:00"], ["2026-03-04 14:00+01:00"]),
        ([1, 2], ["day 1", "day 2"]),
        (OSLO, OSLO.tz_convert("UTC")),
        (OSLO.tz_convert("UTC"), OSLO),
    ],
)
def test_a_studys_periods_are_of_one_kind(first, then):
    assert_refused(told(KNOWN, on(*first), **BY_DAY), on(*then), "two names", **BY_DAY)


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Oslo"])
def test_hours_told_one_by_one_pass_midnight(zone):
    log = on(*pd.date_range("2026-03-04 22:00", periods=5, freq="h", tz=zone))
    study = told(KNOWN, *(own for _, own in log.groupby("day")), **BY_DAY)
    assert study.result().rounds == 5 and study.tell(log, **BY_DAY) == 0
    if zone:
        assert study.tell(log.assign(day=log.day.dt.tz_convert("Etc/GMT+1")), **BY_DAY) == 0


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_study_by_the_hour_may_begin_at_midnight(zone):
    log = on(*pd.date_range("2026-03-04", periods=3, freq="h", tz=zone))
    study = told(KNOWN, log[:4], log[:8], log[8:], log, **BY_DAY)
    assert study.result().samples == 12


def test_dates_read_the_wrong_way_round_do_not_come_in_again():
    log = on("11/06/2026", "12/06/2026", "13/06/2026")
    study = told(KNOWN, log[:8], dayfirst=False, **BY_DAY)
    assert_refused(study, log, "other way round", **BY_DAY)
    year_last = told(KNOWN, on("26-06-11", "26-06-12"), dayfirst=True, **BY_DAY)
    assert_refused(year_last, on("2026-06-11"), "other way round", **BY_DAY)
    alike = told(KNOWN, on("2026-03-04", "2026-03-05"), **BY_DAY)
    assert alike.tell(on("2026-04-03"), **BY_DAY) == 4


def test_the_order_of_a_table_with_text_periods_changes_no_bound(log):
    log = log.assign(day=np.take(["launch", "sale", "easter", "quiet", "end"], log.day))
    log = log.assign(f=log.f / (1 + log.index // 200))
    one, other = (cbai.analyze(RATES, rows, **BY_DAY) for rows in (log, log[::-1]))
    pd.testing.assert_frame_equal(one.differences, other.differences)


def test_a_study_of_release_0_2_with_periods_of_several_kinds_takes_only_later_dates():
    """It was told ranges such as Mar 2-8, which it took for days, and the days of OSLO."""
    study = cbai.Study.load(Path(__file__).parents[1] / "data" / "v2_periods.json")
    for periods in (["Mar 2-8"], ["14th of August 2026"], OSLO.tz_convert("UTC")):
        assert_refused(study, on(*periods), "only dates after 2026-08-15", **BY_DAY)
    assert_refused(study, on(*OSLO), "told before", **BY_DAY)
    assert study.tell(on("2026-08-16"), **BY_DAY) == 4


def test_a_period_does_not_end_a_round_that_is_partly_told():
    study = cbai.Study(KNOWN)
    study.ask(20)
    study.tell(table_of(a=[0.5], b=[1.5]))
    assert_refused(study, on(1), r"ask\(0\)", **BY_DAY)
    with pytest.warns(UserWarning, match="giving up 18"):
        study.ask(0)
    assert study.tell(on(1), **BY_DAY) == 4

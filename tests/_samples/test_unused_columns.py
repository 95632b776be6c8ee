import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import PLAIN, RATES, assert_both_refuse, paired
from tests.drivers import table_of, told

MONDAY = pd.Timestamp("2026-03-02")


def traffic(shares, rng, users=2000):
    """A day for each share of b. The base rate rises, and a leads by 0.08."""
    day = np.arange(len(shares)).repeat(users)
    is_b = rng.random(len(day)) < np.array(shares)[day]
    f = rng.random(len(day)) < 0.1 + 0.7 * day / len(shares) - 0.08 * is_b
    return pd.DataFrame({"arm": np.where(is_b, "b", "a"), "f": f}), MONDAY + day * pd.Timedelta(
        "1D"
    )


RAMP = [0.1, 0.1, 0.5, 0.5]
SPELLINGS = {
    "date": lambda days: days,
    "when": lambda days: [day.date() for day in pd.DatetimeIndex(days)],
    "Datum": lambda days: pd.DatetimeIndex(days).strftime("%d.%m.%Y"),
    "seen": lambda days: pd.DatetimeIndex(days).strftime("%m/%d/%Y"),
    "day": lambda days: pd.DatetimeIndex(days).day,
}


@pytest.mark.parametrize("header", SPELLINGS)
def test_dates_along_which_the_split_changes_must_be_the_period(header):
    log, days = traffic(RAMP, np.random.default_rng(0))
    assert cbai.analyze(RATES, log).best == {"all": "b"}  # the harm
    log[header] = SPELLINGS[header](days)
    assert_both_refuse(RATES, log, f"split between arms changes.*period='{header}'")
    assert cbai.analyze(RATES, log, period=header, dayfirst=header != "seen").best == {"all": "a"}


def test_a_ramp_shows_in_times_in_summaries_and_within_longer_periods():
    rng = np.random.default_rng(0)
    log, days = traffic(RAMP, rng)
    times = pd.Series(days + pd.to_timedelta(rng.integers(86_400, size=len(log)), "s"))
    for cells in (times, times.astype(str), times.dt.tz_localize("Asia/Tokyo")):
        assert_both_refuse(RATES, log.assign(at=cells), "period='at'")
    summary = log.assign(date=days).groupby(["date", "arm"]).f.agg(n="size", f="mean")
    assert_both_refuse(RATES, summary.reset_index(), "period='date'", count="n")
    assert_both_refuse(RATES, log.assign(date=days, week=1), "period='date'", period="week")
    assert cbai.analyze(RATES, log.assign(date=days, at=times), period="date").rounds == 4


def test_ramps_of_two_covariates_do_not_cancel():
    rng = np.random.default_rng(0)
    logs = [traffic(shares, rng) for shares in ([0.3, 0.7], [0.7, 0.3])]
    both = pd.concat(log.assign(date=days, covariate=c) for c, (log, days) in enumerate(logs))
    assert_both_refuse(RATES.replace(covariates=[0, 1]), both, "period='date'")


@pytest.mark.parametrize(("share", "days", "users"), [(0.5, 4, 500), (0.02, 300, 5)])
def test_a_steady_split_gets_in(share, days, users):
    rng = np.random.default_rng(0)
    for _ in range(5):
        log, dates = traffic([share] * days, rng, users)
        assert cbai.Study(RATES).tell(log.assign(date=dates)) == len(log)


def test_dates_that_an_arm_changes_are_no_change_of_the_split():
    log, days = traffic([0.5, 0.5], np.random.default_rng(0))
    log = log.assign(user=log.index, date=days)
    bought = log.date.where(log.f) + 3 * (log.arm == "b") * pd.Timedelta("1D")
    assert cbai.Study(RATES).tell(log.assign(bought=bought)) == 4000
    back = log[log.arm == "b"].assign(date=MONDAY + pd.Timedelta("5D"))
    assert (
        cbai.Study(RATES).tell(pd.concat([back, log]), unit="user", aggregate={"f": "max"}) == 4000
    )


def visits(rng, lift=0.0):
    """200 users, with several rows each that are much alike."""
    user = np.arange(200).repeat(rng.integers(1, 12, 200))
    is_b = (rng.random(200) < 0.5)[user]
    f = rng.normal(size=200)[user] + rng.normal(0, 0.3, len(user)) + lift * is_b
    return pd.DataFrame({"arm": np.where(is_b, "b", "a"), "f": f}), user


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("header", ["user_id", "deviceId", "Kunde"])
def test_repeated_users_must_be_the_unit(header, as_text):
    log, user = visits(np.random.default_rng(0), lift=1.5)
    log[header] = [f"u{number}" for number in user] if as_text else user
    assert_both_refuse(PLAIN, log, f"200 of them.*unit='{header}'")
    assert cbai.analyze(PLAIN, log, unit=header, aggregate={"f": "mean"}).best == {"all": "b"}


@pytest.mark.parametrize("header", ["case", "Prompt", "doc_id"])
def test_cached_repeats_of_each_case_are_refused_and_single_runs_are_not(header):
    f = np.random.default_rng(0).normal(size=(2, 50))
    once = table_of(a={header: range(50), "f": f[0]}, b={header: range(50), "f": f[1] + 2})
    repeats = pd.concat([once] * 4)
    assert_both_refuse(PLAIN, repeats, f"unit='{header}'")
    assert cbai.analyze(paired(), repeats, unit=header).best == {"all": "b"}
    assert cbai.analyze(PLAIN, once).samples == 100


def test_a_larger_unit_shows_beside_the_one_that_is_named():
    log, user = visits(np.random.default_rng(0))
    assert_both_refuse(PLAIN, log.assign(visit=log.index, who=user), "unit='who'", unit="visit")


def test_a_named_log_is_refused_once_its_users_have_come_back():
    log, user = visits(np.random.default_rng(0))
    first = log.assign(user_id=user).drop_duplicates("user_id")
    study = told(PLAIN, first, name="log")
    with pytest.raises(cbai.InputError, match="unit='user_id'"):
        study.tell(pd.concat([first, first.assign(f=-first.f)]), name="log")


@pytest.mark.parametrize("as_file", [False, True])
def test_outcomes_and_attributes_are_no_units_and_no_counts(as_file, tmp_path):
    rng = np.random.default_rng(0)
    log, _ = traffic([0.5], rng)
    size = len(log)
    is_b = log.arm == "b"
    log = log.assign(
        user_id=rng.integers(10**6, size=size),  # a few collide
        country_id=rng.integers(12, size=size),
        variant_id=1 * is_b,
        age=rng.integers(18, 80, size),
        city=[f"city {number}" for number in rng.integers(300, size=size)],
        ms=np.rint(rng.normal(200 + 700 * is_b, 30)).astype(int),
        cost=rng.integers(1, 200, size) * np.where(is_b, 0.0031, 0.0107),
        paid=rng.integers(100, size=size),
        sessions=rng.poisson(3, size),
        impressions=rng.poisson(80, size),
    )
    log.to_csv(tmp_path / "log.csv")
    assert cbai.Study(RATES).tell(tmp_path / "log.csv" if as_file else log) == size


def test_what_describes_each_of_many_arms_is_no_unit():
    arm = np.arange(60).repeat(5)
    log = {"arm": arm, "model_id": [f"m{number}" for number in arm], "f": np.cos(np.arange(300))}
    assert cbai.Study(cbai.Problem(range(60), maximize="f")).tell(log) == 300


@pytest.mark.parametrize(
    "header", ["users", "n", "Visitors", "count", "sampleSize", "sessions", "exposures"]
)
def test_a_column_of_counts_must_be_named(header):
    summary = pd.DataFrame({"arm": ["a", "b"], header: ["40,000", "40,100"], "f": [0.1, 0.12]})
    assert_both_refuse(RATES, summary, f"pass count='{header}'")
    assert cbai.analyze(RATES, summary, count=header, decimal=".").best == {"all": "b"}


@pytest.mark.parametrize(
    ("header", "cells"),
    [("count", [1, 1, 1]), ("n", [1, 2, 3]), ("visitors", [2.5, 7, 9]), ("user", [17, 4, 90])],
)
def test_a_column_that_only_sounds_like_a_count(header, cells):
    assert cbai.Study(PLAIN).tell({"arm": list("aab"), "f": [1, 2, 3], header: cells}) == 3


@pytest.mark.parametrize("piece", [20, 7])
def test_rows_that_carry_their_plans_n_are_not_taken_for_summaries(piece):
    study = cbai.Study(PLAIN)
    plan = study.ask(20)
    rows = plan.loc[plan.index.repeat(plan.n)].assign(f=range(20))
    assert study.tell(rows[:piece]) == piece


def test_the_index_of_a_frame_is_a_column_too():
    rng = np.random.default_rng(0)
    log, days = traffic(RAMP, rng)
    summary = log.assign(date=days).groupby(["date", "arm"]).f.agg(n="size", f="mean")
    assert_both_refuse(RATES, summary, "period='date'", count="n")
    log.index = pd.DatetimeIndex(days)
    assert_both_refuse(RATES, log, "period='index'")
    assert cbai.analyze(RATES, log, period="index").best == {"all": "a"}
    assert list(log) == ["arm", "f"]
    log, user = visits(rng)
    assert_both_refuse(PLAIN, log.assign(user_id=user).set_index("user_id"), "unit='user_id'")


@pytest.mark.parametrize(("share", "products"), [(0.5, 40), (0.5, 1500), (0.1, 300)])
def test_an_id_gets_in_only_if_its_rows_were_randomised_one_by_one(share, products):
    rng = np.random.default_rng(0)
    log, _ = traffic([share], rng)
    log["product_id"] = rng.integers(products, size=len(log))
    assert cbai.Study(RATES).tell(log) == len(log)
    assert_both_refuse(RATES, pd.concat([log] * 3), "unit='product_id'")


def test_outcomes_that_speak_of_time_are_no_change_of_the_split():
    rng = np.random.default_rng(0)
    log, days = traffic([0.5, 0.5], rng)
    more = rng.poisson(2 + 2 * (log.arm == "b"))
    log = log.assign(orders_per_day=more, active_next_week=1 * (more > 2))
    log["last_seen"] = days + more * pd.Timedelta("1D")
    assert cbai.analyze(RATES, log.assign(date=days)).best == {"all": "a"}
    assert cbai.analyze(RATES, log.assign(date=days), period="date").best == {"all": "a"}
    ramp, days = traffic(RAMP, rng)
    assert_both_refuse(RATES, ramp.assign(last_seen=days), "split between arms changes")


@pytest.mark.parametrize("kind", ["datetime64[ns]", "datetime64[ns, UTC]", "period[D]"])
def test_a_column_of_dates_may_be_empty_in_a_table_or_in_a_logs_new_rows(kind):
    log = table_of(a=[1, 2], b=[3, 5])
    log["refunded"] = pd.Series(["2026-03-02", None, None, None], dtype=kind)
    assert cbai.analyze(PLAIN, log[1:]).table.f.tolist() == [2, 4]
    assert told(PLAIN, log[:1], name="log").tell(log, name="log") == 3

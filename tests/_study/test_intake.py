import datetime

import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import KNOWN, PLAIN, RATES, assert_refused, days_of, paired, ramp
from tests.drivers import (
    DELTA,
    assert_same_numbers,
    difference_of,
    has_note,
    reopened,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most


def ramping_days(rng, lead):
    """From 90/10 to 10/90, while both arms improve. `lead` is a's."""
    days = [
        table_of(a=rng.normal(day + lead, 1, n), b=rng.normal(day, 1, 200 - n)).assign(day=day)
        for day, n in enumerate([180, 100, 20])
    ]
    return pd.concat(days).sample(frac=1, random_state=rng)


def week(rng, **arms):
    """Rows of 0/1 outcomes, from each arm's count and rate."""
    tables = [{"arm": arm, "f": rng.random(n) < rate} for arm, (n, rate) in arms.items()]
    return pd.concat(map(pd.DataFrame, tables))


def test_daily_summaries_of_an_a_a_test_are_rarely_certified(rates):
    rng, users = np.random.default_rng(0), np.array([4000, 300, 9000, 2000, 5000])

    def run(lift):
        base = rng.uniform(0.01, 0.05, len(users))
        a, b = (rng.binomial(users, rate) / users for rate in (base, base + lift))
        return told(rates, days_of(users, a, b), count="users", period="day").result()

    assert_rate_at_most(np.array([run(0).certified for _ in range(50)]), DELTA)
    assert run(0.015).best == {"all": "b"}


@pytest.mark.parametrize(
    "again", ["2024-01-25", "2024/01/25", "25 Jan 2024", "1/25/2024", datetime.date(2024, 1, 25)]
)
def test_a_days_summary_is_counted_once_however_the_day_is_spelled(again, rates, tmp_path):
    options, first = {"count": "users", "period": "day"}, days_of([500]).assign(day="2024-01-25")
    study = reopened(told(rates, first[:1], **options), tmp_path)
    assert_refused(study, first.assign(day=again, users=600), "25", **options)
    assert study.tell(first.assign(day=again), **options) == 500
    assert (study.result().samples, study.result().rounds) == (1000, 1)


@pytest.mark.parametrize("problem", [PLAIN, KNOWN], ids=["estimated", "known"])
def test_days_in_one_table_are_compared_within_each_day(problem):
    rng = np.random.default_rng(0)
    results = [told(problem, ramping_days(rng, 1e-3), period="day").result() for _ in range(25)]
    assert_rate_at_most(np.array([result.best == {"all": "b"} for result in results]), DELTA)
    assert told(problem, ramping_days(rng, 1.2), period="day").result().best == {"all": "a"}


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: day,
        lambda day: day.date(),
        lambda day: day.day_of_year,
        lambda day: f"day {day.day_of_year}",
        *(
            lambda day, form=form: day.strftime(form)
            for form in ["%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"]
        ),
    ],
)
def test_each_period_is_a_round_however_it_is_spelled(spell):
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-30", periods=4)
    days = [
        table_of(a=rng.normal(size=40 + n), b=rng.normal(size=70 - n)) for n in range(0, 40, 10)
    ]
    rows = pd.concat([table.assign(day=spell(date)) for table, date in zip(days, dates)])
    result = told(KNOWN, rows.sample(frac=1, random_state=0), period="day").result()
    assert result.rounds == 4
    one_by_one = told(KNOWN, *days).result()
    assert (result.leaders, result.samples) == (one_by_one.leaders, one_by_one.samples)
    pd.testing.assert_frame_equal(result.differences, one_by_one.differences, rtol=1e-9)


def test_a_row_without_its_period_is_refused():
    rows = table_of(a=[0.5], b=[1.5]).assign(day=["2024-01-25", None])
    assert_refused(cbai.Study(KNOWN), rows, "day", period="day")


@pytest.mark.parametrize("kind", ["0/1", "known", "estimated"])
def test_a_traffic_ramp_does_not_favour_the_arm_that_came_late(kind):
    rng = np.random.default_rng(0)
    results = [ramp(kind, rng, lead=0.001) for _ in range(25)]
    assert_rate_at_most(np.array([result.best == {"all": "b"} for result in results]), DELTA)
    assert all(result.rounds == 2 and has_note(result, "between rounds") for result in results)
    assert ramp(kind, rng, lead=0.12).best == {"all": "a"}


def test_a_challenger_from_a_better_week_is_not_certified():
    study, rng = cbai.Study(cbai.Problem(list("ABC"), maximize="f")), np.random.default_rng(0)
    study.tell(week(rng, A=(5000, 0.1), B=(5000, 0.13)))
    study.tell(week(rng, A=(5000, 0.2), C=(5000, 0.2)), name="week 2")
    assert study.result().best == {} and study.result().rounds == 2


def test_a_log_that_holds_a_withdrawn_arm_counts_once(tmp_path):
    study, path = cbai.Study(cbai.Problem(list("abc"), maximize="f")), tmp_path / "log.csv"
    rows = {"arm": list("abc") * 20 + list("ab") * 20, "f": np.random.default_rng(0).random(100)}
    pd.DataFrame(rows).head(60).to_csv(path)
    study.tell(path)
    study.withdraw("c")
    pd.DataFrame(rows).to_csv(path)
    assert study.tell(path) == 40


@pytest.mark.parametrize("saved_between", [False, True])
def test_arms_may_come_in_separate_tables(rows, saved_between, tmp_path):
    study = told(paired(), rows[rows.arm == "a"], unit="item")
    assert not study.result().certified
    study = reopened(study, tmp_path) if saved_between else study
    study.tell(rows[rows.arm == "b"][::-1], unit="item")
    assert_same_numbers(study.result(), told(paired(), rows, unit="item").result())
    assert study.result().best == {"all": "b"}


@pytest.mark.parametrize("planned", [0, 8, 40_000])
def test_a_week_of_one_arm_does_not_pool_with_a_later_table_of_both(planned):
    study, rng = cbai.Study(RATES), np.random.default_rng(0)
    study.ask(planned)
    study.tell(week(rng, a=(20_000, 0.05)))
    both = week(rng, a=(19_000, 0.12), b=(21_000, 0.1))
    study.tell(both, name="week 2")
    apart = both[both.arm == "b"].f.mean() - both[both.arm == "a"].f.mean()
    assert study.result().best == {"all": "a"}
    assert difference_of(study.result(), "b").difference == pytest.approx(apart)


def test_rounding_in_the_sd_of_a_constant_is_no_scatter():
    constant = PLAIN.replace(sigma=0)
    table = {"arm": ["a", "b"], "n": 10, "f": [0.1, 0], "f_sd": 1e-17}
    assert cbai.analyze(constant, table, count="n").best == {"all": "a"}
    assert_refused(cbai.Study(constant), table | {"f_sd": 1e-6}, "varies", count="n")


def test_a_plan_told_one_covariate_at_a_time_is_one_round():
    study, rng = cbai.Study(RATES.replace(covariates=["x", "y", "z"])), np.random.default_rng(0)
    study.ask(600)
    for covariate in "xyz":
        study.tell(week(rng, a=(100, 0.5), b=(100, 0.5)).assign(covariate=covariate))
    assert (study.result().rounds, study.result().pending) == (1, 0)


def test_arms_from_separate_tables_are_never_compared():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="compares no arms"):
        study = told(RATES, week(rng, a=(500, 0.1)), week(rng, b=(500, 0.4)))
    assert (study.result().best, study.result().rounds) == ({}, 2)


@pytest.mark.parametrize(("more", "n_rounds"), [(29, 1), (30, 2)])
def test_a_piece_of_a_plan_may_bring_a_few_rows_more_than_are_owed(more, n_rounds):
    study, rng = cbai.Study(RATES), np.random.default_rng(0)
    study.ask(8)
    study.tell(week(rng, a=(2, 0.5), b=(2, 0.5)))
    study.tell(week(rng, a=(2 + more, 0.5), b=(2, 0.5)), name="evening")
    assert (study.result().rounds, study.result().pending) == (n_rounds, 0)


@pytest.mark.parametrize(("extra", "rounds"), [(29, 1), (30, 2)])
def test_a_last_piece_with_thirty_rows_too_many_is_a_round_of_its_own(extra, rounds):
    rng = np.random.default_rng(0)
    study = cbai.Study(cbai.Problem(["a", "b"], maximize="f"))
    study.ask(8)
    study.tell(table_of(a=rng.normal(size=2)))
    study.tell(table_of(a=rng.normal(size=2), b=rng.normal(size=4 + extra)))
    assert study.result().rounds == rounds

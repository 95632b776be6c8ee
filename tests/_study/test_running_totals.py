import numpy as np
import pytest

import cbai
from tests.cases import RATES, assert_both_refuse, assert_refused, days_of
from tests.drivers import told

TOTALS = days_of([1000, 2050, 2980, 4100, 5020])
DAILY = {"count": "users", "period": "day"}


def test_running_totals_are_not_taken_for_new_days():
    assert_both_refuse(RATES, TOTALS, "running totals.*cumulative=False", **DAILY)
    own = TOTALS.assign(f=np.where(TOTALS.arm == "a", 0.1, 0.2))
    assert cbai.analyze(RATES, own, cumulative=False, **DAILY).best == {"all": "b"}
    assert told(RATES, own, cumulative=False, **DAILY).result().samples == own.users.sum()
    assert told(RATES, days_of([1000, 1050, 980, 1100, 1120]), **DAILY).result().rounds == 5


def test_a_ramp_of_one_arm_at_the_cost_of_another_is_no_running_total():
    ramp = days_of([0] * 4).assign(users=[900, 800, 600, 500, 100, 200, 400, 500])
    assert cbai.analyze(RATES, ramp, **DAILY).samples == 4000


def test_running_totals_are_noticed_when_they_come_day_by_day():
    study = told(RATES, *(TOTALS[TOTALS.day == day] for day in (1, 2)), **DAILY)
    assert_refused(study, TOTALS[TOTALS.day == 3], "cumulative=False", **DAILY)


def test_running_totals_that_grow_slowly_are_refused():
    rng, problem = (
        np.random.default_rng(0),
        cbai.Problem([0, 1], maximize="f", ranges={"f": (0, 1)}),
    )
    new = np.tile([10_000] + [1000] * 6, (2, 1))
    users, won = new.cumsum(axis=1), rng.binomial(new, 0.1).cumsum(axis=1)
    table = {"arm": np.repeat([0, 1], 7), "day": np.tile(range(7), 2), "users": users.ravel()}
    with pytest.raises(cbai.InputError, match="running totals"):
        cbai.Study(problem).tell(table | {"f": (won / users).ravel()}, count="users", period="day")
    own = table | {"f": (rng.binomial(users, 0.1) / users).ravel()}
    assert cbai.Study(problem).tell(own, count="users", period="day") == users.sum()


@pytest.mark.parametrize("case", ["stopped", "frozen", "cleaned", "no period", "newest first"])
def test_running_totals_that_are_not_plain_are_refused_too(case):
    late = (TOTALS.arm == "b") & (TOTALS.day > 3)
    table = {
        "stopped": TOTALS[~late],
        "frozen": TOTALS.assign(users=TOTALS.users.mask(late, 2980)),
        "cleaned": TOTALS.assign(users=TOTALS.users.mask(late, 2979), f=300 / 2979),
        "no period": TOTALS.drop(columns="day"),
        "newest first": TOTALS[~late][::-1].drop(columns="day"),
    }[case]
    period = "day" if "day" in table else None
    assert_both_refuse(RATES, table, "running totals", count="users", period=period)


def test_planned_rounds_grow_and_are_no_running_totals():
    study = cbai.Study(RATES)
    for n in (100, 200, 400, 800):
        study.tell(study.ask(n).assign(f=0.5), count="n")
    assert study.result().samples == 1500


@pytest.mark.parametrize("planned", [0, 2000])
def test_running_totals_are_noticed_in_a_file_a_day(planned, tmp_path):
    study = cbai.Study(RATES)
    with pytest.raises(cbai.InputError, match="3.csv.*running totals"):
        for day, own in TOTALS.groupby("day"):
            own.to_csv(tmp_path / f"{day}.csv")
            study.ask(planned)
            study.tell(tmp_path / f"{day}.csv", count="users")


def test_a_rising_base_rate_does_not_hide_running_totals():
    rng = np.random.default_rng(0)
    rates = np.linspace(0.04, 0.06, 14)
    new = np.full((2, 14), 10_000)
    users = new.cumsum(axis=1)
    second_week = days_of(users[0, 7:])
    totals = rng.binomial(new, rates).cumsum(axis=1) / users
    assert_both_refuse(RATES, second_week.assign(f=totals[:, 7:].ravel()), "running", **DAILY)
    own = rng.binomial(users, rates) / users
    assert told(RATES, second_week.assign(f=own[:, 7:].ravel()), **DAILY).result().rounds == 7

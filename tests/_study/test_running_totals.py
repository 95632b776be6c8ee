import numpy as np
import pytest

import cbai
from tests.cases import RATES, assert_refused, days_of, strictly
from tests.drivers import has_note, told

TOTALS = days_of([1000, 2050, 2980, 4100, 5020])


def test_running_totals_are_not_taken_for_new_days(rates):
    growing, options = days_of([1000, 2050, 2980, 4100]), {"count": "users", "period": "day"}
    assert_refused(cbai.Study(rates), growing, "cumulative=False", **options)
    assert told(rates, growing, cumulative=False, **options).result().samples == growing.users.sum()
    assert told(rates, days_of([1000, 1050, 980, 1100, 1120]), **options).result().rounds == 5


def test_running_totals_are_noticed_when_they_come_day_by_day(rates):
    growing, options = days_of([1000, 2050, 2980, 4100]), {"count": "users", "period": "day"}
    study = told(rates, *(growing[growing.day == day] for day in (1, 2, 3)), **options)
    assert_refused(study, growing[growing.day == 4], "cumulative=False", **options)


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


@pytest.mark.parametrize(
    "case", ["stopped", "frozen", "cleaned", "no period", "newest first", "one by one"]
)
def test_running_totals_that_are_not_plain_are_warned_of(case):
    late, options = (TOTALS.arm == "b") & (TOTALS.day > 3), {"count": "users"}
    options |= {"period": "day"} if case in ("stopped", "frozen", "cleaned") else {}
    tables = {
        "stopped": [TOTALS[~late]],
        "frozen": [TOTALS.assign(users=TOTALS.users.mask(late, 2980))],
        "cleaned": [TOTALS.assign(users=TOTALS.users.mask(late, 2979))],
        "no period": [TOTALS],
        "newest first": [TOTALS[~late][::-1]],
        "one by one": [own for _, own in TOTALS.groupby("day")],
    }[case]
    with pytest.warns(UserWarning, match="running totals.*cbai.analyze"):
        assert has_note(told(RATES, *tables, **options).result(), "running totals")


def test_analyze_warns_of_running_totals_since_traffic_can_grow():
    with pytest.warns(UserWarning, match="running totals"):
        assert cbai.analyze(RATES, TOTALS, count="users", period="day").guarantee != "exact"


@strictly
def test_planned_rounds_grow_and_are_no_running_totals():
    study = cbai.Study(RATES)
    for n in (100, 200, 400, 800):
        study.tell(study.ask(n).assign(f=0.5), count="n")
    assert study.result().samples == 1500


def test_running_totals_are_noticed_beside_a_plan():
    study = cbai.Study(RATES)
    with pytest.warns(UserWarning, match="running totals"):
        for _, own in TOTALS.groupby("day"):
            study.ask(2000)
            study.tell(own, count="users", name=f"day {own.day.max()}")

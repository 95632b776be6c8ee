import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import KNOWN, PLAIN, RATES, assert_both_refuse, assert_refused
from tests.drivers import assert_same_numbers, has_note, reopened, told

BOUGHT = {"unit": "user", "period": "day", "aggregate": {"f": "max"}}
MONDAY = pd.Timestamp("2026-03-02")


def shop(days, users=1000):
    """Arm a sells to 20% at once. Arm b is better: it sells to 40%, a day later."""
    rng = np.random.default_rng(0)
    first = np.repeat(days, users)
    is_b = np.arange(len(first)) % 2 == 1
    buys = rng.random(len(first)) < np.where(is_b, 0.4, 0.2)
    arrivals = pd.DataFrame({"user": range(len(first)), "day": first})
    arrivals = arrivals.assign(arm=np.where(is_b, "b", "a"), f=1 * (buys & ~is_b))
    returns = arrivals[buys & is_b].assign(f=1, day=lambda rows: rows.day + 1)
    return pd.concat([arrivals, returns], ignore_index=True)


def dated(log, unit="D"):
    return log.assign(day=MONDAY + pd.to_timedelta(log.day, unit))


def test_units_that_come_back_need_a_window():
    log = shop([0, 1, 2]).query("day <= 2")
    assert_both_refuse(RATES, log, "the unit '.*comes back.*window=", **BOUGHT)
    assert cbai.analyze(RATES, log, window=2, **BOUGHT).best == {"all": "b"}
    assert cbai.analyze(RATES, log.drop_duplicates("user"), **BOUGHT).samples == 3000


@pytest.mark.parametrize("window", [1, 7])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_window_on_hourly_stamps_is_refused(window, as_text):
    log = dated(shop(range(5), 20), "h")
    log = log.astype({"day": str}) if as_text else log
    assert_both_refuse(RATES, log, "these are times.*floor", window=window, **BOUGHT)


@pytest.mark.parametrize(
    "periods",
    [
        MONDAY + pd.to_timedelta([0, 7, 14], "D"),
        [1_772_409_600, 1_772_413_200, 1_772_416_800],
        [202651, 202652, 202701],
        [0.5, 1, 1.5],
    ],
    ids=["weeks", "seconds", "year and week", "halves"],
)
def test_a_window_is_refused_where_a_period_is_not_one_step(periods):
    log = shop([0, 1], 20)
    log = log.assign(day=np.array(periods)[log.day])
    assert_both_refuse(RATES, log, "number them 1, 2, 3", window=2, **BOUGHT)


@pytest.mark.parametrize(
    "spell",
    [lambda log: log, dated, lambda log: log.assign(day=dated(log).day.dt.strftime("%b %d"))],
    ids=["numbers", "dates", "no year"],
)
def test_a_window_counts_the_days_that_have_no_rows(spell):
    rows = [("thu", 3, 1), ("thu", 4, 2), ("fri", 4, 4), ("fri", 7, 8), ("tue", 8, 16)]
    log = spell(pd.DataFrame(rows, columns=["user", "day", "f"]).assign(arm="a"))
    options = BOUGHT | {"aggregate": {"f": "sum"}, "window": 2}
    for result in (cbai.analyze(KNOWN, log, **options), told(KNOWN, log, **options).result()):
        assert (result.samples, result.table.f[0]) == (2, (3 + 4) / 2)


def exported_at_eight(last_day):
    log = shop(range(last_day + 1))
    early = np.random.default_rng(1).random(len(log)) < 1 / 6
    return log[(log.day < last_day) | ((log.day == last_day) & early)]


def test_analyze_takes_the_last_period_as_unfinished():
    result = cbai.analyze(RATES, exported_at_eight(1), window=2, **BOUGHT)
    assert (result.samples, result.best) == (0, {}) and has_note(result, "unfinished")
    result = cbai.analyze(RATES, exported_at_eight(2), window=2, **BOUGHT)
    assert (result.samples, result.best) == (1000, {"all": "b"})


def test_a_study_refuses_a_last_period_that_is_plainly_unfinished():
    log = exported_at_eight(2)
    assert_refused(cbai.Study(RATES), log, "may be unfinished", window=2, **BOUGHT)
    assert told(RATES, log[log.day < 2], window=2, **BOUGHT).result().best == {"all": "b"}


def test_a_study_takes_a_growing_log_and_needs_the_units_that_wait(tmp_path):
    log = shop(range(6), 100)
    options = BOUGHT | {"window": 2}
    study = reopened(told(RATES, log[log.day <= 2], **options), tmp_path)
    assert has_note(study.result(), "100 units, from 2 on")
    assert_refused(study, log[log.day > 2], "from 2 on had open windows", **options)
    study.tell(log[log.day <= 5], **options)
    assert_same_numbers(study.result(), cbai.analyze(RATES, log, **options))


def test_a_window_needs_periods_in_a_known_order():
    log = shop([0], 20).replace({"day": {0: "launch", 1: "sale"}})
    assert_both_refuse(PLAIN, log, "show their order", window=2, **BOUGHT)

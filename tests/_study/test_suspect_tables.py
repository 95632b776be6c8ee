import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import KNOWN, assert_both_refuse, peak_megabytes_of_refusal


def stamped(rows_a_minute):
    rng = np.random.default_rng(0)
    minute = rng.integers(600 // rows_a_minute, size=600)
    is_b = rng.random(600) < 0.5
    at = pd.Timestamp("2026-03-02") + pd.to_timedelta(minute, "min")
    return pd.DataFrame({"at": at, "arm": np.where(is_b, "b", "a"), "f": rng.normal(is_b)})


@pytest.mark.parametrize("rows_a_minute", [1, 3])
def test_times_so_fine_that_many_rows_meet_no_other_arm_are_refused(rows_a_minute):
    log = stamped(rows_a_minute)
    assert_both_refuse(KNOWN, log, "one arm only.*round times", period="at")
    by_hour = log.assign(at=log["at"].dt.floor("h"))
    assert cbai.analyze(KNOWN, by_hour, period="at").best == {"all": "b"}


def test_busy_minutes_get_in_and_so_do_hours_before_a_launch():
    log = stamped(20)
    assert cbai.analyze(KNOWN, log, period="at").rounds == 30
    before = log.assign(arm="a", at=log["at"].dt.floor("5min") - pd.Timedelta("1h"))
    assert cbai.analyze(KNOWN, pd.concat([before, log]), period="at").samples == 1200


def test_too_many_periods_for_the_pairs_are_refused_at_once():
    problem = cbai.Problem(range(10), range(1000), maximize="f")
    log = {"covariate": 0, "arm": 0, "day": range(2001), "f": 0.5}
    cause = "2,001 periods are past the limit of 2,000"
    assert peak_megabytes_of_refusal(lambda: cbai.analyze(problem, log, period="day"), cause) < 50

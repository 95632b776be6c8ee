import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import KNOWN, PLAIN, RATES, assert_both_refuse, assert_refused
from tests.drivers import assert_same_numbers, has_note, table_of, told
from tests.helpers import assert_rate_at_most

BY_USER = {"unit": "user", "period": "day"}


def log_of(rng, days=10, users=60, returns=(0.3, 0.3), value=(1.0, 1.0)):
    """New users each day. They come back on each of the next four with their arm's chance."""
    first, arm = np.arange(days).repeat(users), rng.integers(2, size=days * users)
    comes = rng.random((len(arm), 5)) < np.array(returns)[arm, None]
    comes[:, 0] = True
    user, later = np.nonzero(comes)
    f = np.array(value)[arm[user]] + rng.normal(size=len(arm))[user] / 2
    log = {"user": user, "day": first[user] + later, "arm": np.array(["a", "b"])[arm[user]], "f": f}
    return pd.DataFrame(log).query("day < @days").sort_values("day", kind="stable")


@pytest.mark.parametrize("way", ["sum", "max", "min", "mean"])
def test_a_window_and_an_aggregate_agree_with_pandas(way):
    rng = np.random.default_rng(0)
    log = log_of(rng).assign(f=lambda rows: rng.normal(size=len(rows)))
    first = log.groupby("user").day.transform("min")
    inside = log.assign(day=first)[(log.day < first + 3) & (first <= 6)]
    users = inside.groupby(["user", "day", "arm"]).f.agg(way).reset_index()
    shuffled = log.sample(frac=1, random_state=0)
    result = cbai.analyze(KNOWN, shuffled, **BY_USER, window=3, aggregate={"f": way})
    assert (result.samples, result.rounds) == (420, 7) and has_note(result, "180 units")
    assert_same_numbers(result, told(KNOWN, users[["day", "arm", "f"]], period="day").result())


def test_a_variant_that_brings_users_back_wins_on_their_sum():
    log = log_of(np.random.default_rng(0), users=600, returns=(0.1, 0.4), value=(1.0, 0.8))
    assert_both_refuse(PLAIN, log, "more rows under arm 'b'.*aggregate=", unit="user")
    assert cbai.analyze(PLAIN, log, unit="user", aggregate={"f": "mean"}).best == {"all": "a"}
    assert cbai.analyze(PLAIN, log, unit="user", aggregate={"f": "sum"}).best == {"all": "b"}


def test_users_who_began_earlier_have_more_rows_and_that_is_no_difference():
    user = np.arange(2000).repeat([3] * 1000 + [1] * 1000)
    late = user >= 1000
    ramp = {"user": user, "day": 1 * late, "arm": np.where((user % 10 == 0) ^ late, "b", "a")}
    assert cbai.analyze(PLAIN, ramp | {"f": np.cos(user)}, **BY_USER).samples == 2000


def test_each_morning_adds_to_the_evidence_of_the_last():
    log, options = log_of(np.random.default_rng(0)), BY_USER | {"window": 3, "aggregate": {}}
    path = cbai.analyze(KNOWN, log, **options).path
    for day in (0, 1, 2, 6):
        then = cbai.analyze(KNOWN, log[log.day <= day], **options).path
        assert len(then.samples) == max(day - 1, 1)
        assert then.progress == pytest.approx(path.progress[: len(then.samples)])


def test_daily_looks_rarely_certify_a_tie_and_often_a_small_lead():
    """The path holds every morning's verdict."""
    rng, options = np.random.default_rng(0), BY_USER | {"window": 3, "aggregate": {"f": "sum"}}
    problem = PLAIN.replace(sigma=1.1)

    def ever_certified(lead, **options):
        log = log_of(rng, days=8, value=(1.0, 1.0 + lead))
        return cbai.analyze(problem, log, 0.2, **options).path.progress.max() > 1

    assert_rate_at_most(np.array([ever_certified(0, **options) for _ in range(60)]), 0.2)
    assert 0.25 < np.mean([ever_certified(0.25, **options) for _ in range(20)]) < 1


def test_a_range_is_that_of_the_sum():
    log = {"user": [1, 1, 2, 2], "arm": list("aabb"), "f": [3, -2.5, 0.5, 0.5]}
    options = {"unit": "user", "aggregate": {"f": "sum"}}
    assert cbai.analyze(RATES, log, **options).table.f.tolist() == [0.5, 1]
    with pytest.raises(cbai.InputError, match="row 2.*sum of 1.5 is outside"):
        cbai.analyze(RATES, log | {"f": [0, 0, 0.5, 1]}, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"aggregate": {"f": "sum"}}, "needs unit="),
        ({"unit": "user", "aggregate": {"f": "total"}}, "'total' is unknown"),
        ({"unit": "user", "aggregate": {"g": "sum"}}, "'g' is unknown"),
        ({"unit": "user", "aggregate": "sum"}, "must map metrics"),
        ({"unit": "user", "window": 2}, "period="),
        (BY_USER | {"window": 0}, "window must be a whole number"),
        ({"unit": "user", "period": "phase", "window": 2}, "show their order"),
        ({"shares": {"a": 0.5}}, "no share for arm 'b'"),
        ({"shares": {"a": 1, "c": 1}}, "'c' is unknown"),
        ({"shares": {"a": 2, "b": -1}}, ">= 0"),
        ({"shares": [0.5, 0.5]}, "must map"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    rows = table_of(a=[0.5], b=[1.5]).assign(user=[1, 2], day=1, phase=["launch", "sale"])
    assert_refused(cbai.Study(PLAIN), rows, cause, **options)


def test_a_unit_told_before_points_to_analyze_and_one_under_two_arms_to_the_assignment():
    log = log_of(np.random.default_rng(0))
    study = told(PLAIN, log[log.day == 0], **BY_USER)
    assert_refused(study, log[log.day == 1], "cbai.analyze.*window=", **BY_USER)
    both = table_of(a=[0.5], b=[1.5]).assign(user="ann")
    assert_refused(cbai.Study(PLAIN), both, "arm first assigned", unit="user")

import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import PLAIN
from tests.drivers import assert_withheld, told
from tests.helpers import assert_rate_at_most


def summaries(rng, days=7, n=400, lead=0.0, drift=0.0, variation=0.0):
    """Samples have an sd of 10. `drift` moves both arms, and `variation` each by itself."""
    means = 50 + drift * rng.normal(size=(days, 1)) + variation * rng.normal(size=(days, 2))
    means = rng.normal(means + np.array([0, lead]), 10 / n**0.5)
    columns = {"day": np.repeat(range(days), 2), "f": means.ravel(), "f_sd": 10.0, "n": n}
    return pd.DataFrame({"arm": ["a", "b"] * days, **columns})


def by_day(days, problem=PLAIN):
    return told(problem, days, count="n", period="day").result()


SCORES = PLAIN.replace(ranges={"f": (0, 100)})


@pytest.mark.parametrize(("problem", "drift"), [(PLAIN, 0), (SCORES, 0), (SCORES, 5)])
def test_standard_errors_in_the_sd_column_withhold_the_answer(problem, drift):
    rng = np.random.default_rng(0)
    for _ in range(5):
        days = summaries(rng, drift=drift).assign(f_sd=10 / 400**0.5)
        assert_withheld(by_day(days, problem), "as f_sd allows")


def test_means_so_many_standard_errors_apart_that_they_could_be_totals_are_refused():
    days = summaries(np.random.default_rng(0), drift=5).assign(f_sd=10 / 400**0.5)
    with pytest.raises(cbai.InputError, match="look like totals.*not a standard error"):
        by_day(days)


@pytest.mark.parametrize(("drift", "variation"), [(0, 0), (5, 0), (5, 0.6)])
def test_true_sds_certify_under_drift_and_an_effect_that_varies_a_little(drift, variation):
    days = summaries(np.random.default_rng(0), 30, lead=2, drift=drift, variation=variation)
    assert by_day(days).best == {"all": "b"}


def test_the_right_sds_lift_the_doubt():
    days = summaries(np.random.default_rng(0), lead=2)
    study = told(SCORES, days.assign(f_sd=0.5), count="n", period="day")
    assert study.result().withheld
    study.tell(days, count="n", period="day", replace=True)
    assert study.result().best == {"all": "b"}


def test_two_days_are_rarely_doubted_by_chance():
    rng = np.random.default_rng(0)
    doubted = [bool(by_day(summaries(rng, days=2, n=30)).withheld) for _ in range(60)]
    assert_rate_at_most(np.array(doubted), 0.001)


def test_the_scatter_is_that_of_the_daily_differences():
    days = summaries(np.random.default_rng(0)).assign(f_sd=0.5)
    differences = days.f[1::2].to_numpy() - days.f[::2].to_numpy()
    times = differences.std(ddof=1) / (0.5 * (2 / 400) ** 0.5)
    assert_withheld(by_day(days), f"scatters {times:.1f} times")


def test_a_rate_does_not_rest_on_an_sd():
    rates = [0.1, 0.2, 0.1, 0.5]
    days = {"arm": ["a", "b"] * 2, "day": [1, 1, 2, 2], "n": 10_000, "f": rates}
    problem = cbai.Problem(["a", "b"], maximize="f", ranges={"f": (0, 1)})
    assert by_day(pd.DataFrame(days), problem).best == {"all": "b"}

"""Under drift, a fixed limit is on an arm's mean over its own samples so far."""

import numpy as np
import pytest

import cbai
from tests.helpers import assert_rate_at_most

USERS = np.tile([3000, 500], 6)
RATES = np.tile([0.04, 0.11], 6)  # The busy days are the good ones, so the mean is 0.05.


def ever_certified(limit, noise, rng):
    problem = cbai.Problem(["a"], maximize="f", constraints=[f"g <= {limit}"], **noise)
    g = rng.binomial(USERS, RATES) / USERS
    if "sigma" in noise:
        g = rng.normal(RATES, noise["sigma"] / np.sqrt(USERS))
    days = {"arm": ["a"] * 12, "day": range(12), "n": USERS, "f": 0.5, "g": g}
    path = cbai.analyze(problem, days, count="n", period="day").path
    # After each bad day, the mean so far is 0.05 again.
    return ((path.progress[2::2, 0] > 1) & (path.leaders[2::2, 0] == 0)).any()


@pytest.mark.parametrize("noise", [{"sigma": 0.25}, {"ranges": {"f": (0, 1), "g": (0, 1)}}])
def test_a_limit_is_certified_only_if_that_mean_meets_it(noise):
    rng = np.random.default_rng(0)
    assert_rate_at_most(np.array([ever_certified(0.0499, noise, rng) for _ in range(30)]), 0.05)
    # The plain average of the days is 0.075.
    assert all(ever_certified(0.06, noise, rng) for _ in range(3))

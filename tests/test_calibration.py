"""The quick part of benchmarks/calibration.py."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.calibration import DELTA, cases
from cbai._running.replication import Replicator
from cbai._study import evidence, moments, noise
from tests.helpers import assert_rate_at_most

CASES = {case.name: case for case in cases()}
STATED_EXCEPTIONS = ["log-normal, shape 2", "Gaussian plus a 1,000 σ spike, one in 5,000"]
SKEWED = ["0/1, one in 100", "log-normal, shape 1", "zero 95% of the time, else exponential"]


@pytest.mark.parametrize("name", [name for name in CASES if name not in STATED_EXCEPTIONS])
def test_the_error_rate_is_at_most_delta(name):
    assert_rate_at_most(CASES[name].errors(200 if "line" in name else 1000), DELTA)


@pytest.mark.parametrize("name", SKEWED)
def test_the_same_check_fails_with_the_plain_sample_variance(name, monkeypatch):
    def plain(setting, totals, inflation):
        n = totals[..., moments.COUNT]
        variance = np.maximum(totals[..., moments.M2] / np.maximum(n - 1, 1), 1e-30)
        return noise.Noise(variance, n > 1, n < 0, np.zeros(n.shape[1]))

    # The compiled loop cannot be patched; test_rounds.py shows that it equals the stepwise one.
    monkeypatch.setattr(Replicator, "compiled", False)
    monkeypatch.setattr(evidence, "price_noise", plain)
    with ThreadPoolExecutor(1) as in_this_process, pytest.raises(AssertionError):
        assert_rate_at_most(CASES[name].errors(400, executor=in_this_process), DELTA)


def test_merged_moments_equal_those_of_all_the_values():
    values = np.random.default_rng(0).lognormal(size=(100, 1)) + 1e6
    total = moments.no_moments(1, 1)
    moments.add_moments(total, np.zeros(3, int), moments.summarise(np.array([1, 60, 39]), values))
    sums = [((values - values.mean()) ** power).sum() for power in (2, 3, 4)]
    assert total[0, 0] == pytest.approx([100, values.mean(), *sums, values.min(), values.max()])

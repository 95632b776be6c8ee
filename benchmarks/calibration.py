"""How often `rounds` certifies a wrong answer, on the cases least favourable to it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import cbai
from tests.helpers import gaussian

DELTA = 0.05
HAIR = 1e-9


class Case(NamedTuple):
    name: str
    instance: cbai.Instance
    noise: Any = None
    cap: int = 4000
    quick: int = 1000  # replications in the tests

    def runs(self, replications: int) -> pd.DataFrame:
        options = {"rng": 0, "noise": self.noise, "max_samples": self.cap}
        return cbai.simulate(self.instance, "rounds", DELTA, replications, **options)

    def errors(self, replications: int) -> pd.Series:
        runs = self.runs(replications)
        return runs.stopped & ~runs.correct

    def eased(self) -> "Case":
        """With wide tolerances, under which a method that ever stops must do so within the cap."""
        sd = self.instance.sd.max(axis=(0, 1))
        tolerance = dict(zip(self.instance.problem.metrics, np.where(sd > 0, sd, 0.5) * 0.9))
        return self._replace(instance=self.instance.replace(tolerance=tolerance))


def _instance(f: Any, g: Any, **options: Any) -> cbai.Instance:
    return gaussian(*np.broadcast_arrays(f, g), **{"sigma": None} | options)


def _resampled(rows: dict[str, Any], limit: float, **options: Any) -> cbai.Instance:
    arms = np.unique(rows["arm"])
    problem = cbai.Problem(arms, maximize="f", constraints=[f"g <= {limit}"], **options)
    return cbai.Instance.from_table(problem, rows)


def _one_arm(values: np.ndarray, over: float = HAIR) -> cbai.Instance:
    rows = {"arm": np.zeros(len(values)), "f": np.zeros(len(values)), "g": values}
    return _resampled(rows, values.mean() - over)


def _correlated(correlation: float) -> cbai.Instance:
    covariance = [[1, correlation], [correlation, 1]]
    noise = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 5000)
    noise -= noise.mean(axis=0)
    # Arm 0 is just over the limit; arm 2 is worse than arm 1 by just over the tolerance.
    means = [(1, HAIR), (0, -1), (-0.2 - HAIR, -1)]
    f, g = np.concatenate([noise + mean for mean in means]).T
    rows = {"arm": np.repeat([0, 1, 2], len(noise)), "f": f, "g": g}
    return _resampled(rows, 0, tolerance={"f": 0.2, "g": 0.2})


def quick(cap: int) -> int:
    return min(max(4_000_000 // cap, 100), 1000)


def cases() -> Iterator[Case]:
    """Unless a name says otherwise, the noise is estimated and one arm is a hair over its limit.

    With one arm, a single bound carries the whole of δ, so the union bound leaves no slack.
    """
    lone = _instance(0, HAIR)
    spikes = stats.expon.ppf((np.arange(500) + 0.5) / 500)
    yield Case("Gaussian, known σ", lone.replace(sigma=1))
    yield Case("Gaussian", lone)
    yield Case("Student t, 3 df", lone, stats.t(3))
    yield Case("log-normal, shape 1", lone, stats.lognorm(1))
    yield Case("log-normal, shape 2", lone, stats.lognorm(2))
    yield Case("zero 95% of the time, else exponential", _one_arm(np.r_[spikes, np.zeros(9500)]))
    for one_in, cap in [(5, 4000), (100, 4000), (1000, 100_000), (10_000, 1_000_000)]:
        yield Case(
            f"0/1, one in {one_in:,}", _one_arm(np.arange(one_in) == 0), cap=cap, quick=quick(cap)
        )
    for one_in, cap in [(100, 10_000), (1000, 100_000)]:
        events = np.arange(one_in) == 0
        safe = _one_arm(events, -HAIR).replace(sigma=events.std())
        yield Case(
            f"0/1, one in {one_in:,}, a hair inside, σ from the rate", safe, None, cap, quick(cap)
        )
    masked = np.random.default_rng(0).normal(size=5000) + 1000 * (np.arange(5000) == 0)
    yield Case("Gaussian plus a 1,000 σ spike, one in 5,000", _one_arm(masked))
    jittered = (np.arange(5000) < 100) + np.random.default_rng(0).uniform(0, 0.01, 5000)
    yield Case("a 2% event with jitter", _one_arm(jittered))
    yield Case("the same, with its range", _one_arm(jittered).replace(ranges={"g": (0, 1.01)}))
    for sigma, suffix in [(1, ", known σ"), (None, "")]:
        yield Case(f"two arms a hair apart{suffix}", _instance([0, HAIR], -9, sigma=sigma))
        many = _instance([[1, 0]] * 20, [HAIR, -1], tolerance={"g": 0.3}, sigma=sigma)
        yield Case(f"20 covariates, each with a tempting arm{suffix}", many, cap=10**6, quick=200)
    for correlation in (0.9, -0.9):
        yield Case(f"three arms, correlation {correlation:+}", _correlated(correlation), cap=10**6)
    line = _instance(range(6), (np.arange(6) - 3) / 4 + HAIR, features=[np.vander(range(6), 2)])
    yield Case("a line over six arms, known σ", line.replace(sigma=1), cap=20_000, quick=80)
    yield Case("a line over six arms, log-normal shape 1", line, stats.lognorm(1), 20_000, 80)


def run() -> pd.DataFrame:
    rows = []
    for case in cases():
        size = 2000 if case.instance.problem.features is None else 500
        rows.append((case.name, size, case.errors(size).mean()))
    table = pd.DataFrame(rows, columns=["case", "runs", "wrong"])
    table["standard error"] = np.sqrt(table.wrong * (1 - table.wrong) / table.runs)
    return table.round(4)

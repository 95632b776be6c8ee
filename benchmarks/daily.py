"""Days until an A/B test is decided, beside GrowthBook's sequential test on the same data."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import cbai
from benchmarks.peers import run_peer
from cbai._model.problem import model_of
from cbai._rounds.moments import COUNT, M2, MEAN, Round, summarise
from cbai._rounds.rounds import Rounds

DELTA = 0.05
RUNS = 1000
DAYS = 28
USERS = 2500  # users an arm a day
HORIZON = 2 * DAYS * USERS
# Its default is the relative lift, whose variance makes it slower on these data.
ABSOLUTE = {"difference_type": "absolute"}
GROWTHBOOK = {
    "GrowthBook, default": ABSOLUTE,
    "GrowthBook, tuned": ABSOLUTE | {"sequential_tuning_parameter": HORIZON},
}


class Metric(NamedTuple):
    means: tuple[float, float]  # of the control and the variant
    gaussian_sd: float | None = None  # None for a rate

    @property
    def sd(self) -> np.ndarray:
        means = np.array(self.means)
        return np.full(2, self.gaussian_sd) if self.gaussian_sd else np.sqrt(means * (1 - means))

    def days(self, rng: np.random.Generator) -> np.ndarray:
        """(days, 7, runs × arms, 1): the moments of each day's users."""
        shape = (DAYS, RUNS, 2)
        n = USERS
        if self.gaussian_sd:  # The fourth moment is drawn too, since estimated noise rests on it.
            pairs = np.arange(2 * RUNS).repeat(n)
            means = np.tile(self.means, RUNS).repeat(n)
            users = (rng.normal(means, self.gaussian_sd)[:, None] for _ in range(DAYS))
            return np.array([summarise(pairs, day).moments for day in users])
        p = rng.binomial(n, self.means, shape) / n
        m2 = n * p * (1 - p)
        moments = [n, p, m2, m2 * (1 - 2 * p), m2 * (1 - 3 * p * (1 - p)), p == 1, p > 0]
        return np.stack(np.broadcast_arrays(*moments), axis=1).reshape(DAYS, 7, -1, 1)

    def problems(self) -> dict[str, cbai.Problem]:
        """The sigma is the control's, which a user knows from earlier weeks."""
        ranges = None if self.gaussian_sd else {"f": (0, 1)}
        plain = cbai.Problem([0, 1], maximize="f", ranges=ranges)
        return {
            "cbai, no horizon": plain,
            "cbai, horizon": plain.replace(horizon=HORIZON),
            "cbai, horizon and `sigma`": plain.replace(horizon=HORIZON, sigma=self.sd[0]),
        }


# Each lift is about 0.022 standard deviations, as that from 5% to 5.5% is.
METRICS = {
    "0.5% to 0.67%": Metric((0.005, 0.0067)),
    "5% to 5.5%": Metric((0.05, 0.055)),
    "30% to 31.03%": Metric((0.3, 0.3103)),
    "Gaussian": Metric((50, 50.45), 20),
}


def our_days(problem: cbai.Problem, days: np.ndarray) -> np.ndarray:
    """The first day on which each run certifies the variant, or 0. Each day is a round."""
    model = model_of(problem)
    pairs = np.arange(days.shape[2])
    rounds = Rounds(model, DELTA / model.comparisons.count_bounds(), len(pairs) // 2)
    first = np.zeros(len(pairs) // 2, int)
    for day, moments in enumerate(days, 1):
        rounds.ledger = rounds.ledger.plus(Round(pairs, moments))
        now = rounds.outcomes()
        first[(first == 0) & now["stopped"] & (now["leaders"][:, 0] == 1)] = day
    return first


def their_days(days: np.ndarray) -> dict[str, np.ndarray]:
    n, mean, m2 = (days[:, moment].reshape(DAYS, RUNS, 2) for moment in (COUNT, MEAN, M2))
    # Rounding makes a rate's sum and sum of squares equal, which is how the peer tells it.
    totals = np.stack([n, n * mean, m2 + n * mean**2], axis=-1).cumsum(axis=0).round(4)
    given = [list(GROWTHBOOK.values()), totals.swapaxes(0, 1).tolist()]
    found = run_peer("gbstats==0.8.0", "growthbook_peer.py", given)
    return dict(zip(GROWTHBOOK, np.array(found)))


def fixed_days(metric: Metric, power: float) -> float:
    """What one two-sided z-test at level δ needs, if it is looked at only at its end."""
    z = stats.norm.ppf([1 - DELTA / 2, power]).sum()
    lift = metric.means[1] - metric.means[0]
    return (metric.sd**2).sum() * (z / lift) ** 2 / USERS


def _column(metric: Metric) -> dict[str, str]:
    days = metric.days(np.random.default_rng(0))
    first = their_days(days) | {name: our_days(p, days) for name, p in metric.problems().items()}
    taken = {name: np.where(day > 0, day, DAYS) for name, day in first.items()}
    column = {name: f"{taken[name].mean():.1f} ({(first[name] > 0).mean():.0%})" for name in first}
    theirs = taken["GrowthBook, tuned"]
    for name in ("horizon", "horizon and `sigma`"):
        ours = taken[f"cbai, {name}"]
        ratio = ours.mean() / theirs.mean()
        error = stats.sem(ours - ratio * theirs) / theirs.mean()
        column[f"ratio to tuned: {name}"] = f"{ratio:.3f} ± {error:.3f}"
    for power in (0.8, 0.9):
        column[f"fixed size, power {power:.0%}"] = f"{fixed_days(metric, power):.1f}"
    return column


def beside_growthbook() -> pd.DataFrame:
    return pd.DataFrame({name: _column(m) for name, m in METRICS.items()}).reset_index(names="")

"""Setting a given σ against the scatter within pairs, for rounds and per-sample rules alike.

A σ that is too small makes noise look like a gap, so a run would stop before it could know better.
So σ is *in doubt* until there are enough samples, and for as long as they scatter too widely. More
samples end the doubt: the scatter falls back, or σ is shown to be too small.
"""

from typing import NamedTuple

import numpy as np

from cbai._model.model import Model
from cbai._rounds.moments import COUNT, M2, M4

# With 6 degrees of freedom, noise 3 times too wide passes in 3% of looks, and 10 times in 0.004%.
_LEAST_POOLED_DF = 6
_LEAST_OWN_DF = 2
# Where pairs outnumber parameters by this many, the test of fit exposes a wrong σ without repeats.
_ENOUGH_SPARE_PAIRS = 20
# Variances, as multiples of σ².
_DOUBTED_POOLED = 2.0
_DOUBTED_OWN = 4.0
_TOLERATED = 1.5
_OUTLYING_LEVEL = 1e-4
_PLAIN_LEVEL = 1e-5


class Spread(NamedTuple):
    """Scatter within pairs, in units of σ. Arrays are (..., pairs, metrics), 0 where unchecked."""

    df: np.ndarray
    m2: np.ndarray
    m4: np.ndarray

    @property
    def ratio(self) -> np.ndarray:
        """The sample variance over σ²."""
        return self.m2 / np.maximum(self.df, 1)

    @property
    def nu(self) -> np.ndarray:
        """How many samples carry that variance: 1 if it all comes from one outlier."""
        return np.maximum(self.m2 / np.maximum(self.m4, 1e-300) * self.m2, 1)

    def only(self, kept: np.ndarray) -> "Spread":
        return Spread(*(np.where(kept, column, 0) for column in self))

    def pooled(self) -> "Spread":
        return Spread(*(column.sum(axis=-2, keepdims=True) for column in self))

    def too_wide_for_the_proof(self) -> np.ndarray:
        """Whether noise that is sub-Gaussian with σ is ruled out. Heavy tails can do that too."""
        # The log of a sample variance has a standard error of about 1 / sqrt(ν).
        return (self.df >= 10) & (self.ratio > _TOLERATED * np.exp(3 / np.sqrt(self.nu)))

    def outlying(self) -> np.ndarray:
        """The same for a pair with however few samples, by a χ² test over all the pairs."""
        from scipy.special import chdtrc

        tested = (self.df > 0).sum(axis=-2, keepdims=True)
        chance = tested * chdtrc(np.maximum(self.df, 1), self.m2)
        return (self.ratio > _DOUBTED_OWN) & (chance < _OUTLYING_LEVEL)

    def plainly_too_wide(self) -> np.ndarray:
        """Whether noise of any shape with a standard deviation of σ is ruled out.

        The hardest shape to rule out is a rare event. To scatter c times too widely, it must have
        come ν times where ν / c were expected, and Chernoff's bound for a Poisson count puts the
        chance of that below exp(-ν (log c - 1 + 1 / c)).
        """
        c = np.maximum(self.ratio / _TOLERATED, 1)
        surprise = np.minimum(self.nu, self.df) * (np.log(c) - 1 + 1 / c)
        tested = np.maximum((self.df > 0).sum(axis=(-2, -1), keepdims=True), 1)
        return surprise > np.log(tested / _PLAIN_LEVEL)


def spread_of(totals: np.ndarray, sigma: np.ndarray) -> Spread:
    """From the pairs' moments. A σ that is 0 or NaN is not checked."""
    checked = sigma > 0
    # Past 10^30 σ, all scatter is equally damning, and fourth powers would overflow.
    variance = np.maximum(np.where(checked, sigma**2, 1), 1e-60 * totals[M2] + 1e-300)
    df = np.maximum(totals[COUNT] - 1, 0)
    return Spread(df, totals[M2] / variance, totals[M4] / variance / variance).only(checked)


def pool_in_doubt(model: Model, spread: Spread, counts: np.ndarray) -> np.ndarray:
    """(..., 1, metrics): whether the pairs together have yet to bear σ out."""
    pooled = spread.pooled()
    spare_pairs = (counts > 0).sum(axis=-2, keepdims=True) - len(model.geometry.basis)
    too_wide = pooled.ratio > _DOUBTED_POOLED
    return np.where(pooled.df >= _LEAST_POOLED_DF, too_wide, spare_pairs < _ENOUGH_SPARE_PAIRS)


def pair_in_doubt(spread: Spread) -> np.ndarray:
    """Whether a pair's own σ could be far too small, which the pool would hide."""
    return (spread.df < _LEAST_OWN_DF) | (spread.ratio > _DOUBTED_OWN)

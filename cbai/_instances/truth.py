"""An instance as arrays: its true answer, and how noise becomes samples."""

from typing import NamedTuple

import numpy as np

from cbai._model.claims import NONE
from cbai._model.model import Model


class Pool(NamedTuple):
    """Rows to resample, sorted by pair: pair p owns values[start[p]:start[p + 1]]."""

    start: np.ndarray
    values: np.ndarray
    aligned: bool  # whether a covariate's arms list the same units in the same order

    def of(self, pairs: np.ndarray, metrics: list[int]) -> "Pool":
        """The rows of these pairs only, which are numbered afresh, and these metrics."""
        by_pair = np.split(self.values.take(metrics, axis=1), self.start[1:-1])
        kept = [by_pair[pair] for pair in pairs]
        sizes = [len(rows) for rows in kept]
        return Pool(np.cumsum([0, *sizes]), np.concatenate(kept), self.aligned)


class Truth(NamedTuple):
    model: Model
    means: np.ndarray  # (pairs, metrics), as is sd; NaN where a metric is not measured
    sd: np.ndarray
    pool: Pool | None
    correlation: float  # between the arms' noises on one item, if paired

    @property
    def rounding(self) -> np.ndarray:
        """Like `means`: those that differ by less count as equal."""
        return self.model.geometry.rounding(self.means)

    def leaders(self) -> np.ndarray:
        """Each covariate's true best arm. Tolerances play no part."""
        exact = self.model.comparisons.without_tolerances()
        return exact.leaders(np.arange(self.model.shape[0]), self.means, self.rounding)

    def accepts(self, leaders: np.ndarray) -> np.ndarray:
        """Whether answers of shape (..., M) keep the promise: whether all their claims are true."""
        n_covariates, n_arms = self.model.shape
        # Many runs give the same answers, so number each (covariate, answer) and judge it once.
        n_answers = n_arms + 1  # NONE, and then each arm
        codes = np.arange(n_covariates) * n_answers + (leaders - NONE)
        distinct, inverse = np.unique(codes, return_inverse=True)
        covariates, places = np.divmod(distinct, n_answers)
        is_right = self._is_right(covariates, places + NONE)
        return is_right[inverse.reshape(codes.shape)].all(axis=-1)

    def _is_right(self, covariates: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Whether each answer meets every limit, and every other arm on offer fails somewhere."""
        terms = self.model.comparisons.terms(covariates, answers)
        holds = terms.proved(terms.snapped_gaps(self.means, self.rounding))
        all_hold = (holds == terms.used).all(axis=2)
        offered = self.model.offered.reshape(self.model.shape)[covariates]
        is_out = holds.any(axis=2) | ~offered
        is_answer = np.arange(len(self.model.arms)) == answers[:, None]
        return np.asarray(np.where(is_answer, all_hold, is_out).all(axis=1))

    def blend(self, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        """A paired sample's noise, from its item's and its own."""
        weight = self.correlation if self.pool is None else float(self.pool.aligned)
        return np.sqrt(weight) * shared + np.sqrt(1 - weight) * own

    def values(self, pairs: np.ndarray, noise: np.ndarray, gaussian: bool = True) -> np.ndarray:
        """(samples, metrics), from standardised noise or, for a pool, from uniform numbers."""
        if self.pool is not None:
            first = self.pool.start[pairs]
            n_rows = self.pool.start[pairs + 1] - first
            rows = first + (noise[:, 0] * n_rows).astype(int)
            return self.pool.values.take(rows, axis=0)
        means = self.means.take(pairs, axis=0)
        sd = self.sd.take(pairs, axis=0)
        values = means + sd * noise
        if gaussian:
            for m in np.flatnonzero(np.isfinite(self.model.ranges[:, 1])):
                low, high = self.model.ranges[m]
                values[:, m] = _two_valued(means[:, m], sd[:, m], noise[:, m], low, high)
        return values


def widest_sd(means: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """The standard deviation of a metric that takes only the ends of its range."""
    return np.sqrt(np.maximum((means - low) * (high - means), 0))


def _two_valued(
    means: np.ndarray, sd: np.ndarray, normal: np.ndarray, low: float, high: float
) -> np.ndarray:
    """A Gaussian would leave the range. This takes its ends, drawn in as far as `sd` asks."""
    from scipy.special import ndtr

    uniform = ndtr(-normal)
    chance_of_high = (means - low) / (high - low)
    ends = np.where(uniform < chance_of_high, high, low)
    inward = 1 - sd / np.maximum(widest_sd(means, low, high), 1e-300)
    inward = np.where(inward < 1e-9, 0.0, inward)  # so that a 0/1 outcome is exactly 0 or 1
    return ends + inward * (means - ends)

"""A problem as arrays: the record that bounds, rules, rounds and results are handed."""

from typing import Any, NamedTuple

import numpy as np

from cbai._checks import InputError
from cbai._model.claims import NONE, Comparisons
from cbai._model.geometry import Geometry
from cbai._model.labelled import SOLE_COVARIATE
from cbai._model.limits import Limit


class Samples(NamedTuple):
    """Rows of outcomes. Pairs are numbered run × pairs + pair; a metric not measured is NaN."""

    pairs: np.ndarray
    values: np.ndarray  # (rows, metrics)
    items: np.ndarray | None = None  # if paired: equal for rows that share their randomness


class BadValue(NamedTuple):
    """A value that contradicts the problem: where it is, and what to say of it."""

    row: int
    metric: int
    complaint: str


class Model(NamedTuple):
    """Pairs are numbered covariate × K + arm."""

    arms: tuple[Any, ...]
    covariates: tuple[Any, ...]
    metrics: tuple[str, ...]
    limits: tuple[tuple[Limit, ...], ...]  # by covariate; comparison c is its limit c - 1
    comparisons: Comparisons
    geometry: Geometry
    offered: np.ndarray  # (pairs,)
    measured: np.ndarray  # (pairs, metrics): what a sample must bring
    sigma: np.ndarray  # (pairs, metrics); NaN where it is not known
    ranges: np.ndarray  # (metrics, 2); infinite where there is none
    cost: np.ndarray  # (pairs,)
    paired: bool
    horizon: np.ndarray  # (M,): the samples that a covariate is expected to get; 0 if not given

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.covariates), len(self.arms)

    @property
    def n_pairs(self) -> int:
        return len(self.cost)

    def spend(self, counts: np.ndarray) -> np.ndarray:
        """The cost of counts by pair. Summed in one way only, so rounding passes no budget."""
        return (counts * self.cost).sum(axis=-1)

    def labels(self, pair: int) -> tuple[Any, Any]:
        """A pair's arm and covariate."""
        covariate, arm = divmod(int(pair) % self.n_pairs, len(self.arms))
        return self.arms[arm], self.covariates[covariate]

    def name(self, pair: int) -> str:
        arm, covariate = self.labels(pair)
        if self.covariates == (SOLE_COVARIATE,):
            return f"arm {arm!r}"
        return f"arm {arm!r}, covariate {covariate!r}"

    def answers(self, leaders: np.ndarray) -> dict[Any, Any]:
        """Label arm numbers; "no feasible arm" becomes None."""
        arms = [None if leader == NONE else self.arms[leader] for leader in leaders]
        return dict(zip(self.covariates, arms))

    def out_of_range(self, values: np.ndarray) -> BadValue | None:
        """The first of the values, (rows, metrics), that is outside its range."""
        low, high = self.ranges.T
        rounding = 1e-12 * np.minimum(high - low, 1e60)
        outside = (values < low - rounding) | (values > high + rounding)
        if not outside.any():
            return None
        row, m = np.argwhere(outside)[0]
        complaint = f"{values[row, m]:g} is outside its range, {low[m]:g} to {high[m]:g}"
        return BadValue(row, m, complaint)

    def varying(self, settled: np.ndarray, samples: Samples) -> BadValue | None:
        """The first value that varies although its sigma is 0.

        `settled` is (pairs, metrics), NaN until a value is seen; this fills it in.
        """
        is_constant = self.sigma[samples.pairs] == 0
        rows, metrics = np.nonzero(is_constant & ~np.isnan(samples.values))
        pairs = samples.pairs[rows]
        seen = samples.values[rows, metrics]
        new = np.flatnonzero(np.isnan(settled[pairs, metrics]))
        new = new[::-1]  # The first value of each is written last, so that it stays.
        settled[pairs[new], metrics[new]] = seen[new]
        expected = settled[pairs, metrics]
        differs = np.abs(seen - expected) > 1e-9 * np.abs(seen)
        if not differs.any():
            return None
        k = differs.argmax()
        complaint = (
            f"{seen[k]:.12g} differs from the {expected[k]:.12g} that {self.name(pairs[k])} had "
            "before, yet its sigma is 0; leave sigma out for a metric that varies"
        )
        return BadValue(rows[k], metrics[k], complaint)

    def require_independent_terms(self, purpose: str) -> None:
        """Adding up the evidence of a claim's terms is valid only if their noises are separate.

        Two terms on one metric are allowed only where no arm can be near failing both.
        """
        if self.paired:
            raise InputError(f"{purpose} cannot take paired samples; method='rounds' can")
        comparisons = self.comparisons
        metric = comparisons.metric
        exists = np.asarray(comparisons.applies.any(axis=1))
        for c in range(1, metric.shape[1]):  # Set each comparison against those before it.
            same_metric = (metric[:, :c] == metric[:, [c]]) & exists[:, :c] & exists[:, [c]]
            # Two limits with one ratio are a band's ends, and the lower bound is held negated.
            is_band = comparisons.ratio[:, :c] == comparisons.ratio[:, [c]]
            is_band[:, 0] = False  # the objective
            width = comparisons.bound[:, :c] + comparisons.bound[:, [c]]
            is_wide_band = is_band & (width >= 2 * comparisons.tolerance[:, :c])
            clash = (same_metric & ~is_wide_band).any(axis=1)
            if clash.any():
                raise InputError(
                    f"{purpose} cannot take {self.metrics[metric[clash.argmax(), c]]!r} both as "
                    "the objective and in a constraint, under limits with different multiples of "
                    "the control, or between limits less than two tolerances apart; "
                    "method='rounds' can"
                )

"""Runs of one rule side by side, and the NumPy that turns estimates into leaders and terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbai._checks import read_only
from cbai._model.claims import NONE, Terms, eligible, find_leaders, informed
from cbai._model.model import Model, Samples
from cbai._results.verdict import Intervals
from cbai._rules import stopping
from cbai._rules.kernels.records import CLAIM, ENTRY, HEAD, NO_CLAIM, POINT, TERM


class Noise(NamedTuple):
    """Of each term's estimated gap. `stopping.py` defines the last two."""

    variance: np.ndarray
    spread: np.ndarray
    volumes: np.ndarray  # with a leading axis for the mixtures


class Estimator(ABC):
    """The NumPy side of a kind of run: on a basis, or on a larger design. All runs share one.

    `state` is the batch that the compiled loop works on, and `runs` is an array of run numbers.
    """

    model: Model
    entries: int  # how many a run keeps
    size: int  # how many numbers a run keeps, roughly
    work: int  # how many steps of arithmetic a sample takes, roughly
    martingales: int  # those among which the proven threshold shares its risk
    first_covariate: np.ndarray  # (points,): the range of covariates whose estimates a point moves
    end_covariate: np.ndarray

    @abstractmethod
    def new_state(self, **arrays: np.ndarray) -> Any:
        """A batch, from the arrays that every kind of run has."""

    @abstractmethod
    def first_fit(self, state: Any, runs: np.ndarray) -> None:
        """Start the estimates, once every point has one sample."""

    @abstractmethod
    def means(self, state: Any, runs: np.ndarray | slice) -> Callable[[], np.ndarray]:
        """The estimates as they are now, worked out when called: (runs, pairs, metrics), or NaN."""

    @abstractmethod
    def chi(self, state: Any, run: int) -> Callable[[], np.ndarray]:
        """Likewise χ, with a row for each of the run's slots for claims."""

    @abstractmethod
    def install(self, state: Any, runs: np.ndarray, place: tuple[Any, Any], terms: Terms) -> None:
        """Write the contrasts of flat `terms` to the runs, at these claims and comparisons."""

    @abstractmethod
    def noise(self, state: Any, terms: Terms) -> Noise:
        """For any terms of the first run that have an estimate."""


class RunBatch:
    """`state` is what the compiled loop works on. Methods take `runs`, an array of run numbers."""

    def __init__(self, estimator: Estimator, n_runs: int, depth: int) -> None:
        model = estimator.model
        self.model = model
        self.estimator = estimator
        self.design = model.geometry.design
        self.basis = read_only(np.searchsorted(self.design, model.geometry.basis))
        self.cost = read_only(model.cost[self.design])
        self.leaders = np.full((n_runs, model.shape[0]), NONE)
        self._limits = model.comparisons.limit_terms(np.arange(self.leaders.size))
        n_points = len(self.design)
        n_metrics = len(model.metrics)
        n_claims = model.shape[0] * model.comparisons.slots
        n_comparisons = model.comparisons.metric.shape[1]
        self.state = estimator.new_state(
            head=np.zeros(n_runs, HEAD),
            points=np.zeros((n_runs, n_points), POINT),
            claims=np.zeros((n_runs, n_claims), CLAIM),
            terms=np.zeros((n_runs, n_claims, n_comparisons), TERM),
            entries=np.zeros((n_runs, estimator.entries), ENTRY),
            means=np.zeros((n_runs, n_points, n_metrics)),
            queue=np.empty((n_runs, n_points, depth, n_metrics)),
            volumes=np.zeros((n_runs, n_comparisons, len(stopping.RHOS))),
            table=np.zeros(0),
        )
        self.state.head["parameters"] = len(model.geometry.basis)
        self.state.claims["multiplier"] = 1 / max(n_claims, 1)
        points = self.state.points
        points["first_claim"] = estimator.first_covariate * model.comparisons.slots
        points["end_claim"] = estimator.end_covariate * model.comparisons.slots
        points["in_basis"][:, self.basis] = True
        points["price"] = self.cost
        points["ratio"] = 1.0

    def counts(self, runs: np.ndarray | slice) -> np.ndarray:
        return by_pair(self.model, self.state.points["count"][runs])

    def means(self, runs: np.ndarray) -> np.ndarray:
        """(runs × pairs, metrics); NaN where there is no estimate."""
        return self.estimator.means(self.state, runs)().reshape(-1, len(self.model.metrics))

    def informed(self, runs: np.ndarray) -> np.ndarray:
        """(runs, M): False where the leader was picked by a tie or by missing data."""
        leaders = self.leaders[runs]
        scores = self.model.comparisons.scores(np.arange(leaders.size), self.means(runs))
        return informed(scores, leaders.ravel()).reshape(leaders.shape)

    def enqueue(self, samples: Samples) -> None:
        """Put samples, sorted by pair, behind those that already wait at their points."""
        points = self.state.points
        queue = self.state.queue
        n_runs, _, depth, n_metrics = queue.shape
        edges = np.searchsorted(samples.pairs, np.arange(n_runs * self.model.n_pairs + 1))
        starts = edges[:-1].reshape(n_runs, -1)[:, self.design]
        ends = edges[1:].reshape(n_runs, -1)[:, self.design]
        told = ends - starts
        # Each sample's number at its point, then its place in that point's queue, then in them all.
        place = np.arange(len(samples.pairs)) + (points["received"] - starts).repeat(told.ravel())
        place &= depth - 1  # The depth is a power of 2.
        place += (np.arange(told.size) * depth).repeat(told.ravel())
        for m, column in enumerate(queue.reshape(-1, n_metrics).T):
            column[place] = samples.values[:, m]
        points["received"] += told

    def update_leaders(self, runs: np.ndarray) -> None:
        """Find afresh the leaders that may have changed, and lay out the claims of any new one."""
        state = self.state
        comparisons = self.model.comparisons
        n_covariates = self.model.shape[0]
        samples = state.head["samples"][runs]
        self.estimator.first_fit(state, runs[samples == len(self.design)])
        starting = (samples <= len(self.design)).repeat(n_covariates)
        stand = state.claims["stands"][runs].reshape(len(starting), comparisons.slots).all(axis=1)
        rows = np.flatnonzero(starting | ~stand)
        own, covariate = np.divmod(rows, n_covariates)
        means = self.means(runs)
        limits = self._limits.select(rows)
        rounding = self._rounding(means)
        gap = limits.snapped_gaps(means, rounding)
        scores = comparisons.scores(rows, means)
        leaders = find_leaders(scores, eligible(limits, gap))
        new = starting[rows] | (leaders != self.leaders[runs[own], covariate])
        if new.any():
            terms = comparisons.terms(rows[new], leaders[new])
            self._install(runs[own[new]], covariate[new], leaders[new], terms, rounding)

    def _rounding(self, means: np.ndarray) -> np.ndarray:
        by_run = means.reshape(-1, self.model.n_pairs, means.shape[1])
        return self.model.geometry.rounding(by_run).reshape(means.shape)

    def _install(
        self,
        runs: np.ndarray,
        covariates: np.ndarray,
        leaders: np.ndarray,
        laid_out: Terms,
        rounding: np.ndarray,
    ) -> None:
        """Give one covariate of each of `runs` its new leader, and the terms around it."""
        state = self.state
        comparisons = self.model.comparisons
        self.leaders[runs, covariates] = leaders
        state.head["new_leader"][runs] = True
        state.head["volumes_of"][runs] = NO_CLAIM

        slots = covariates[:, None] * comparisons.slots + np.arange(comparisons.slots)
        state.terms[runs[:, None], slots] = np.zeros((), TERM)
        state.claims["evidence"][runs[:, None], slots] = np.inf

        row, arm, comparison = np.nonzero(laid_out.used)
        terms = laid_out.select(laid_out.used)
        claim = slots[row, terms.claim]
        tolerance = comparisons.tolerance[covariates[row], comparison]
        records = np.zeros(len(row), TERM)
        records["used"] = True
        records["lead"] = terms.lead
        records["inclusive"] = terms.inclusive
        records["wins_ties"] = np.where(terms.lead, leaders[row] < arm, terms.inclusive)
        records["metric"] = terms.metric
        records["offset"] = terms.offset
        records["slack"] = np.where(terms.lead, tolerance, tolerance / 2)
        records["rounding"] = terms.rounding(rounding)
        state.terms[runs[row], claim, comparison] = records
        state.claims["evidence"][runs[row], claim] = 0.0
        in_own_run = terms._replace(pairs=terms.pairs % self.model.n_pairs)
        self.estimator.install(state, runs[row], (claim, comparison), in_own_run)

    def bounds(self, terms: Terms, threshold: Any) -> Intervals:
        """On terms of the first run. A gap is proved alone at sqrt(2 threshold variance).

        Without a `threshold`, each term is held to the proven threshold of its own.
        """
        head = self.state.head[0]
        means = self.means(np.arange(1))
        gap = terms.snapped_gaps(means, self._rounding(means))
        known = terms.used & ~np.isnan(gap)
        same_pair = terms.pairs[..., 0] == terms.pairs[..., 1]
        cancels = same_pair & (terms.weights.sum(axis=-1) == 0)
        with np.errstate(all="ignore"):
            noise = self.estimator.noise(self.state, terms)
            if threshold is None:
                threshold = stopping.term_threshold(noise.spread, noise.volumes, head["level"])
            threshold = np.maximum(threshold, 0)
            variance = np.where(known, noise.variance * ~cancels, np.inf)
            radius = np.where(variance > 0, np.sqrt(2 * threshold * variance), 0.0)
            radius = np.where(known, radius, np.inf)
            precision = 1 / variance
            required = 2 * threshold / gap**2
            lacking = np.where(gap > 0, np.fmax(required - precision, 0), np.inf)
        return Intervals(
            gap=np.where(known, gap, np.nan),
            below=radius,
            above=radius,
            precision=precision,
            lacking=np.where(np.isfinite(radius), lacking, np.nan),
        )


def by_pair(model: Model, by_point: np.ndarray) -> np.ndarray:
    """Spread an array of shape (runs, points, ...) over all pairs, with zeros."""
    spread = np.zeros((len(by_point), model.n_pairs, *by_point.shape[2:]), by_point.dtype)
    spread[:, model.geometry.design] = by_point
    return spread

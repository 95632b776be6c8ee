"""The finished rounds of a batch of runs, and the bounds that follow from them."""

import copy
from functools import cached_property

import numpy as np

from cbai._model.claims import Terms
from cbai._model.model import Model
from cbai._results.verdict import Intervals
from cbai._rounds.channels import channels_of
from cbai._rounds.estimates import Fit, Fitted, History, OnBasis, fit_round
from cbai._rounds.evidence import Estimated, Known, Question, Ranged
from cbai._rounds.horizon import samples_a_point
from cbai._rounds.moments import COUNT, M2, MEAN, Round, merged
from cbai._rounds.noise import ESTIMATED, RANGED, Noise, assess_noise, with_sigma_checked

# A design larger than its basis begins with more samples, so its bounds are tuned for later.
_TUNING = 20.0
_TUNING_IF_REDUNDANT = 200.0
_ENTRIES_AT_ONCE = 500_000
_LEAST_FITTED_AT_ONCE = 1000  # terms, since each chunk goes through every round's fit again
_NO_TERM = Intervals(
    gap=np.array(np.nan),
    below=np.array(np.inf),
    above=np.array(np.inf),
    precision=np.array(0.0),
    lacking=np.array(np.nan),
)


class Ledger:
    """Never changes: `plus` returns a successor, so an interrupted update loses nothing.

    With `wary`, a given sigma gives no bound until the samples bear it out. A simulation, whose
    sigma is part of the experiment, is not wary.
    """

    def __init__(self, model: Model, risk: float, n_runs: int = 1, wary: bool = False) -> None:
        self.wary = wary
        self.model = model
        self.risk = risk
        self.n_runs = n_runs
        self.channels = channels_of(model)
        self.horizon = samples_a_point(model)
        self.rounds: tuple[Round, ...] = ()
        self.turns = np.zeros(n_runs, np.int64)  # by run, the rounds in which it had samples
        self.fits: tuple[Fit, ...] = ()
        self.totals = np.zeros((7, n_runs * model.n_pairs, len(self.channels.metric)))
        self.history = History(*np.zeros((3, self.totals[0].size, 0)))

    def plus(self, *rounds: Round) -> "Ledger":
        rounds = tuple(new for new in rounds if len(new.pairs))
        if not rounds:
            return self
        later = copy.copy(self)
        n_pairs = self.model.n_pairs
        for derived in ("noise", "_evidence"):
            vars(later).pop(derived, None)
        later.rounds = self.rounds + rounds
        later.totals = self.totals.copy()
        columns = np.zeros((3, *self.totals.shape[1:], len(rounds)))
        for r, new in enumerate(rounds):
            if self.model.geometry.redundant:
                last = later.fits[-1] if later.fits else None
                later.fits += (fit_round(self.model, new, later.totals, last),)
            later.totals[:, new.pairs] = merged(later.totals[:, new.pairs], new.moments)
            sampled_pairs = np.bincount(new.pairs // n_pairs, minlength=self.n_runs)
            later.turns = later.turns + (sampled_pairs > 0)
            columns[..., r][:, new.pairs] = new.moments[[COUNT, MEAN, M2]]
        counts, means, m2 = columns.reshape(3, -1, len(rounds))
        inverse_counts = 1 / np.where(counts > 0, counts, np.nan)
        later.history = History(
            inverse_counts=np.hstack([self.history.inverse_counts, inverse_counts]),
            means=np.hstack([self.history.means, means]),
            m2=np.hstack([self.history.m2, m2]),
        )
        return later

    @property
    def counts(self) -> np.ndarray:
        """By pair. Every sample brings the objective."""
        return self.totals[COUNT, :, 0].astype(np.int64)

    @cached_property
    def noise(self) -> Noise:
        """Flat, by stream."""
        by_run = self.totals.reshape(7, self.n_runs, self.model.n_pairs, -1)
        noise = assess_noise(self.model, self.channels, by_run, self.risk)
        if self.wary and (self.model.sigma > 0).any():
            noise = with_sigma_checked(self.model, self.channels, by_run, noise)
        return Noise(*map(np.ravel, noise))

    @property
    def estimated(self) -> np.ndarray:
        """By channel of the first run: whether an answer rests on its estimated noise."""
        kinds = self.noise.kind[: len(self.channels.metric)]
        return (kinds == ESTIMATED) & self.channels.deciding(self.model)

    @property
    def assumed(self) -> np.ndarray:
        """By metric of the first run: whether the range 0 to 1 was assumed from its samples."""
        ranged = self.noise.kind[: len(self.model.metrics)] == RANGED
        return ranged & np.isinf(self.model.ranges[:, 1])

    @cached_property
    def _evidence(self) -> list[Known]:
        tuning = _TUNING_IF_REDUNDANT if self.model.geometry.redundant else _TUNING
        kinds = (Known, Estimated, Ranged)  # in the order of the noise's kinds
        return [kind(self.history, self.noise, self.risk, tuning) for kind in kinds]

    def bound(self, terms: Terms, rival: np.ndarray | bool = False) -> Intervals:
        """Each term's estimated gap, and how far the true gap may lie `below` and `above` it.

        Each of the two bounds holds after every round at once, but for a chance of `risk`; their
        formulas are in `evidence.py`. `rival` marks the terms that would rule an arm out, for which
        a variance borrowed from another arm will do. Terms go in chunks, to bound the memory.
        """
        shape = terms.claim.shape
        used = np.flatnonzero(terms.used)
        stacked = np.array([np.full(terms.claim.size, field) for field in _NO_TERM])
        flat = Terms(*(column.reshape(-1, *column.shape[len(shape) :]) for column in terms))
        rivals = np.broadcast_to(rival, shape).ravel()
        geometry = self.model.geometry
        entries = max(geometry.width * len(self.rounds), geometry.coordinates.shape[1], 1)
        least = _LEAST_FITTED_AT_ONCE if geometry.redundant else 1
        size = max(_ENTRIES_AT_ONCE // entries, least)
        for first in range(0, len(used), size):
            some = used[first : first + size]
            stacked[:, some] = self._bound_flat(flat.select(some), rivals[some])
        return Intervals(*stacked.reshape(5, *shape))

    def _bound_flat(self, terms: Terms, rival: np.ndarray) -> Intervals:
        """Bounds on a list of terms. On the basis points h, each gap is Σ_h u_h μ_h + offset."""
        streams, loadings = self.channels.streams(self.model, terms)
        bounds = self._from_samples(terms, streams, loadings, rival)
        # Two arms with the same features differ by u = 0, so the gap is the offset, for certain.
        certain = ~loadings.any(axis=1)
        bounds.gap[certain] = terms.offset[certain]
        bounds.precision[certain] = np.inf
        bounds.below[certain] = 0
        bounds.above[certain] = 0
        bounds.lacking[certain] = 0
        # A constant that is on its limit, or a tolerance from it, is so whatever rounding says.
        rounding = (self.noise.rounding[streams] * (loadings != 0)).max(axis=1)
        rounding = np.where(bounds.below == 0, rounding, 0)
        for edge in (0, terms.tolerance):
            np.copyto(bounds.gap, edge, where=np.abs(bounds.gap - edge) <= rounding)
        return bounds

    def _from_samples(
        self, terms: Terms, streams: np.ndarray, loadings: np.ndarray, rival: np.ndarray
    ) -> Intervals:
        """Hand each term's estimates, round by round, to the evidence for its kind of noise."""
        geometry = self.model.geometry
        n_covariates, n_arms = self.model.shape
        kinds = self.noise.kind[streams[:, 0]]
        horizon = self.horizon[terms.pairs[:, 0] // n_arms % n_covariates]
        groups = kinds
        if geometry.redundant:  # Each metric has a least squares fit of its own.
            groups = terms.metric * len(self._evidence) + kinds
        stacked = np.empty((len(Intervals._fields), len(rival)))
        for group in np.flatnonzero(np.bincount(groups)).tolist():
            own = np.flatnonzero(groups == group)
            estimates: OnBasis | Fitted = OnBasis(self.history, streams[own], loadings[own])
            if geometry.redundant:
                estimates = Fitted(self.model, self.fits, self.n_runs, terms.select(own))
            question = Question(
                estimates=estimates,
                streams=streams[own],
                loadings=loadings[own],
                offset=terms.offset[own],
                rival=rival[own],
                horizon=horizon[own],
            )
            kind = kinds[own[0]]
            stacked[:, own] = self._evidence[kind].bound(question)
        return Intervals(*stacked)

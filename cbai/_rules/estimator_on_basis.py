"""Estimates on a basis: a gap is Σ_h u_h ȳ_h, with a u that the counts do not change."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cbai._model.claims import Terms
from cbai._model.model import Model
from cbai._rules.kernels.on_basis import OnBasis
from cbai._rules.kernels.records import ENTRY
from cbai._rules.run_batch import Estimator, Noise, by_pair
from cbai._rules.stopping import RHOS


class BasisEstimator(Estimator):
    """A run's entries are laid out as (claims, comparisons, the most points that a term uses)."""

    def __init__(self, model: Model) -> None:
        geometry = model.geometry
        self.model = model
        self.n_claims = model.shape[0] * model.comparisons.slots
        self.layout = (self.n_claims, model.comparisons.metric.shape[1], geometry.width)
        self.entries = int(np.prod(self.layout))
        self.size = self.entries + len(geometry.basis)
        self.work = self.size
        rows = np.arange(self.n_claims).repeat(self.layout[1] * self.layout[2])
        self.row_start = rows * len(geometry.basis)  # by entry, in a flattened χ
        self.martingales = model.comparisons.count_bounds()
        self.point_of = np.zeros(model.n_pairs, int)
        self.point_of[geometry.basis] = np.arange(len(geometry.basis))
        if geometry.tabular:
            self.first_covariate = geometry.basis // model.shape[1]
            self.end_covariate = self.first_covariate + 1
        else:
            uses = np.asarray(geometry.coordinates.reshape(*model.shape, -1).any(axis=1))
            self.first_covariate = uses.argmax(axis=0)
            self.end_covariate = len(uses) - uses[::-1].argmax(axis=0)

    def new_state(self, **arrays: np.ndarray) -> OnBasis:
        return OnBasis(**arrays)

    def first_fit(self, state: OnBasis, runs: np.ndarray) -> None:
        """The points' own means are the estimates."""

    def means(self, state: OnBasis, runs: np.ndarray | slice) -> Callable[[], np.ndarray]:
        return partial(self._means, state.means[runs].copy(), state.head["samples"][runs].copy())

    def _means(self, at_points: np.ndarray, samples: np.ndarray) -> np.ndarray:
        geometry = self.model.geometry
        unseen = np.arange(len(geometry.basis)) >= samples[:, None]  # A run starts in order.
        if geometry.tabular:
            means = by_pair(self.model, at_points)
            means[by_pair(self.model, unseen)] = np.nan
        else:
            means = geometry.coordinates @ at_points
            if unseen.any():
                means[unseen @ (geometry.coordinates != 0).T] = np.nan
        means[:, ~self.model.offered] = np.nan
        return means

    def chi(self, state: OnBasis, run: int) -> Callable[[], np.ndarray]:
        entries = state.entries[run]
        return partial(self._chi, self.row_start + entries["point"], entries["chi"].copy())

    def _chi(self, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
        n_points = len(self.model.geometry.basis)
        return np.bincount(cells, values, self.n_claims * n_points).reshape(-1, n_points)

    def install(
        self, state: OnBasis, runs: np.ndarray, place: tuple[Any, Any], terms: Terms
    ) -> None:
        pairs, u, variance = self._loadings(terms)
        entries = np.zeros(u.shape, ENTRY)
        entries["point"] = self.point_of[pairs]
        entries["u"] = u
        entries["variance"] = variance
        at = (runs, *place)
        state.entries.reshape(len(state.entries), *self.layout)[at] = entries
        first = np.ravel_multi_index((*place, 0), self.layout) if len(runs) else 0
        state.terms["first"][at] = first
        state.terms["end"][at] = first + np.count_nonzero(u, axis=1)
        state.terms["first_variance"][at] = variance.sum(axis=1)
        state.terms["cost"][at] = (variance * self.model.cost[pairs]).sum(axis=1)

    def noise(self, state: OnBasis, terms: Terms) -> Noise:
        pairs, _, by_point = self._loadings(terms)
        noisy = by_point != 0
        counts = state.points["count"][0, self.point_of[pairs]]
        variance = np.where(noisy, by_point / counts, 0.0).sum(axis=-1)
        inflation = np.where(noisy, by_point / counts**2.0, 0.0).sum(axis=-1)
        volumes = [np.log1p(noisy * counts / rho).sum(axis=-1) / 2 for rho in RHOS]
        spread = np.where(variance > 0, inflation / variance, 0.0)
        return Noise(variance, spread, np.array(volumes))

    def _loadings(self, terms: Terms) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs that each term uses, and its u and σ²u² at each."""
        pairs, u = self.model.geometry.loadings(terms)
        sigma = self.model.sigma[pairs, terms.metric[..., None]]
        return pairs, u, np.where(u != 0, sigma * u, 0.0) ** 2

"""Each round's own estimate of a contrast: Σ_h u_h ȳ_h, with u fixed before the round.

Evidence asks three things of it, for each term and round: the estimate, its variance, and what a
bet on it risks. Arrays that come back are (terms, rounds), and NaN where a round cannot estimate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbai._bounds.numerics.information import UNREACHED, blind_projector
from cbai._model.claims import Terms
from cbai._model.model import Model
from cbai._rounds.moments import COUNT, M2, MEAN, Round

_PRIOR_DF = 8


class History(NamedTuple):
    """Arrays are (streams, rounds)."""

    inverse_counts: np.ndarray  # NaN where a stream has no sample
    means: np.ndarray
    m2: np.ndarray


class Scatter(NamedTuple):
    """What bets need of each stream and round, in units of the range (chapter 11)."""

    squares: np.ndarray  # Q, about a centre that was known beforehand
    down: np.ndarray  # how far a value can fall below that centre
    up: np.ndarray


class OnBasis(NamedTuple):
    """Where the design is a basis, u is the contrast's own, in every round."""

    history: History
    streams: np.ndarray  # (terms, width), as is loadings
    loadings: np.ndarray

    def means(self) -> np.ndarray:
        return np.einsum("tw,twr->tr", self.loadings, self.history.means[self.streams])

    def variances(self, of_one: np.ndarray) -> np.ndarray:
        """Given the variance of one sample of each stream."""
        squares = self.loadings**2 * of_one[self.streams]
        return np.einsum("tw,twr->tr", squares, self.history.inverse_counts[self.streams])

    def largest_loading(self) -> np.ndarray:
        return np.abs(self.loadings).max(axis=1)

    def exposure(self, scatter: Scatter) -> tuple[np.ndarray, ...]:
        """With e = |u| / n, one sample's weight: max e, Σ e² Q, and Σ e³ Q × reach, either way."""
        streams = self.streams.T
        loadings = self.loadings.T[..., None]
        weight = np.abs(loadings) * self.history.inverse_counts[streams]
        squares = weight * weight * scatter.squares[streams]
        cubes = squares * weight
        down = scatter.down[streams]
        up = scatter.up[streams]
        below = np.where(loadings > 0, down, up)
        above = np.where(loadings > 0, up, down)
        return weight.max(0), squares.sum(0), (cubes * below).sum(0), (cubes * above).sum(0)


class Fit(NamedTuple):
    """One round's weighted least squares fit in each run, for a design larger than its basis."""

    pairs: np.ndarray  # of the model: those that some run sampled
    counts: np.ndarray  # (runs, metrics, pairs)
    weights: np.ndarray  # (runs, metrics, D, pairs): v @ weights is one sample's weight, u / n
    means: np.ndarray  # (runs, metrics, D), at the basis
    blind: np.ndarray  # (runs, D, D): projects on the directions that the round says nothing about


def fit_round(model: Model, new: Round, earlier: np.ndarray, last: Fit | None) -> Fit:
    """The weights come from sigma, or from the moments of `earlier` rounds, and never from `new`.

    With skewed noise, a pair that saw no event would look precise, and would bias the fit.
    """
    n_metrics = len(model.metrics)
    earlier = earlier.reshape(7, -1, model.n_pairs, n_metrics)
    n_runs = earlier.shape[1]

    # 1. Lay the round out by run, metric and pair.
    run, pair = np.divmod(new.pairs, model.n_pairs)
    usable = model.offered[pair] & new.moments[COUNT].all(axis=1)
    pairs, place = np.unique(pair[usable], return_inverse=True)
    counts = np.zeros((n_runs, n_metrics, len(pairs)))
    observed = np.zeros_like(counts)
    counts[run[usable], :, place] = new.moments[COUNT, usable]
    observed[run[usable], :, place] = new.moments[MEAN, usable]
    sampled = counts > 0

    # 2. Weigh each sample by its precision.
    variance = _earlier_variance(model, earlier, pairs).mT
    largest = variance.max(axis=2, keepdims=True, initial=1e-200, where=sampled)
    precision = np.where(sampled, largest / np.maximum(variance, 1e-12 * largest), 0)

    # 3. Solve. Filling the blind directions makes Λ invertible, and harms no estimable contrast.
    rows = model.geometry.coordinates[pairs]
    if last and np.array_equal(last.pairs, pairs) and np.array_equal(last.counts > 0, sampled):
        blind = last.blind
    else:
        blind = blind_projector(rows * sampled[:, 0, :, None])
    weighted = rows.T * precision[:, :, None]
    information = (weighted * counts[:, :, None]) @ rows + blind[:, None]
    weights = np.linalg.solve(information, weighted)
    means = np.zeros(weights.shape[:3])
    for _ in range(2):  # The second pass removes the rounding error of the first.
        residuals = observed - means @ rows.T
        means += np.einsum("rmdp,rmp->rmd", weights, counts * residuals)
    return Fit(pairs, counts, weights, means, blind)


def _earlier_variance(model: Model, earlier: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(runs, pairs, metrics): σ², or else a pair's own variance, drawn toward the pooled one."""
    df = np.maximum(earlier[COUNT] - 1, 0)
    m2 = earlier[M2]
    pooled = m2.sum(axis=1, keepdims=True) / np.maximum(df.sum(axis=1, keepdims=True), 1)
    shrunk = (m2[:, pairs] + _PRIOR_DF * pooled) / (df[:, pairs] + _PRIOR_DF)
    sigma = model.sigma[pairs]
    return np.where(np.isnan(sigma), np.maximum(shrunk, pooled / 4), sigma**2)


class Fitted:
    """The same for one metric of a larger design, where u differs from round to round.

    Sums over the sampled pairs are quadratic forms in the contrast's vector v. Each run has forms
    of its own, so the vectors are laid out by run, and padded with zeros.
    """

    def __init__(self, model: Model, fits: Sequence[Fit], n_runs: int, terms: Terms) -> None:
        """`terms` are flat, of one metric, and in the order of their runs."""
        self.fits = fits
        self.metric = terms.metric[0]
        self.shape = (n_runs, *model.sigma.shape)  # of the streams
        vectors = model.geometry.vectors(terms)
        run = terms.pairs[:, 0] // model.n_pairs
        slot = np.arange(len(run)) - np.searchsorted(run, run)
        self.place = (run, slot)
        self.vectors = np.zeros((n_runs, slot.max() + 1, vectors.shape[1]))
        self.vectors[self.place] = vectors
        length = (vectors**2).sum(axis=1)
        self.unreached = np.zeros((len(vectors), len(fits)))
        for r, fit in enumerate(fits):
            if fit.blind.any():
                out_of_reach = ((self.vectors @ fit.blind) ** 2).sum(axis=2)[self.place]
                self.unreached[out_of_reach > UNREACHED * length, r] = np.nan

    def means(self) -> np.ndarray:
        means = self._by_round([fit.means[:, self.metric] for fit in self.fits])
        return (self.vectors @ means)[self.place]

    def variances(self, of_one: np.ndarray) -> np.ndarray:
        of_one = of_one.reshape(self.shape)[..., self.metric]
        amounts = [fit.counts[:, self.metric] * of_one[:, fit.pairs] for fit in self.fits]
        return self._squares(amounts)

    def largest_loading(self) -> np.ndarray:
        """As `exposure` would bound it, were the basis sampled evenly."""
        return np.abs(self.vectors[self.place]).sum(axis=1)

    def exposure(self, scatter: Scatter) -> tuple[np.ndarray, ...]:
        """As on a basis, with upper bounds for the largest weight and the reach."""
        largest = [np.abs(fit.weights[:, self.metric]).max(axis=2, initial=0) for fit in self.fits]
        weight = (np.abs(self.vectors) @ self._by_round(largest))[self.place] + self.unreached
        own = scatter.squares.reshape(*self.shape, len(self.fits))[:, :, self.metric]
        squares = self._squares([own[:, fit.pairs, r] for r, fit in enumerate(self.fits)])
        return weight, squares, weight * squares, weight * squares

    def _by_round(self, arrays: list[np.ndarray]) -> np.ndarray:
        """(runs, D, rounds), from each round's (runs, D). There may be no round yet."""
        n_runs, _, size = self.vectors.shape
        return np.reshape(arrays, (len(self.fits), n_runs, size)).transpose(1, 2, 0)

    def _squares(self, amounts: list[np.ndarray]) -> np.ndarray:
        """Σ_h (u_h / n_h)² × amount_h, from each round's amounts: (runs, its pairs)."""
        total = np.empty((*self.vectors.shape[:2], len(self.fits)))
        for r, (fit, amount) in enumerate(zip(self.fits, amounts)):
            weights = fit.weights[:, self.metric]
            form = (weights * amount[:, None]) @ weights.mT
            total[..., r] = np.einsum("ntd,ntd->nt", self.vectors @ form, self.vectors)
        return total[self.place] + self.unreached

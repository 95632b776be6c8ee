"""Each round's own estimate of a contrast: Σ_h u_h ȳ_h, with u fixed before the round.

Evidence asks three things of it, for each term and round: the estimate, its variance, and what a
bet on it risks. Arrays that come back are (terms, rounds), and NaN where a round cannot estimate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbai._bounds.numerics.information import UNREACHED, blind_projector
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
    """One round's weighted least squares fit, for a design larger than its basis."""

    pairs: np.ndarray
    counts: np.ndarray  # (metrics, pairs)
    weights: np.ndarray  # (metrics, D, pairs): v @ weights is the weight of one sample, u / n
    means: np.ndarray  # (metrics, D), at the basis
    blind: np.ndarray  # (D, D): projects on the directions that the round says nothing about
    spans: bool  # whether there are none


def fit_round(model: Model, new: Round, earlier: np.ndarray, last: Fit | None) -> Fit:
    """The weights come from sigma, or from the moments of `earlier` rounds, and never from `new`.

    With skewed noise, a pair that saw no event would look precise, and would bias the fit.
    """
    usable = model.offered[new.pairs] & new.moments[COUNT].all(axis=1)
    pairs = new.pairs[usable]
    rows = model.geometry.coordinates[new.pairs[usable]]
    df = np.maximum(earlier[COUNT] - 1, 0)
    pooled = earlier[M2].sum(axis=0) / np.maximum(df.sum(axis=0), 1)
    shrunk = (earlier[M2, pairs] + _PRIOR_DF * pooled) / (df[pairs] + _PRIOR_DF)
    sigma = model.sigma[pairs]
    variance = np.where(np.isnan(sigma), np.maximum(shrunk, pooled / 4), sigma**2).T
    largest = variance.max(axis=1, keepdims=True, initial=1e-200)
    precision = largest / np.maximum(variance, 1e-12 * largest)
    counts = new.moments[COUNT, usable].T
    observed = new.moments[MEAN, usable].T
    # Filling the blind directions makes Λ invertible, and leaves estimable contrasts as they were.
    blind = last.blind if last and np.array_equal(last.pairs, pairs) else blind_projector(rows)
    weighted = rows.T * precision[:, None]
    weights = np.linalg.solve((weighted * counts[:, None]) @ rows + blind, weighted)
    means = np.zeros(weights.shape[:2])
    for _ in range(2):  # The second pass removes the rounding error of the first.
        means += np.einsum("mdp,mp->md", weights, counts * (observed - means @ rows.T))
    return Fit(pairs, counts, weights, means, blind, not blind.any())


class Fitted:
    """The same for one metric of a larger design, where u differs from round to round.

    Sums over the sampled pairs are quadratic forms in the contrast's vector v.
    """

    def __init__(self, fits: Sequence[Fit], metric: int, vectors: np.ndarray) -> None:
        self.fits = fits
        self.metric = metric
        self.vectors = vectors
        length = (vectors**2).sum(axis=1)
        self.unreached = np.zeros((len(vectors), len(fits)))
        for r, fit in enumerate(fits):
            if not fit.spans:
                hidden = ((vectors @ fit.blind) ** 2).sum(axis=1) > UNREACHED * length
                self.unreached[hidden, r] = np.nan

    def means(self) -> np.ndarray:
        means = np.reshape([fit.means[self.metric] for fit in self.fits], self._by_round)
        return self.vectors @ means.T

    def variances(self, of_one: np.ndarray) -> np.ndarray:
        return self._squares([f.counts[self.metric] * of_one[self._streams(f)] for f in self.fits])

    def largest_loading(self) -> np.ndarray:
        """As `exposure` would bound it, were the basis sampled evenly."""
        return np.abs(self.vectors).sum(axis=1)

    def exposure(self, scatter: Scatter) -> tuple[np.ndarray, ...]:
        """As on a basis, with upper bounds for the largest weight and the reach."""
        largest = [np.abs(f.weights[self.metric]).max(axis=1, initial=0) for f in self.fits]
        weight = np.abs(self.vectors) @ np.reshape(largest, self._by_round).T + self.unreached
        own = [scatter.squares[self._streams(fit), r] for r, fit in enumerate(self.fits)]
        squares = self._squares(own)
        return weight, squares, weight * squares, weight * squares

    @property
    def _by_round(self) -> tuple[int, int]:
        return len(self.fits), self.vectors.shape[1]

    def _streams(self, fit: Fit) -> np.ndarray:
        return fit.pairs * len(fit.counts) + self.metric

    def _squares(self, amounts: list[np.ndarray]) -> np.ndarray:
        """Σ_h (u_h / n_h)² × amount_h."""
        total = self.unreached.copy()
        for r, (fit, amount) in enumerate(zip(self.fits, amounts)):
            weights = fit.weights[self.metric]
            form = (weights * amount) @ weights.T
            total[:, r] += np.einsum("td,td->t", self.vectors @ form, self.vectors)
        return total

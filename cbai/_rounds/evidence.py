"""Bounds on a contrast that hold after every round at once, with one class for each kind of noise.

Each bound fails with probability at most `risk`. All three rest on the same fact: a round's
allocation is fixed before its outcomes, so its estimate x_r is unbiased given the past.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cbai._results.verdict import Intervals
from cbai._rounds.estimates import Fitted, History, OnBasis, Scatter
from cbai._rounds.horizon import BETS, USUAL_WEIGHTS, bet_weights
from cbai._rounds.noise import Noise

_PLAINLY = 4.0  # standard deviations of one sample, at its borrowed variance


class Question(NamedTuple):
    """Some terms, as evidence sees them."""

    estimates: OnBasis | Fitted
    streams: np.ndarray  # (terms, width), as is loadings: the contrast, written on the basis
    loadings: np.ndarray
    offset: np.ndarray
    rival: np.ndarray  # whether the term would rule out the arm of its first stream
    horizon: np.ndarray  # the samples that each point is expected to get; 0 if not given

    def of_one_each(self, variance: np.ndarray) -> np.ndarray:
        """The contrast's variance from one sample at each point that it uses."""
        return np.einsum("tw,tw->t", self.loadings**2, variance[self.streams])

    def weighted_gap(self, weights: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            total = np.einsum("tr,tr->t", weights, self.estimates.means())
            return total / weights.sum(axis=1) + self.offset


def _inverse(values: np.ndarray) -> np.ndarray:
    """1 / values, large for 0, and 0 for the NaN of a round that cannot estimate."""
    return np.fmax(1 / np.maximum(values, 1e-200), 0)


class Known:
    """Sub-Gaussian noise with a known σ.

    With p_r the precision of x_r, Σ p_r (x_r - truth) is a Brownian motion read at time V = Σ p_r,
    which Robbins' normal mixture boundary confines (Howard et al., Annals of Statistics 2021).
    """

    def __init__(self, history: History, noise: Noise, risk: float, tuning: float) -> None:
        """`noise` is flat, by stream. ρ is the precision of `tuning` samples a point, or more."""
        self.history = history
        self.noise = noise
        self.risk = risk
        self.tuning = tuning

    def bound(self, question: Question) -> Intervals:
        by_round = _inverse(question.estimates.variances(self.noise.variance))
        gap = question.weighted_gap(by_round)
        precision = by_round.sum(axis=1)
        unit = question.of_one_each(self.noise.variance)
        # The boundary is tightest near V = 8ρ.
        rho = np.maximum(self.tuning, question.horizon / 8) * _inverse(unit)
        with np.errstate(divide="ignore"):
            radius = np.sqrt(2 * (precision + rho) * self._level(precision, rho)) / precision
        radius[(unit == 0) & (precision > 0)] = 0
        # A variance inflated 1 + a times today is inflated 1 + a / t times with t times the data.
        inflation = np.maximum(unit * _inverse(question.of_one_each(self.noise.plain)), 1)
        precision = precision * inflation
        rho = rho * inflation
        with np.errstate(all="ignore"):
            plain = self._required(gap, rho) / precision
            times = (plain + np.sqrt(plain * (plain + 4 * (inflation - 1)))) / 2
        # A stream that is not trusted yet gives no bound.
        waiting = ~self.noise.trusted[question.streams] & (question.loadings != 0)
        above = np.where(waiting.any(axis=1), np.inf, radius)
        below = np.where(self._excused(question, gap, waiting), radius, above)
        lacking = np.where(below < np.inf, _lacking(precision, times, gap), np.nan)
        return Intervals(gap, below, above, precision, lacking)

    def _excused(self, question: Question, gap: np.ndarray, waiting: np.ndarray) -> np.ndarray:
        """The terms that get a lower bound although one of their streams is waiting."""
        return np.zeros(len(gap), bool)

    def _level(self, precision: np.ndarray, rho: np.ndarray) -> np.ndarray:
        return np.log(2 * self.risk + np.sqrt(1 + precision / rho)) - np.log(2 * self.risk)

    def _required(self, gap: np.ndarray, rho: np.ndarray) -> np.ndarray:
        """The V at which the radius shrinks to `gap`."""
        precision = np.zeros(len(gap))
        square = gap * gap
        for _ in range(3):
            level = self._level(precision, rho)
            precision = (level + np.sqrt(level * (level + 2 * rho * square))) / square
        return precision


class Estimated(Known):
    """The same boundary at an inflated estimate of σ, once that is trusted. It has no proof.

    A rival that hardly varies would wait for long. If it is plainly out even with the variance of
    its covariate's noisiest arm, that will do. Another arm's variance may thus rule a rival out,
    but never shows that a limit is met.
    """

    def _excused(self, question: Question, gap: np.ndarray, waiting: np.ndarray) -> np.ndarray:
        own = question.streams[:, 0]
        excused = question.rival & self.noise.borrows[own] & ~waiting[:, 1:].any(axis=1)
        return excused & (gap > _PLAINLY * np.sqrt(question.of_one_each(self.noise.variance)))


class Ranged(Known):
    """Any noise within a range, by bets of the empirical Bernstein kind.

    A bet γ stakes γ on the round's weightiest sample, and pays ψ(γ y) = -log(1 - γ y) - γ y for
    the scatter of one whose weight and reach are a share y of the most (Fan, Grama and Liu, 2015;
    Waudby-Smith and Ramdas, 2024). Since ψ(γ y) <= y² γ² / 2 + y³ (ψ(γ) - γ² / 2), two sums serve
    every γ. The bound is where a fixed mixture of the bets' wealths reaches 1 / risk.
    """

    @cached_property
    def scatter(self) -> Scatter:
        """Centres come from earlier rounds only: nothing here is revised with later data."""
        from scipy.special import digamma

        inverse_counts, means, m2 = self.history
        low = self.noise.low[:, None]
        width = (self.noise.high - self.noise.low)[:, None]
        n = np.rint(_inverse(inverse_counts))
        means = (means - low) / width
        m2 = m2 / width**2
        past = n.cumsum(axis=1) - n
        total = (n * means).cumsum(axis=1) - n * means
        centre = np.clip((total + 0.5) / (past + 1), 0, 1)
        off = (means - centre) ** 2
        squares = m2 + n * off
        down = centre
        up = 1 - centre
        # A round larger than its past centres each row on those before it, averaged over orders.
        large = (n > past) & (n > 1)
        harmonic = digamma(n[large]) + np.euler_gamma
        squares[large] = off[large] + m2[large] * (1 + 1 / n[large] + harmonic / (n[large] - 1))
        down[large] = 1
        up[large] = 1
        return Scatter(squares, down, up)

    def bound(self, question: Question) -> Intervals:
        weight, squares, cubes_below, cubes_above = question.estimates.exposure(self.scatter)
        stakes = np.where(weight > 0, _inverse(weight), 0)
        first = question.streams[:, 0]
        width = self.noise.high[first] - self.noise.low[first]
        staked = stakes.sum(axis=1) / width
        gap = question.weighted_gap(stakes)

        # What each bet pays for the scatter: (terms, bets).
        second = np.nansum(stakes * stakes * squares, axis=1)[:, None] * BETS**2 / 2
        rest = -np.log1p(-BETS) - BETS - BETS**2 / 2
        paid_below = second + np.nansum(stakes**3 * cubes_below, axis=1)[:, None] * rest
        paid_above = second + np.nansum(stakes**3 * cubes_above, axis=1)[:, None] * rest
        wanted = -np.log(self.risk * self._weights(question))
        with np.errstate(divide="ignore", invalid="ignore"):
            below = _winning_margin(wanted + paid_below) / staked
            above = _winning_margin(wanted + paid_above) / staked
            # The data must grow until the best bet's winnings against a gap of 0 are those wanted.
            won = (gap * staked)[:, None] * BETS - paid_below
            times = 1 / np.maximum(won / wanted, 0).max(axis=1)
        precision = _inverse(question.estimates.variances(self.noise.plain)).sum(axis=1)
        return Intervals(gap, below, above, precision, _lacking(precision, times, gap))

    def _weights(self, question: Question) -> np.ndarray:
        """The mixture's weight on each bet. They come from the problem, never from its samples."""
        if not question.horizon.any():
            return USUAL_WEIGHTS
        # In the units of a bet, the weightiest sample ranges over 1.
        width = (self.noise.high - self.noise.low)[question.streams[:, 0]]
        reach = width * question.estimates.largest_loading()
        variance = question.of_one_each(self.noise.sigma**2) * _inverse(reach**2)
        return bet_weights(question.horizon, variance, self.risk)


def _winning_margin(hurdles: np.ndarray) -> np.ndarray:
    """The x with Σ_j exp(γ_j x - hurdle_j) = 1. Newton's method nears it from the safe side."""
    margin = (hurdles / BETS).min(axis=1)
    for _ in range(2):
        wealth = np.exp(np.maximum(margin[:, None] * BETS - hurdles, -100))
        total = wealth.sum(axis=1)
        margin = margin - np.log(total) * total / (wealth * BETS).sum(axis=1)
    return margin


def _lacking(precision: np.ndarray, times: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """The precision to add, if the data must grow `times` times."""
    with np.errstate(invalid="ignore", over="ignore"):
        more = precision * np.maximum(times - 1, 0)
    more = np.where((gap > 0) & (times < np.inf), more, np.inf)
    return np.where(precision > 0, more, np.nan)

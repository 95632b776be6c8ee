"""Which kind of noise each metric has, and the variance that its bounds use.

The plain sample variance is lowest just when a skewed metric has looked too good. So it is inflated
by how little is known of it, ν = (Σd²)² / Σd⁴: about n / 3 for Gaussian noise, and about the number
of events for a rare one (chapter 12).
"""

from typing import NamedTuple

import numpy as np

from cbai._model.geometry import scale_of_rounding
from cbai._model.model import Model
from cbai._rounds.channels import Channels
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, M4
from cbai._rounds.sigma_check import pair_in_doubt, pool_in_doubt, spread_of

KNOWN, ESTIMATED, RANGED = range(3)
INFLATION = 40.0
TRUSTED_NU = 8 - 1e-9  # Balanced two-valued data reach 8 exactly; rounding must not decide.
_SAME_VALUES = 100  # of only 0s, or only 1s, before a metric is taken for a 0/1 outcome
_BORROWS_FROM = 16  # samples


class Noise(NamedTuple):
    """Arrays are (runs, pairs, channels)."""

    kind: np.ndarray
    variance: np.ndarray  # of one sample, as the bounds take it
    plain: np.ndarray  # the same without its inflation, for planning
    trusted: np.ndarray  # whether the stream may give evidence yet
    borrows: np.ndarray  # or else, whether its variance is good enough to rule its arm out
    overruled: np.ndarray  # whether its samples contradict its sigma
    sigma: np.ndarray  # as given, or NaN
    low: np.ndarray  # its range, given or assumed
    high: np.ndarray
    rounding: np.ndarray  # how far a constant may be off through rounding alone

    def differs_from(self, earlier: "Noise") -> np.ndarray:
        """Where bounds on the same samples could have moved."""
        fields = ("kind", "variance", "plain", "trusted", "borrows")
        return np.any([getattr(self, name) != getattr(earlier, name) for name in fields], axis=0)


def inflated(
    df: np.ndarray, m2: np.ndarray, m4: np.ndarray, by: float = INFLATION
) -> tuple[np.ndarray, np.ndarray]:
    """The inflated variance s² (1 + by / max(ν, 1)), and ν."""
    nu = m2 / np.maximum(m4, 1e-300) * m2
    return m2 / np.maximum(df, 1) * (1 + by / np.maximum(nu, 1)), nu


def assess_noise(model: Model, channels: Channels, totals: np.ndarray, risk: float) -> Noise:
    """Each stream's kind of noise and its variance, from totals of (7, runs, pairs, channels).

    A range, declared or assumed, comes first; then a sigma; with neither, the noise is estimated.
    """
    metric = channels.metric
    n = totals[COUNT]
    of_metrics = totals[..., : len(model.metrics)]
    sigma = _given_sigma(model, channels)
    low, high = _ranges(model, channels)
    has_range = np.isfinite(model.ranges[:, 1]) | _only_zeros_and_ones(model, of_metrics)
    ranged = (has_range & model.sigma.any(axis=0))[..., metric]  # A sigma of 0 beats any range.
    kind = np.where(ranged, RANGED, np.where(np.isnan(sigma), ESTIMATED, KNOWN))
    known = kind == KNOWN
    estimated = kind == ESTIMATED

    size = scale_of_rounding(np.maximum(-of_metrics[LOW], of_metrics[HIGH]))[..., metric]
    if model.geometry.redundant:  # A fit mixes the rounding of all the pairs.
        size = size.max(axis=1, keepdims=True)
    totals = _without_rounding(totals, size)
    plain = totals[M2] / np.maximum(n - 1, 1)
    variance, nu = inflated(n - 1, totals[M2], totals[M4])
    # Known: σ², or the inflated variance if that is larger and the samples plainly contradict σ.
    spread = spread_of(totals, sigma)
    contradicted = spread.too_wide_for_the_proof() | _rare_event(totals, sigma)
    overruled = known & (sigma > 0) & contradicted
    given = np.where(overruled, np.maximum(sigma**2, variance), sigma**2)
    # Ranged: bets need no variance, so this only plans them. One imagined outlier keeps it above 0.
    guess = (totals[M2] + (high - low) ** 2 / 4) / (n + 1)
    # Estimated: the inflated variance, which gives no bound until it is trusted.
    trusted = np.ones(n.shape, bool)
    borrows = np.zeros(n.shape, bool)
    if estimated.any():
        variance, plain, trusted, borrows = _estimate(model, totals, variance, plain, nu, risk)
    noise = Noise(
        kind=kind,
        variance=np.where(known, given, np.where(ranged, guess, variance)),
        plain=np.where(known, given, np.where(ranged, guess, plain)),
        trusted=trusted | ~estimated,
        borrows=borrows,
        overruled=overruled,
        sigma=sigma,
        low=low,
        high=high,
        rounding=size * (1e-13 if model.geometry.tabular else 1e-9),
    )
    return Noise(*np.broadcast_arrays(*noise))


def _given_sigma(model: Model, channels: Channels) -> np.ndarray:
    """(pairs, channels), or NaN. A sigma tells nothing of a paired difference, unless it is 0."""
    sigma = model.sigma[:, channels.metric]
    constant = ~sigma.any(axis=0)
    if model.geometry.redundant:  # A fit may reach an exact pair's mean through noisy ones.
        sigma = np.maximum(sigma, 1e-6 * sigma.max(axis=0))
    return np.where((channels.ratio == 0) | constant, sigma, np.nan)


def _ranges(model: Model, channels: Channels) -> tuple[np.ndarray, np.ndarray]:
    """By channel: the least and the greatest y - ratio × y', with 0 to 1 where none is declared."""
    declared = np.isfinite(model.ranges[:, 1])
    low, high = np.where(declared, model.ranges.T, [[0.0], [1.0]])[:, channels.metric]
    return low - channels.ratio * high, high - channels.ratio * low


def _without_rounding(totals: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Make constant the streams that vary by rounding alone, which must earn them no trust."""
    steady = totals[HIGH] - totals[LOW] <= 1e-14 * size
    totals = totals.copy()
    totals[M2 : M4 + 1, steady] = 0
    totals[HIGH, steady] = totals[LOW, steady]
    return totals


def _only_zeros_and_ones(model: Model, totals: np.ndarray) -> np.ndarray:
    """(runs, 1, metrics): whether the range 0 to 1 may be assumed.

    A few zeros could be those of a rare amount of any size, so a metric that has not varied waits,
    and so does one whose limits or tolerance are not those of a rate. With a sigma of ½ or more,
    the proof for known noise covers 0s and 1s already.
    """
    n, mean, m2, _, _, low, high = totals
    ends = ((low == 0) | (low == 1)) & ((high == 0) | (high == 1))
    nothing_between = m2 >= n * mean * (1 - mean) * (1 - 1e-9)
    binary = (ends & nothing_between).all(axis=1, keepdims=True)
    count = n.sum(axis=1, keepdims=True)
    ones = (n * mean).sum(axis=1, keepdims=True)
    shown = ((ones > 0) & (ones < count)) | (count >= _SAME_VALUES)
    comparisons = model.comparisons
    too_large = (np.abs(comparisons.bound) > 1) | (comparisons.tolerance >= 1)
    negative = (comparisons.sign * comparisons.bound < 0) & (comparisons.ratio == 0)
    no_rates = comparisons.metric[too_large | negative]
    plausible = np.bincount(no_rates, minlength=len(model.metrics)) == 0
    covered_by_sigma = (model.sigma >= 0.5).any(axis=0)
    return binary & shown & plausible & ~covered_by_sigma


def _rare_event(totals: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Whether a pair has shown two values only, too far apart to be sub-Gaussian with its sigma."""
    n, mean, m2, _, _, low, high = totals
    # One rare event is many times sqrt(p (1 - p)) from the mean; half the range would be safe.
    m2_if_two_valued = n * (mean - low) * (high - mean)
    two_valued = (n > 2) & (np.abs(m2_if_two_valued - m2) <= 1e-6 * m2)
    return two_valued & (high - low > 2.2 * sigma)


def with_sigma_checked(model: Model, channels: Channels, totals: np.ndarray, noise: Noise) -> Noise:
    """Make streams wait while their sigma is in doubt, and overrule it where the pool refutes it.

    Waiting only withholds bounds, so the proof for a right sigma stands as it is.
    """
    relies = (noise.kind == KNOWN) & (model.sigma[:, channels.metric] > 0) & ~noise.overruled
    spread = spread_of(totals, noise.sigma).only(relies)
    refuted = np.zeros_like(relies)
    if model.geometry.redundant:
        # A fit draws on every pair, so it cannot wait for one that may never be sampled again.
        refuted = spread.outlying() & ~spread.pooled().too_wide_for_the_proof()
        spread = spread.only(~refuted)
    pooled = spread.pooled()
    pool_refuted = pooled.too_wide_for_the_proof()
    waits = pool_in_doubt(model, spread, totals[COUNT]) & ~pool_refuted
    if model.geometry.redundant:
        sampled_on_trust = relies & ~refuted & (totals[COUNT] > 0)
        waits = waits & sampled_on_trust.any(axis=1, keepdims=True)
    else:
        has_own_estimate = pool_refuted & (spread.df >= 2)
        waits = waits | (pair_in_doubt(spread) & ~has_own_estimate)
    refuted = relies & (refuted | pool_refuted)
    # A pair with few samples may look quiet by chance, so it is at least as noisy as the pool.
    own_ratio, _ = inflated(*spread_of(totals, noise.sigma))
    pooled_ratio, _ = inflated(*pooled)
    times = np.maximum(own_ratio, pooled_ratio)
    variance = noise.sigma**2 * np.maximum(times, 1)
    return noise._replace(
        variance=np.where(refuted, variance, noise.variance),
        plain=np.where(refuted, variance, noise.plain),
        trusted=noise.trusted & ~(relies & waits),
        overruled=noise.overruled | refuted,
    )


def _estimate(
    model: Model,
    totals: np.ndarray,
    variance: np.ndarray,
    plain: np.ndarray,
    nu: np.ndarray,
    risk: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields `variance`, `plain`, `trusted` and `borrows`, where noise is estimated.

    A stream is trusted once ν >= 8, or it has 100 (1 + log(1 / risk)) values. Until then it takes
    the largest of its own variance, its covariate's noisiest trusted arm's, and 2 R² / n, where R
    is the widest spread that any pair has shown.
    """
    n, _, m2, _, m4, low, high = totals
    enough = 100 * (1 - np.log(risk))
    trusted = (nu >= TRUSTED_NU) | (n >= enough)
    # A stream that has not varied may yet jump by as much as any other has.
    unseen = 2 * (high - low).max(axis=1, keepdims=True) ** 2 / np.maximum(n, 1)
    variance = np.where(low == high, unseen, variance)
    plain = np.where(low == high, unseen, plain)
    if model.geometry.redundant:
        # Sparsely sampled pairs stand together, and are at least as noisy as the noisiest known.
        df = np.maximum(n - 1, 0)
        sums = np.array([df, m2, m4])
        of_all = sums.sum(axis=2, keepdims=True)
        of_waiting = (sums * ~trusted).sum(axis=2, keepdims=True)
        pooled, pooled_nu = inflated(*of_all)
        _, waiting_nu = inflated(*of_waiting)
        own = m2 / np.maximum(df, 1) * (1 + INFLATION / np.maximum(waiting_nu, 1))
        noisiest = (plain * trusted).max(axis=1, keepdims=True)
        least = np.maximum(pooled, noisiest)
        variance = np.where(trusted, variance, np.maximum(own, least))
        pool_trusted = (pooled_nu >= TRUSTED_NU) | (df.sum(axis=1, keepdims=True) >= enough)
        trusted = pool_trusted | trusted.any(axis=1, keepdims=True)
        return variance, variance, trusted, np.zeros_like(trusted)
    by_covariate = (variance * trusted).reshape(len(n), *model.shape, -1)
    noisiest = by_covariate.max(axis=2).repeat(model.shape[1], axis=1)
    borrowed = np.maximum(np.maximum(variance, noisiest), unseen)
    # Nothing but zeros is how a rare prize looks, so that borrows no trust.
    only_zeros = (low == 0) & (high == 0)
    borrows = ~trusted & (noisiest > 0) & (n >= _BORROWS_FROM) & ~only_zeros
    variance = np.where(trusted, variance, borrowed)
    plain = np.where(trusted, plain, np.maximum(plain, noisiest))
    return variance, plain, trusted, borrows

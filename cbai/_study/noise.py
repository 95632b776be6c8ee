"""The variance at which samples are priced when sigma is not known.

The plain sample variance is lowest just when a skewed metric has looked too good. So it is inflated
by how little is known of it, ν = (Σd²)² / Σd⁴: about n / 3 for Gaussian noise, and about the number
of events for a rare one.
"""

from typing import NamedTuple

import numpy as np

from cbai._model.problem import Problem
from cbai._study.moments import COUNT, HIGH, LOW, M2, M4, MEAN

INFLATION = 40.0
TRUSTED_NU = 8 - 1e-9  # Balanced 0/1 data reach 8 exactly; rounding must not decide.


class Noise(NamedTuple):
    """Arrays are (pairs, metrics), except `rounding`."""

    variance: np.ndarray
    trusted: np.ndarray  # whether the pair may give evidence yet
    rounding: np.ndarray  # by metric: how far a constant may be off through rounding alone


def _inflated(df: np.ndarray, m2: np.ndarray, m4: np.ndarray, by: float) -> tuple[np.ndarray, ...]:
    nu = m2**2 / np.maximum(m4, 1e-300)
    return m2 / np.maximum(df, 1) * (1 + by / np.maximum(nu, 1)), nu


def _unseen_jump(low: np.ndarray, high: np.ndarray) -> float:
    """R: how far off an event that a pair has not shown yet might be."""
    if (widest := (high - low).max(initial=0.0)) > 0:
        return widest
    levels = np.unique(low)
    if len(levels) == 2:  # like a 0/1 metric, in whatever units
        return levels[1] - levels[0]
    return float(len(levels) == 1 and abs(levels[0]) in (0, 1))


def price_noise(
    problem: Problem, totals: np.ndarray, risk: float, inflation: float = INFLATION
) -> Noise:
    """Use the problem's sigma where it has one, and the moments of all samples elsewhere."""
    variance, trusted = problem._sigma**2, np.ones(problem._sigma.shape, bool)
    rounding = np.zeros(len(problem.metrics))
    enough = 100 * (1 - np.log(risk))
    for m in np.flatnonzero(np.isnan(variance[0])):
        n, m2, m4, low, high = (totals[:, m, field] for field in (COUNT, M2, M4, LOW, HIGH))
        own, nu = _inflated(n - 1, m2, m4, inflation)
        jump = _unseen_jump(low[n > 0], high[n > 0])
        own = np.where(low == high, 2 * jump**2 / np.maximum(n, 1), own)
        sure = (nu >= TRUSTED_NU) | (n >= enough)
        if problem._geometry.redundant:
            # A sparsely sampled pair is taken to be as noisy as the noisiest known one, at least.
            df = np.maximum(n - 1, 0).sum()
            pooled, pooled_nu = _inflated(df, m2.sum(), m4.sum(), inflation)
            own = np.where(sure, own, np.maximum(own, own[sure].max(initial=pooled)))
            sure = (pooled_nu >= TRUSTED_NU) | (df >= enough) | sure.any()
        size = max(np.abs(low).max(), np.abs(high).max(), 1e-30)
        if jump == 0:
            rounding[m] = size * (1e-13 if problem._geometry.tabular else 1e-9)
        variance[:, m], trusted[:, m] = np.maximum(own, (1e-14 * size) ** 2), sure
    return Noise(variance, trusted, rounding)


def typical_variance(totals: np.ndarray) -> np.ndarray:
    """For the test of fit, which loses its power at the full price: each pair's variance.

    It is inflated a little, and drawn up toward the pooled one. A pair with only a sample or two
    may be the noisiest of all.
    """
    n, m2, m4 = totals[..., COUNT], totals[..., M2], totals[..., M4]
    df = np.maximum(n - 1, 0)
    variance = own = _inflated(df, m2, m4, TRUSTED_NU)[0]
    pooled = _inflated(df.sum(axis=0), m2.sum(axis=0), m4.sum(axis=0), INFLATION)[0]
    noisiest = np.where(df >= 7, own, 0).max(axis=0)
    for prior, prior_df in ((pooled, 15), (noisiest, 1)):
        variance = np.maximum(variance, (df * own + prior_df * prior) / (df + prior_df))
    return variance


def doubts_about_noise(problem: Problem, totals: np.ndarray, noise: Noise) -> list[str]:
    """Notes on each metric whose samples contradict its sigma, or give no hint of one."""
    n, m2, m4, low, high = (totals[..., field] for field in (COUNT, M2, M4, LOW, HIGH))
    nu, ratio = _inflated(n - 1, m2, m4, 0)[1], m2 / np.maximum(n - 1, 1) / problem._sigma**2
    # The log of a sample variance has a standard error of about 1 / sqrt(ν).
    too_wide = (n > 10) & (ratio > 1.5 * np.exp(3 / np.sqrt(np.maximum(nu, 1))))
    mean = totals[..., MEAN]
    two_valued = (n > 10) & np.isclose(m2, n * (mean - low) * (high - mean), rtol=1e-9, atol=0)
    lopsided = two_valued & (high - low > 2.2 * problem._sigma)
    doubts = []
    for m, metric in enumerate(problem.metrics):
        if too_wide[:, m].any():
            times = np.sqrt(ratio[too_wide[:, m], m].max())
            doubts.append(
                f"WARNING: {metric} scatters {times:.1f} times as widely as its sigma says, which "
                "voids the guarantee; leave sigma out to have it estimated."
            )
        elif np.isnan(problem._sigma[0, m]) and noise.trusted[:, m].any() and not m2[:, m].any():
            if not np.isin(low[:, m], (0, 1)).all():
                doubts.append(
                    f"{metric} has never varied within a pair, and may be taken as constant. If "
                    "it counts a rare event, record it as 0 or 1, or the answer can be wrong."
                )
        elif lopsided[:, m].any():
            doubts.append(
                f"{metric} looks like a 0/1 outcome, for which the proof needs a sigma of half "
                "its range; with this smaller one the guarantee is only approximate."
            )
    return doubts

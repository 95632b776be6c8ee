"""The variance at which samples are priced when sigma is not known, or is plainly too small.

The plain sample variance is lowest just when a skewed metric has looked too good. So it is inflated
by how little is known of it, ν = (Σd²)² / Σd⁴: about n / 3 for Gaussian noise, and about the number
of events for a rare one.
"""

from typing import Any, NamedTuple

import numpy as np

from cbai._compile import inlined, kernel, plain_too
from cbai._model.problem import Problem
from cbai._study.moments import COUNT, HIGH, LOW, M2, M4, MEAN
from cbai._study.setting import Setting

INFLATION = 40.0
TRUSTED_NU = 8 - 1e-9  # Balanced 0/1 data reach 8 exactly; rounding must not decide.


class Noise(NamedTuple):
    """Arrays are (pairs, metrics), except `rounding`."""

    variance: np.ndarray
    trusted: np.ndarray  # whether the pair may give evidence yet
    overruled: np.ndarray  # whether its samples contradict its sigma
    rounding: np.ndarray  # by metric: how far a constant may be off through rounding alone


@plain_too
def _inflated(df: Any, m2: Any, m4: Any, by: float) -> tuple[Any, Any]:
    """The inflated variance, and ν."""
    nu = m2**2 / np.maximum(m4, 1e-300)
    return m2 / np.maximum(df, 1) * (1 + by / np.maximum(nu, 1)), nu


@inlined
def _contradicts(moments: np.ndarray, sigma: float) -> bool:
    """Whether a pair's samples are plainly not sub-Gaussian with that sigma."""
    n, mean, m2, low, high = moments[COUNT], moments[MEAN], moments[M2], moments[LOW], moments[HIGH]
    # One rare event is many times sqrt(p (1 - p)) from the mean; half the range would be safe.
    two_valued = n > 2 and abs(n * (mean - low) * (high - mean) - m2) <= 1e-6 * m2
    if two_valued and high - low > 2.2 * sigma:
        return True
    if n <= 10 or m2 <= 1.5 * (n - 1) * sigma**2:
        return False
    # The log of a sample variance has a standard error of about 1 / sqrt(ν).
    variance, nu = _inflated(n - 1, m2, moments[M4], 0.0)
    return variance > 1.5 * sigma**2 * np.exp(3 / np.sqrt(max(nu, 1)))


@inlined
def _unseen_jump(totals: np.ndarray, m: int) -> tuple[float, float]:
    """R, how far off an event that a pair has not shown yet might be; and the largest magnitude."""
    widest, least, most = 0.0, np.inf, -np.inf
    for pair in range(len(totals)):
        if totals[pair, m, COUNT] > 0:
            low, high = totals[pair, m, LOW], totals[pair, m, HIGH]
            widest, least, most = max(widest, high - low), min(least, low), max(most, high)
    size = max(-least, most, 1e-30)
    if widest > 0 or least > most:
        return widest, size
    if least == most:
        return 1.0 if least == 0 or abs(least) == 1 else 0.0, size
    for pair in range(len(totals)):
        if totals[pair, m, COUNT] > 0 and least < totals[pair, m, LOW] < most:
            return 0.0, size
    return most - least, size  # Two levels are like a 0/1 metric, in whatever units.


@inlined
def _borrow(totals: np.ndarray, m: int, inflation: float, enough: float, noise: Noise) -> None:
    """A sparsely sampled pair is taken to be as noisy as the noisiest known one, at least."""
    df = m2 = m4 = noisiest = 0.0
    any_trusted = False
    for pair in range(len(totals)):
        df += max(totals[pair, m, COUNT] - 1, 0)
        m2, m4 = m2 + totals[pair, m, M2], m4 + totals[pair, m, M4]
        if noise.trusted[pair, m]:
            noisiest, any_trusted = max(noisiest, noise.variance[pair, m]), True
    pooled, nu = _inflated(df, m2, m4, inflation)
    for pair in range(len(totals)):
        if not noise.trusted[pair, m]:
            noise.variance[pair, m] = max(noise.variance[pair, m], noisiest, pooled)
        noise.trusted[pair, m] = any_trusted or nu >= TRUSTED_NU or df >= enough


@inlined
def _estimate(setting: Setting, totals: np.ndarray, m: int, inflation: float, noise: Noise) -> None:
    """Price a metric that has no sigma."""
    jump, size = _unseen_jump(totals, m)
    enough = 100 * (1 - np.log(setting.risk))
    for pair in range(len(totals)):
        n = totals[pair, m, COUNT]
        own, nu = _inflated(n - 1, totals[pair, m, M2], totals[pair, m, M4], inflation)
        if totals[pair, m, LOW] == totals[pair, m, HIGH]:
            own = 2 * jump**2 / max(n, 1)
        noise.variance[pair, m] = max(own, (1e-14 * size) ** 2)
        noise.trusted[pair, m] = nu >= TRUSTED_NU or n >= enough
    if setting.redundant:
        _borrow(totals, m, inflation, enough, noise)
    if jump == 0:
        noise.rounding[m] = size * (1e-13 if setting.tabular else 1e-9)


@kernel
def price_noise(setting: Setting, totals: np.ndarray, inflation: float) -> Noise:
    """Use the problem's sigma where the samples allow it, and their moments elsewhere."""
    n_pairs, n_metrics = shape = setting.sigma.shape
    trusted, overruled = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
    noise = Noise(np.zeros(shape), trusted, overruled, np.zeros(n_metrics))
    for m in range(n_metrics):
        if np.isnan(setting.sigma[0, m]):
            _estimate(setting, totals, m, inflation, noise)
            continue
        for pair in range(n_pairs):
            moments, sigma = totals[pair, m], setting.sigma[pair, m]
            trusted[pair, m], noise.variance[pair, m] = True, sigma**2
            if _contradicts(moments, sigma):
                own = _inflated(moments[COUNT] - 1, moments[M2], moments[M4], inflation)[0]
                overruled[pair, m], noise.variance[pair, m] = True, max(sigma**2, own)
    return noise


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
    n, m2, low = totals[..., COUNT], totals[..., M2], totals[..., LOW]
    ratio, doubts = m2 / np.maximum(n - 1, 1) / problem._sigma**2, []
    for m, metric in enumerate(problem.metrics):
        overruled, estimated = noise.overruled[:, m], np.isnan(problem._sigma[0, m])
        constant = estimated and noise.trusted[:, m].any() and not m2[:, m].any()
        if overruled.any():
            times = np.sqrt(ratio[overruled & (n[:, m] > 10), m].max(initial=0))
            fault = f"{metric} needs a larger sigma for the proof (0.5 for a 0/1 outcome)"
            if times > 2:
                fault = f"WARNING: {metric} scatters {times:.1f} times as widely as its sigma says"
            doubts.append(f"{fault}; where the samples show this, its noise was estimated instead.")
        elif constant and not np.isin(low[:, m], (0, 1)).all():
            doubts.append(
                f"{metric} has never varied within a pair, and may be taken as constant. If it "
                "counts a rare event, record it as 0 or 1, or the answer can be wrong."
            )
    return doubts

"""The cheapest allocation of a tabular problem, one covariate at a time.

The leader's count fixes what each rival needs. In the dual, one unit of the leader's samples must
be worth exactly one unit to the claims that share them, which leaves one equation in one unknown.
"""

import numpy as np

from cbai._compile import inlined, kernel
from cbai._model.claims import NONE, claim_in_slot


@inlined
def _rival(lead: float, own: float, variance: float, noise: float) -> tuple[float, float, float]:
    """Solve lead / (noise + variance / n) + own * n = 1 for the rival's count n.

    `noise` is the variance of the leader's mean. Also returns the claim's multiplier λ, and λ times
    the claim's slope in `noise`, negated.
    """
    linear = lead + own * variance - noise
    root = np.sqrt(linear * linear + 4 * own * noise * variance)
    if linear <= 0 and own == 0:
        return np.inf, 0.0, np.inf
    count = 2 * variance / (linear + root) if linear > 0 else (root - linear) / (2 * own * noise)
    slope = lead / (noise + variance / count) ** 2
    multiplier = 1 / (slope * variance / count**2 + own)
    return count, multiplier, multiplier * slope


@inlined
def _demand(lead: np.ndarray, own: np.ndarray, variance: np.ndarray, a: int, count: float) -> float:
    """What one more sample of leader a is worth to the rivals' claims: Σ λ ∂Γ/∂n."""
    total = 0.0
    for i in range(len(lead)):
        if lead[i] > 0:
            total += _rival(lead[i], own[i], variance[i], variance[a] / count)[2]
    return total * variance[a] / count**2


@inlined
def _leader_count(
    lead: np.ndarray, own: np.ndarray, variance: np.ndarray, a: int, least: float
) -> float:
    """The count at which the demand falls to 1, or `least` if it is below 1 there already."""
    high = least
    for i in range(len(lead)):
        if lead[i] > 0:
            high += (variance[a] + np.sqrt(variance[a] * variance[i])) / lead[i]
    low = max(least, 1e-30 * high)
    if high == least or _demand(lead, own, variance, a, low) <= 1:
        return low
    while high > low * (1 + 1e-13):
        middle = np.sqrt(low) * np.sqrt(high)
        demand = _demand(lead, own, variance, a, middle)
        low, high = (middle, high) if demand > 1 else (low, middle)
        if 1 - 1e-7 < demand <= 1:
            break
    return high


@kernel
def solve_tabular(
    variance: np.ndarray, leaders: np.ndarray, worth: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Counts (M, K), multipliers (M, slots) and the dual's lower bound on the total count."""
    n_covariates, n_arms, n_columns = worth.shape
    counts = np.zeros((n_covariates, n_arms))
    multipliers = np.zeros((n_covariates, n_arms + n_columns - 2))
    lead, own, noise = np.empty(n_arms), np.empty(n_arms), np.empty(n_arms)
    bound = 0.0
    for j in range(n_covariates):
        a = leaders[j]
        least, tightest = 0.0, 0
        for i in range(n_arms):
            lead[i], own[i], noise[i] = worth[j, i, 0], 0.0, variance[j, i, 0]
            for c in range(1, n_columns):
                rate = worth[j, i, c] / variance[j, i, c]
                if i != a:
                    own[i] += rate
                elif rate > 0 and 1 / rate > least:
                    least, tightest = 1 / rate, c - 1
        demand = 0.0
        if a != NONE:
            counts[j, a] = _leader_count(lead, own, noise, a, least)
        for slot in range(multipliers.shape[1]):
            i, first, stop = claim_in_slot(slot, a, n_arms, n_columns - 1)
            if i == a or first == stop:
                continue
            if lead[i] > 0:
                solved = _rival(lead[i], own[i], noise[i], noise[a] / counts[j, a])
                counts[j, i], multipliers[j, slot] = solved[0], solved[1]
                demand += solved[2] * noise[a] / counts[j, a] ** 2
            elif own[i] > 0:
                counts[j, i] = multipliers[j, slot] = 1 / own[i]
        if least > 0:  # The leader's tightest limit takes up what the rivals leave.
            multipliers[j, tightest] = max(1 - demand, 0.0) * least
        for slot in range(multipliers.shape[1]):
            bound += multipliers[j, slot] / max(demand, 1.0)
    return counts, multipliers, bound

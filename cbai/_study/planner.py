"""Choosing the next round. Planning affects what a study costs, never whether it is valid."""

from typing import NamedTuple

import numpy as np

from cbai._bounds.allocation import cheapest_allocation
from cbai._bounds.step import ascend, empty_dual
from cbai._compile import kernel
from cbai._model.claims import NONE, claim_in_slot
from cbai._model.geometry import Geometry, contrast_support
from cbai._study.decision import Record, Standing, required_precision
from cbai._study.moments import COUNT
from cbai._study.setting import Setting

# Each round supplies an open claim with a share of the precision that it lacks, kept within two
# shares of the precision that it has. Smaller steps save a few percent of samples, for more rounds.
_STRIDE, _LEAST_GAIN, _MOST_GAIN = 0.25, 0.03, 0.35
_FIRST_SAMPLES = 4
# With more design points than parameters, some samples go where they can expose misfit.
_FIRST_PROBE_SAMPLES, _FIRST_PROBES, _PROBE_SHARE = 16, 64, 0.08
_ACCURACY = 0.02
_GOLDEN = (5**0.5 - 1) / 2


class Wishes(NamedTuple):
    worth: np.ndarray  # (M, K, columns): positive on each open claim's cheapest term
    floor: np.ndarray  # by pair: samples for terms that have no evidence yet, and so no price
    essential: np.ndarray  # the pairs that keep the open contrasts estimable
    from_scratch: bool  # There is nothing to go on.


@kernel
def precision_lacking(standing: Standing, risk: float) -> np.ndarray:
    """What each term needs, were its gap as estimated. NaN if it has no evidence."""
    lacking = np.empty(standing.gap.shape)
    for at in range(lacking.size):
        has, gap = standing.precision.flat[at], standing.gap.flat[at]
        wanted = required_precision(gap, standing.rho.flat[at], risk) if gap > 0 else np.inf
        known = standing.radius.flat[at] < np.inf
        lacking.flat[at] = max(wanted - has, _LEAST_GAIN * has) if known else np.nan
    return lacking


@kernel
def list_wishes(setting: Setting, record: Record, standing: Standing, totals: np.ndarray) -> Wishes:
    n_covariates, n_arms, n_columns = standing.gap.shape
    worth = np.zeros(standing.gap.shape)
    floor, essential = np.zeros(len(totals)), np.zeros(len(totals), np.bool_)
    basis, risk = setting.basis, setting.risk
    for j in range(n_covariates):
        leader = standing.leaders[j]
        for slot in range(0 if standing.certified[j] else n_arms + n_columns - 2):
            i, first, stop = claim_in_slot(slot, leader, n_arms, n_columns - 1)
            if first == stop or standing.proved[j, i, first]:
                continue
            cheapest, least_cost, step = NONE, np.inf, np.inf
            for c in range(first, stop):
                has, rho = standing.precision[j, i, c], standing.rho[j, i, c]
                score = standing.gap[j, i, c] * np.sqrt(has)
                if standing.radius[j, i, c] == np.inf and not score < -2:
                    minus = j * n_arms + leader if c == 0 else NONE
                    width = contrast_support(
                        record.sparse, j * n_arms + i, minus, record.point, record.value
                    )
                    more = 1.0 * _FIRST_SAMPLES
                    for h in record.point[:width]:
                        if not record.trusted[h, c]:
                            count = totals[basis[h], 0, COUNT]
                            more = max(more, min(count, 16), count / 2)
                    for h in record.point[:width]:
                        floor[basis[h]], essential[basis[h]] = max(floor[basis[h]], more), True
                elif standing.radius[j, i, c] < np.inf and has < np.inf:
                    need = required_precision(max(score, 1e-3) / np.sqrt(has), rho, risk) - has
                    if need / rho < least_cost and (score > 0 or i == leader or c == 0):
                        cheapest, least_cost = c, need / rho
                        step = min(max(_STRIDE * need, _LEAST_GAIN * has), _MOST_GAIN * has)
            if cheapest != NONE:
                worth[j, i, cheapest] = 1 / step
                minus = j * n_arms + leader if cheapest == 0 else NONE
                width = contrast_support(
                    record.sparse, j * n_arms + i, minus, record.point, record.value
                )
                for h in record.point[:width]:
                    essential[basis[h]] = True
    return Wishes(worth, floor, essential, len(record.means) == 0 or not essential.any())


@kernel
def shares_on_basis(
    setting: Setting, record: Record, leaders: np.ndarray, wishes: Wishes
) -> tuple[np.ndarray, np.ndarray]:
    """Samples for each pair, not yet whole, and the essential pairs.

    With one term a claim, on a basis, the cheapest allocation comes from the surrogate's dual.
    """
    worth, shares, essential, from_scratch = wishes
    if from_scratch:
        for pair in setting.basis:
            shares[pair], essential[pair] = _FIRST_SAMPLES, True
        return shares, essential
    n_arms, start, n_claims, longest, k = setting.n_arms, setting.sparse.start, 0, 0, 0
    for pair in range(len(shares)):
        longest = max(longest, start[pair + 1] - start[pair])
        for c in range(worth.shape[2]):
            n_claims += worth[pair // n_arms, pair % n_arms, c] > 0
    dual = empty_dual(n_claims, min(2 * longest, len(setting.basis)), len(setting.basis))
    for pair in range(len(shares)):
        j, i = divmod(pair, n_arms)
        for c in range(worth.shape[2]):
            if worth[j, i, c] > 0:
                minus = j * n_arms + leaders[j] if c == 0 else NONE
                point, chi = dual.point[k], dual.chi[k]
                dual.width[k] = contrast_support(setting.sparse, pair, minus, point, chi)
                for w in range(dual.width[k]):
                    chi[w] = chi[w] ** 2 * record.variance[point[w], c] / worth[j, i, c]
                k += 1
    ascend(dual, _ACCURACY)
    for h, pair in enumerate(setting.basis):
        shares[pair] = max(shares[pair], dual.root[h])
    return shares, essential


def shares_on_design(
    geometry: Geometry, variance: np.ndarray, leaders: np.ndarray, wishes: Wishes
) -> tuple[np.ndarray, np.ndarray]:
    """The same for a design larger than its basis."""
    design, basis, (worth, floor, essential, from_scratch) = geometry.design, geometry.basis, wishes
    if from_scratch:
        probes, most = design, max(_FIRST_PROBES, 3 * len(basis))
        if len(probes) > most:
            probes = probes[(np.arange(most) * _GOLDEN % 1 * len(probes)).astype(int)]
        shares = np.zeros(len(floor))
        shares[probes] = shares[basis] = _FIRST_PROBE_SAMPLES
        return shares, shares > 0
    cheapest = cheapest_allocation(geometry, design, variance, leaders, worth, _ACCURACY)
    shares = np.maximum(cheapest.counts, floor)
    # Half of the probes go to the leaders, where misfit would do most harm.
    budget = _PROBE_SHARE * shares.sum() / 2
    leading = (np.arange(len(leaders)) * worth.shape[1] + leaders)[leaders != NONE]
    for probes in (design, np.intersect1d(leading, design)):
        shares[probes] += budget / max(len(probes), 1)
    return shares, essential


@kernel
def _ration(
    shares: np.ndarray, essential: np.ndarray, total: int, leaders: np.ndarray, turn: int
) -> np.ndarray:
    """Serve the covariates in rotation, each leader first: a rival alone estimates no lead."""
    plan, n_arms = np.zeros(len(shares), np.int64), len(shares) // len(leaders)
    while total:
        j = turn % len(leaders)
        chosen, keenest = NONE, 0.0
        for pair in range(j * n_arms, (j + 1) * n_arms):
            rank = np.inf if pair == j * n_arms + leaders[j] else shares[pair]
            if essential[pair] and not plan[pair] and (chosen == NONE or rank > keenest):
                chosen, keenest = pair, rank
        if chosen == NONE:
            turn += 1
        else:
            plan[chosen], total = 1, total - 1
    return plan


@kernel
def whole_samples(
    shares: np.ndarray,
    essential: np.ndarray,
    total: int,
    most: float,
    leaders: np.ndarray,
    turn: int,
) -> np.ndarray:
    """Round to exactly `total` samples, with at least one on each essential pair if they suffice.

    A total of 0 means as many as the shares ask for, up to `most`. The rounding shifts with `turn`,
    so that small shares get their samples in time.
    """
    asked, whole, n_essential = 0.0, 0.0, 0
    for pair, share in enumerate(shares):
        asked, whole = asked + share, whole + max(share, 1.0 * essential[pair])
        n_essential += essential[pair]
    total = total or int(min(whole + 0.63, most))
    if total < n_essential:
        return _ration(shares, essential, total, leaders, turn)
    running, excess = np.empty(len(shares)), 0.0
    for pair, share in enumerate(shares):
        excess += max(share * (total / asked) - essential[pair], 0.0) + 1e-9 * essential[pair]
        running[pair] = excess
    plan, given = np.zeros(len(shares), np.int64), 0
    for pair in range(len(shares)):
        edge = int(running[pair] / excess * (total - n_essential) + (turn + 1) * _GOLDEN % 1)
        plan[pair], given = essential[pair] + edge - given, edge
    return plan

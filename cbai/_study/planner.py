"""Choosing the next round. Planning affects what a study costs, never whether it is valid."""

import numpy as np

from cbai._bounds.allocation import cheapest_allocation
from cbai._compile import kernel
from cbai._model.claims import NONE, claim_in_slot
from cbai._model.geometry import Geometry, contrast_support
from cbai._study.decision import Record, Standing, required_precision

# Each round supplies an open claim with a share of the precision that it lacks, kept within two
# shares of the precision that it has. Smaller steps save a few percent of samples, for more rounds.
_STRIDE, _LEAST_GAIN, _MOST_GAIN = 0.25, 0.03, 0.35
_FIRST_SAMPLES = 4
# With more design points than parameters, some samples go where they can expose misfit.
_FIRST_PROBE_SAMPLES, _FIRST_PROBES, _PROBE_SHARE = 16, 64, 0.08
_ACCURACY = 0.02
_GOLDEN = (5**0.5 - 1) / 2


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
def _wishes(
    record: Record, standing: Standing, counts: np.ndarray, risk: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The worth of each open claim's cheapest term; by basis point, a floor and whether it is used.

    The floor is for terms with no evidence yet, which need samples before they can be priced.
    `counts` are by basis point.
    """
    n_covariates, n_arms, n_columns = standing.gap.shape
    worth = np.zeros(standing.gap.shape)
    floor, used = np.zeros(len(counts)), np.zeros(len(counts), np.bool_)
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
                            more = max(more, min(counts[h], 16), counts[h] / 2)
                    for h in record.point[:width]:
                        floor[h] = np.maximum(floor[h], more)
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
                    used[h] = True
    return worth, floor, used


def first_shares(geometry: Geometry, n_pairs: int) -> np.ndarray:
    shares = np.zeros(n_pairs)
    shares[geometry.basis] = _FIRST_SAMPLES
    if geometry.redundant:
        probes, most = geometry.design, max(_FIRST_PROBES, 3 * len(geometry.basis))
        if len(probes) > most:
            probes = probes[(np.arange(most) * _GOLDEN % 1 * len(probes)).astype(int)]
        shares[probes] = shares[geometry.basis] = _FIRST_PROBE_SAMPLES
    return shares


def next_shares(
    geometry: Geometry,
    record: Record,
    standing: Standing,
    counts: np.ndarray,
    variance: np.ndarray,
    risk: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Samples for each pair, not yet whole, and the pairs that keep open contrasts estimable."""
    basis, leaders = geometry.basis, standing.leaders
    worth, floor, used = _wishes(record, standing, counts[basis], risk)
    shares = cheapest_allocation(
        geometry, geometry.design, variance, leaders, worth, _ACCURACY
    ).counts
    shares[basis] = np.maximum(shares[basis], floor)
    if geometry.redundant:
        # Half of the probes go to the leaders, where misfit would do most harm.
        budget = _PROBE_SHARE * shares.sum() / 2
        leading = (np.arange(len(leaders)) * worth.shape[1] + leaders)[leaders != NONE]
        for probes in (geometry.design, np.intersect1d(leading, geometry.design)):
            shares[probes] += budget / max(len(probes), 1)
    essential = np.zeros(len(shares), bool)
    essential[basis] = used | (floor > 0)
    return shares, essential


def whole_samples(
    shares: np.ndarray, essential: np.ndarray, total: int, standing: Standing, turn: int
) -> np.ndarray:
    """Round to exactly `total` samples, with at least one on each essential pair if they suffice.

    The rounding shifts with `turn`, so that small shares get their samples in time.
    """
    plan = essential.astype(np.int64)
    spare = total - int(plan.sum())
    if spare < 0:
        # Serve the covariates in rotation, each leader first: a rival alone estimates no lead.
        n_covariates, n_arms, _ = standing.gap.shape
        j, i = np.divmod(np.arange(len(shares)), n_arms)
        order = np.lexsort((-shares, i != standing.leaders[j], (j - turn) % n_covariates))
        plan[order[essential[order]][total:]] = 0
        return plan
    excess = np.maximum(shares * (total / shares.sum()) - plan, 0) + 1e-9 * plan
    running = excess.cumsum()
    edges = (running / running[-1] * spare + (turn + 1) * _GOLDEN % 1).astype(np.int64)
    plan += edges
    plan[1:] -= edges[:-1]
    return plan

"""The cheapest samples that prove a set of claims. Bounds, re-solving and planning all ask this.

A term adds worth / variance to its claim, where the variance is that of its contrast's estimate,
and a claim is proved at 1. For H*, worth is Δ² / 2.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cbai._bounds.numerics.information import Regression, basis_loadings, regression
from cbai._bounds.numerics.newton import Program, expand_on_basis, expand_regression, solve
from cbai._model.claims import Terms
from cbai._model.geometry import Geometry
from cbai._model.model import Model

_SMALL = 64  # Up to this many points and claims, dense matrices beat sparsity and working sets.


class Cheapest(NamedTuple):
    counts: np.ndarray  # (pairs,); they prove every claim, so their cost is an upper bound
    multipliers: np.ndarray  # by distinct claim, in sorted order; they sum to `low`
    low: float  # no cheaper allocation proves every claim


def cheapest_allocation(
    model: Model,
    points: np.ndarray,
    variance: np.ndarray,
    terms: Terms,
    worth: np.ndarray,
    accuracy: float,
) -> Cheapest:
    """Allocate over the pairs `points`, which include the basis, to within 1 + `accuracy` of `low`.

    `variance` is (pairs, metrics), of one sample, and `terms` are flat. A mean whose variance is 0
    is taken as known: the one sample that settles it is not among the counts.
    """
    geometry = model.geometry
    names, claim = np.unique(terms.claim, return_inverse=True)
    spend = np.zeros(model.n_pairs)
    multipliers = np.zeros(len(names))
    variance = variance * model.cost[:, None]  # of the mean that one unit of cost buys
    small = max(len(points), len(names)) <= _SMALL
    if geometry.tabular or (small and len(points) == len(geometry.basis)):
        pairs, chi = basis_loadings(geometry, variance, terms)
        needed, claims, claim = _unsettled(claim, chi)
        if needed.any():
            chi = chi[needed] / worth[needed, None]
            points, program = _basis_program(model, pairs[needed], chi, claim, small)
            spend[points], multipliers[claims] = solve(program, accuracy)
    else:
        fit = regression(geometry, points, variance, terms)
        fit = fit._replace(vectors=fit.vectors / np.sqrt(worth)[:, None])
        needed, claims, claim = _unsettled(claim, fit.vectors)
        if needed.any():
            fit = fit.restrict(slice(None), needed)
            first = np.ones(len(points), bool) if small else np.isin(points, geometry.basis)
            spend[points], multipliers[claims] = _solve_by_working_set(fit, claim, first, accuracy)
    return Cheapest(spend / model.cost, multipliers, float(multipliers.sum()))


def cheapest_spends(geometry: Geometry, fits: Sequence[Regression], accuracy: float) -> np.ndarray:
    """(fits, design points): for each fit, the least that brings every term's variance down to 1.

    A small program's time is nearly all overhead, so those of one size are solved side by side.
    """
    n_points = len(geometry.design)
    fits = [fit.restrict(slice(None), np.flatnonzero(fit.vectors.any(axis=1))) for fit in fits]
    sizes = np.array([len(fit.metric) for fit in fits])
    spends = np.zeros((len(fits), n_points))
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        claim = np.arange(size)
        if max(n_points, size) <= _SMALL:
            fields = zip(*(fits[at] for at in alike))
            stacked = Regression(*map(np.array, fields))
            block = np.indices((len(alike), n_points + size))[0]
            program = Program(partial(expand_regression, stacked), claim, block)
            spends[alike] = solve(program, accuracy)[0]
        else:
            for at in alike:
                first = np.isin(geometry.design, geometry.basis)
                spends[at] = _solve_by_working_set(fits[at], claim, first, accuracy)[0]
    return spends


def _unsettled(claim: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What is left to prove, given that a term whose row of `noise` is all 0 settles its claim.

    Returns masks of the terms and of the claims that are left, and those terms' claims, renumbered.
    """
    settles = ~noise.any(axis=1)
    claims = np.bincount(claim, settles) == 0
    terms = claims[claim]
    return terms, claims, _renumbered(claim[terms], claims)


def _renumbered(claim: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The numbers of these claims among those that are `kept`."""
    number = np.cumsum(kept) - 1
    return number[claim]


def _basis_program(
    model: Model, pairs: np.ndarray, chi: np.ndarray, claim: np.ndarray, small: bool
) -> tuple[np.ndarray, Program]:
    """The points that the terms use, and their program. A tabular one splits by covariate."""
    term, column = np.nonzero(chi)
    pair = pairs[term, column]
    entries = chi[term, column]
    group = np.zeros(model.n_pairs, int)
    if model.geometry.tabular:
        group = np.arange(model.n_pairs) // len(model.arms)

    # Within each group, the points that most terms share come last.
    uses = np.bincount(pair, minlength=model.n_pairs)
    points = np.flatnonzero(uses)
    points = points[np.lexsort((uses[points], group[points]))]
    place = np.zeros(model.n_pairs, int)
    place[points] = np.arange(len(points))
    if small:
        matrix = np.zeros((len(chi), len(points)))
        matrix[term, place[pair]] = entries
    else:
        from scipy.sparse import csr_array

        matrix = csr_array((entries, (term, place[pair])))

    _, block_of_point = np.unique(group[points], return_inverse=True)
    block_of_claim = np.zeros(claim.max() + 1, int)
    block_of_claim[claim[term]] = block_of_point[place[pair]]
    block = np.concatenate([block_of_point, block_of_claim])
    return points, Program(partial(expand_on_basis, matrix), claim, block)


def _solve_by_working_set(
    fit: Regression, claim: np.ndarray, points: np.ndarray, accuracy: float
) -> tuple[np.ndarray, np.ndarray]:
    """Few points and claims matter at the optimum: solve on some, and add those left wanting.

    The masks `points` and `claims` mark the working set.
    """
    n_claims = claim.max() + 1
    claims = np.full(n_claims, n_claims <= _SMALL)
    counts = points.astype(float)
    multipliers = np.zeros(n_claims)
    rough_accuracy = 0.1
    if not claims.all():  # Begin with the weakest.
        strength = 1 / fit.spread(counts)
        shortfall = 1 / np.bincount(claim, strength)
        _admit(claims, shortfall, bar=0.0, most=_SMALL // 2)
    while True:
        # 1. Solve on the working set.
        held = claims[claim]
        expand = partial(expand_regression, fit.restrict(points, held))
        size = points.sum() + claims.sum()
        program = Program(expand, _renumbered(claim[held], claims), block=np.zeros(size, int))
        if points.all() and claims.all():
            return solve(program, accuracy)
        counts[points], multipliers[claims] = solve(program, max(rough_accuracy, accuracy / 2))

        # 2. Scale that solution until it bounds the whole problem, from above and from below.
        strength = 1 / fit.spread(counts)
        shortfall = 1 / np.bincount(claim, strength)  # 1 / Γ_k
        slopes = fit.restrict(slice(None), held).slopes(counts)
        term_weights = multipliers[claim] * strength**2
        worth = term_weights[held] @ slopes  # of a sample at each point: Σ_k λ_k ∂Γ_k/∂n_h
        high = counts * shortfall.max()
        low = multipliers / worth.max()
        gap = high.sum() / low.sum() - 1

        # 3. Add the points whose samples are worth more than they cost, and the unproved claims.
        most = max(_SMALL // 2, size // 4)
        added = _admit(points, worth, bar=1.0, most=most)
        added += _admit(claims, shortfall, bar=1.0, most=most)
        if gap <= accuracy or (not added and rough_accuracy <= accuracy / 2):
            return high, low
        # A set that is still far from complete is not worth solving finely.
        rough_accuracy = min(rough_accuracy, gap / 100) if added else 0.0


def _admit(members: np.ndarray, urgency: np.ndarray, bar: float, most: int) -> int:
    """Add the most urgent outsiders above `bar`, and say how many there were."""
    outsiders = np.flatnonzero(~members & (urgency > bar))
    most_urgent_first = outsiders[np.argsort(-urgency[outsiders], kind="stable")]
    members[most_urgent_first[:most]] = True
    return len(outsiders)

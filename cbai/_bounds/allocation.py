"""The fewest samples that prove a set of claims. Bounds, re-solving and planning all ask this.

A term with a given `worth` contributes worth / variance to its claim, where the variance is that of
its contrast's estimate, and a claim is proved at 1. For H*, worth is Δ² / 2.
"""

from typing import NamedTuple

import numpy as np

from cbai._bounds.newton import Program, bracket, gradients, solve_program, whitened
from cbai._bounds.tabular import solve_tabular
from cbai._model.claims import Terms, list_terms
from cbai._model.geometry import Geometry

_SMALL = 64  # With no more points and claims than this, solving at once beats a working set.


class Allocation(NamedTuple):
    counts: np.ndarray  # (pairs,); they prove every claim, so their sum is an upper bound
    multipliers: np.ndarray  # (M * slots,), up to scale
    low: float  # no allocation with a smaller sum proves every claim


def term_vectors(geometry: Geometry, terms: Terms) -> np.ndarray:
    """Each term's v in basis coordinates. Not for tabular problems."""
    return geometry.dense[terms.pair] - geometry.dense[terms.minus] * (terms.minus >= 0)[:, None]


def cheapest_allocation(
    geometry: Geometry,
    points: np.ndarray,
    variance: np.ndarray,
    leaders: np.ndarray,
    worth: np.ndarray,
    accuracy: float,
) -> Allocation:
    """Allocate over the pairs `points`, which include the basis. `variance` is (pairs, columns)."""
    if geometry.tabular:
        counts, multipliers, low = solve_tabular(variance.reshape(worth.shape), leaders, worth)
        return Allocation(counts.ravel(), multipliers.ravel(), low)
    n_covariates, n_arms, n_columns = worth.shape
    counts, multipliers = np.zeros(len(variance)), np.zeros(n_covariates * (n_arms + n_columns - 2))
    terms = list_terms(leaders, worth)
    if not len(terms.claim):
        return Allocation(counts, multipliers, 0.0)
    program = Program(
        geometry.dense[points],
        variance[points],
        term_vectors(geometry, terms),
        terms.column,
        terms.claim,
        worth.reshape(-1, n_columns)[terms.pair, terms.column],
    )
    if max(len(points), terms.claim[-1]) <= _SMALL:
        shares, by_claim, low, high = solve_program(program, accuracy)
    else:
        in_basis = np.isin(points, geometry.basis)
        shares, by_claim, low, high = _solve_by_working_set(program, in_basis, accuracy)
    counts[points] = shares * (high / shares.sum())
    multipliers[terms.slot] = by_claim[terms.claim]
    return Allocation(counts, multipliers, min(low, high))


def _restricted(program: Program, points: np.ndarray, claims: np.ndarray) -> Program:
    kept = claims[program.claim]
    renumbered = (np.cumsum(claims) - 1)[program.claim[kept]]
    return Program(
        program.rows[points],
        program.variance[points],
        program.vectors[kept],
        program.column[kept],
        renumbered,
        program.worth[kept],
    )


def _admit(members: np.ndarray, urgency: np.ndarray, bar: float, most: int) -> bool:
    """Add the most urgent outsiders above `bar`, and say whether there were any."""
    outsiders = np.flatnonzero(~members & (urgency > bar))
    members[outsiders[np.argsort(-urgency[outsiders], kind="stable")[:most]]] = True
    return len(outsiders) > 0


def _solve_by_working_set(
    program: Program, points: np.ndarray, accuracy: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Few points and claims matter at the optimum: solve on some, add those left wanting."""
    everywhere = np.ones(len(points), bool)
    claims = np.zeros(program.claim[-1] + 1, bool)
    counts, multipliers = points.astype(float), np.zeros(len(claims))
    low, inner_low, inner_high = 0.0, np.inf, 0.0
    while True:
        white_points, white_terms, spread = whitened(program, counts)
        needed = counts.sum() / np.bincount(program.claim, program.worth / spread)
        batch = max(_SMALL // 2, int(points.sum() + claims.sum()) // 4)
        grew = False
        if claims.any():
            kept = claims[program.claim]
            held = _restricted(program, everywhere, claims)
            value, slope, _ = gradients(held, white_points, white_terms[kept], spread[kept])
            low, _, demand = bracket(counts, multipliers[claims], value, slope)
            grew = _admit(points, demand / multipliers.sum(), 1 / inner_low, batch)
        grew |= _admit(claims, needed, inner_high, batch)
        if not grew or needed.max() <= low * (1 + accuracy):
            return counts, multipliers, low, needed.max()
        solved = solve_program(_restricted(program, points, claims), accuracy / 2)
        counts[points], multipliers[claims], inner_low, inner_high = solved

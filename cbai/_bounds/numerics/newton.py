"""Minimise Σ_h n_h subject to Γ_k(n) = Σ_q 1 / A_q(n) >= 1, by Newton's method.

The multipliers λ solve the dual, and the condition Σ_k λ_k ∂Γ_k/∂n_h = 1 is chapter 4's rule
n_h² ∝ Σ_k λ_k χ_kh. The iterates keep n and λ positive (a primal-dual interior-point method), so
each brackets the answer, even when the optimal allocation is singular.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cbai._bounds.numerics.information import Matrix, Regression

_MOST_ITERATIONS = 200
_RIDGE = 1e-15  # It keeps twin points from making a system singular.

# From counts to the parts n_h × -∂A_q/∂n_h, (terms, points), which sum to A_q; and a function from
# weights w to half the Hessian of Σ_q w_q A_q. Derivatives are in relative changes of the counts.
Expansion = tuple[Matrix, Callable[[np.ndarray], Matrix]]


class Program(NamedTuple):
    """Claims and points in different blocks have nothing in common, and converge separately.

    Dense programs of one shape can be solved side by side: `block`, and what `expand` takes and
    returns, then have a leading axis for runs.
    """

    expand: Callable[[np.ndarray], Expansion]
    claim: np.ndarray  # (terms,), numbered from 0 without a hole
    block: np.ndarray  # of each point, then of each claim; numbered likewise


def expand_on_basis(chi: Matrix, counts: np.ndarray) -> Expansion:
    parts = chi * (1 / counts)
    return parts, lambda weights: _diagonal(weights @ parts, like=parts)


def expand_regression(fit: Regression, counts: np.ndarray) -> Expansion:
    roots = fit.roots(counts)
    # By metric and point, sqrt(n) φ / σ in the coordinates where Λ = I.
    whitened = fit.rows @ roots * np.sqrt(counts)[..., None, :, None]
    loadings = np.zeros(fit.metric.shape + counts.shape[-1:])
    by_metric = []
    for metric in np.unique(fit.metric):
        is_own = np.atleast_2d(fit.metric == metric)
        terms = is_own.any(axis=0)  # those that are on this metric in some run
        vectors = fit.vectors[..., terms, :] * (fit.metric[..., terms, None] == metric)
        rows = whitened[..., metric, :, :]
        own = vectors @ roots[..., metric, :, :] @ rows.mT
        loadings[..., terms, :] += own
        by_metric.append((terms, own, rows @ rows.mT))

    def bend(weights: np.ndarray) -> Matrix:
        return sum(_gram(own, weights[..., terms]) * hat for terms, own, hat in by_metric)

    return loadings**2, bend


def solve(program: Program, accuracy: float) -> tuple[np.ndarray, np.ndarray]:
    """Counts that prove every claim, and multipliers whose sum no such counts can go below."""
    expand, claim, block = program
    n_claims = claim.max() + 1
    n = block.shape[-1] - n_claims
    of_point = block[..., :n]
    of_claim = block[..., n:]
    size = np.bincount(block.ravel())

    def total(blocks: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(blocks.ravel(), values.ravel())

    def largest(blocks: np.ndarray, values: np.ndarray) -> np.ndarray:
        found = np.zeros(len(size))
        np.maximum.at(found, blocks.ravel(), values.ravel())
        return found

    parts = expand(np.ones(of_point.shape))[0]
    membership = _diagonal(np.ones(n_claims), like=parts)[claim]  # (terms, claims)
    value = (1 / parts.sum(axis=-1)) @ membership
    start = largest(of_claim, 2 / value)[block]
    # The counts, then each claim's slack in log Γ >= 0. `dual` holds their multipliers.
    primal = np.concatenate([start[..., :n], np.log(start[..., n:] * value)], axis=-1)
    dual = start / primal
    length = np.ones(len(size))
    for _ in range(_MOST_ITERATIONS):
        counts = primal[..., :n]
        multipliers = dual[..., n:]
        parts, bend = expand(counts)
        strength = 1 / parts.sum(axis=-1)
        value = strength @ membership  # Γ
        share = strength**2 / value[..., claim]
        slope = membership.T @ (parts * share[..., None])  # of log Γ

        # Scale the counts until every claim holds, and λ until no sample is worth more than 1.
        enough_counts = counts * largest(of_claim, 1 / value)[of_point]
        worth = _combination(multipliers, slope) / counts
        safe_multipliers = multipliers / value / largest(of_point, worth)[of_claim]
        low = total(of_claim, safe_multipliers)
        converged = total(of_point, enough_counts) <= low * (1 + accuracy)
        if converged.all():
            break

        # After a short step, aim less far. Below a hundredth of the accuracy only rounding is left.
        target = np.maximum(0.1, (1 - length) ** 2) * total(block, primal * dual)
        target = np.maximum(target, 0.01 * accuracy * low)
        target = (target / size)[block]
        weights = 2 * multipliers[..., claim] * share
        hessian = bend(weights) - _gram(parts, weights * strength)
        move = _direction(hessian, np.log(value), slope, primal, dual, target)
        dual_move = target / (primal * dual) - move - 1

        # Γ is far from linear over more than a tenfold fall in a count.
        length = 0.9 / np.maximum(largest(block, -move), 0.9)
        dual_length = 0.99 / np.maximum(largest(block, -dual_move), 0.99)
        # A block that has converged stays put, so that its answer does not depend on the others.
        length[converged] = 0
        dual_length[converged] = 0
        primal *= 1 + length[block] * move
        dual *= 1 + dual_length[block] * dual_move
        length = np.minimum(length, dual_length)
    return enough_counts, safe_multipliers


def _direction(
    hessian: Matrix,
    margin: np.ndarray,
    slope: Matrix,
    primal: np.ndarray,
    dual: np.ndarray,
    target: np.ndarray,
) -> np.ndarray:
    """The relative change in `primal` that leads to slack = margin and primal × dual = target."""
    n = slope.shape[-1]
    counts = primal[..., :n]
    slack = primal[..., n:]
    multipliers = dual[..., n:]
    excess = margin - slack
    # Of the two parts, the first is the logarithm's curvature and the second the barrier's.
    system = hessian + _gram(slope, multipliers + multipliers / slack)
    pull = (target[..., n:] - multipliers * excess) / slack
    right = target[..., :n] - counts + _combination(pull, slope)
    move = _solve_shifted(system, counts * dual[..., :n], right)
    slack_move = (excess + _combination(move, _transposed(slope))) / slack
    return np.concatenate([move, slack_move], axis=-1)


def _solve_shifted(system: Matrix, shift: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The x with (system + diag(shift)) x = right. It may overwrite `system`."""
    if isinstance(system, np.ndarray):
        diagonal = np.einsum("...ii->...i", system)  # a view
        diagonal += shift + _RIDGE * diagonal
        return np.linalg.solve(system, right[..., None])[..., 0]
    from scipy.sparse.linalg import splu

    system += _diagonal(shift + _RIDGE * system.diagonal(), like=system)
    # Points come with the shared ones last, so eliminating them in order fills nothing in.
    return splu(system.tocsc(), "NATURAL", diag_pivot_thresh=0, panel_size=1).solve(right)


def _combination(weights: np.ndarray, rows: Matrix) -> np.ndarray:
    """Σ_k weights_k × row_k."""
    return (weights[..., None, :] @ rows)[..., 0, :]


def _gram(rows: Matrix, weights: np.ndarray) -> Matrix:
    """Σ_k weights_k × row_kᵀ row_k."""
    return (_transposed(rows) * weights[..., None, :]) @ rows


def _transposed(matrix: Matrix) -> Matrix:
    return matrix.mT if isinstance(matrix, np.ndarray) else matrix.T


def _diagonal(entries: np.ndarray, like: Matrix) -> Matrix:
    if isinstance(like, np.ndarray):
        return np.diag(entries)
    from scipy.sparse import diags_array

    return diags_array(entries, format="csr")

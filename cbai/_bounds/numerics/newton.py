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

# From counts to the parts n_h × -∂A_q/∂n_h, (terms, points), which sum to A_q; and a function from
# weights w to half the Hessian of Σ_q w_q A_q. Derivatives are in relative changes of the counts.
Expansion = tuple[Matrix, Callable[[np.ndarray], Matrix]]


class Program(NamedTuple):
    """Claims and points in different blocks have nothing in common, and converge separately."""

    expand: Callable[[np.ndarray], Expansion]
    claim: np.ndarray  # (terms,), numbered from 0 without a hole
    block: np.ndarray  # of each point, then of each claim; numbered likewise


def expand_on_basis(chi: Matrix, counts: np.ndarray) -> Expansion:
    parts = chi * (1 / counts)
    return parts, lambda weights: _diagonal(weights @ parts, like=parts)


def expand_regression(fit: Regression, counts: np.ndarray) -> Expansion:
    loadings = np.empty((len(fit.metric), len(counts)))
    by_metric = []
    for rows, (own, vectors, root) in zip(fit.rows, fit.whiten(counts)):
        columns = (rows @ root).T * np.sqrt(counts)
        loadings[own] = vectors @ columns
        by_metric.append((own, columns.T @ columns))

    def bend(weights: np.ndarray) -> Matrix:
        return sum(_gram(loadings[own], weights[own]) * hat for own, hat in by_metric)

    return loadings**2, bend


def solve(program: Program, accuracy: float) -> tuple[np.ndarray, np.ndarray]:
    """Counts that prove every claim, and multipliers whose sum no such counts can go below."""
    expand, claim, block = program
    n = len(block) - claim.max() - 1
    of_point = block[:n]
    of_claim = block[n:]
    size = np.bincount(block)

    def largest(blocks: np.ndarray, values: np.ndarray) -> np.ndarray:
        found = np.zeros(len(size))
        np.maximum.at(found, blocks, values)
        return found

    parts = expand(np.ones(n))[0]
    summing = _diagonal(np.ones(len(of_claim)), like=parts)[claim].T
    value = summing @ (1 / parts.sum(axis=1))
    start = largest(of_claim, 2 / value)[block]
    # The counts, then each claim's slack in log Γ >= 0. `dual` holds their multipliers.
    primal = np.concatenate([start[:n], np.log(start[n:] * value)])
    dual = start / primal
    length = np.ones(len(size))
    for _ in range(_MOST_ITERATIONS):
        parts, bend = expand(primal[:n])
        strength = 1 / parts.sum(axis=1)
        value = summing @ strength
        share = strength**2 / value[claim]
        slope = summing @ (parts * share[:, None])  # of log Γ
        # Scale the counts until every claim holds, and λ until no sample is worth more than 1.
        counts = primal[:n] * largest(of_claim, 1 / value)[of_point]
        multipliers = dual[n:] / value / largest(of_point, dual[n:] @ slope / primal[:n])[of_claim]
        low = np.bincount(of_claim, multipliers)
        if (np.bincount(of_point, counts) <= low * (1 + accuracy)).all():
            break
        # After a short step, aim less far. Below a hundredth of the accuracy only rounding is left.
        target = np.maximum(0.1, (1 - length) ** 2) * np.bincount(block, primal * dual)
        target = (np.maximum(target, 0.01 * accuracy * low) / size)[block]
        weights = 2 * dual[n:][claim] * share
        hessian = bend(weights) - _gram(parts, weights * strength)
        move = _direction(hessian, np.log(value), slope, primal, dual, target)
        dual_move = target / (primal * dual) - move - 1
        # Γ is far from linear over more than a tenfold fall in a count.
        length = 0.9 / np.maximum(largest(block, -move), 0.9)
        dual_length = 0.99 / np.maximum(largest(block, -dual_move), 0.99)
        primal *= 1 + length[block] * move
        dual *= 1 + dual_length[block] * dual_move
        length = np.minimum(length, dual_length)
    return counts, multipliers


def _direction(
    hessian: Matrix,
    margin: np.ndarray,
    slope: Matrix,
    primal: np.ndarray,
    dual: np.ndarray,
    target: np.ndarray,
) -> np.ndarray:
    """The relative change in `primal` that leads to slack = margin and primal × dual = target."""
    n = slope.shape[1]
    slack = primal[n:]
    excess = margin - primal[n:]
    # Of the two parts, the first is the logarithm's curvature and the second the barrier's.
    system = hessian + _gram(slope, dual[n:] + dual[n:] / slack)
    # The small ridge keeps twin points from making the system singular.
    system += _diagonal(primal[:n] * dual[:n] + 1e-15 * system.diagonal(), like=system)
    right = target[:n] - primal[:n] + (target[n:] - dual[n:] * excess) / slack @ slope
    if isinstance(system, np.ndarray):
        move = np.linalg.solve(system, right)
    else:
        from scipy.sparse.linalg import splu

        # Points come with the shared ones last, so eliminating them in order fills nothing in.
        move = splu(system.tocsc(), "NATURAL", diag_pivot_thresh=0, panel_size=1).solve(right)
    return np.concatenate([move, (excess + slope @ move) / slack])


def _gram(rows: Matrix, weights: np.ndarray) -> Matrix:
    return (rows.T * weights) @ rows


def _diagonal(entries: np.ndarray, like: Matrix) -> Matrix:
    if isinstance(like, np.ndarray):
        return np.diag(entries)
    from scipy.sparse import diags_array

    return diags_array(entries, format="csr")

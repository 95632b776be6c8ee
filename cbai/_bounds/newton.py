"""The cheapest allocation with shared features, by Newton's method on the optimality conditions.

The program is: minimise Σ n_h subject to Γ_k(n) = Σ_t worth_t / (v_tᵀ Λ(n)⁻¹ v_t) >= 1. Its
multipliers λ solve the dual, and Σ_k λ_k ∂Γ_k/∂n_h = 1 is the rule n_h² ∝ Σ_k λ_k χ_kh. The
iterates keep n and λ positive (a primal-dual interior-point method), so that each brackets the
answer, even when the optimal allocation is singular.
"""

from typing import NamedTuple

import numpy as np

from cbai._compile import inlined, kernel

_MOST_ITERATIONS = 200


class Program(NamedTuple):
    rows: np.ndarray  # (points, D) features
    variance: np.ndarray  # (points, columns)
    vectors: np.ndarray  # (terms, D)
    column: np.ndarray  # (terms,), as are the next two
    claim: np.ndarray
    worth: np.ndarray


@inlined
def _factor(matrix: np.ndarray) -> None:
    """Cholesky, in place. Unlike LAPACK's, it survives the singular limit of an optimal design."""
    for i in range(len(matrix)):
        diagonal = matrix[i, i]
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest / matrix[j, j] if j < i else np.sqrt(max(rest, 1e-15 * diagonal))


@inlined
def _whiten(factor: np.ndarray, vector: np.ndarray, out: np.ndarray) -> float:
    """Write L⁻¹v, and return its squared length."""
    length = 0.0
    for i in range(len(vector)):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * out[k]
        out[i] = rest / factor[i, i]
        length += out[i] ** 2
    return length


@kernel
def _add_gram(total: np.ndarray, rows: np.ndarray, weight: np.ndarray) -> None:
    """Add Σ_r weight_r row_r row_rᵀ."""
    scaled = np.empty(rows.shape)
    for r in range(rows.shape[0]):
        for h in range(rows.shape[1]):
            scaled[r, h] = weight[r] * rows[r, h]
    product = np.dot(rows.T, scaled)
    for h in range(len(total)):
        for g in range(len(total)):
            total[h, g] += product[h, g]


@kernel
def whitened(program: Program, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points (columns, D, points) and terms (terms, D) in coordinates where Λ = I; each vᵀΛ⁻¹v."""
    (n_points, size), n_columns = program.rows.shape, program.variance.shape[1]
    factors, points = np.zeros((n_columns, size, size)), np.empty((n_columns, size, n_points))
    weight, row = np.empty(n_points), np.empty(size)
    for c in range(n_columns):
        for h in range(n_points):
            weight[h] = counts[h] / program.variance[h, c]
        _add_gram(factors[c], program.rows, weight)
        _factor(factors[c])
        for h in range(n_points):
            _whiten(factors[c], program.rows[h], row)
            for d in range(size):
                points[c, d, h] = row[d] / np.sqrt(program.variance[h, c])
    terms, spread = np.empty(program.vectors.shape), np.empty(len(program.worth))
    for t in range(len(spread)):
        spread[t] = _whiten(factors[program.column[t]], program.vectors[t], terms[t])
    return points, terms, spread


@kernel
def gradients(
    program: Program, points: np.ndarray, terms: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each Γ_k, its gradient in the counts, and each term's z_h = φ_hᵀΛ⁻¹v / σ_h."""
    n_claims, n_points = program.claim[-1] + 1, points.shape[2]
    value, slope = np.zeros(n_claims), np.zeros((n_claims, n_points))
    z = np.zeros((len(spread), n_points))
    for t in range(len(spread)):
        k, c, share = program.claim[t], program.column[t], program.worth[t] / spread[t]
        value[k] += share
        for d in range(terms.shape[1]):
            for h in range(n_points):
                z[t, h] += terms[t, d] * points[c, d, h]
        for h in range(n_points):
            slope[k, h] += share / spread[t] * z[t, h] ** 2
    return value, slope, z


@kernel
def _curvature(
    program: Program, points: np.ndarray, spread: np.ndarray, z: np.ndarray, multipliers: np.ndarray
) -> np.ndarray:
    """The Hessian of -Σ λ_k Γ_k."""
    n_terms, n_points = z.shape
    hessian, weight = np.zeros((n_points, n_points)), np.empty(n_terms)
    chosen = np.empty(z.shape)
    for c in range(len(points)):
        count = 0
        for t in range(n_terms):
            if program.column[t] == c:
                weight[count] = (
                    2 * multipliers[program.claim[t]] * program.worth[t] / spread[t] ** 2
                )
                for h in range(n_points):
                    chosen[count, h] = z[t, h]
                count += 1
        if count:
            outer, inner = np.zeros(hessian.shape), np.dot(points[c].T, points[c])
            _add_gram(outer, chosen[:count], weight)
            for h in range(n_points):
                for g in range(n_points):
                    hessian[h, g] += outer[h, g] * inner[h, g]
    for t in range(n_terms):
        weight[t] = -2 * multipliers[program.claim[t]] * program.worth[t] / spread[t] ** 3
        for h in range(n_points):
            chosen[t, h] = z[t, h] ** 2
    _add_gram(hessian, chosen, weight)
    return hessian


@kernel
def _newton_step(
    hessian: np.ndarray,
    value: np.ndarray,
    slope: np.ndarray,
    primal: np.ndarray,
    dual: np.ndarray,
    target: float,
) -> float:
    """Move toward primal * dual = target, in place, and return the step's length.

    `primal` holds the counts, then each claim's slack; `dual` holds their multipliers.
    """
    n_claims, n = slope.shape
    ratio, move, right = np.empty(n_claims), np.empty(len(primal)), np.empty(n)
    for h in range(n):
        hessian[h, h] += dual[h] / primal[h]
        right[h] = target / primal[h] - 1
    for k in range(n_claims):
        ratio[k], move[n + k] = dual[n + k] / primal[n + k], value[k] - 1 - primal[n + k]
        for h in range(n):
            right[h] += slope[k, h] * (target / primal[n + k] - ratio[k] * move[n + k])
    _add_gram(hessian, slope, ratio)
    _factor(hessian)
    _whiten(hessian, right, move)
    for h in range(n - 1, -1, -1):
        move[h] /= hessian[h, h]
        for g in range(h):
            move[g] -= hessian[h, g] * move[h]
        for k in range(n_claims):
            move[n + k] += slope[k, h] * move[h]
    dual_move = np.empty(len(primal))
    length = dual_length = 1.0
    for i in range(len(primal)):
        dual_move[i] = (target - dual[i] * move[i]) / primal[i] - dual[i]
        if move[i] < 0:  # Γ is far from linear over more than a tenfold fall in a count.
            length = min(length, -0.9 * primal[i] / move[i])
        if dual_move[i] < 0:
            dual_length = min(dual_length, -0.99 * dual[i] / dual_move[i])
    for i in range(len(primal)):
        primal[i] += length * move[i]
        dual[i] += dual_length * dual_move[i]
    return min(length, dual_length)


@kernel
def bracket(
    counts: np.ndarray, multipliers: np.ndarray, value: np.ndarray, slope: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Bounds on the least total count from any counts and multipliers; each point's Σ λ ∂Γ/∂n."""
    demand = np.zeros(len(counts))
    mass, weakest, total, keenest = 0.0, np.inf, 0.0, 0.0
    for k in range(len(value)):
        mass, weakest = mass + multipliers[k], min(weakest, value[k])
        for h in range(len(counts)):
            demand[h] += multipliers[k] * slope[k, h]
    for h in range(len(counts)):
        total, keenest = total + counts[h], max(keenest, demand[h])
    return mass / keenest, total / weakest, demand


@kernel
def solve_program(program: Program, accuracy: float) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Counts (up to scale), multipliers, and a bracket of relative width `accuracy` or less."""
    n, n_claims = len(program.rows), program.claim[-1] + 1
    primal, dual = np.ones(n + n_claims), np.ones(n + n_claims)
    points, terms, spread = whitened(program, primal[:n])
    value = gradients(program, points, terms, spread)[0]
    start = 0.0
    for k in range(n_claims):
        start = max(start, 2 / value[k])
    for i in range(len(primal)):
        primal[i] = start if i < n else start * value[i - n] - 1
        dual[i] = start / primal[i]
    best = (primal[:n].copy(), dual[n:].copy(), 0.0, np.inf)
    length = 1.0
    for _ in range(_MOST_ITERATIONS):
        points, terms, spread = whitened(program, primal[:n])
        value, slope, z = gradients(program, points, terms, spread)
        low, high, _ = bracket(primal[:n], dual[n:], value, slope)
        if low / high > best[2] / best[3]:
            best = (primal[:n].copy(), dual[n:].copy(), low, high)
        if not high > low * (1 + accuracy):
            break
        slackness = 0.0
        for i in range(len(primal)):
            slackness += primal[i] * dual[i]
        # After a short step, aim less far. Below a hundredth of the accuracy only rounding is left.
        target = max(max(0.1, (1 - length) ** 2) * slackness, 0.01 * accuracy * low)
        hessian = _curvature(program, points, spread, z, dual[n:])
        length = _newton_step(hessian, value, slope, primal, dual, target / len(primal))
    return best
